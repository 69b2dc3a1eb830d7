"""When the kernel will not run the BPF programs, one line names the cause and its cure."""
import errno
import pathlib
import re
import subprocess
import sys

import pytest

from support import paths
from support.faultctl import one_line_error

# Runs a command under a filter that answers bpf() with an errno, as container runtimes do.
WITHOUT_BPF_CALL = """
import ctypes, os, sys
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
ALLOW, ERRNO = 0x7fff0000, 0x50000
rules = ctypes.c_void_p(seccomp.seccomp_init(ALLOW))
assert seccomp.seccomp_rule_add(rules, ERRNO | int(sys.argv[1]), seccomp.seccomp_syscall_resolve_name(b"bpf"), 0) == 0
assert seccomp.seccomp_load(rules) == 0
os.execv(sys.argv[2], sys.argv[2:])
"""


def without(*capabilities):
    dropped = ",".join(f"-{name}" for name in capabilities)
    return ["setpriv", f"--bounding-set={dropped}", f"--inh-caps={dropped}"]


@pytest.fixture
def refusal(start_workload, run_dir):
    def start(*command):
        options = ["--socket", run_dir / "s", "--pid", start_workload("touch").pid]
        return one_line_error(subprocess.run(paths.words([*command, *options]), capture_output=True, text=True,
                                             timeout=paths.TIMEOUT))
    return start


@pytest.mark.parametrize("missing", [["bpf"], ["perfmon"], ["bpf", "perfmon"]])
def test_a_capability_that_loading_needs(refusal, missing):
    line = refusal(*without("sys_admin", *missing), paths.FAULTD)
    assert re.findall(r"CAP_(\w+)", line) == [name.upper() for name in missing]


@pytest.mark.parametrize("missing", ["setuid", "setgid", "kill", "sys_ptrace", "dac_read_search", "checkpoint_restore"])
def test_a_capability_that_only_names_need(start_workload, start_daemon, missing):
    workload = start_workload("touch", 100)
    daemon = start_daemon(pid=workload.pid, prefix=without(missing))
    workload.step()
    assert daemon.status()["faults"] >= 100
    assert re.findall(r"program names: .*CAP_(\w+)", daemon.log()) == [missing.upper()]


def test_a_user_namespace(refusal):
    assert "user namespace" in refusal("unshare", "--map-root-user", paths.FAULTD)


@pytest.mark.parametrize("code", [errno.EPERM, errno.ENOSYS])
def test_a_seccomp_filter(refusal, code):
    assert "seccomp filter" in refusal(sys.executable, "-c", WITHOUT_BPF_CALL, code, paths.FAULTD)


def test_a_program_that_the_verifier_refuses(refusal, run_dir):
    """Under another licence, the programs may not call the helpers that they need."""
    changed = run_dir / "faultd"
    changed.write_bytes(paths.FAULTD.read_bytes().replace(b"GPL\0", b"XYZ\0"))
    changed.chmod(0o755)
    assert re.search(r"verifier refused the BPF program \w+ .*GPL", refusal(changed))


@pytest.mark.vm
@pytest.mark.last_in_vm
def test_lockdown(refusal):
    pathlib.Path("/sys/kernel/security/lockdown").write_text("confidentiality")
    line = refusal(paths.FAULTD)
    assert "lockdown=confidentiality" in line and "lockdown=integrity" in line
