"""Names for the kernel's own code and its modules."""
import pathlib
import subprocess

import pytest

from support import names
from support.daemon import UNSAMPLED_IN_VM

KERNEL_ROWS = ("report", "--by", "stack", "--mode", "kernel", "--comm", "dd")


def read_into_fresh_pages(cgroup, path, size):
    cgroup.run("dd", f"if={path}", "of=/dev/null", f"bs={size}", "count=1", "status=none")


def test_kernel_frames_have_kallsyms_names(cgroup, start_daemon):
    daemon = start_daemon(cgroup=cgroup)
    read_into_fresh_pages(cgroup, "/dev/zero", "1M")
    functions = names.functions(daemon.ctl.rows(*KERNEL_ROWS)[0])
    assert functions.index("read_zero") < functions.index("do_syscall_64") < functions.index("read")


@pytest.mark.vm
def test_module_loaded_after_faultd(cgroup, start_daemon, cleanup):
    daemon = start_daemon(*UNSAMPLED_IN_VM, cgroup=cgroup)
    read_into_fresh_pages(cgroup, "/dev/zero", "64K")
    assert daemon.ctl.rows(*KERNEL_ROWS, "--under", "read_zero")
    subprocess.run(["modprobe", "cpuid"], check=True)
    cleanup.callback(subprocess.run, ["rmmod", "cpuid"], check=True)
    read_into_fresh_pages(cgroup, "/dev/cpu/0/cpuid", "32K")
    assert sum(row["count"] for row in daemon.ctl.rows(*KERNEL_ROWS, "--under", "cpuid_read")) >= 7


@pytest.mark.vm
def test_kernel_frames_are_named_when_kallsyms_hides_its_addresses(cgroup, start_daemon, cleanup):
    setting = pathlib.Path("/proc/sys/kernel/kptr_restrict")
    cleanup.callback(setting.write_text, setting.read_text())
    setting.write_text("2")
    with open("/proc/kallsyms") as kallsyms:
        assert int(kallsyms.readline().split()[0], 16) == 0
    daemon = start_daemon(*UNSAMPLED_IN_VM, cgroup=cgroup)
    read_into_fresh_pages(cgroup, "/dev/zero", "256K")
    row = daemon.ctl.rows(*KERNEL_ROWS)[0]
    assert row["count"] >= 63
    assert {"read_zero", "read"} <= set(names.functions(row))
