# Turns the machine of scripts/vm into an arm64 one, whose programs and kernels are Debian's for arm64.
# shellcheck shell=bash disable=SC2034,SC2154 # the variables are those of scripts/vm

# shellcheck source=scripts/arm64.d/sysroot.sh
source "$root/scripts/arm64.d/sysroot.sh"

[[ -z $systemd ]] || fail "--systemd does not go with --arm64" 2
command -v qemu-system-aarch64 >/dev/null || fail "QEMU is missing: run sudo scripts/install-packages arm64"

# Return addresses are signed, with a hash that is cheaper to emulate than the architected one.
emulator=(qemu-system-aarch64 -machine virt -cpu 'max,pauth-impdef=on,sve=off,sme=off,lpa2=off') console=ttyAMA0
system=$(sysroot_folder)
kernel_cache=$arm64_cache/kernels
APT_CONFIG=$(arm64_apt_config)
export APT_CONFIG
