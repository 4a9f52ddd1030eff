#!/usr/bin/env bash
# Installs tbdesk outside the checkout, from a built wheel and from the last commit's git URL, and screens a folder with each.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
packaging/set-up.sh dev
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

.venv/bin/python -m build --wheel --outdir "$scratch" . >/dev/null
.venv/bin/python -c 'import pathlib, sys; from tbdesk.imaging import drawn_files as files, phantoms
files.dicom(pathlib.Path(sys.argv[1], "films", "a.dcm"), phantoms.chest(1, sick=True))
files.volume_file(pathlib.Path(sys.argv[1], "films", "b.nii.gz"), phantoms.chest_ct()[0])' "$scratch"
cd "$scratch"
"$root/.venv/bin/python" -m venv venv
for source in "$scratch"/tbdesk-*.whl "git+file://$root"; do
    venv/bin/pip install --quiet --constraint "$root/packaging/constraints.txt" "$source"
    TBDESK_HOME=$(mktemp -d -p "$scratch") venv/bin/tbdesk screen films --out results.csv --masks masks
    grep -q ',xray,tb,' results.csv
    grep -q ',ct,review,' results.csv
    QT_QPA_PLATFORM=offscreen venv/bin/python -c 'import tbdesk.ui.app, pyqtgraph'
    venv/bin/pip uninstall --quiet --yes tbdesk
    echo "Installed from ${source##*/}, and screened a folder"
done
