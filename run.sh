#!/usr/bin/env bash
# Sets up what is missing, then runs tbdesk with these arguments. With none, it opens the window.
set -euo pipefail
root=$(cd "$(dirname "$0")" && pwd)
"$root/packaging/set-up.sh" "${TBDESK_EXTRA:-train}"
exec "$root/.venv/bin/tbdesk" "$@"
