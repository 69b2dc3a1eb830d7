"""Python's frames among the native ones, checked against Python's own account of them."""
import collections
import json
import os
import pathlib
import re
import subprocess

import pytest

from support import names
from support.daemon import UNSAMPLED, UNSAMPLED_IN_VM
from support.faultctl import Faultctl
from support.paths import WORKLOADS
from support.python import (PROGRAMS, PYTHON, compare_with_own_account, copy_of_unknown_version,
                            counts_by_python_frames, evaluate, line, python_frames)

PAGES = 100
SHAPES = ["plain", "nested", "constructor", "property", "unicode", "generator", "coroutine", "callback", "lambda",
          "foreign thread", "thread", "deep", "kernel", "child"]
# It steps once, and then faults PAGES times on line 6.
SCRIPT = f"""import mmap, sys
print(flush=True); sys.stdin.readline()
def fill():
    memory = mmap.mmap(-1, {PAGES} * 4096, mmap.MAP_PRIVATE)
    memory.madvise(mmap.MADV_NOHUGEPAGE)
    memory[::4096] = b"x" * {PAGES}
fill()
"""


def assert_filled(ctl, *arguments, file="<string>"):
    counts = counts_by_python_frames(ctl.rows("report", "--by", "stack", "--kind", "write", *arguments))
    assert counts[("fill", f"{file}:6"), ("<module>", f"{file}:7")] >= PAGES, counts


def library():
    return pathlib.Path(evaluate("sysconfig.get_config_var('LIBDIR')"), f"libpython{version()}.so.1.0")


def version():
    return evaluate("sysconfig.get_python_version()")


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    """Python's own account of each shape's stack, and the snapshot's rows by stack."""
    folder = tmp_path_factory.mktemp("shapes")
    ctl = Faultctl(folder / "absent.sock")
    output = ctl.text("run", "--save", folder / "run.faultd", "--", PYTHON, PROGRAMS / "shapes.py")
    stacks = {shape: tuple(map(tuple, stack)) for shape, stack in json.loads(output.splitlines()[1]).items()}
    return stacks, ctl.rows("report", "--by", "stack", "--kind", "write", folder / "run.faultd")


def busiest_row(shapes, shape):
    stacks, rows = shapes
    return max((row for row in rows if python_frames(row["stack"]) == stacks[shape]), key=lambda row: row["count"])


@pytest.fixture(scope="module")
def churn(tmp_path_factory):
    folder = tmp_path_factory.mktemp("churn")
    return Faultctl(folder / "absent.sock").profile(folder, PYTHON, PROGRAMS / "churn.py",
                                                    env={"NUMPY_MADVISE_HUGEPAGE": "0"})


@pytest.mark.parametrize("shape", SHAPES)
def test_frames_are_pythons_own(shapes, shape):
    stacks, rows = shapes
    counts = counts_by_python_frames(rows)
    assert counts[stacks[shape]] >= PAGES, (stacks[shape], [stack for stack in counts if counts[stack] >= PAGES])
    assert busiest_row(shapes, shape)["complete"]


def test_native_and_python_frames_are_in_order(shapes):
    stack = busiest_row(shapes, "callback")["stack"]
    order = [frame["function"] for frame in stack if frame["language"] == "python" or frame["function"] == "ffi_call"]
    assert order == ["ffi_call", "touch", "compare", "ffi_call", "sort_in_c", "main", "<module>"]
    assert stack[0]["language"] == stack[-1]["language"] == "native"
    assert not [frame for frame in stack if "_PyEval_EvalFrameDefault" in frame["function"]]
    assert {(frame["ip"], frame["object"]) for frame in stack if frame["language"] == "python"} == {(None, "[python]")}


def test_kernel_frames_come_first(shapes):
    languages = [frame["language"] for frame in busiest_row(shapes, "kernel")["stack"]]
    assert list(dict.fromkeys(languages)) == ["kernel", "native", "python"]


def test_caller_is_the_users_line(faultctl, churn):
    top = faultctl.rows("report", "--by", "caller", churn)[0]
    assert (top["caller"], top["caller_source"]) == ("Model.allocate", line("churn.py", "allocate"))


def test_releasing_and_mapping_stacks(faultctl, churn):
    top = faultctl.rows("report", "--by", "released_by", "--under", "Model.allocate", churn)[0]
    assert python_frames(top["released_by"])[0] == ("Model.drop", line("churn.py", "drop"))
    assert any("Model.allocate" in json.dumps(row) for row in faultctl.rows("maps", churn))
    findings = json.dumps(faultctl.rows("explain", churn))
    assert line("churn.py", "allocate") in findings and line("churn.py", "drop") in findings


def test_a_finding_shows_the_users_line_under_a_deep_library(faultctl, tmp_path):
    """The library's frames have the same name as the user's."""
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages/library.py").write_text("def work(n): return work(n - 1) if n else b'x' * (40 << 20)")
    script = "import library\ndef work():\n    for _ in range(6): library.work(40)\nwork()"
    faultctl.run("run", "--save", tmp_path / "run.faultd", "-o", tmp_path / "screen.txt", "--", PYTHON, "-S",
                 "-c", script, env={"PYTHONPATH": str(tmp_path / "site-packages")})
    assert re.search(r"at: +work  <string>:3", (tmp_path / "screen.txt").read_text())
    assert "work  <string>:3" in faultctl.text("explain", tmp_path / "run.faultd")


@pytest.mark.parametrize("form", ["table", "csv", "folded", "svg", "html"])
def test_exports(faultctl, churn, form):
    assert "Model.allocate" in faultctl.text("report", "--format", form, "--by", "stack", churn)


def test_diff_across_runs(faultctl, tmp_path):
    for name, pages in ("before", PAGES), ("after", 3 * PAGES):
        faultctl.run("run", "--save", tmp_path / name, "--", PYTHON, "-c", SCRIPT.replace(str(PAGES), str(pages)))
    rows = faultctl.rows("diff", "--by", "caller", "--kind", "write", tmp_path / "before", tmp_path / "after")
    assert rows[0]["caller"] == "fill" and rows[0]["before"] >= PAGES and rows[0]["after"] >= 3 * PAGES


def test_history_keeps_the_names(cgroup, start_daemon, tmp_path):
    options = ["--state-dir", tmp_path / "state"]
    daemon = start_daemon(*options, *UNSAMPLED, cgroup=cgroup)
    cgroup.run(PYTHON, "-c", SCRIPT)
    assert_filled(daemon.ctl)
    assert daemon.stop() == 0
    assert_filled(start_daemon(*options, cgroup=cgroup).ctl, "--since", "1h")


@pytest.mark.quick
@pytest.mark.also_vm
def test_started_before_faultd(watch):
    workload, daemon = watch(PYTHON, "-S", "-c", SCRIPT, options=UNSAMPLED_IN_VM)
    workload.finish()
    assert_filled(daemon.ctl)


def test_scripts_that_have_ended_before_faultd_looks(cgroup, start_daemon, tmp_path):
    """In a virtual environment, `python` is a link to the interpreter or a copy whose name has no version."""
    environment = {**os.environ, "LD_LIBRARY_PATH": str(library().parent)}
    folders = {tmp_path / "linked": "--symlinks", tmp_path / "copied": "--copies"}
    for folder, option in folders.items():
        subprocess.run([PYTHON, "-m", "venv", "--without-pip", option, folder], check=True)
        (folder / "short.py").write_text(SCRIPT)
    daemon = start_daemon(*UNSAMPLED, cgroup=cgroup)
    with daemon.paused():
        for folder in folders:
            cgroup.run(folder / "bin/python", folder / "short.py", env=environment)
            (folder / "short.py").unlink()
    for folder in folders:
        assert_filled(daemon.ctl, file=folder / "short.py")


def test_a_reused_address_has_no_old_name(faultctl, tmp_path):
    rounds, pages = 200, 10
    snapshot = tmp_path / "run.faultd"
    addresses = int(faultctl.text("run", "--save", snapshot, "--", PYTHON, PROGRAMS / "reuse.py", rounds, pages))
    assert addresses < rounds / 2
    found = collections.Counter()
    for row in faultctl.rows("report", "--by", "caller", "--under", "touch_*", "--kind", "write", snapshot):
        found[row["caller"], row["caller_source"]] += row["count"]
    for row in faultctl.rows("report", "--by", "stack", "--under", "touch_*", "--kind", "write", snapshot):
        found[python_frames(row["stack"])[0]] += row["count"]
    for number in range(rounds):
        assert found[f"touch_{number // 4:03}", f"made_{number // 2 % 2}.py:{2 + number % 2}"] >= pages


def test_a_stack_past_the_limit_keeps_its_inner_frames(faultctl, tmp_path):
    recursion = "sys.setrecursionlimit(9000); (down := lambda n: down(n - 1) if n else fill())(1100)"
    script = SCRIPT.replace("\nfill()", f"\n{recursion}")
    # Before 3.11 the native stack is as deep, and its copies would fill a ring of the usual size.
    faultctl.run("run", "--ring-size", "64M", "--save", tmp_path / "run.faultd", "--", PYTHON, "-S", "-c", script)
    rows = faultctl.rows("report", "--by", "stack", "--under", "fill", "--kind", "write", tmp_path / "run.faultd")
    frames, count = counts_by_python_frames(rows).most_common(1)[0]
    assert count >= PAGES and not rows[0]["complete"]
    assert frames[0] == ("fill", "<string>:6") and set(frames[1:]) == {("<lambda>", "<string>:7")} and len(frames) > 900


def test_libpython_in_another_program(watch):
    workload, daemon = watch(WORKLOADS / "embed", library(), "-S", "-c", SCRIPT)
    workload.finish()
    assert_filled(daemon.ctl)


def test_stripped_and_renamed_in_a_container(cgroup, start_daemon, start_workload, tmp_path):
    inside = tmp_path / "server"
    prefix = names.with_mounts('mount -t tmpfs none "$1"; strip -o "$2" "$3"', tmp_path, inside, PYTHON)
    daemon = start_daemon(*UNSAMPLED, cgroup=cgroup)
    environment = {"PYTHONHOME": evaluate("sys.base_prefix"), "LD_LIBRARY_PATH": str(library().parent)}
    workload = start_workload(inside, "-c", SCRIPT, cgroup=cgroup, env={**os.environ, **environment},
                              prefix=[*prefix, "unshare", "--pid", "--fork", "--mount-proc"])
    daemon.ctl.json("report")  # By now a worker has read the file.
    workload.finish()
    assert_filled(daemon.ctl)


def test_an_unknown_version_gets_native_frames_and_a_note(faultctl, tmp_path):
    copy = copy_of_unknown_version(PYTHON, tmp_path / f"python{version()}")
    environment = {"PYTHONHOME": evaluate("sys.base_prefix")}
    snapshot = faultctl.profile(tmp_path, copy, "-S", "-c", "b'x' * 2**22", env=environment)
    answer = faultctl.json("report", "--by", "stack", snapshot)
    assert list(counts_by_python_frames(answer["rows"])) == [()]
    assert answer["rows"][0]["complete"]
    assert [note for note in answer["notes"] if "3.9 to 3.14" in note]


def test_a_known_version_gets_no_note(faultctl, churn):
    assert not [note for note in faultctl.json("report", "--by", "stack", churn)["notes"] if "Python" in note]


@pytest.mark.parametrize("job", ["pandas_job", "web_server"])
def test_real_work_has_the_right_frames(tmp_path, job):
    found, wrong = compare_with_own_account(job, tmp_path)
    print(f"{1 - wrong.total() / found.total():.2%} of {found.total():,} faults have the right frames")
    assert found.total() > 1000
    assert wrong.total() <= found.total() / 100, wrong.most_common(3)
