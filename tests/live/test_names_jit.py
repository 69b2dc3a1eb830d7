"""Generated code, named through perf-PID.map."""
import os
import pathlib
import time

import pytest

from support import names
from support.names import PAGES, PROGRAMS, SOURCES
from support.waiting import wait_for_clock

STORES = ("--kind", "write", "--mode", "user")


@pytest.fixture
def map_of(cleanup):
    """map_of(WORKLOAD) gives the path of its map, which is removed at the end."""
    def path_of(workload):
        path = pathlib.Path(f"/tmp/perf-{workload.pid}.map")
        cleanup.callback(path.unlink, missing_ok=True)
        return path
    return path_of


def compile_and_fill(workload):
    workload.step()
    # A map's modification time dates an entry only to within a clock tick.
    wait_for_clock(time.time() + 0.05)
    workload.step()


def test_node(start_workload, start_daemon, map_of, tmp_path):
    workload = start_workload("node", "--perf-basic-prof", "--allow-natives-syntax", SOURCES / "fill.js", cwd=tmp_path)
    map_of(workload)
    daemon = start_daemon(pid=workload.pid)
    workload.step()
    rows = daemon.ctl.rows("report", "--by", "stack", "--function", "*fillPages*", *STORES)
    # With transparent huge pages one fault may bring in 512 of the 2,000 pages.
    assert sum(row["count"] for row in rows) >= 4
    assert "fill.js" in names.functions(rows[0])[0]
    assert any(function.startswith("node::Start(") for function in names.functions(rows[0]))
    assert rows[0]["complete"]


def test_reused_address(watch, map_of):
    workload, daemon = watch(PROGRAMS / "jit", "first", "second")
    map_of(workload)
    compile_and_fill(workload)
    assert daemon.ctl.counts("function", *STORES)["first"] == PAGES
    compile_and_fill(workload)
    counts = daemon.ctl.counts("function", *STORES)
    assert (counts["first"], counts["second"]) == (PAGES, PAGES)


def test_address_reused_before_faultd_looked_gets_no_later_name(watch, map_of):
    workload, daemon = watch(PROGRAMS / "jit", "first", "second")
    map_of(workload)
    with daemon.paused():
        compile_and_fill(workload)
        workload.step()
    assert "second" not in daemon.ctl.counts("function", *STORES)


def test_map_in_a_container(cgroup, start_daemon, start_workload):
    daemon = start_daemon(cgroup=cgroup)
    # The program may itself be under /tmp, so it is opened before that is covered.
    prefix = [*names.with_mounts('exec 9< "$1"; mount -t tmpfs none /tmp', PROGRAMS / "jit"), "unshare", "-pf"]
    compile_and_fill(start_workload("/proc/self/fd/9", "contained", cgroup=cgroup, prefix=prefix))
    assert daemon.ctl.counts("function", *STORES)["contained"] == PAGES


def test_process_that_has_exited(watch, map_of):
    workload, daemon = watch(PROGRAMS / "jit", "brief")
    map_of(workload)
    workload.finish()
    assert daemon.ctl.counts("function", *STORES)["brief"] == PAGES


@pytest.mark.parametrize("spoil", [lambda path: os.truncate(path, 1 << 36),
                                   lambda path: (path.unlink(), os.mkfifo(path))], ids=["enormous", "pipe"])
def test_bad_map_costs_only_its_names(watch, map_of, spoil):
    workload, daemon = watch(PROGRAMS / "jit", "spoilt")
    path = map_of(workload)
    workload.step()
    spoil(path)
    workload.step()
    assert PAGES in daemon.ctl.counts("ip", *STORES).values()
    counts = daemon.ctl.counts("function", *STORES)
    assert "spoilt" not in counts


def assert_generated_code_is_named(daemon):
    assert names.functions(names.the_fill(daemon.ctl))[:3] == ["generated_poke", "run_code", "main"]


@pytest.mark.parametrize("where", ["anonymous", "twice", "./file"])
@pytest.mark.parametrize("when", ["before", "after"])
def test_code_is_named_wherever_it_lies_and_whenever_it_is_listed(start_workload, start_daemon, map_of, tmp_path,
                                                                  where, when):
    workload = start_workload(PROGRAMS / "jit_placed", where, when, cwd=tmp_path)
    map_of(workload)
    daemon = start_daemon(pid=workload.pid)
    workload.step()
    assert ("generated_poke" in daemon.ctl.counts("function", *STORES)) == (when == "before")
    workload.step()
    assert_generated_code_is_named(daemon)


def test_map_written_at_exit(watch, map_of):
    workload, daemon = watch(PROGRAMS / "jit_placed", "anonymous", "after")
    map_of(workload)
    workload.step()
    assert "generated_poke" not in daemon.ctl.counts("function", *STORES)
    workload.finish()
    assert_generated_code_is_named(daemon)


def test_node_without_a_map_is_told_the_flag(start_workload, start_daemon):
    workload = start_workload("node", "--allow-natives-syntax", SOURCES / "fill.js")
    daemon = start_daemon(pid=workload.pid)
    workload.step()
    assert any("--perf-basic-prof" in note for note in daemon.ctl.json("report")["notes"])
