"""Faults that the kernel takes on a process's behalf make its totals add up to the kernel's."""
import pytest

from support.paths import program
from support.process import stat_fields
from support.scenarios import Session, functions
from support.waiting import wait_until

N = 100


def kernel_counts(pid):
    fields = stat_fields(pid)
    return int(fields[7]) + int(fields[9]), int(fields[9])


@pytest.mark.parametrize("capture", ["stacks", "timing"])
def test_totals_add_up_to_the_kernels(cleanup, capture):
    session = Session(cleanup, "causes", {"untraced": N}, ["--capture", capture])
    before = kernel_counts(session.workload.pid)
    session.run("untraced")
    faults, major = (now - then for now, then in zip(kernel_counts(session.workload.pid), before))
    for answers in session.live(), session.saved():
        report = answers.json("report")
        assert (report["totals"]["untraced"], report["totals"]["faults"]) == (6 * N, faults - 6 * N)
        assert report["totals"]["major"] + sum(call["major"] for call in report["untraced"]) == major
        callers = ["populate_from_disk", "lock_pages", "map_pages"] if capture == "stacks" else [None] * 3
        assert [(call["call"], call["caller"], call["count"], call["major"]) for call in report["untraced"]] == list(
            zip(["madvise", "mlock", "mmap"], callers, [3 * N, 2 * N, N], [3 * N, 0, 0]))
        assert ("populate_mapping" in functions(report["untraced"][2]["stack"])) == (capture == "stacks")
        assert f"mlock took {2 * N} untraced faults" in answers.text("report")


def test_filters_choose_among_untraced_faults(cleanup):
    session = Session(cleanup, "causes", {"untraced": N})
    session.run("untraced")
    report = session.live().json("report", "--under", "lock_pages")
    assert (report["totals"]["untraced"], [call["call"] for call in report["untraced"]]) == (2 * N, ["mlock"])


def test_a_whole_program_adds_up_from_its_exec(start_workload, start_daemon):
    workload = start_workload("/bin/sh", "-c", 'echo ready; read x; exec "$0" 100', program("touch"))
    daemon = start_daemon(pid=workload.pid)
    before = workload.kernel_count()
    assert [workload.step(), workload.step()] == ["ready", "touched 100"]
    wait_until(lambda: stat_fields(workload.pid)[0] == "S", "the workload to rest")
    report = daemon.ctl.json("report")
    assert report["totals"]["faults"] + report["totals"]["untraced"] == workload.kernel_count() - before
    [in_exec] = [call for call in report["untraced"] if call["call"] == "execve"]
    assert functions(in_exec["stack"]) == ["execve"]
