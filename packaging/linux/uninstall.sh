#!/bin/sh
# Removes what install.sh put there, by name, and nothing else.
set -eu
place=$HOME/.local/lib/tbdesk
for name in _internal manual tbdesk tbdesk.svg LICENSE.txt THIRD-PARTY-LICENCES.txt uninstall.sh; do
    rm -rf "${place:?}/$name"
done
rmdir "$place" 2>/dev/null || true
rm -f "$HOME/.local/bin/tbdesk" "${XDG_DATA_HOME:-$HOME/.local/share}/applications/tbdesk.desktop"
echo "tbdesk was removed. Its workspace, with your results, labels and models, was left as it is."
