"""Faults that the kernel takes on a process's behalf make its totals add up to the kernel's."""
import pytest

from support.process import stat_fields
from support.scenarios import Session, functions

N = 100


def kernel_counts(pid):
    fields = stat_fields(pid)
    return int(fields[7]) + int(fields[9]), int(fields[9])


@pytest.mark.parametrize("capture", [pytest.param("stacks", marks=pytest.mark.also_vm), "timing"])
def test_totals_add_up_to_the_kernels(cleanup, capture):
    session = Session(cleanup, "causes", {"untraced": N}, ["--capture", capture])
    before = kernel_counts(session.workload.pid)
    session.run("untraced")
    faults, major = (now - then for now, then in zip(kernel_counts(session.workload.pid), before))
    for answers in session.live(), session.saved():
        report = answers.json("report")
        assert (report["totals"]["untraced"], report["totals"]["faults"]) == (6 * N, faults - 6 * N)
