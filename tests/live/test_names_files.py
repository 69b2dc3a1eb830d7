"""Names come from the file that was mapped, whatever has become of its path or address."""
import os
import pathlib
import shutil
import sys

import pytest

from support import names
from support.names import PROGRAMS, assert_named, install, the_fill

RUN_FROM_MEMORY = """
import os, sys
fd = os.memfd_create("app")
os.write(fd, open(sys.argv[1], "rb").read())
os.execve(fd, ["app"], {})
"""


@pytest.fixture(params=["before faultd", "after faultd"])
def start(request, cgroup, start_workload, start_daemon):
    """start(*COMMAND, then=...) starts a workload before or after its daemon, and calls `then` at its first step."""
    def start_both(*command, then=lambda: None):
        daemon = start_daemon(cgroup=cgroup) if request.param == "after faultd" else None
        workload = start_workload(*command, cgroup=cgroup)
        then()
        return workload, daemon or start_daemon(cgroup=cgroup)
    return start_both


@pytest.mark.parametrize("program", ["bfd-pie", "no-id"])
def test_deleted_while_running(start, tmp_path, program):
    path = install(program, tmp_path / "app")
    workload, daemon = start(path, then=path.unlink)
    workload.step()
    assert_named(the_fill(daemon.ctl))


@pytest.mark.parametrize("program, other", [("bfd-pie", "other"), ("no-id", "other-no-id")])
def test_replaced_while_running(start, cgroup, tmp_path, program, other):
    path = install(program, tmp_path / "app")
    workload, daemon = start(path, then=lambda: install(other, tmp_path / "new").replace(path))
    workload.step()
    cgroup.run(path)
    assert_named(the_fill(daemon.ctl, "-p", workload.pid))
    assert_named(the_fill(daemon.ctl, "--under", "fill_other"), "fill_other")


@pytest.mark.parametrize("program, other", [("bfd-pie", "other"), ("no-id", "other-no-id")])
def test_overwritten_in_place_between_runs(cgroup, start_daemon, tmp_path, program, other):
    daemon = start_daemon(cgroup=cgroup)
    path = install(program, tmp_path / "app")
    cgroup.run(path)
    assert_named(the_fill(daemon.ctl))
    shutil.copyfile(PROGRAMS / other, path)
    cgroup.run(path)
    assert sorted(names.functions(row)[2] for row in names.fills(daemon.ctl)) == ["fill_other", "fill_pages"]


@pytest.mark.parametrize("program, other", [("bfd-pie", "other"), ("no-id", "other-no-id")])
def test_file_replaced_before_faultd_saw_it_lends_no_name(cgroup, start_daemon, tmp_path, program, other):
    daemon = start_daemon(cgroup=cgroup)
    path = install(program, tmp_path / "app")
    os.truncate(path, 8 << 20)  # too large to be copied
    with daemon.paused():
        cgroup.run(path)
        path.unlink()
        install(other, path)
    counts = daemon.ctl.counts("function", "--under", "fill_other")
    assert counts == {}
    assert names.PAGES in daemon.ctl.counts("ip", "--kind", "write").values()


def test_memfd(start):
    workload, daemon = start(sys.executable, "-c", RUN_FROM_MEMORY, PROGRAMS / "bfd-pie")
    workload.step()
    row = the_fill(daemon.ctl, "--object", "*memfd:app*")
    assert_named(row)


@pytest.mark.also_vm
@pytest.mark.parametrize("capture", ["stacks", "sites"])
def test_files_that_are_gone_before_faultd_looks(cgroup, start_daemon, tmp_path, capture):
    """A memfd, one with a hole, a library in a memfd, a deleted file, and a new one that is removed afterwards."""
    daemon = start_daemon("--capture", capture, cgroup=cgroup)
    library, deleted = os.memfd_create("library"), os.open(install("no-id", tmp_path / "deleted"), os.O_RDONLY)
    whole, sparse = os.memfd_create("whole"), os.memfd_create("sparse")
    for fd, program in (library, "bfd-shared"), (whole, "bfd-pie"), (sparse, "bfd-pie"):
        os.write(fd, (PROGRAMS / program).read_bytes())
    os.ftruncate(sparse, os.fstat(sparse).st_size + 10000)
    (tmp_path / "deleted").unlink()
    folder = f"/proc/{os.getpid()}/fd"
    with daemon.paused():
        for fd in whole, sparse, deleted:
            cgroup.run(f"{folder}/{fd}")
        cgroup.run(PROGRAMS / "load_plugins", f"{folder}/{library}", "fill_pages")
        cgroup.run(install("bfd-pie", tmp_path / "removed"))
        (tmp_path / "removed").unlink()
        for fd in whole, sparse, deleted, library:
            os.close(fd)
    rows = daemon.ctl.rows("report", "--by", "object,function", "--kind", "write")
    named = {pathlib.Path(row["object"]).name for row in rows
             if (row["function"], row["count"]) == ("poke", names.PAGES)}
    assert named == {"memfd:whole", "memfd:sparse", "memfd:library", "deleted", "removed"}, rows
    if capture == "stacks":
        rows = names.fills(daemon.ctl)
        assert [names.frames(row)[:3] for row in rows] == [names.fill_frames()] * 5
        assert sum("start_filling" in names.functions(row) for row in rows) == 4  # The library has another caller.


def test_library_at_the_address_of_an_unloaded_one(watch):
    workload, daemon = watch(PROGRAMS / "load_plugins", PROGRAMS / "bfd-shared", "fill_pages",
                             PROGRAMS / "other-shared", "fill_other")
    with daemon.paused():
        first, second = int(workload.step(), 16), int(workload.step(), 16)
    assert first >> 12 == second >> 12, "the test needs both at one address"
    found = {row["stack"][0]["object"]: names.functions(row)[2] for row in names.fills(daemon.ctl)}
    assert found == {str(PROGRAMS / "bfd-shared"): "fill_pages", str(PROGRAMS / "other-shared"): "fill_other"}
