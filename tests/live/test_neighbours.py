"""What one process does never changes what faultd says about another."""
import time

import pytest

from support.daemon import UNSAMPLED
from support.paths import program

THREADS = 30000
LEAST_ROWS_A_RUN = 45


def test_a_flood_of_threads_erases_neither_a_quiet_process_nor_its_own(start_daemon, start_workload, cgroup, run_dir):
    # The cap is low enough to be reached however few of the threads' faults are sampled.
    options = ("--max-memory", "8M", "--state-dir", run_dir / "state")
    daemon = start_daemon(*options, cgroup=cgroup)
    quiet = start_workload("touch", 300, cgroup=cgroup)
    quiet.step()

    def detail(*window):
        rows = daemon.ctl.rows("report", "-p", quiet.pid, "--by", "tid,stack,cause,mapping", "-n", 0, *window)
        return sorted((row["count"], row["tid"], row["other"], str(row["cause"]), str(row["mapping"]),
                       [frame["function"] for frame in row["stack"] or []]) for row in rows)

    before = detail()
    noisy = start_workload("short_threads", THREADS, cgroup=cgroup)
    noisy.step()
    report = daemon.ctl.json("report", "-p", noisy.pid, "--by", "function", "--function", "handle_request")
    assert daemon.status()["folds"] > 0
    assert 4 * THREADS - report["totals"]["lost"] <= report["rows"][0]["count"] <= 4 * THREADS
    [rest] = [row for row in daemon.ctl.rows("report", "-p", noisy.pid, "--by", "tid", "-n", 0) if not row["tid"]]
    assert rest["other"]
    assert sum(row[0] for row in before) > 300 and detail() == before

    assert daemon.stop() == 0
    daemon = start_daemon(*options, cgroup=cgroup)
    assert detail("--since", "1d") == before
    stored = daemon.ctl.counts("function", "-p", noisy.pid, "--since", "1d")
    assert stored["handle_request"] == report["rows"][0]["count"]


@pytest.mark.parametrize("budget", [UNSAMPLED, ()], ids=["exact", "sampled"])
def test_short_runs_add_up_to_one_finding_without_an_allocator(start_daemon, cgroup, budget):
    daemon = start_daemon(*budget, cgroup=cgroup)
    cgroup.run("sh", "-c", f"for i in $(seq 40); do {program('short_run')} a 500 10; done")
    rows = daemon.ctl.rows("explain", "--comm", "short_run")
    [churn] = [row for row in rows if row["id"] == "allocator-churn"]
    assert (churn["pid"], churn["caller"]) == (None, "caller_a")
    assert len(rows) == len({row["id"] for row in rows})
    assert [(row["allocator"], row["settings"]) for row in rows] == [(None, None)] * len(rows)


def test_a_flood_of_runs_gets_censuses_only_within_its_programs_share(start_daemon, cgroup):
    """At this budget the share is 4,000 rows at once and 20 a second."""
    daemon = start_daemon("--budget", 0.1, cgroup=cgroup)
    began = time.monotonic()
    cgroup.run("sh", "-c", f"for i in $(seq 200); do {program('short_run')} a 400 1; done")
    seconds = time.monotonic() - began

    censuses = daemon.ctl.rows("resident", "--comm", "short_run", "--at", "peak", "--by", "pid", "-n", 0)
    assert 0 < len(censuses) <= 4000 / LEAST_ROWS_A_RUN + 2 * seconds
    assert sum(daemon.ctl.counts("function", "--comm", "short_run", "--function", "*memset*").values()) >= 200 * 400
