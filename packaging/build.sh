#!/usr/bin/env bash
# Sets up what is missing, and builds the app and its installers into dist/.
# Usage: packaging/build.sh [--gpu] [--app-only]
set -euo pipefail
cd "$(dirname "$0")/.."
packaging/set-up.sh dev
python=.venv/bin/python
if [[ " $* " == *" --gpu "* ]]; then
    # The two TensorFlows cannot share an environment.
    $python -m venv build/gpu
    python=build/gpu/bin/python
    $python -m pip install --quiet --constraint packaging/constraints.txt --editable ".[gpu]" pyinstaller
fi
exec $python packaging/build.py "$@"
