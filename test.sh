#!/usr/bin/env bash
# Sets up what is missing, then runs the tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")"
packaging/set-up.sh dev
exec .venv/bin/python -m pytest "$@"
