"""Builds the one-folder app into dist/tbdesk, and wraps it as this system's installers."""

import argparse
import hashlib
import importlib.util
import json
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

from licences import write_licences

from tbdesk import __version__

HERE = Path(__file__).absolute().parent
ROOT = HERE.parent
DIST, WORK = ROOT / "dist", ROOT / "build"
APP = DIST / "tbdesk"
_XZ_LEVEL = 2  # Higher ones take many minutes, for a tenth less.


def run(*words: str | Path) -> None:
    subprocess.run(words, check=True)


def build_app() -> None:
    places = ("--distpath", DIST, "--workpath", WORK)
    run(sys.executable, "-m", "PyInstaller", "--noconfirm", "--log-level", "ERROR", *places, HERE / "tbdesk.spec")
    if sys.platform == "linux":  # Their symbols are a third of the app. Most other libraries do not survive this.
        for library in APP.rglob("libtensorflow_*"):
            if not library.is_symlink():
                run("strip", "--strip-unneeded", library)
    write_licences(json.loads((WORK / "tbdesk" / "sources.json").read_text()), APP / "THIRD-PARTY-LICENCES.txt")
    shutil.copy(ROOT / "LICENSE", APP / "LICENSE.txt")
    shutil.copytree(ROOT / "docs", APP / "manual", ignore=shutil.ignore_patterns("*.py", "__pycache__"))
    shutil.copy(ROOT / "CHANGELOG.md", APP / "manual")


def build_deb(name: str) -> Path:
    top, target = _staged("deb", "opt/tbdesk"), DIST / f"{name}_{__version__}_amd64.deb"
    for source, place in (("tbdesk.desktop", "applications"), ("tbdesk.svg", "icons/hicolor/scalable/apps")):
        (top / "usr/share" / place).mkdir(parents=True)
        shutil.copy(HERE / "linux" / source, top / "usr/share" / place)
    (top / "usr/bin").mkdir()
    (top / "usr/bin/tbdesk").symlink_to("/opt/tbdesk/tbdesk")
    size_kib = sum(path.lstat().st_size for path in APP.rglob("*")) // 1024
    (top / "DEBIAN").mkdir()
    (top / "DEBIAN/control").write_text(
        f"Package: tbdesk\nVersion: {__version__}\nArchitecture: amd64\nMaintainer: The tbdesk authors\n"
        f"Installed-Size: {size_kib}\nDepends: libc6 (>= {platform.libc_ver()[1]})\nSection: science\n"
        "Priority: optional\nDescription: Tuberculosis screening desk for clinics with no network\n"
    )
    run("dpkg-deb", "--root-owner-group", "-Zxz", f"-z{_XZ_LEVEL}", "--build", top, target)
    return target


def build_archive(name: str) -> Path:
    folder = f"{name}-{__version__}"
    top, target = _staged("archive", f"{folder}/app"), DIST / f"{folder}-linux-x86_64.tar.xz"
    for path in (HERE / "linux").iterdir():
        shutil.copy(path, top / folder)
    run("tar", "--owner=0", "--group=0", "-I", f"xz -T0 -{_XZ_LEVEL}", "-cf", target, "-C", top, folder)
    return target


def build_windows_installer(app: Path, target: Path) -> Path:
    values = {"APP": app, "TARGET": target, "VERSION": __version__, "LICENCE": ROOT / "LICENSE"}
    run("makensis", "-V2", "-WX", *(f"-D{name}={value}" for name, value in values.items()), HERE / "windows/tbdesk.nsi")
    return target


def _staged(kind: str, place: str) -> Path:
    """A fresh folder with the app at `place` in it, readable by every user."""
    shutil.rmtree(top := WORK / kind, ignore_errors=True)
    shutil.copytree(APP, top / place, symlinks=True, copy_function=os.link)
    run("chmod", "-R", "a+rX,go-w", top)
    return top


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", action="store_true", help="with TensorFlow for NVIDIA cards; Linux only")
    parser.add_argument("--app-only", action="store_true", help="stop before the installers")
    arguments = parser.parse_args()
    if not importlib.util.find_spec("tensorflow") or arguments.gpu != bool(importlib.util.find_spec("nvidia")):
        parser.error(f"this needs an environment with tbdesk's {'gpu' if arguments.gpu else 'train'} extra")
    os.umask(0o022)
    build_app()
    if arguments.app_only:
        return
    name = "tbdesk-gpu" if arguments.gpu else "tbdesk"
    if sys.platform == "win32":
        installers = [build_windows_installer(APP, DIST / f"{name}-{__version__}-setup.exe")]
    else:
        installers = [build_deb(name), build_archive(name)]
    for path in installers:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        path.with_name(f"{path.name}.sha256").write_text(f"{digest}  {path.name}\n")
        print(f"{path.name}: {path.stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
