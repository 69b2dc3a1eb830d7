"""The Python under test, and comparisons of its stacks with its own account of them."""
import collections
import os
import pathlib
import re
import subprocess

from support.daemon import UNSAMPLED, Daemon
from support.paths import ROOT, WORKLOADS
from support.workload import Workload

# scripts/matrix names other versions.
PYTHON = os.environ.get("FAULTD_TEST_PYTHON", "/usr/bin/python3")
PROGRAMS = ROOT / "tests/python_programs"
CUT = ("...", "")  # ends a dump that faulthandler cut short
# From 3.13 the interpreter puts a frame of its own under some constructors. faulthandler stops there.
CONSTRUCTOR_SHIM = ("__init__", "__init__")
# From 3.13 its limit of 100 also counts a hidden frame for each native call. If that is the last, no "..." follows.
FEWEST_FRAMES_IF_CUT = 50


def evaluate(expression, python=PYTHON):
    """Its value in the Python under test, as text."""
    return subprocess.check_output([python, "-c", f"import sys, sysconfig; print({expression})"], text=True).strip()


def copy_of_unknown_version(python, path):
    """The copy has the real one's structures, but its symbols do not show its version."""
    path.write_bytes(pathlib.Path(python).read_bytes().replace(b"\0PyCode_Type\0", b"\0PyCode_Typo\0"))
    path.chmod(0o755)
    return path


def line(program, mark):
    """"PATH:12", for the line marked "line: MARK"."""
    lines = (PROGRAMS / program).read_text().splitlines()
    return next(f"{PROGRAMS / program}:{number}" for number, text in enumerate(lines, 1) if f"line: {mark}" in text)


def python_frames(stack):
    return tuple((frame["function"], frame["source"]) for frame in stack or [] if frame["language"] == "python")


def counts_by_python_frames(rows):
    counts = collections.Counter()
    for row in rows:
        counts[python_frames(row["stack"])] += row["count"]
    return counts


def read_dumps(path):
    """faulthandler's stacks, whose names are not qualified."""
    texts = collections.Counter(path.read_text().split("\0"))
    counts = collections.Counter()
    for text, count in texts.items():
        frames = re.findall(r'File "(.*)", line (\S+) in (.*)', text)
        stack = [(name, file if number in ("???", "0") else f"{file}:{number}") for file, number, name in frames]
        is_cut = "\n  ...\n" in text or (stack and stack[-1][0] == "__init__")
        if len(stack) >= FEWEST_FRAMES_IF_CUT and not (stack[-1][0] == "<module>" and "real_work.py" in stack[-1][1]):
            is_cut = True
        counts[tuple(frame for frame in stack if frame != CONSTRUCTOR_SHIM) + (CUT,) * bool(is_cut)] += count
    return counts


def not_borne_out(found, dumps):
    """The part of `found` that `dumps` lacks. A dump that was cut short bears out a stack that starts with it."""
    starts = collections.Counter({frames[:-1]: count for frames, count in dumps.items() if frames[-1:] == (CUT,)})
    wrong = found - dumps
    for frames in wrong:
        for length in range(len(frames), 0, -1):
            matched = min(wrong[frames], starts[frames[:length]])
            wrong[frames] -= matched
            starts[frames[:length]] -= matched
    return +wrong


def compare_with_own_account(job, folder, python=PYTHON):
    """Runs a job of real_work.py. Returns its user-mode faults, and those whose frames Python's dumps do not bear out.

    Both count stacks. The faults that dumping itself takes are left out.
    """
    dumps = folder / "dumps"
    environment = {**os.environ, "LD_PRELOAD": str(WORKLOADS / "libown_account.so"), "NUMPY_MADVISE_HUGEPAGE": "0"}
    with (Workload(python, PROGRAMS / "real_work.py", job, dumps, env=environment) as workload,
          Daemon(folder / "socket", *UNSAMPLED, "--ring-size", "64M", pid=workload.pid) as daemon):
        workload.step()
        rows = daemon.ctl.rows("report", "--by", "stack", "--mode", "user", "-p", workload.pid, "-n", 0)
    found = collections.Counter()
    for row in rows:
        if not any(frame["function"] == "dump_own_account" for frame in row["stack"]):
            frames = python_frames(row["stack"])
            found[tuple((name.rpartition(".")[2], source) for name, source in frames)] += row["count"]
    return found, not_borne_out(found, read_dumps(dumps))
