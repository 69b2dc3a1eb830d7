"""The way in that arm64 takes, forced here: the software perf event, which gives no error code."""
import pytest

from support import paths
from support.daemon import UNSAMPLED
from support.scenarios import PAGE, Session, functions

N = 40

# function: cause, bytes. A read and a write look alike, so a cause that depends on which it was is unknown.
CAUSES = {
    "write_anonymous": ("zero-fill", N * PAGE),
    "read_anonymous": ("zero-fill", 0),
    "write_over_zero_page": ("zero-fill", N * PAGE),
    "write_shared_anonymous": ("zero-fill", N * PAGE),
    "write_shared_again": ("file-cached", 0),
    "read_cached_file": ("file-cached", 0),
    "read_cold_file": ("file-read", N * PAGE),
    "write_private_file": ("cow", N * PAGE),
    "write_private_file_after_read": ("cow", N * PAGE),
    "write_shared_file": ("unknown", 0),
    "write_in_child": ("cow", N * PAGE),
    "write_after_child_left": ("unknown", 0),
    "read_unmapped": ("signal", 0),
    "write_read_only": ("signal", 0),
}


@pytest.fixture(autouse=True)
def without_tracepoints(monkeypatch):
    monkeypatch.setenv("FAULTD_NO_FAULT_TRACEPOINTS", "1")


@pytest.mark.parametrize("capture", ["sites", pytest.param("stacks", marks=[pytest.mark.quick, pytest.mark.also_vm])])
def test_counts_are_exact_and_only_exec_is_a_known_kind(start_workload, start_daemon, capture):
    workload = start_workload("kinds", 10)
    daemon = start_daemon("--capture", capture, pid=workload.pid)
    before = workload.kernel_count()
    workload.step()

    assert daemon.ctl.counts("function,kind", "--comm", "alpha", "--mode", "user") == {
        ("read_pages", None): 10, ("touch_pages", None): 20, ("overwrite_zero_pages", None): 30,
        ("run_dropped_code", "exec"): 40}
    assert daemon.ctl.counts("kind,object", "--comm", "alpha", "--mode", "kernel") == {(None, "[kernel]"): 110}
    totals, populated = daemon.ctl.json("report")["totals"], 90
    assert (totals["faults"] + populated, totals["lost"]) == (workload.kernel_count() - before, 0)
    feature = daemon.status()["features"]["fault_tracepoints"]
    assert not feature["on"] and "software perf event" in feature["reason"]


def test_user_and_kernel_stacks_are_whole(faultctl, tmp_path):
    snapshot = faultctl.profile(tmp_path, paths.program("stack_shapes"), "system-call")

    rows = faultctl.rows("report", snapshot, "--by", "stack,kind", "--under", "read_zeros", "--mode", "kernel")
    assert sum(row["count"] for row in rows) == 40
    for row in rows:
        names = functions(row["stack"])
        assert row["complete"] and row["kind"] is None
        assert names.index("vfs_read") < names.index("read_zeros") < names.index("main")
        assert not [name for name in names if "page_fault" in name or "perf" in name]


def test_causes_are_right_or_unknown(cleanup):
    scenarios = dict.fromkeys(["zero-fill", "files", "fork", "errors"], N)
    session = Session(cleanup, "causes", scenarios, UNSAMPLED)
    for name in scenarios:
        session.run(name)

    rows = session.live().rows("report", "--by", "function,cause", "--kind", "!exec")
    found = {row["function"]: (row["cause"], row["bytes"]) for row in rows if row["count"] == N}
    assert {name: found.get(name) for name in CAUSES} == CAUSES
    assert all(row["time_ns"] > 0 for row in rows if row["function"] in CAUSES)
