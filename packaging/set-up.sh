#!/usr/bin/env bash
# Makes .venv in the checkout, with the system libraries that Qt needs. Does nothing when all is there.
# Usage: packaging/set-up.sh [EXTRA]
set -euo pipefail
cd "$(dirname "$0")/.."
extra=${1:-}

stamp=".venv/set-up-$({ cat pyproject.toml packaging/constraints.txt "packaging/set-up.sh"; echo "$*"; } | cksum | cut -d' ' -f1)"
[ -e "$stamp" ] && exit 0

find_python() {
    for name in python3 python3.13 python3.12 python3.11; do
        if "$name" -c 'import ensurepip, sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 13))' 2>/dev/null; then
            echo "$name"
            return
        fi
    done
}

if command -v apt-get >/dev/null; then
    wanted=(fonts-dejavu-core fonts-noto-core fonts-wqy-microhei
        libcups2 libdbus-1-3 libegl1 libfontconfig1 libgl1 libglib2.0-0 libx11-xcb1 libxcb-cursor0
        libxcb-icccm4 libxcb-image0 libxcb-keysyms1 libxcb-randr0 libxcb-render-util0 libxcb-shape0 libxcb-xkb1
        libxkbcommon-x11-0)
    # What the tests and the installers' build need.
    [ "$extra" != dev ] || wanted+=(binutils dcmtk dicom3tools gettext nsis poppler-utils xz-utils)
    [ -n "$(find_python)" ] || wanted+=(python3 python3-dev python3-venv)
    missing=()
    for package in "${wanted[@]}"; do
        # Newer releases add "t64" to some names.
        installed=$(dpkg-query -W -f='${Status}\n' "$package" "${package}t64" 2>/dev/null || true)
        [[ $installed == *"ok installed"* ]] || missing+=("$package")
    done
    if [ ${#missing[@]} -gt 0 ]; then
        echo "Installing system packages: ${missing[*]}" >&2
        as_root=(env DEBIAN_FRONTEND=noninteractive)
        [ "$(id -u)" = 0 ] || as_root=(sudo "${as_root[@]}")
        "${as_root[@]}" apt-get update -qq >&2
        "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
    fi
fi

python=$(find_python)
[ -n "$python" ] || { echo "tbdesk needs Python 3.11, 3.12 or 3.13, with venv" >&2; exit 1; }
[ -x .venv/bin/pip ] || "$python" -m venv .venv
echo "Installing Python packages into .venv" >&2
.venv/bin/python -m pip install --quiet --constraint packaging/constraints.txt --editable ".${extra:+[$extra]}" >&2
touch "$stamp"
