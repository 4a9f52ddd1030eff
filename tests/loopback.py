"""DCMTK's programs and tbdesk's own, talking on this computer's loopback."""

import contextlib
import socket
import subprocess
import sys
import time

# pynetdicom installs programs of the same names.
STORESCU, STORESCP, ECHOSCU, FINDSCU = (f"/usr/bin/{name}" for name in ("storescu", "storescp", "echoscu", "findscu"))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def addressed(port, title="XRAY", called="TBDESK"):
    return ["-aet", title, "-aec", called, "127.0.0.1", str(port)]


def answers(port, **titles):
    return not subprocess.run([ECHOSCU, *addressed(port, **titles)], capture_output=True).returncode


def sending(port, *paths, **titles):
    return subprocess.Popen(
        [STORESCU, "+sd", "+r", *addressed(port, **titles), *paths], stderr=subprocess.DEVNULL, env={"TCP_NODELAY": "1"}
    )


@contextlib.contextmanager
def running(words, port):
    process = subprocess.Popen(words, stdout=subprocess.DEVNULL)
    try:
        wait_until(lambda: answers(port) or process.poll() is not None)
        assert process.poll() is None
        yield process
    finally:
        process.kill()
        process.wait()


def serving(port):
    return running([sys.executable, "-m", "tbdesk", "serve"], port)


def pacs(folder, port):
    """It keeps every object that it is sent, repeats too."""
    folder.mkdir(exist_ok=True)
    return running(["env", "TCP_NODELAY=1", STORESCP, "+uf", "-od", folder, str(port)], port)
