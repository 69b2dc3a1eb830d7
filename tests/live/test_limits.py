"""A full ring and a full profile cost detail, and the totals still add up."""
import os
import re
import shutil

import pytest

from support import paths
from support.daemon import UNSAMPLED

SMALLEST_RING = ["--ring-size", "64K", *UNSAMPLED]  # With a budget, a run of faults takes no room.


def keep_on_one_cpu(workload):
    """Each CPU that it moved to would have empty rings for it."""
    os.sched_setaffinity(workload.pid, {min(os.sched_getaffinity(0))})


@pytest.mark.also_vm
@pytest.mark.parametrize("capture", ["sites", pytest.param("stacks", marks=pytest.mark.quick)])
def test_delivered_plus_lost_is_the_true_total(watch, capture):
    # Faults on neighbouring pages at one site would take a single record.
    workload, daemon = watch("scatter", 5000, 2, options=[*SMALLEST_RING, "--capture", capture])
    keep_on_one_cpu(workload)
    before = workload.kernel_count()
    with daemon.paused():
        workload.step()

    paused = daemon.ctl.json("report")["totals"]
    assert paused["lost"] > 0
    assert paused["faults"] + paused["lost"] == workload.kernel_count() - before

    workload.step()
    racing = daemon.ctl.json("report")["totals"]
    assert racing["faults"] + racing["lost"] == workload.kernel_count() - before


def test_every_view_shows_the_loss(watch, tmp_path):
    workload, daemon = watch("touch", 5000, options=SMALLEST_RING)
    keep_on_one_cpu(workload)
    with daemon.paused():
        workload.step()
    lost = daemon.status()["lost"]
    snapshot = tmp_path / "lossy.faultd"
    daemon.ctl.run("snapshot", "-o", snapshot)

    assert lost > 0
    for view in (["report"], ["report", snapshot], ["report", "-p", workload.pid], ["maps"], ["slow"], ["explain"]):
        assert daemon.ctl.json(*view)["totals"]["lost"] == lost, view
    top = ["top", "-b", "--iterations", 1]
    for view in (["status"], ["report"], ["report", snapshot], ["report", "--format", "csv"],
                 ["report", "--format", "folded"], top, [*top, "-p", workload.pid]):
        result = daemon.ctl.run(*view)
        assert re.search(rf"lost\D*{lost}\b|\b{lost}\D*lost", (result.stdout + result.stderr).replace(",", "")), view


@pytest.mark.also_vm
def test_faults_after_a_loss_go_to_the_right_process_and_function(watch, tmp_path):
    """The fork, the exec and the mappings of `later` all happen while the ring is full."""
    later = shutil.copy(paths.program("touch"), tmp_path / "later")
    text = 'echo ready; read line; for n in $(seq 30); do "$0" 200 </dev/null >/dev/null; done; "$1" 10; true'
    shell, daemon = watch("sh", "-c", text, paths.program("touch"), later, options=SMALLEST_RING)
    with daemon.paused():
        shell.step()
    lost = daemon.status()["lost"]
    assert lost > 0

    shell.step()

    assert daemon.ctl.counts("comm,object", "--function", "touch_pages", "--comm", "!touch") == {
        ("later", str(later)): 10}
    assert daemon.status()["lost"] == lost


@pytest.mark.parametrize("capture", ["sites", "stacks"])
def test_at_the_memory_cap_cold_rows_fold_and_totals_stay_exact(watch, capture):
    workload, daemon = watch("many_sites", options=["--max-memory", "2M", "--ring-size", "32M", "--capture", capture])
    before = workload.kernel_count()
    workload.step()

    report = daemon.ctl.json("report", "--by", "function")
    status = daemon.status()
    other = sum(row["count"] for row in report["rows"] if row.get("other"))
    assert report["totals"]["lost"] == 0
    assert report["totals"]["faults"] == workload.kernel_count() - before
    assert report["totals"]["faults"] == sum(row["count"] for row in report["rows"]) == status["faults"]
    assert 0 < other <= status["folded_faults"]  # Some lose only their stack.
    assert [row["count"] for row in report["rows"] if row["function"] == "touch_pages"] == [6000]
    assert status["profile_bytes"] <= status["max_memory"] == 2 << 20
