"""Whole call stacks, in code without frame pointers."""
import mmap
import shutil
import signal

import pytest

from support import paths
from support.cgroup import Cgroup
from support.daemon import UNSAMPLED, Daemon

FAULTS = 20
ROUNDS = 2
PROGRAMS = ("/stack_shapes", "/memset_callers", "/sliding_stacks")
LEAF = ["touch_pages", "leaf"]
MAIN = ["take_shape", "main"]


def own_frames(row):
    """The functions of the workload itself, without libc's and without the entry point."""
    return [frame["function"] for frame in row["stack"]
            if (frame["object"] or "").endswith(PROGRAMS) and frame["function"] != "_start"]


def complete_stacks(rows):
    assert all(row["complete"] for row in rows), [own_frames(row) for row in rows if not row["complete"]]
    stacks = {}
    for row in rows:
        key = tuple(own_frames(row))
        stacks[key] = stacks.get(key, 0) + row["count"]
    return stacks


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """One daemon for all, because loading the BPF programs is slow under emulation."""
    socket = tmp_path_factory.mktemp("stacks") / "socket"
    with Cgroup() as cgroup, Daemon(socket, *UNSAMPLED, cgroup=cgroup) as daemon:
        yield cgroup, daemon


@pytest.fixture
def watch(shared, start_workload, tmp_path):
    """Runs a copy of the program, of which the daemon has learnt nothing, and watches it from its first step."""
    cgroup, daemon = shared

    def start(name, *arguments):
        workload = start_workload(shutil.copy(paths.program(name), tmp_path), *arguments)
        (cgroup.path / "cgroup.procs").write_text(str(workload.pid))
        return workload, daemon
    return start


@pytest.fixture
def shape(watch):
    """Takes a shape twice: first at sites that the daemon has never seen, then at ones that it has learnt."""
    def rows(*arguments, where=("--function", "touch_pages")):
        workload, daemon = watch("stack_shapes", *arguments)
        for _ in range(ROUNDS):
            workload.step()
            report = daemon.ctl.json("report", "--by", "stack", "-p", workload.pid, *where)
        assert report["totals"]["lost"] == 0
        return report["rows"]
    return rows


@pytest.mark.quick
@pytest.mark.also_vm
def test_memset_is_charged_to_its_two_callers(watch):
    workload, daemon = watch("memset_callers")
    workload.step()

    assert daemon.ctl.counts("caller", "--under", "clear_*") == {"clear_small": 1000, "clear_large": 3000}
    rows = daemon.ctl.rows("report", "--by", "stack", "--under", "clear_*")
    assert complete_stacks(rows) == {("clear_small", "main"): 1000, ("clear_large", "main"): 3000}


@pytest.mark.also_vm
def test_512_frames_over_256_kib(shape):
    depth = 505
    [row] = shape("deep", depth)
    assert len(row["stack"]) == 512
    assert complete_stacks([row]) == {(*LEAF, *["descend"] * depth, *MAIN): ROUNDS * FAULTS}


def test_a_stack_beyond_the_limits_says_so_and_keeps_its_innermost_frames(shape):
    rows = shape("deep", 12000, "grown")  # Under emulation, the faults that grow it would fill the ring.
    assert sum(row["count"] for row in rows) == ROUNDS * FAULTS
    for row in rows:
        assert not row["complete"]
        assert own_frames(row)[:500] == LEAF + ["descend"] * 498


@pytest.mark.also_vm
def test_faults_that_grow_the_stack_have_whole_stacks(shape):
    stacks = complete_stacks(shape("deep", 400, where=["--function", "descend"]))
    assert sum(stacks.values()) >= (160 << 10) // mmap.PAGESIZE
    assert all(list(stack) == ["descend"] * (len(stack) - 2) + MAIN for stack in stacks)


@pytest.mark.parametrize("depth", [1, pytest.param(100, marks=[pytest.mark.quick, pytest.mark.also_vm])])
def test_two_callers_with_one_stack_pointer_are_not_merged(shape, depth):
    inner = [*LEAF, *["descend"] * depth]
    assert complete_stacks(shape("two-callers", depth)) == {
        (*inner, "from_left", "two_callers", *MAIN): ROUNDS * FAULTS,
        (*inner, "from_right", "two_callers", *MAIN): ROUNDS * FAULTS * 2}


@pytest.mark.also_vm
@pytest.mark.parametrize("huge", [0, 1])
def test_short_stacks_are_told_apart_wherever_a_page_ends(watch, huge):
    workload, daemon = watch("sliding_stacks", huge)
    workload.step()

    rows = daemon.ctl.rows("report", "--by", "stack", "-p", workload.pid, "--function", "touch_pages")
    assert complete_stacks(rows) == {("touch_pages", "padded", "left", "both"): 64,
                                     ("touch_pages", "padded", "right", "both"): 128}


def test_frames_whose_size_varies(shape):
    assert complete_stacks(shape("variable-frames", 5)) == {
        (*LEAF, "variable_frame", "variable_frames", *MAIN): ROUNDS * FAULTS * 5}


def test_inlined_functions_are_frames(shape):
    [row] = shape("inlined")
    assert own_frames(row) == [*LEAF, "inlined_inner", "inlined_outer", "inlining", *MAIN]
    assert [frame["inlined"] for frame in row["stack"][:5]] == [False, False, True, True, False]
    source = (paths.ROOT / "tests/workloads/stack_shapes.c").read_text().splitlines()
    calls = [source[int(frame["source"].rpartition(":")[2]) - 1].strip() for frame in row["stack"][2:5]]
    assert calls == ["leaf();", "inlined_inner();", "inlined_outer();"]


@pytest.mark.parametrize("name", ["signal", pytest.param("alternate-stack", marks=pytest.mark.also_vm)])
def test_through_a_signal_frame(shape, name):
    assert complete_stacks(shape(name)) == {(*LEAF, "on_signal", "interrupted", *MAIN): ROUNDS * FAULTS}


def test_a_thread_ends_at_its_own_first_frame(shape):
    assert complete_stacks(shape("thread")) == {(*LEAF, "thread_main"): ROUNDS * FAULTS}


@pytest.mark.also_vm
def test_from_inside_the_vdso(shape):
    rows = shape("vdso", where=["--under", "ask_vdso", "--kind", "write"])
    assert {row["stack"][0]["object"] for row in rows} == {"[vdso]"}
    assert complete_stacks(rows) == {("ask_vdso", *MAIN): ROUNDS * FAULTS}


@pytest.mark.also_vm
def test_a_kernel_mode_fault_has_kernel_frames_and_then_the_system_calls_stack(shape):
    rows = shape("system-call", where=["--mode", "kernel"])
    assert complete_stacks(rows) == {("read_zeros", *MAIN): ROUNDS * FAULTS}
    for row in rows:
        kernel = [frame for frame in row["stack"] if frame["object"] == "[kernel]"]
        functions = [frame["function"] for frame in kernel]
        assert row["stack"][:len(kernel)] == kernel
        assert "vfs_read" in functions
        assert not [name for name in functions if "page_fault" in name or "bpf" in name]
        assert "/libc.so" in row["stack"][len(kernel)]["object"]


def test_code_without_unwind_data_is_crossed_by_its_frame_pointer(shape):
    assert complete_stacks(shape("frame-pointer")) == {
        (*LEAF, "with_frame_pointer", "under_frame_pointer", *MAIN): ROUNDS * FAULTS}


def test_a_stack_that_stops_early_says_so_and_invents_nothing(shape):
    [row] = shape("no-trail")
    assert not row["complete"]
    assert [frame["function"] for frame in row["stack"]] == [*LEAF, "without_trail"]


@pytest.mark.also_vm
def test_the_first_and_last_fault_of_a_process_that_is_gone_before_the_daemon_looks(watch):
    workload, daemon = watch("stack_shapes", "crash")
    with daemon.paused():
        workload.finish(status=-signal.SIGSEGV)
    rows = daemon.ctl.rows("report", "--by", "stack", "--function", "crash")
    assert complete_stacks(rows) == {("crash", *MAIN): 1}


@pytest.mark.also_vm
def test_frames_on_a_page_that_is_hidden_from_the_process(shape):
    assert complete_stacks(shape("hidden")) == {(*LEAF, "hide_outer_frames", *MAIN): ROUNDS * FAULTS}
