#!/bin/sh
# Installs or upgrades tbdesk for this user, without root. The workspace is never touched.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
place=$HOME/.local/lib/tbdesk
menu=${XDG_DATA_HOME:-$HOME/.local/share}/applications

# Copied aside first, so that a full disk leaves the old version working.
rm -rf "$place.new"
mkdir -p "$place.new" "$place" "$menu" "$HOME/.local/bin"
trap 'rm -rf "$place.new"' EXIT
cp -RP "$here/app/." "$here/uninstall.sh" "$here/tbdesk.svg" "$place.new"
for new in "$place.new"/*; do
    rm -rf "${place:?}/${new##*/}"
    mv "$new" "$place"
done
ln -sf "$place/tbdesk" "$HOME/.local/bin/tbdesk"
{
    grep -v -e '^Exec=' -e '^Icon=' "$here/tbdesk.desktop"
    printf 'Exec="%s" %%F\nIcon=%s\n' "$place/tbdesk" "$place/tbdesk.svg"
} >"$menu/tbdesk.desktop"
echo "tbdesk is installed, and is in the applications menu."
echo "To check it:  $place/tbdesk selftest"
echo "To remove it: $place/uninstall.sh"
