#!/usr/bin/env bash
# Tries the built installers as a clinic would: in a new Debian root with no Python and no network, as an ordinary user.
# Run it as root after packaging/build.sh, with TBDESK_DATA set. It needs debootstrap, xvfb and xdotool.
set -euo pipefail
cd "$(dirname "$0")/.."
: "${TBDESK_DATA:?Set TBDESK_DATA to the folder of public data}"
root=$PWD/build/clean-root
work=/home/clinic/work

if [ -z "${TBDESK_CUT_OFF:-}" ]; then
    [ -e build/debian.tar ] || {
        rm -rf "$root"
        debootstrap --variant=minbase --include=xz-utils bookworm "$root" >/dev/null
        tar -cf build/debian.tar -C "$root" .
    }
    rm -rf "$root" && mkdir "$root" && tar -xf build/debian.tar -C "$root"
    # The mounts, the network and every process inside end with this script.
    trap 'rm -rf "$root"' EXIT
    TBDESK_CUT_OFF=1 unshare --net --mount --pid --fork --mount-proc packaging/check-clean-root.sh
    exit
fi

as_clinic() {
    chroot --userspec=clinic:clinic "$root" env -i -C "$work" HOME=/home/clinic LANG=C.UTF-8 DISPLAY=:1 \
        PATH=/home/clinic/.local/bin:/usr/bin:/bin "$@"
}
shows() { DISPLAY=:1 timeout 60 xdotool search --sync --onlyvisible --name "$1"; }
workspace_state() { (cd "$root/home/clinic/.local/share/tbdesk" && find . -type f -exec cksum {} + | sort); }

mount -t proc proc "$root/proc"
mount -t sysfs -o ro sysfs "$root/sys"
mount -t tmpfs tmpfs "$root/dev/shm"
mkdir -p "$root/tmp/.X11-unix" /tmp/.X11-unix
mount --bind "$root/tmp/.X11-unix" /tmp/.X11-unix
chroot "$root" useradd --create-home clinic
if chroot "$root" sh -c 'command -v python3'; then exit 1; fi

mkdir -p "$root$work/films"
cp dist/tbdesk-[0-9]*.tar.xz* dist/tbdesk_*.deb* "$root$work"
cp -r "$TBDESK_DATA"/xray/montgomery/images/*0?[05-9]_?.jpg "$TBDESK_DATA"/dicom/chest "$TBDESK_DATA"/ct/lung1-001 "$root$work/films"
cp -r "$TBDESK_DATA/xray/montgomery/images" "$root$work/labelled"
chroot "$root" chown -R clinic: /home/clinic
chmod -R u+w "$root$work"

echo "== The archive"
as_clinic sh -ec 'sha256sum --check *.sha256; tar -xf *.tar.xz; tbdesk-*/install.sh'
as_clinic tbdesk selftest

echo "== Screening, against the source"
as_clinic tbdesk screen films --out frozen.csv --pdf reports --dicom reports
TBDESK_HOME=$root/tmp/source .venv/bin/tbdesk screen "$root$work/films" --out "$root/tmp/source.csv" --pdf "$root$work/reports" --dicom "$root$work/reports"
sed "s|$root||g" "$root/tmp/source.csv" | diff - "$root$work/frozen.csv"
grep -q ',ct,review,' "$root$work/frozen.csv"

echo "== The quick fine-tune"
as_clinic tbdesk train --name ours --labels labelled | sed -n 1p

echo "== The window"
Xvfb :1 -screen 0 1366x768x24 -ac -nolock 2>/dev/null &
until [ -e /tmp/.X11-unix/X1 ]; do sleep 0.1; done
began=$(date +%s%N)
as_clinic tbdesk films &
window=$(shows 'films . tbdesk')
echo "It showed within $((($(date +%s%N) - began) / 1000000)) ms"
sleep 3
DISPLAY=:1 xdotool windowfocus --sync "$window" key ctrl+m
shows 'Models . tbdesk' >/dev/null
DISPLAY=:1 xdotool windowfocus --sync "$window" key ctrl+q
wait $!
[ ! -e "$root/home/clinic/.local/share/tbdesk/faults.log" ]

echo "== Upgrading and removing leave the workspace alone"
before=$(workspace_state)
as_clinic sh -ec 'tbdesk-*/install.sh >/dev/null; ~/.local/lib/tbdesk/uninstall.sh; rm -r tbdesk-*/'
[ ! -e "$root/home/clinic/.local/lib/tbdesk" ]
[ "$before" = "$(workspace_state)" ]

echo "== The .deb"
chroot "$root" sh -c "dpkg --install $work/*.deb"
as_clinic tbdesk selftest
as_clinic tbdesk models list | grep ours
before=$(workspace_state)
chroot "$root" dpkg --purge tbdesk
[ "$before" = "$(workspace_state)" ]
echo "The installers work in a clean Debian root"
