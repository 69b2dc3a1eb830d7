"""Counts and names stay exact where faults are easy to miss: preempted hooks, the kernel's own threads, namespaces."""
import contextlib
import subprocess
import time

import pytest

from support import paths
from support.scenarios import PAGE, Session, functions

N = 100
LIBRARY = "void touch_from_library(volatile char *p, long n, long page) { while (n--) p[n * page] = 1; }"


@pytest.fixture(scope="module")
def session():
    """One daemon for both scenarios, since starting one is slow under emulation."""
    with contextlib.ExitStack() as cleanup:
        session = Session(cleanup, "hard_counts", {"io-uring": 1000, "forks": 500})
        session.run("io-uring")
        session.run("forks")
        yield session


@pytest.mark.also_vm
def test_forking_workers_on_one_cpu(session):
    """From Linux 7.0 a hook can be preempted, and is then skipped for every other task on that CPU."""
    report = session.live().json("report", "--by", "comm,function", "--function", "write_in_grandchild",
                                 "--kind", "write")
    assert [(row["comm"], row["count"]) for row in report["rows"]] == [("hard_counts", 20000)]
    assert report["totals"]["lost"] == 0


@pytest.mark.also_vm
def test_the_workers_of_io_uring(session):
    rows = session.live().rows("report", "--by", "pid,tid,mode", "--mapping", "*memfd:target*")
    assert sum(row["count"] for row in rows) == 1000
    assert {(row["pid"], row["thread"][:7], row["mode"]) for row in rows} == {
        (session.workload.pid, "iou-wrk", "kernel")}


@pytest.mark.parametrize("offset", [-2, 864000])
def test_faultd_in_a_time_namespace(start_workload, start_daemon, offset):
    began = time.time()
    workload = start_workload("touch", 1000)
    daemon = start_daemon(pid=workload.pid, prefix=["unshare", "--time", f"--monotonic={offset}",
                                                    f"--boottime={offset}"])
    before = time.time()
    workload.step()
    after = time.time()

    report = daemon.ctl.json("report", "--by", "pid,time", "--interval", "1s", "--function", "touch_pages")
    assert (report["totals"]["faults"], report["totals"]["lost"]) == (1000, 0)
    for row in report["rows"]:
        assert int(before - 0.1) <= row["time"] <= after + 0.1 and began - 0.1 <= row["started"] <= before


def test_a_run_in_a_time_namespace(faultctl, run_dir):
    before = time.time()
    snapshot = faultctl.profile(run_dir, paths.program("touch"), 1000,
                                prefix=["unshare", "--time", "--monotonic=-5", "--fork"])
    [row] = faultctl.rows("report", snapshot, "--by", "pid", "--function", "touch_pages")
    assert row["count"] == 1000 and before - 0.1 <= row["started"] <= time.time()
    assert faultctl.counts("function", snapshot, "--since", before - 1)["touch_pages"] == 1000


@pytest.mark.parametrize("options", [(), ("--hook-syscalls",)], ids=["defaults", "hook-syscalls"])
def test_a_child_that_shares_its_parents_memory(watch, tmp_path, options):
    first, second = tmp_path / "first.so", tmp_path / "second.so"
    for library in first, second:
        subprocess.run(["gcc", "-O2", "-shared", "-xc", "-", "-o", library], input=LIBRARY, text=True, check=True)
    workload, daemon = watch("shared_space", N, first, second, options=options)
    workload.step()

    rows = daemon.ctl.rows("report", "--by", "pid,mapping,object,stack,cause", "--mapping", "*memfd:from-*")
    assert sorted((row["comm"], row["mapping"].split(":")[1].split()[0], row["object"], row["cause"], row["count"],
                   row["bytes"], functions(row["stack"])[:2]) for row in rows) == [
        ("shared_space", "from-child", str(second), "zero-fill", N, N * PAGE, ["touch_from_library", "main"]),
        ("sharer", "from-parent", str(first), "zero-fill", N, N * PAGE, ["touch_from_library", "child"])]
