#!/usr/bin/env bash
# Sets up what is missing, then runs the quick tests on two cores. Arguments go to pytest: -m "" adds the slow tests.
set -euo pipefail
cd "$(dirname "$0")"
packaging/set-up.sh dev
exec .venv/bin/python -m pytest -n 2 --dist worksteal -m "not slow" "$@"
