# The one-folder app, for Linux and Windows. packaging/build.py runs it.
import importlib.util
import json
import re
import sys
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_dynamic_libs, collect_submodules

root = Path(SPECPATH).parent
is_linux = sys.platform == "linux"

datas = [(root / "resources", "tbdesk/_resources"), *collect_data_files("highdicom")]
datas += collect_data_files("qtawesome", includes=["fonts/materialdesignicons6-*"])
binaries = collect_dynamic_libs("ai_edge_litert")
if importlib.util.find_spec("nvidia"):
    binaries += collect_dynamic_libs("nvidia", search_patterns=["*.so*", "ptxas"])
    datas += collect_data_files("nvidia", includes=["**/*.bc"])
if is_linux:
    fonts = Path("/usr/share/fonts/truetype")
    scripts = (
        "Arabic Bengali Devanagari Ethiopic Gujarati Gurmukhi Hebrew Kannada Khmer Lao Malayalam Myanmar Oriya "
        "Sinhala Tamil Telugu Thaana Thai"
    )
    names = [f"noto/NotoSans{script}-Regular.ttf" for script in scripts.split()]
    names += ["noto/NotoSerifTibetan-Regular.ttf", "wqy/wqy-microhei.ttc"]
    names += [f"dejavu/DejaVuSans{style}.ttf" for style in ("", "-Bold", "Mono")]
    datas += [(fonts / name, "tbdesk/_resources/fonts") for name in names]
    # PyInstaller leaves these to the system, and a PC with no desktop lacks them. Qt links them, but draws without GL.
    system = Path("/usr/lib/x86_64-linux-gnu")
    names = "libEGL.so.1 libGL.so.1 libGLX.so.0 libGLdispatch.so.0 libxcb.so.1"
    binaries += [(system / name, ".") for name in names.split()]

# These load by name, where PyInstaller cannot see it.
hidden = [f"imagecodecs._{name}" for name in ("shared", "shared_cython", "imcd", "htj2k", "jpeg2k", "jpeg8", "jpegls", "zstd")]
hidden += ["qtawesome"]  # Only found, for the sake of its font.
for package in ("tbdesk", "pydicom.pixels", "ai_edge_litert._pywrap_tensorflow_interpreter_wrapper"):
    hidden += collect_submodules(package)

# Other libraries name these, for features that tbdesk does not use.
NEVER_IMPORTED = "tkinter readline mypy pytest hypothesis clang pip SimpleITK zxingcpp qtpy nibabel.testing nibabel.tests".split()
analysis = Analysis(
    [root / "tbdesk" / "__main__.py"],
    pathex=[root],
    binaries=binaries,
    datas=datas,
    hiddenimports=hidden,
    excludes=[*NEVER_IMPORTED, *(f"PySide6.Qt{name}" for name in ("Network", "Qml", "Sql", "Test"))],
)
UNUSED = re.compile(
    "|".join(
        [
            "tensorflow/(include|xla_aot_runtime_src)/",
            "libLiteRtWebGpu|ai_edge_litert/(vendors|tools)/",  # For phones and graphics cards.
            "pydicom/data/(test|charset)_files",
            "qtawesome/fonts/(?!materialdesignicons6-)",
            "barcode/fonts/",
            "PySide6/(Qt/)?translations/(?!qtbase_)",
        ]
    )
)


def used(entries):
    return [entry for entry in entries if not UNUSED.search(Path(entry[0]).as_posix())]


archive = PYZ(analysis.pure)
icon = None if is_linux else root / "resources" / "tbdesk.png"
programs = [EXE(archive, analysis.scripts, exclude_binaries=True, name="tbdesk", icon=icon)]
if not is_linux:  # For the Start menu, without a console.
    programs.append(EXE(archive, analysis.scripts, exclude_binaries=True, name="tbdesk-window", icon=icon, console=False))
COLLECT(*programs, used(analysis.binaries), used(analysis.datas), name="tbdesk")

sources = [str(entry[1]) for entry in (*analysis.pure, *used(analysis.binaries), *used(analysis.datas))]
Path(workpath, "sources.json").write_text(json.dumps(sources))
