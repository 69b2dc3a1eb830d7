"""Causes, waits and findings that need swap, a memory limit, sysctls or two NUMA nodes."""
import contextlib
import os
import pathlib
import subprocess
import time

import pytest

from support.machine import dirty_bytes, no_free_huge_pages, setting, swap_file
from support.scenarios import DISK, HUGE_PAGE, PAGE
from support.waiting import wait_for_clock, wait_until
from support.waits import Stage, first_with

pytestmark = pytest.mark.vm

MIB = 1 << 20
N = 256
DEFRAG = "/sys/kernel/mm/transparent_hugepage/defrag"


@pytest.fixture(scope="module")
def stage():
    with contextlib.ExitStack() as cleanup:
        yield Stage(cleanup)


def test_a_handler(stage):
    outcome = stage.run("slow-handler", 10)
    assert outcome.total("read_from_slow_handler", cause="userfaultfd") == 10
    assert outcome.total("read_from_slow_handler", waited_for="userfaultfd") > 0


def test_the_mapping_lock(stage):
    outcome = stage.run("lock", 5)
    rows = outcome.ctl.rows("slow", "-p", outcome.pid, "--function", "write_behind_lock")
    assert "mprotect" in {row["lock_holder"] for row in rows}


def leaves_swap_cache(cgroup):
    """A page stays there after it is written, until memory is reclaimed again."""
    with contextlib.suppress(BlockingIOError):
        (cgroup.path / "memory.reclaim").write_text("64M")
    return "swapcached 0\n" in (cgroup.path / "memory.stat").read_text()


def test_swap(stage):
    with swap_file(), setting("/proc/sys/vm/page-cluster", 0), stage.start("swap", N) as workload:
        assert workload.step() == "paged out"
        wait_until(lambda: leaves_swap_cache(stage.cgroup), "the swap cache to empty")
        outcome = stage.finish(workload)
    for function in "read_from_swap", "read_shared_from_swap":
        assert outcome.total(function, kind="read", cause="swap-in") == N
        assert outcome.total(function, "bytes", kind="read") == outcome.total(function, "major", kind="read") * PAGE > 0
    assert outcome.total("write_beside_swap", kind="write", cause="zero-fill") == N
    row = outcome.finding("swap")
    assert row["faults"] >= 2 * N and row["caller"] in ("read_from_swap", "read_shared_from_swap")
    assert row["release_call"] == "madvise" and row["released_by"]


def test_shared_memory_from_the_swap_cache(stage):
    with swap_file(), setting("/proc/sys/vm/page-cluster", 3):
        stage.run("swap-cache", N)

    def causes(function):
        return stage.daemon.ctl.rows("report", "--function", function, "--kind", "read", "--by", "cause")

    for reader in "thread", "child", "parent":
        [row] = causes(f"read_swapped_in_{reader}")
        assert (row["cause"], row["count"]) == ("swap-in", N) and row["major"] < N
    assert [row["cause"] for row in causes("read_brought_back")] == ["file-cached"]


def test_thrashing_at_a_memory_limit(stage):
    with setting(stage.cgroup.path / "memory.max", 8 * MIB):
        outcome = stage.run("limit", 4096)
    assert outcome.total("read_at_limit", waited_for="reclaim") > 0
    row = outcome.finding("thrashing")
    assert (row["cgroup"], row["memory_limit"], row["caller"]) == (stage.cgroup.name, 8 * MIB, "read_at_limit")
    assert "8.00MiB" in row["summary"] and "memory.max" in row["advice"]
    with setting(stage.cgroup.path / "memory.max", 32 * MIB):
        assert not stage.run("limit", 4096).has("thrashing")


@contextlib.contextmanager
def slow_disk(cgroup):
    device = os.stat(DISK).st_dev
    limit = f"{os.major(device)}:{os.minor(device)} wbps="
    (cgroup.path / "io.max").write_text(f"{limit}65536")
    try:
        yield
    finally:
        (cgroup.path / "io.max").write_text(f"{limit}max")


def test_dirty_throttling(stage):
    with dirty_bytes(MIB), stage.start("dirty", 1024) as workload:
        with slow_disk(stage.cgroup):
            began = time.time()
            workload.release()
            sleeps_in = pathlib.Path(f"/proc/{workload.pid}/wchan")
            wait_until(lambda: "balance_dirty_pages" in sleeps_in.read_text(), "the writer to be throttled")
            # However slow the machine, it then spends half of its time waiting.
            wait_for_clock(2 * time.time() - began + 0.5)
        outcome = stage.finish(workload)
    assert outcome.total("write_faster_than_disk", waited_for="writeback") > 0
    row = outcome.finding("dirty-writeback")
    assert row["caller"] == "write_faster_than_disk" and "vm.dirty_bytes" in row["advice"]
    (stage.folder / "dirty").unlink()
    with dirty_bytes(256 * MIB), slow_disk(stage.cgroup):
        assert stage.run("dirty", 1024).total("write_faster_than_disk", waited_for="writeback") == 0


def hints_within(stage, cpu_ns):
    """Without balancing the scenario would not end, so it gets the CPU time that it took with it."""
    with stage.start("numa", 4000) as workload:
        workload.release()
        schedstat = pathlib.Path(f"/proc/{workload.pid}/schedstat")
        wait_until(lambda: int(schedstat.read_text().split()[0]) >= cpu_ns, "the workload to use its time")
        return stage.daemon.ctl.counts("cause", "-p", workload.pid).get("numa", 0)


def test_numa_hints(stage):
    with setting("/proc/sys/kernel/numa_balancing", 1):
        outcome = first_with("numa-balancing", lambda: stage.run("numa", 4000))
        subprocess.run(outcome.finding("numa-balancing")["settings"], shell=True, check=True)
        assert hints_within(stage, outcome.cpu_ns) == 0
    # A page that has moved may come back write-protected, and fault once more.
    hints = outcome.total("write_scanned_pages", kind="write")
    assert outcome.total("write_scanned_pages", kind="write", cause="numa") == hints > 0
    assert outcome.finding("numa-balancing")["caller"] == "write_scanned_pages"


def test_compaction(stage):
    def run():
        with stage.start("fragments", 80) as workload:
            assert workload.step() == "holding memory"
            with no_free_huge_pages():
                return stage.finish(workload)

    outcome = first_with("hugepage-stall", run)
    assert outcome.total("write_huge_in_fragments", cause="zero-fill", waited_for="compaction") > 0
    row = outcome.finding("hugepage-stall")
    assert row["caller"] == "write_huge_in_fragments" and "defrag" in row["settings"]
    with setting(DEFRAG, "madvise"):
        subprocess.run(row["settings"], shell=True, check=True)
        assert run().total("write_huge_in_fragments", waited_for="compaction") == 0


def test_pages_from_the_hugetlb_pool(stage):
    with setting("/proc/sys/vm/nr_hugepages", 2):
        outcome = stage.run("pool", 2)
    assert [outcome.total("write_pool_page", field, cause="zero-fill")
            for field in ("count", "huge_pages", "bytes")] == [2, 2, 2 * HUGE_PAGE]


def test_pages_that_are_moving_are_not_new(stage):
    outcome = stage.run("migrate", 20, program="causes_sizes")
    rows = [row for row in outcome.rows if row["function"] in ("read_moving_pages", "write_moving_pages")]
    assert sum(row["count"] for row in rows) >= 10
    assert [row for row in rows if row["cause"] == "zero-fill" or row["bytes"]] == []


def test_huge_pages_that_a_cgroup_refuses_are_not_counted(stage):
    blocks = 12
    with setting(stage.cgroup.path / "memory.max", 10 * MIB):
        outcome = stage.run("sparse-huge", blocks, program="causes_sizes")
    # At the limit its code is reclaimed too, and faults again.
    count, huge, size = (outcome.total("write_sparsely", field, kind="write")
                         for field in ("count", "huge_pages", "bytes"))
    assert count == blocks and size == huge * HUGE_PAGE + (blocks - huge) * PAGE <= 10 * MIB


def test_huge_pages_of_other_sizes(stage):
    """Linux 6.1 has one size, and then gives small pages."""
    folder, size = pathlib.Path("/sys/kernel/mm/transparent_hugepage"), 64 * PAGE
    switch = folder / f"hugepages-{size >> 10}kB/enabled"
    with contextlib.ExitStack() as settings:
        if switch.exists():
            settings.enter_context(setting(switch, "madvise"))
        settings.enter_context(setting(folder / "enabled", "never"))
        outcome = stage.run("dense-huge", 2, program="causes_sizes")
    assert [outcome.total("write_densely", field, cause="zero-fill") for field in ("count", "bytes")] == [
        2 * HUGE_PAGE // (size if switch.exists() else PAGE), 2 * HUGE_PAGE]
