"""At the defaults, under work that overdraws the budget, what faultd says of a process is true of that process."""
import subprocess

import pytest

from support import paths
from support.findings import finding
from support.scenarios import functions

SHORT_RUN = paths.program("short_run")
MAPPINGS = 60000


def script(text, *arguments):
    """A shell that runs the text between two steps."""
    return "sh", "-c", f"echo ready; read line; {text}; echo done; read line", *arguments


def callers(row):
    return {name for name in functions(row["stack"]) if name and name.startswith("caller_")}


def test_no_run_has_the_caller_of_another(watch, tmp_path):
    log = tmp_path / "runs"
    shell, daemon = watch(*script('for n in $(seq 150); do for side in a b; do "$0" $side 400 2 & echo $! $side; wait;'
                                  f' done; done >{log}', SHORT_RUN))
    shell.step()

    ran = {int(pid): f"caller_{side}" for pid, side in map(str.split, log.read_text().splitlines())}
    rows = daemon.ctl.rows("report", "--by", "pid,stack", "--comm", "short_run", "--function", "*memset*", "-n", 0)
    own = [row for row in rows if row["pid"] and callers(row)]
    assert daemon.status()["sampling"]["sampled_faults"] > 0 and sum(row["count"] for row in rows) >= 300 * 800
    assert own and [row for row in own if callers(row) != {ran[row["pid"]]}] == []
    findings = daemon.ctl.rows("explain", "--comm", "short_run")
    assert findings and {(row["allocator"], row["settings"]) for row in findings} == {(None, None)}


def test_two_builds_with_one_name_keep_their_own_stacks(watch, tmp_path):
    for side in "ab":
        (tmp_path / side).mkdir()
        subprocess.run(["gcc", "-O2", "-D_GNU_SOURCE", "-fno-optimize-sibling-calls", f"-Dcaller_a=caller_in_{side}",
                        paths.ROOT / "tests/workloads/short_run.c", "-o", tmp_path / side / "twin"], check=True)
    shell, daemon = watch(*script('for n in $(seq 100); do "$0/a/twin" a 300 2; "$0/b/twin" a 500 2; done', tmp_path))
    shell.step()

    rows = daemon.ctl.rows("report", "--by", "stack", "--comm", "twin", "--function", "*memset*", "--kind", "write",
                           "--mapping", "[[]anon]", "-n", 0)
    assert daemon.status()["sampling"]["sampled_faults"] > 0
    assert [sum(row["count"] for row in rows if callers(row) == {f"caller_in_{side}"}) for side in "ab"] == [
        100 * 600, 100 * 1000]


@pytest.mark.also_vm
def test_waits_signals_and_failures_inside_a_storm_are_exact(watch):
    rounds, each = 20, 1000 if paths.IN_VM else 10000
    workload, daemon = watch("storm_with_trouble", each, rounds)
    workload.step()

    assert daemon.status()["sampling"]["sampled_faults"] > rounds * each / 4
    for cause, caller in ("userfaultfd", "waits"), ("signal", "is_signalled"):
        # On a busy host some of them also wait for a CPU, which makes a second row.
        rows = daemon.ctl.rows("report", "--by", "stack,waited_for", "--cause", cause)
        assert sum(row["count"] for row in rows) == rounds
        assert all("count" not in row["estimated"] and caller in functions(row["stack"]) for row in rows), rows
        if cause == "userfaultfd":
            assert rows[0]["waited_for"] == "userfaultfd" and sum(row["time_ns"] for row in rows) > rounds * 2e6
    # A failure passes no hook, and shows only afterwards, when its stack is gone.
    [row] = daemon.ctl.rows("report", "--by", "mode", "--cause", "failed")
    assert (row["mode"], row["count"], "count" in row["estimated"]) == ("kernel", rounds, False)
    assert daemon.status()["lost"] == 0


def test_a_finding_on_churn_names_who_releases(watch):
    shell, daemon = watch(*script('"$0" malloc 1024 8 200', paths.program("explain_churn")))
    shell.step()

    row = finding(daemon.ctl.rows("explain", "--comm", "explain_churn"), "allocator-churn")
    assert daemon.status()["sampling"]["sampled_faults"] > 0
    assert (row["allocator"], row["caller"]) == ("glibc", "fill_buffer") and row["stack_percent"] > 90
    assert "drop_buffer" in functions(row["released_by"]) and "MALLOC_TRIM_THRESHOLD_" in row["settings"]


def test_eight_processes_with_many_mappings_lose_nothing(watch):
    each = MAPPINGS // 10
    shell, daemon = watch(*script(f'for n in $(seq 8); do "$0" {each} >/dev/null & done; wait',
                                  paths.program("many_mappings")))
    shell.step()

    report = daemon.ctl.json("report", "--by", "function", "--function", "write_*_mapping")
    assert ([row["count"] for row in report["rows"]], report["totals"]["lost"]) == ([8 * each] * 2, 0)


def test_code_mappings_that_the_kernel_joins_lose_nothing(watch):
    workload, daemon = watch("many_mappings", MAPPINGS // 5, "code")
    workload.step()

    assert daemon.ctl.counts("mapping", "--function", "write_new_mapping") == {"[anon]": MAPPINGS // 5}
    assert daemon.status()["lost"] == 0


def test_attaching_to_a_process_with_many_changing_mappings_loses_nothing(start_workload, start_daemon):
    workload = start_workload("many_mappings", MAPPINGS, "restless")
    workload.step()
    with open(f"/proc/{workload.pid}/maps") as maps:
        assert len(maps.readlines()) > MAPPINGS
    daemon = start_daemon(pid=workload.pid)
    workload.step()

    assert daemon.ctl.counts("mapping", "--function", "write_replaced_mapping") == {"[anon]": MAPPINGS}
    assert daemon.status()["lost"] == 0


def test_a_loop_of_forks_and_execs_adds_up_to_the_kernels_count(start_workload, start_daemon, run_dir):
    shell = start_workload(*script("for n in $(seq 2000); do /bin/true; done"))
    options = ("--state-dir", run_dir / "state")
    daemon = start_daemon(*options, pid=shell.pid)
    before = shell.kernel_count(with_children=True)
    shell.step()
    taken = shell.count_at_rest(with_children=True) - before

    def counted(*window):
        totals = daemon.ctl.json("report", *window)["totals"]
        return totals["faults"] + totals["untraced"], totals["lost"], daemon.ctl.counts("comm,object", "-n", 0, *window)

    live = counted()
    assert live[:2] == (taken, 0) and [key for key in live[2] if None in key] == []
    assert daemon.stop() == 0
    daemon = start_daemon(*options, pid=shell.pid)
    assert counted("--since", "1d") == live
