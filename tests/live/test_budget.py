"""Under a storm, detail is sampled and says so; counts, rare sites, major faults and neighbours stay exact."""
import collections
import concurrent.futures
import contextlib
import threading
import time

import pytest

from support import paths
from support.scenarios import DISK, PAGE, functions
from support.waiting import wait_until

FAULTS = 20000 if paths.IN_VM else 400000
ODD_ONES = 20


def shares(rows):
    counts = collections.Counter()
    for row in rows:
        counts[functions(row["stack"])[1]] += row["count"]
    return {name: 100 * count / sum(counts.values()) for name, count in counts.items()}


@pytest.fixture
def storm(start_workload, start_daemon):
    def start(*arguments, options=("--budget", 1)):
        workload = start_workload("storm", *arguments, cwd=DISK)
        daemon = start_daemon(*options, pid=workload.pid)
        before = workload.kernel_count()
        workload.step()
        return daemon, workload.kernel_count() - before
    return start


@pytest.mark.also_vm
def test_a_storm_is_counted_exactly_and_described_from_samples(storm):
    daemon, taken = storm(FAULTS)
    status, report = daemon.status(), daemon.ctl.json("report", "--by", "function,kind")
    assert (report["totals"]["faults"], report["totals"]["lost"]) == (taken, 0)
    assert status["features"]["sampling"]["on"] and status["sampling"]["sampled_faults"] > FAULTS / 4

    rows = {row["function"]: row for row in report["rows"]}
    assert (rows["write_page"]["count"], rows["write_page"]["bytes"]) == (FAULTS, FAULTS * PAGE)
    assert "bytes" in rows["write_page"]["estimated"] and "count" not in rows["write_page"]["estimated"]
    assert daemon.ctl.counts("cause", "--function", "write_page") == {"zero-fill": FAULTS}

    stacks = daemon.ctl.rows("report", "--by", "stack", "--function", "write_page")
    assert all(row["complete"] and "count" in row["estimated"] for row in stacks)
    assert sum(row["count"] for row in stacks) == FAULTS

    rare, = daemon.ctl.rows("report", "--by", "stack", "--function", "rare_site")
    assert (rare["count"], rare["complete"]) == (ODD_ONES, True)
    assert paths.IN_VM or "count" not in rare["estimated"]  # Emulated samples are too dear to take them all.
    major, = daemon.ctl.rows("report", "--by", "stack,cause", "--function", "read_page", "--major")
    assert (major["count"], major["estimated"], major["cause"]) == (ODD_ONES, [], "file-read")
    assert functions(major["stack"])[:2] == ["read_page", "read_disk"]


def test_code_with_a_period_gets_its_true_shares(storm):
    daemon, _ = storm(FAULTS)
    assert daemon.status()["sampling"]["sampled_faults"] > FAULTS / 4
    found = shares(daemon.ctl.rows("report", "--by", "stack", "--function", "write_page"))
    assert found == pytest.approx({"seldom": 25, "often": 75}, abs=8)  # Wide, so that chance cannot fail it.


def test_a_programs_row_rests_on_all_of_its_runs(storm):
    children, each = 1500, 40
    daemon, _ = storm(each, children)
    assert daemon.status()["sampling"]["sampled_faults"] > children * each / 2
    rows = daemon.ctl.rows("report", "--by", "stack", "--function", "write_page")
    assert sum(row["count"] for row in rows if row["complete"]) == children * each
    assert shares(rows).keys() == {"seldom", "often"}


@contextlib.contextmanager
def storming(workload):
    stop = threading.Event()

    def keep_going():
        while not stop.is_set():
            workload.step()

    workload.step()
    with concurrent.futures.ThreadPoolExecutor() as threads:
        going = threads.submit(keep_going)
        try:
            yield
        finally:
            stop.set()
        going.result()


def test_status_shows_the_whole_cost_and_its_parts(watch):
    workload, daemon = watch("fault_loop", 12, 20000, options=["--budget", 1])

    def is_sampling():
        sampling = daemon.status()["sampling"]
        parts = sampling["cost_percent"]
        assert parts.pop("total") == pytest.approx(sum(parts.values()), abs=0.05)
        assert sampling["allowed_percent"] >= 1
        return 0 < (sampling["detail_rate"] or 0) < 0.5 and parts["counting"] and parts["stacks"] and parts["daemon"]

    with storming(workload):
        wait_until(is_sampling, "a storm to be sampled")


@pytest.mark.also_vm
def test_a_storm_turns_the_end_hook_off_and_is_timed_in_windows(watch):
    workload, daemon = watch("fault_loop", 12, 5000, options=["--budget", 3 if paths.IN_VM else 1])

    def time_since(moment):
        return daemon.ctl.json("report", "--since", moment, "--function", "touch_pages")["totals"]["time_ns"]

    with storming(workload):
        wait_until(lambda: daemon.status()["sampling"]["timed_share"] < 0.9, "the end hook to go off")
        next_second = int(time.time()) + 1
        wait_until(lambda: time.time() > next_second and time_since(next_second), "a window")


def test_a_storm_takes_no_detail_from_a_neighbour(start_workload, start_daemon, cgroup):
    loud, quiet = start_workload("storm", 100000, cwd=DISK, cgroup=cgroup), start_workload("touch", 1000, cgroup=cgroup)
    daemon = start_daemon("--budget", 1, cgroup=cgroup)
    with storming(loud):
        quiet.step()
    row, = daemon.ctl.rows("report", "--by", "stack", "--function", "touch_pages")
    assert (row["count"], "count" in row["estimated"], row["complete"]) == (1000, False, True)
    assert daemon.ctl.counts("cause", "--function", "touch_pages") == {"zero-fill": 1000}
    assert daemon.status()["sampling"]["sampled_faults"] > 0


@pytest.mark.quick
@pytest.mark.parametrize("options", [("--budget", 0), ("--budget", 1, "--capture", "sites")])
def test_nothing_is_sampled_without_a_budget_or_without_detail(storm, options):
    daemon, _ = storm(40000, options=options)
    status = daemon.status()
    assert not status["features"]["sampling"]["on"] and status["sampling"]["sampled_faults"] == 0
    assert [row for row in daemon.ctl.rows("report", "--by", "stack") if row["estimated"]] == []
