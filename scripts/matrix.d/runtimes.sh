# Other versions of the runtimes, from conda-forge. They are kept outside the checkout.
# shellcheck shell=bash disable=SC2154 # $root and $build are set by common.sh

runtime_cache=${FAULTD_RUNTIME_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/faultd/runtimes}

default_runtimes() {
    if command -v micromamba >/dev/null; then
        printf '%s\n' python-3.{9..14} java-{21,25}
    else
        echo "Without micromamba, only Debian's runtimes can be tested." >&2
    fi
}

# conda_environment NAME PACKAGE...: makes $runtime_cache/NAME, unless an earlier run finished it.
conda_environment() {
    local folder=$runtime_cache/$1
    [[ ! -e $folder/.complete ]] || return 0
    command -v micromamba >/dev/null || { echo "$1 comes from conda-forge: install micromamba." >&2 && return 1; }
    rm -rf "$folder"
    micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "${@:2}" &&
        touch "$folder/.complete"
}

# runtime_tests FILE TARGET...: builds what the live tests in FILE need, and runs them. It shows what they print.
runtime_tests() {
    "$root/scripts/install-packages" test && configure -DFAULTD_TESTS=ON && compile faultd faultctl "${@:2}" &&
        FAULTD_BUILD=$build PYTHONDONTWRITEBYTECODE=1 /usr/bin/python3 -m pytest -q -rP -p no:cacheprovider "$1"
}

# try_python VERSION
try_python() {
    conda_environment "python-$1" "python=$1" numpy pandas &&
        FAULTD_TEST_PYTHON=$runtime_cache/python-$1/bin/python runtime_tests tests/live/test_python.py own_account embed
}

# try_java RELEASE
try_java() {
    conda_environment "java-$1" "openjdk=$1" &&
        FAULTD_JAVA_HOME=$runtime_cache/java-$1/lib/jvm runtime_tests tests/live/test_java.py java_account java_pages
}
