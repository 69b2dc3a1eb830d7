"""Causes and waits that need swap, a memory limit, sysctls or two NUMA nodes. One daemon watches them all."""
import contextlib

import pytest

from support.cgroup import Cgroup
from support.machine import dirty_bytes, memory_controller, no_free_huge_pages, setting, swap_file
from support.scenarios import HUGE_PAGE, PAGE, Session

pytestmark = pytest.mark.vm

N = 64
NUMA_PAGES = 600
SCENARIOS = {"slow-handler": 10, "lock": 3, "swap": N, "limit": 4096, "dirty": 1024, "numa": NUMA_PAGES,
             "fragments": 80, "pool": 2}


def run_swap(session):
    with swap_file(), setting("/proc/sys/vm/page-cluster", 0):
        assert session.workload.step() == "paged out"
        session.run("swap")


def run_fragments(session):
    assert session.workload.step() == "holding memory"
    with no_free_huge_pages():
        session.run("fragments")
        session.run("pool")


@pytest.fixture(scope="module")
def answers():
    with contextlib.ExitStack() as cleanup:
        cleanup.enter_context(memory_controller())
        cgroup = cleanup.enter_context(Cgroup())
        with setting("/proc/sys/kernel/numa_balancing", 0):
            session = Session(cleanup, "causes_waits", SCENARIOS, ["--capture", "timing"], cgroup)
            session.run("slow-handler")
            session.run("lock")
            run_swap(session)
            with setting(cgroup.path / "memory.max", 8 << 20):
                session.run("limit")
            with dirty_bytes(1 << 20):
                session.run("dirty")
            with setting("/proc/sys/kernel/numa_balancing", 1):
                session.run("numa")
            run_fragments(session)
        yield session.saved()


@pytest.fixture(scope="module")
def rows(answers):
    rows = answers.rows("report", "--by", "function,cause,waited_for")
    for row in rows:
        print(*(row[field] for field in ("function", "cause", "waited_for", "count", "major", "bytes", "time_ns")))
    return rows


def total(rows, function, field="count", **wanted):
    return sum(row[field] for row in rows if row["function"] == function and wanted.items() <= row.items())


def test_a_handler_and_the_mapping_lock(answers, rows):
    assert total(rows, "read_from_slow_handler", cause="userfaultfd", waited_for="userfaultfd") == 10
    assert "mprotect" in {row["lock_holder"] for row in answers.rows("slow", "--function", "write_behind_lock")}


def test_swap_in(rows):
    for function in "read_from_swap", "read_shared_from_swap":
        assert total(rows, function, cause="swap-in") == total(rows, function) > 0
        assert total(rows, function, "bytes") == total(rows, function, "major") * PAGE
    assert total(rows, "read_from_swap") == N
    assert total(rows, "write_beside_swap", cause="zero-fill") == N


def test_reclaim_at_a_memory_limit(rows):
    assert total(rows, "read_at_limit", cause="file-read", waited_for="reclaim") > 0


def test_dirty_throttling(rows):
    assert total(rows, "write_faster_than_disk", waited_for="writeback") > 0


def test_numa_hints(rows):
    assert total(rows, "write_scanned_pages", cause="numa") == total(rows, "write_scanned_pages") >= NUMA_PAGES


def test_pages_from_the_hugetlb_pool(rows):
    assert [total(rows, "write_pool_page", field, cause="zero-fill") for field in ("count", "huge_pages", "bytes")] == [
        2, 2, 2 * HUGE_PAGE]


def test_compaction(rows):
    assert total(rows, "write_huge_in_fragments", cause="zero-fill", waited_for="compaction") > 0
