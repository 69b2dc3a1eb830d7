# Fetches Debian's kernels for scripts/vm and keeps them unpacked outside the checkout; none is installed.
# shellcheck shell=bash

# shellcheck source=scripts/debian.sh
source "$(dirname "${BASH_SOURCE[0]}")/../debian.sh"

kernel_cache=${FAULTD_VM_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/faultd/kernels}

# dependencies PACKAGE PATTERN
dependencies() {
    apt-cache depends "$1" 2>/dev/null | sed -nE "s/^ *Depends: ($2.*)/\1/p"
}

# download_kernel METAPACKAGE: fetches its kernel into the current folder. Newer ones come in several packages.
download_kernel() {
    local image parts
    image=$(dependencies "$1" linux-image-)
    [[ -n $image ]] || return
    mapfile -t parts < <(dependencies "$image" 'linux-(base|binary|modules)-')
    echo "vm: fetching $image"
    apt-get -qq -o APT::Sandbox::User=root download "$image" "${parts[@]}"
}

# unpack_kernel METAPACKAGE [SUITE...]: leaves boot/vmlinuz-* and lib/modules/ in the current folder.
unpack_kernel() {
    local package
    (($# == 1)) || use_suites "$PWD/apt" "${@:2}" || fail "cannot read Debian's ${*:2}"
    download_kernel "$1" || { apt-get -qq update && download_kernel "$1"; } ||
        fail "cannot fetch $1: run apt-get update, with Debian's security updates among apt's sources"
    for package in ./*.deb; do
        dpkg -x "$package" .
    done
    rm -rf ./*.deb apt
    [[ -d lib ]] || mv usr/lib .
    mkdir -p boot
    compgen -G 'boot/vmlinuz-*' >/dev/null || cp lib/modules/*/vmlinuz "boot/vmlinuz-$(basename lib/modules/*)"
}

# Copies what the initramfs needs to reach the host's files and the disk, numbered in loading order.
collect_boot_modules() {
    local release module number=10
    release=$(basename lib/modules/*)
    depmod -b . "$release"
    mkdir boot-modules
    modprobe -C /dev/null -d "$PWD" -S "$release" --show-depends -a virtio_pci virtio_blk 9pnet_virtio 9p ext4 overlay |
        awk '$1 == "insmod" && !seen[$2]++ { print $2 }' |
        while read -r module; do
            number=$((number + 1))
            xz -dcf "$module" >"boot-modules/$number-$(basename "$module" .xz)"
        done
}

# kernel_folder SERIES ARCHITECTURE: prints the folder that holds its boot/, lib/modules/ and boot-modules/.
kernel_folder() (
    set -e
    # shellcheck source=/dev/null
    case $1/$2/$(source /etc/os-release && echo "${VERSION_CODENAME-}") in
    6.1/*/bookworm) origin=("linux-image-$2") ;;
    6.12/*/bookworm) origin=("linux-image-6.12-$2") ;;
    6.12-16k/arm64/bookworm) origin=(linux-image-6.12-arm64-16k) ;;
    6.1/amd64/*) origin=(linux-image-amd64 bookworm) ;;
    6.12/amd64/*) origin=(linux-image-amd64 trixie) ;;
    newest/amd64/*) origin=(linux-image-amd64 trixie-backports sid) ;;
    *) fail "--kernel is 6.1, 6.12 or newest; with --arm64, on Debian 12, it is 6.1, 6.12 or 6.12-16k" 2 ;;
    esac
    mkdir -p "$kernel_cache"
    cd "$kernel_cache"
    exec 9>"$1.lock"
    flock 9
    if [[ ! -d $1 ]]; then
        rm -rf "$1.partial"
        mkdir "$1.partial"
        cd "$1.partial"
        unpack_kernel "${origin[@]}" >&2
        collect_boot_modules
        cd ..
        mv "$1.partial" "$1"
    fi
    realpath "$1"
)
