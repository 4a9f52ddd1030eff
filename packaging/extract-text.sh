#!/usr/bin/env bash
# Writes the window's text to a gettext template, for a translator. Usage: packaging/extract-text.sh FILE.pot
set -euo pipefail
target=$(realpath "$1")
cd "$(dirname "$0")/.."
find tbdesk -name '*.py' | sort | xgettext --files-from=- --from-code=UTF-8 --keyword=tr --keyword=to_translate \
    --package-name=tbdesk --output="$target"
