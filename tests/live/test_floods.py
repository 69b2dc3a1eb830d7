"""A program that starts faster than its share of rows allows: what its runs keep, and what they give up."""
import subprocess

import pytest

from support.page_cache import MIB, UPSET_BY_RECLAIM, cold_file
from support.paths import program, words
from support.scenarios import DISK, PAGE, functions
from support.waiting import wait_until

# The share is then 4,000 rows at once and 20 a second.
SMALL_BUDGET = ("--budget", 0.1)
LARGE_BYTES = 64 * MIB


@pytest.fixture
def flooded(start_daemon, cgroup, run_dir, cleanup):
    """flooded(COMMAND) gives a daemon that watches an endless loop of it."""
    def start(command):
        daemon = start_daemon(*SMALL_BUDGET, "--state-dir", run_dir / "state", cgroup=cgroup)
        loop = ["sh", "-c", f"while :; do {command}; done >/dev/null"]
        flood = cleanup.enter_context(subprocess.Popen(words([*cgroup.prefix, *loop])))
        cleanup.callback(flood.kill)
        wait_until(lambda: None in daemon.ctl.counts("pid", "-n", 0), "runs to be joined with their program")
        return daemon
    return start


@pytest.fixture
def touch_in_a_flood(flooded, start_workload, cgroup):
    """touch_in_a_flood(PAGES) gives the daemon, a run that has touched them, and its stacks."""
    daemon = flooded(f"echo | {program('touch')} 10; sleep 0.01")

    def start(pages):
        for _ in range(5):  # Now and then the share has room for one run.
            run = start_workload("touch", pages, cgroup=cgroup)
            run.step()
            rows = daemon.ctl.rows("report", "-p", run.pid, "--by", "stack", "--function", "touch_pages")
            if any(row["stack"][1]["ip"] is None for row in rows):
                return daemon, run, rows
        pytest.fail("no run began in the flood")
    return start


def test_a_service_that_starts_in_a_flood_keeps_its_counts_and_its_later_memory(touch_in_a_flood):
    pages = 3 * LARGE_BYTES // 2 // PAGE
    daemon, service, rows = touch_in_a_flood(pages)

    assert sum(row["count"] for row in rows) == pages
    assert {tuple(functions(row["stack"])[:2]) for row in rows} == {("touch_pages", "main")}

    peak = daemon.ctl.json("resident", "-p", service.pid, "--at", "peak", "--by", "function")
    held = {row["function"]: row["resident_bytes"] for row in peak["rows"]}
    assert pages * PAGE - LARGE_BYTES - 8 * MIB <= held["touch_pages"] <= pages * PAGE


def test_a_huge_run_in_a_flood_keeps_its_census_after_it_has_exited(touch_in_a_flood):
    pages = 5 * LARGE_BYTES // PAGE
    daemon, run, _ = touch_in_a_flood(pages)
    run.finish()

    peak = daemon.ctl.json("resident", "-p", run.pid, "--at", "peak", "--by", "function")
    assert peak["rows"][0]["function"] == "touch_pages"
    assert pages * PAGE - 8 * MIB <= peak["totals"]["kernel_bytes"] <= pages * PAGE + 8 * MIB


def test_a_peak_that_passed_in_a_flood_keeps_its_size_and_is_marked(touch_in_a_flood):
    pages = LARGE_BYTES // 2 // PAGE
    daemon, run, _ = touch_in_a_flood(pages)

    totals = daemon.ctl.json("resident", "-p", run.pid, "--at", "peak")["totals"]
    assert pages * PAGE - MIB <= totals["kernel_bytes"] <= pages * PAGE + 2 * MIB
    assert "kernel_bytes" in totals["estimated"]
    assert any("have no census" in note for note in daemon.ctl.json("resident", "--comm", "touch")["notes"])


@UPSET_BY_RECLAIM
def test_a_run_in_a_flood_keeps_its_reads_of_files(flooded, start_daemon, cgroup, run_dir, cleanup):
    path = cold_file(DISK / f"flood-{run_dir.name}", MIB)
    cleanup.callback(path.unlink)
    daemon = flooded("cat /dev/null; sleep 0.01")
    pid = int(cgroup.run("sh", "-c", 'echo $$; exec cat "$0" >/dev/null', path))

    def reads(*window):
        return [row["read_bytes"] for row in daemon.ctl.rows("files", "-p", pid, "--mapping", path, *window)]

    assert reads() == [MIB]
    assert daemon.stop() == 0
    daemon = start_daemon("--state-dir", run_dir / "state", cgroup=cgroup)
    assert reads("--since", "1d") == [MIB]
