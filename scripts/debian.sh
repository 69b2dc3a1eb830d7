# Reaches other Debian releases through this machine's mirror, and leaves the machine's own apt as it is.
# shellcheck shell=bash

configured_mirror() {
    # shellcheck disable=SC2016 # apt's fields
    apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Identifier: Packages' | sed -n 1p | grep .
}

# Prints $FAULTD_MIRROR, or else the Debian mirror among apt's sources.
debian_mirror() {
    [[ -z ${FAULTD_MIRROR-} ]] || { echo "$FAULTD_MIRROR" && return; }
    configured_mirror || { apt-get -qq update >&2 && configured_mirror; } && return
    echo "$0: apt's sources have no Debian mirror; run apt-get update, or name one in FAULTD_MIRROR" >&2
    return 1
}

# use_suites FOLDER SUITE...: points this shell's apt at those suites alone, with their lists in FOLDER.
# Of several versions of a package, apt then takes the highest.
use_suites() {
    local state=$1 mirror suite
    mirror=$(debian_mirror) || return
    mkdir -p "$state"/{lists,archives}/partial "$state/empty"
    for suite in "${@:2}"; do
        echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
    done >"$state/sources.list"
    printf '%s\n' 'Package: *' 'Pin: release o=Debian*' 'Pin-Priority: 500' >"$state/preferences"
    cat >"$state/config" <<END
APT::Sandbox::User "$(id -un)";
Acquire::Languages "none";
Acquire::Retries "3";
Dir::Etc::SourceList "$state/sources.list";
Dir::Etc::SourceParts "$state/empty";
Dir::Etc::Preferences "$state/preferences";
Dir::Etc::PreferencesParts "$state/empty";
Dir::State "$state";
Dir::State::status "/dev/null";
Dir::Cache "$state";
END
    export APT_CONFIG=$state/config
    apt-get -qq update
}
