# Minimal Debian systems, kept outside the checkout, in which scripts/matrix builds as a new user would.
# shellcheck shell=bash disable=SC2154 # $root is set by common.sh

# shellcheck source=scripts/debian.sh
source "$root/scripts/debian.sh"

root_cache=${FAULTD_ROOT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/faultd/roots}

# make_root SUITE FOLDER
make_root() {
    local mirror
    "$root/scripts/install-packages" --package debootstrap && mirror=$(debian_mirror) || return
    echo "Making a Debian $1 system in $2" >&2
    rm -rf "$2.partial"
    mkdir -p "$2.partial"
    # In a mount namespace of its own, an interrupted run leaves nothing mounted.
    unshare --mount debootstrap --variant=minbase "$1" "$2.partial" "$mirror" >"$2.log" 2>&1 ||
        { tail "$2.log" >&2 && return 1; }
    # Packages must not start their services.
    printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$2.partial/usr/sbin/policy-rc.d"
    mv "$2.partial" "$2"
}

# in_root debian-RELEASE COMMAND...: runs the command in /src, a read-only view of the checkout. It builds in /build.
in_root() {
    local -A suites=([debian-12]=bookworm [debian-13]=trixie [debian-sid]=sid)
    local system=$root_cache/${suites[$1]}
    [[ -d $system ]] || make_root "${suites[$1]}" "$system" || return
    mkdir -p "$system/src"
    cp /etc/resolv.conf /etc/hosts "$system/etc"
    # shellcheck disable=SC2016 # expanded by the inner shell
    unshare --mount bash -ec '
        mount --bind "$0" "$0"
        mount --bind -o ro "$1" "$0/src"
        for folder in proc sys dev; do
            mount --rbind "/$folder" "$0/$folder"
        done
        cd "$0"
        pivot_root . mnt
        umount --lazy /mnt
        cd /src
        exec env -i HOME=/root PATH=/usr/sbin:/usr/bin LANG=C.UTF-8 FAULTD_BUILD=/build \
            ${http_proxy:+"http_proxy=$http_proxy"} "${@:2}"' "$system" "$root" "${@:2}"
}
