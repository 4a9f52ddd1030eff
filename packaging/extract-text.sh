#!/usr/bin/env bash
# Writes all of tbdesk's text to a gettext template, for a translator. Usage: packaging/extract-text.sh FILE.pot
set -euo pipefail
target=$(realpath "$1")
cd "$(dirname "$0")/.."
find tbdesk -name '*.py' | LC_ALL=C sort | xgettext --files-from=- --from-code=UTF-8 --keyword= \
    --keyword=tr --keyword=tr_n:1,2 --keyword=to_translate --keyword=Message --keyword=counted:1,2 \
    --add-comments=Translators --add-location=file --no-wrap --package-name=tbdesk --output="$target"
