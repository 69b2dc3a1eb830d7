# Debian's arm64 packages, unpacked outside the checkout; none is installed. One folder of them is both the
# cross compiler's sysroot and the emulated machine's /usr and /etc.
# shellcheck shell=bash

arm64_cache=${FAULTD_ARM64_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/faultd/arm64}
arm64_scripts=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")

# Prints the name of an APT_CONFIG for an arm64 machine with this one's sources and nothing installed.
arm64_apt_config() {
    local state=$arm64_cache/apt
    mkdir -p "$state"/{lists,archives}/partial
    cat >"$state/config" <<END
APT::Architecture "arm64";
APT::Architectures { "arm64"; };
APT::Sandbox::User "$(id -un)";
Acquire::Retries "3";
Dir::State "$state";
Dir::State::status "/dev/null";
Dir::Cache "$state";
END
    echo "$state/config"
}

sysroot_packages() {
    grep -hE '^(lib|linux-libc-dev|zlib|check$)' "$arm64_scripts"/packages/{build-*,test-base}.txt |
        sort -u - "$arm64_scripts/arm64.d/guest-packages.txt"
}

# What installing would have done: merge /usr, add root, and compile Python's modules, which is slow when emulated.
finish_sysroot() {
    local folder link
    for folder in bin sbin lib; do
        cp -alf "$folder" usr
        rm -r "$folder"
        ln -s "usr/$folder" .
    done
    find usr -type l -lname '/*' | while read -r link; do
        ln -sfnr ".$(readlink "$link")" "$link"
    done
    printf '%s\n' root:x:0:0::/root:/bin/bash nobody:x:65534:65534::/:/bin/false >etc/passwd
    printf '%s\n' root:x:0: nogroup:x:65534: >etc/group
    /usr/bin/python3 -m compileall -qq -s "$PWD" -p / usr/lib/python3* || true
}

# Prints the folder, after making it anew if the lists of packages have changed.
sysroot_folder() (
    set -e
    APT_CONFIG=$(arm64_apt_config)
    export APT_CONFIG
    cd "$arm64_cache"
    exec 9>sysroot.lock
    flock 9
    if ! sysroot_packages | cmp -s - sysroot/packages; then
        echo "Fetching Debian's arm64 packages into $arm64_cache" >&2
        apt-get -qq update >&2
        apt-get -qq autoclean >&2
        sysroot_packages | xargs apt-get -qq install --download-only --yes --no-install-recommends >&2
        rm -rf sysroot
        mkdir sysroot
        cd sysroot
        find ../apt/archives -name '*.deb' -exec dpkg -x {} . ';'
        finish_sysroot
        sysroot_packages >packages
    fi
    realpath "$arm64_cache/sysroot"
)
