"""Which processes are watched, and that each keeps its own rows and names however briefly it lived."""
import os
import shutil

import pytest

from support import paths
from support.process import children

TOUCH = paths.program("touch")


def touches(daemon, *filters):
    """How many faults each process took in touch_pages(), in ascending order."""
    return sorted(row["count"] for row in daemon.ctl.rows("report", "--by", "pid", "--function", "touch_pages",
                                                          *filters))


def script(text):
    """A shell that waits at one step and then runs the text; $0 is the touch workload."""
    return "sh", "-c", f"echo ready; read line; {text}", TOUCH


@pytest.mark.quick
@pytest.mark.also_vm
def test_processes_that_lived_for_two_milliseconds_have_names(watch):
    shell, daemon = watch(*script('for n in $(seq 40); do "$0" $n </dev/null >/dev/null; done; echo done; read line'))
    shell.step()
    assert touches(daemon, "--comm", "touch") == list(range(1, 41))


def test_a_process_that_came_and_went_while_the_daemon_was_paused_has_names(watch):
    shell, daemon = watch(*script('"$0" 9 </dev/null >/dev/null; echo done; read line'))
    with daemon.paused():
        shell.step()
    assert touches(daemon) == [9]


@pytest.mark.also_vm
def test_pid_covers_a_grandchild_that_was_already_running(watch, start_workload):
    outsider = start_workload("touch", 5)
    shell, daemon = watch("sh", "-c", '("$0" 7; true); true', TOUCH)
    outsider.step()
    shell.step()

    [grandchild] = children(children(shell.pid)[0])
    assert daemon.ctl.counts("pid", "--function", "touch_pages") == {grandchild: 7}
    assert not {outsider.pid, os.getpid()} & daemon.ctl.counts("pid").keys()


def test_pid_covers_a_descendant_that_outlives_it(watch):
    shell, daemon = watch(*script('exec 3<&0; "$0" 11 <&3 &'))
    assert shell.step() == "ready"
    shell.process.wait(paths.TIMEOUT)
    assert shell.step() == "touched 11"
    assert touches(daemon) == [11]


def test_pid_leaves_out_the_parent_and_siblings(start_workload, start_daemon):
    shell = start_workload("sh", "-c", '"$0" 13; "$0" 17; true', TOUCH)
    [watched] = children(shell.pid)
    daemon = start_daemon(pid=watched)
    shell.finish()
    assert daemon.ctl.counts("pid").keys() == {watched}
    assert touches(daemon) == [13]


def test_exec_starts_new_rows_for_the_same_pid(watch, tmp_path):
    second = shutil.copy(TOUCH, tmp_path / "second")
    shell, daemon = watch(*script(f'("$0" 3 </dev/null >/dev/null; true); exec {second} 19'))
    shell.step()
    shell.step()

    rows = daemon.ctl.rows("report", "--by", "pid", "-p", shell.pid)
    assert [row["comm"] for row in sorted(rows, key=lambda row: row["started"])] == ["sh", "second"]
    assert daemon.ctl.counts("comm,object", "-p", shell.pid, "--function", "touch_pages") == {
        ("second", str(second)): 19}


@pytest.mark.quick
@pytest.mark.also_vm
def test_cgroup_covers_its_subtree_and_nothing_else(cgroup, start_workload, start_daemon):
    watched, sibling = cgroup.child("watched"), cgroup.child("sibling")
    early = start_workload("touch", 1, cgroup=watched)
    daemon = start_daemon(cgroup=watched)
    nested = watched.child("made").child("later")
    early.step()
    watched.run("touch", 20)
    nested.run("touch", 300)
    sibling.run("touch", 4000)

    assert daemon.ctl.counts("cgroup", "--function", "touch_pages") == {watched.name: 21, nested.name: 300}


def test_cgroup_follows_a_process_that_moves_in_and_out(cgroup, start_workload, start_daemon):
    inside, outside = cgroup.child("inside"), cgroup.child("outside")
    workload = start_workload("touch", 10, 3, cgroup=outside)
    daemon = start_daemon(cgroup=inside)
    for place in (outside, inside, outside):
        (place.path / "cgroup.procs").write_text(str(workload.pid))
        workload.step()
    assert touches(daemon) == [10]


def test_the_daemon_does_not_count_its_own_faults(cgroup, start_daemon):
    daemon = start_daemon(cgroup=cgroup, prefix=cgroup.prefix)
    cgroup.run("touch", 23)
    assert touches(daemon) == [23]
    assert not {daemon.pid, *daemon.children()} & daemon.ctl.counts("pid").keys()


@pytest.mark.vm
def test_the_whole_host(start_workload, start_daemon, cgroup):
    early = start_workload("touch", 31)
    daemon = start_daemon()
    early.step()
    cgroup.run("touch", 37)

    assert touches(daemon) == [31, 37]
    report = daemon.ctl.json("report", "--by", "pid")
    assert "faultctl" in {row["comm"] for row in report["rows"]}
    assert not {daemon.pid, *daemon.children()} & {row["pid"] for row in report["rows"]}
    assert report["totals"]["lost"] == 0
