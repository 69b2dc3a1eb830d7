"""Following advice that changes the host or a cgroup helps, and advice follows the host's huge-page mode."""
import contextlib
import pathlib
import subprocess

import pytest

from support.advice import PROGRAMS, measure
from support.findings import finding
from support.machine import setting, swap_file
from support.waits import Stage

pytestmark = pytest.mark.vm

MIB = 1 << 20
HUGE_PAGE_MODE = pathlib.Path("/sys/kernel/mm/transparent_hugepage/enabled")
SMALL_BLOCKS = [*PROGRAMS["advised"], "small-blocks", 5000]


@pytest.fixture(scope="module")
def stage():
    with contextlib.ExitStack() as cleanup:
        yield Stage(cleanup)


def explain(stage, command, name, environment=None):
    usage = measure([*stage.cgroup.prefix, *command], stage.folder, environment)
    return usage, finding(stage.daemon.ctl.rows("explain", "-p", usage.pid), name)


def test_with_huge_pages_off_none_are_advised(stage):
    with setting(HUGE_PAGE_MODE, "never"):
        _, row = explain(stage, SMALL_BLOCKS, "first-touch")
    assert (row["settings"], row["saving_ns"]) == (None, 0) and "host has huge pages turned off" in row["summary"]


def test_with_huge_pages_unasked_malloc_only_needs_larger_steps(stage):
    with setting(HUGE_PAGE_MODE, "always"):
        before, row = explain(stage, SMALL_BLOCKS, "first-touch")
        assert "top_pad" in row["settings"] and "hugetlb" not in row["settings"]
        assert measure(SMALL_BLOCKS, settings=row["settings"]).faults * 2 <= before.faults


def test_go_gets_huge_pages_from_the_host(stage):
    command = [*PROGRAMS["go"], "keep", 32, 1]
    with setting(HUGE_PAGE_MODE, "madvise"):
        before, row = explain(stage, command, "first-touch")
        assert row["allocator"] == "go"
        subprocess.run(row["settings"], shell=True, check=True)
        assert measure(command).faults * 2 <= before.faults


def test_a_higher_limit_ends_swapping(stage):
    command = [*PROGRAMS["advised"], "revisit", 2048]
    with swap_file(), setting(stage.cgroup.path / "memory.max", 6 * MIB):
        before, row = explain(stage, command, "swap")
        assert "Raise the cgroup's memory.max" in row["advice"] and row["saving_ns"] > 0
        (stage.cgroup.path / "memory.max").write_text(str(16 * MIB))
        assert measure([*stage.cgroup.prefix, *command]).major * 10 <= before.major
