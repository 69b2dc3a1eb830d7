"""Changes to the whole machine that undo themselves. They are for the test VM only."""
import contextlib
import pathlib
import re
import subprocess

from support.cgroup import cgroup2_mount
from support.paths import IN_VM
from support.scenarios import DISK


@contextlib.contextmanager
def setting(path, value):
    assert IN_VM
    path = pathlib.Path(path)
    before = path.read_text()
    if chosen := re.search(r"\[(.*)\]", before):  # One of a list of choices.
        before = chosen[1]
    path.write_text(str(value))
    try:
        yield
    finally:
        path.write_text(before)


@contextlib.contextmanager
def swap_file(size="16M"):
    assert IN_VM
    path = DISK / "test.swap"
    subprocess.run(["sh", "-ec", 'umask 077; fallocate -l "$1" "$0"; mkswap -q "$0"; swapon "$0"', path, size],
                   check=True)
    try:
        yield
    finally:
        subprocess.run(["swapoff", path], check=True)
        path.unlink()


@contextlib.contextmanager
def dirty_bytes(limit):
    """Setting either of dirty_bytes and dirty_ratio clears the other."""
    ratio = pathlib.Path("/proc/sys/vm/dirty_ratio")
    with setting(ratio, ratio.read_text()):
        pathlib.Path("/proc/sys/vm/dirty_bytes").write_text(str(limit))
        yield


def no_free_huge_pages():
    """On NUMA node 1."""
    return setting("/sys/devices/system/node/node1/hugepages/hugepages-2048kB/nr_hugepages", 10000)


@contextlib.contextmanager
def memory_controller():
    assert IN_VM
    control = cgroup2_mount() / "cgroup.subtree_control"
    was_on = "memory" in control.read_text()
    control.write_text("+memory")
    try:
        yield
    finally:
        control.write_text("+memory" if was_on else "-memory")
