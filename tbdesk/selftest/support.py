"""The support file: what whoever helps a clinic needs to know, and nothing about a patient."""

import contextlib
import platform
import re
import shutil
import sys
import zipfile
from pathlib import Path

from tbdesk import __version__
from tbdesk.domain.files import check_writable, replacing
from tbdesk.domain.language import in_english
from tbdesk.domain.resources import workspace_folder
from tbdesk.jobs.cores import core_count
from tbdesk.jobs.log import log_files
from tbdesk.selftest.run import run_checks, verdict

SUGGESTED_NAME = "tbdesk-support.zip"
# Python's own crash reports give each source file's whole path, which holds the name of the computer's user.
_SOURCE_FOLDER = re.compile(r'(?<=File ")[^"\n]*[/\\](?=[^"/\\\n]+[/\\][^"/\\\n]+")')


def write_support_file(path: Path) -> None:
    """Runs the self-test, which takes a minute or two, and zips its report with the logs."""
    check_writable(path)
    with in_english():
        checks = list(run_checks())
        texts = {"selftest.txt": "\n".join([*map(str, checks), verdict(checks), ""]), "computer.txt": _computer()}
    for log in log_files():
        with contextlib.suppress(FileNotFoundError):  # It has just been rotated.
            texts[log.name] = _SOURCE_FOLDER.sub("", log.read_text("utf-8", "replace"))
    with replacing(path) as partial, zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in texts.items():
            archive.writestr(name, text)


def _computer() -> str:
    facts = {
        "tbdesk": f"{__version__}, {'installed' if getattr(sys, 'frozen', False) else 'from Python packages'}",
        "Python": platform.python_version(),
        "System": platform.platform(),
        "Processor": f"{platform.processor() or platform.machine()}, {core_count()} cores",
    }
    with contextlib.suppress(OSError):
        facts["Free space for the workspace"] = f"{shutil.disk_usage(workspace_folder()).free / 1e9:.1f} GB"
    return "".join(f"{name}: {value}\n" for name, value in facts.items())
