#!/usr/bin/env bash
# Brings each catalogue in resources/locale up to date with the source, and says how much is left to translate.
set -euo pipefail
cd "$(dirname "$0")/.."
template=$(mktemp)
trap 'rm -f "$template"' EXIT
packaging/extract-text.sh "$template"
for catalogue in resources/locale/*.po; do
    msgmerge --quiet --no-fuzzy-matching "$catalogue" "$template" | msgattrib --no-obsolete --no-wrap --output="$catalogue.new"
    mv "$catalogue.new" "$catalogue"
    msgfmt --statistics --verbose --output=/dev/null "$catalogue"
done
