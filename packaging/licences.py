"""Gathers the licences of everything that went into the app."""

import importlib.metadata
import os
import re
import shutil
import subprocess
import sysconfig
from collections.abc import Iterator, Sequence
from pathlib import Path

_LICENCE_NAME = re.compile(r"licen[cs]e|copying|notice|third.?party", re.IGNORECASE)
_COMMON = Path("/usr/share/common-licenses")
_PREFACE = """tbdesk holds the works below, each under its own licence.

Qt and PySide6 are used under the LGPL, version 3. They lie as separate libraries in _internal/PySide6, where
you may replace them, and their source is at https://download.qt.io. So are libheif and libde265, which come with
pi_heif, and whose source is at https://github.com/strukturag. The icons are Material Design Icons, and the models
start from DINOv2 (Meta) and timm's EfficientNet, all under the Apache License 2.0. Each model's CARD.md, under
_internal/tbdesk/_resources, names its training data and their terms.
"""


def write_licences(sources: Sequence[str], target: Path) -> None:
    """`sources` are the files that PyInstaller took."""
    python = Path(sysconfig.get_path("stdlib"))
    sections = [("Python", _text(next(filter(Path.exists, (python / "LICENSE.txt", python.parent / "LICENSE.txt")))))]
    sections += [*_from_python_packages(sources), *_from_debian_packages(sources)]
    body = "".join(f"\n{'=' * 100}\n{title}\n{'=' * 100}\n{text}\n" for title, text in sections)
    target.write_text(_PREFACE + body, encoding="utf-8")


def _from_python_packages(sources: Sequence[str]) -> Iterator[tuple[str, str]]:
    taken = set(map(os.path.normpath, sources))
    for package in sorted(importlib.metadata.distributions(), key=lambda package: package.name.casefold()):
        files = [os.path.normpath(file.locate()) for file in package.files or ()]
        if package.name != "tbdesk" and (package.name == "pyinstaller" or not taken.isdisjoint(files)):
            about = package.metadata
            stated = [about.get("License-Expression") or about.get("License") or ""]
            stated += [line for line in about.get_all("Classifier", []) if line.startswith("License")]
            texts = [
                _text(path)
                for path in map(Path, files)
                if (_LICENCE_NAME.search(path.name) or path.parent.name == "licenses")
                and path.suffix not in (".py", ".pyc", ".h")
            ]
            yield f"{package.name} {package.version}", "\n\n".join(dict.fromkeys(filter(None, [*stated, *texts])))


def _from_debian_packages(sources: Sequence[str]) -> Iterator[tuple[str, str]]:
    if not shutil.which("dpkg-query"):
        return
    # dpkg knows some libraries under /lib, and others under /usr/lib.
    system = {os.path.realpath(path) for path in sources if path.startswith(("/lib/", "/usr/lib/", "/usr/share/"))}
    patterns = [f"*{path.removeprefix('/usr')}" for path in system if "python" not in path]
    owners = subprocess.run(["dpkg-query", "--search", *patterns], capture_output=True, text=True).stdout
    for package in sorted({re.split("[:,]", line)[0] for line in owners.splitlines()}):
        if (notice := Path("/usr/share/doc", package, "copyright")).exists():
            yield f"{package} (source: https://sources.debian.org)", _text(notice)
    for name in ("Apache-2.0", "GPL-2", "GPL-3", "LGPL-2.1", "LGPL-3"):
        yield f"The licence {name}, to which some of the above refer", _text(_COMMON / name)


def _text(path: Path) -> str:
    return path.read_text("utf-8", "replace")
