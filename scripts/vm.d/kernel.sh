# Fetches Debian's kernels for scripts/vm and keeps them unpacked outside the checkout; none is installed.
# shellcheck shell=bash

kernel_cache=${FAULTD_VM_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/faultd/kernels}

# download_kernel METAPACKAGE: fetches the image that it depends on into the current folder.
download_kernel() {
    local package
    package=$(apt-cache depends "$1" 2>/dev/null | sed -n 's/^ *Depends: \(linux-image-.*\)/\1/p')
    [[ -n $package ]] && echo "vm: fetching $package" && apt-get -qq -o APT::Sandbox::User=root download "$package"
}

unpack_kernel() {
    download_kernel "$1" || { apt-get -qq update && download_kernel "$1"; } ||
        fail "cannot fetch $1: run apt-get update, with bookworm-security among apt's sources"
    dpkg -x ./*.deb .
    rm ./*.deb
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
    case $1/$2 in
    6.1/*) metapackage=linux-image-$2 ;;
    6.12/*) metapackage=linux-image-6.12-$2 ;;
    6.12-16k/arm64) metapackage=linux-image-6.12-arm64-16k ;;
    *) fail "--kernel is 6.1 or 6.12, or with --arm64 also 6.12-16k" 2 ;;
    esac
    mkdir -p "$kernel_cache"
    cd "$kernel_cache"
    exec 9>"$1.lock"
    flock 9
    if [[ ! -d $1 ]]; then
        rm -rf "$1.partial"
        mkdir "$1.partial"
        cd "$1.partial"
        unpack_kernel "$metapackage" >&2
        collect_boot_modules
        cd ..
        mv "$1.partial" "$1"
    fi
    realpath "$1"
)
