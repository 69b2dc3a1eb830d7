"""Under a storm, detail is sampled and says so; counts, rare sites, major faults and neighbours stay exact."""
import collections
import concurrent.futures
import threading

import pytest

from support import paths
from support.scenarios import DISK, PAGE, functions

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
    assert status["sampling"]["detail_cost_percent"] > 0 and 0 < status["sampling"]["detail_rate"] < 1

    rows = {row["function"]: row for row in report["rows"]}
    assert (rows["write_page"]["count"], rows["write_page"]["bytes"]) == (FAULTS, FAULTS * PAGE)
    assert "time_ns" in rows["write_page"]["estimated"] and "count" not in rows["write_page"]["estimated"]
    assert daemon.ctl.counts("cause", "--function", "write_page") == {"zero-fill": FAULTS}

    stacks = daemon.ctl.rows("report", "--by", "stack", "--function", "write_page")
    assert all(row["complete"] and "count" in row["estimated"] for row in stacks)
    assert sum(row["count"] for row in stacks) == FAULTS

    rare, = daemon.ctl.rows("report", "--by", "stack", "--function", "rare_site")
    assert (rare["count"], "count" in rare["estimated"], rare["complete"]) == (ODD_ONES, False, True)
    major, = daemon.ctl.rows("report", "--by", "stack,cause", "--function", "read_page", "--major")
    assert (major["count"], major["estimated"], major["cause"]) == (ODD_ONES, [], "file-read")
    assert functions(major["stack"])[:2] == ["read_page", "read_disk"]


def test_code_with_a_period_gets_its_true_shares(storm):
    daemon, _ = storm(FAULTS, options=("--budget", 4))  # Enough samples that chance cannot fail it.
    assert daemon.status()["sampling"]["sampled_faults"] > FAULTS / 4
    found = shares(daemon.ctl.rows("report", "--by", "stack", "--function", "write_page"))
    assert found == pytest.approx({"seldom": 25, "often": 75}, abs=4)


def test_short_processes_share_their_samples(storm):
    children, each = 1500, 40
    daemon, _ = storm(each, children)
    assert daemon.status()["sampling"]["sampled_faults"] > children * each / 2
    rows = daemon.ctl.rows("report", "--by", "stack", "--function", "write_page")
    assert sum(row["count"] for row in rows if row["complete"]) == children * each
    assert shares(rows).keys() == {"seldom", "often"}


def test_a_storm_takes_no_detail_from_a_neighbour(start_workload, start_daemon, cgroup):
    loud, quiet = start_workload("storm", 100000, cwd=DISK, cgroup=cgroup), start_workload("touch", 1000, cgroup=cgroup)
    daemon = start_daemon("--budget", 1, cgroup=cgroup)
    stop = threading.Event()

    def keep_storming():
        while not stop.is_set():
            loud.step()

    loud.step()
    with concurrent.futures.ThreadPoolExecutor() as threads:
        storming = threads.submit(keep_storming)
        quiet.step()
        stop.set()
        storming.result()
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
