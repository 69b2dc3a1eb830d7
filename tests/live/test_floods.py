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
        loop = ["sh", "-c", f"while :; do {command} >/dev/null; done"]
        flood = cleanup.enter_context(subprocess.Popen(words([*cgroup.prefix, *loop])))
        cleanup.callback(flood.kill)
        wait_until(lambda: None in daemon.ctl.counts("pid", "-n", 0), "runs to be joined with their program")
        return daemon
    return start


def test_a_service_that_starts_in_a_flood_keeps_its_counts_and_its_later_memory(flooded, start_workload, cgroup):
    daemon = flooded(f"echo | {program('touch')} 10; sleep 0.01")
    pages = 3 * LARGE_BYTES // 2 // PAGE
    service = start_workload("touch", pages, 2, cgroup=cgroup)
    service.step()

    rows = daemon.ctl.rows("report", "-p", service.pid, "--by", "stack", "--function", "touch_pages")
    assert sum(row["count"] for row in rows) == pages
    assert {tuple(functions(row["stack"])[:2]) for row in rows} == {("touch_pages", "main")}

    peak = daemon.ctl.json("resident", "-p", service.pid, "--at", "peak", "--by", "function")
    held = {row["function"]: row["resident_bytes"] for row in peak["rows"]}
    assert pages * PAGE - LARGE_BYTES - 8 * MIB <= held["touch_pages"] <= pages * PAGE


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
