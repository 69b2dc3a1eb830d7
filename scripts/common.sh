# What the scripts share: the folders, the check for root, and the build.
# shellcheck shell=bash

root=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")
build=$(cd "$root" && realpath -m "${FAULTD_BUILD:-build}")

require_root() {
    ((EUID != 0)) || return 0
    echo "$0: loading BPF programs needs root: run sudo $0" >&2
    exit 1
}

# Under sudo, what is written into the checkout should still belong to its owner.
as_owner() {
    if ((EUID == 0)) && [[ ! -O $root && ! -O $build && $build == "$root"/* ]]; then
        setpriv --reuid="$(stat -c %u "$root")" --regid="$(stat -c %g "$root")" --clear-groups -- "$@"
    else
        "$@"
    fi
}

# configure [CMAKE_OPTION...]
# shellcheck disable=SC2120 # the options are optional
configure() {
    local generator=()
    [[ -f $build/CMakeCache.txt ]] || generator=(-G Ninja)
    as_owner cmake -S "$root" -B "$build" "${generator[@]}" --log-level=WARNING "$@" >/dev/null && return
    "$root/scripts/install-packages" --advise >&2
    return 1
}

# compile TARGET...: prints the compiler's output only if it fails.
compile() {
    local log
    echo "Building in $build" >&2
    log=$(as_owner cmake --build "$build" --parallel "$(nproc)" --target "$@" 2>&1) && return
    echo "$log" >&2
    return 1
}
