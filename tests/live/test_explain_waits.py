"""Findings about faults that wait. Each workload is a process of its own, judged against its own time."""
import contextlib
import pathlib
import tempfile

import pytest

from support.cgroup import Cgroup
from support.daemon import Daemon
from support.findings import finding
from support.machine import dirty_bytes, memory_controller, no_free_huge_pages, setting, swap_file
from support.scenarios import DISK
from support.workload import Workload

MIB = 1 << 20


@pytest.fixture(scope="module")
def watched():
    """A cgroup, the daemon that watches it, and a folder on a disk."""
    with contextlib.ExitStack() as cleanup:
        folder = pathlib.Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir=DISK))).resolve()
        socket = pathlib.Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir="/tmp"))) / "faultd.sock"
        cgroup = cleanup.enter_context(Cgroup())
        yield cgroup, cleanup.enter_context(Daemon(socket, cgroup=cgroup)), folder


@pytest.fixture
def scenario(watched):
    """Starts a scenario; what it yields runs the rest and gives one finding."""
    cgroup, daemon, folder = watched

    @contextlib.contextmanager
    def start(name, count):
        with Workload("causes_waits", name, count, cwd=folder, cgroup=cgroup) as workload:
            def explain(wanted):
                workload.finish()
                answer = daemon.ctl.json("explain", "-p", workload.pid)
                print(answer["notes"], [(row["id"], row["faults"], row["percent"]) for row in answer["rows"]])
                return finding(answer["rows"], wanted)
            yield workload, explain
    return start


def test_userfaultfd(scenario):
    with scenario("slow-handler", 20) as (_, explain):
        row = explain("userfaultfd")
    assert (row["faults"], row["caller"]) == (20, "read_from_slow_handler")
    assert row["time_ns"] >= 20 * 5_000_000 and "in order" in row["advice"]


def test_cold_file(scenario, watched):
    with scenario("disk", 2000) as (_, explain):
        row = explain("cold-file")
    assert (row["mapping"], row["caller"]) == (str(watched[2] / "cold"), "read_from_disk")
    assert row["faults"] >= 2000 and "MADV_WILLNEED" in row["advice"]


def test_lock_wait(scenario):
    with scenario("lock", 200) as (_, explain):
        row = explain("lock-wait")
    assert (row["lock_holder"], row["caller"]) == ("mprotect", "write_behind_lock") and "mprotect" in row["advice"]


@pytest.mark.vm
def test_swap(scenario):
    with swap_file(), setting("/proc/sys/vm/page-cluster", 0), scenario("swap", 256) as (_, explain):
        row = explain("swap")
    assert row["faults"] >= 256 and row["caller"] in ("read_from_swap", "read_shared_from_swap")
    assert row["release_call"] == "madvise" and row["released_by"]


@pytest.mark.vm
def test_thrashing_names_the_limit(scenario, watched):
    cgroup = watched[0]
    with memory_controller(), setting(cgroup.path / "memory.max", 8 * MIB), scenario("limit", 4096) as (_, explain):
        row = explain("thrashing")
    assert (row["cgroup"], row["memory_limit"], row["caller"]) == (cgroup.name, 8 * MIB, "read_at_limit")
    assert "8.00MiB" in row["summary"] and "memory.max" in row["advice"]


@pytest.mark.vm
def test_dirty_writeback(scenario):
    with dirty_bytes(MIB), scenario("dirty", 2048) as (_, explain):
        row = explain("dirty-writeback")
    assert row["caller"] == "write_faster_than_disk" and "vm.dirty_bytes" in row["advice"]


@pytest.mark.vm
def test_numa_balancing(scenario):
    with setting("/proc/sys/kernel/numa_balancing", 1), scenario("numa", 4000) as (_, explain):
        row = explain("numa-balancing")
    assert row["faults"] >= 4000 and row["caller"] == "write_scanned_pages"


@pytest.mark.vm
def test_hugepage_stall(scenario):
    with scenario("fragments", 100) as (workload, explain):
        assert workload.step() == "holding memory"
        with no_free_huge_pages():
            row = explain("hugepage-stall")
    assert row["caller"] == "write_huge_in_fragments" and "defrag" in row["settings"]
