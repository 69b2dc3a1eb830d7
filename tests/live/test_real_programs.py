"""gcc, python3 and sqlite3: counts against a perf counter, and stacks against gdb."""
import re
import subprocess

import pytest

from support import paths
from support.programs import REAL_PROGRAMS

# perf starts its counter inside exec, and faultd starts the new program's rows at the end of exec. In between,
# the kernel clears the ends of the program's and the loader's data and fills the first stack pages.
FAULTS_INSIDE_EXEC = 6
each_program = pytest.mark.parametrize("name", REAL_PROGRAMS)


@each_program
def test_run_agrees_with_a_perf_counter_on_the_same_run(faultctl, tmp_path, name):
    perf = ["perf", "stat", "-x,", "-e", "page-faults", "-o", tmp_path / "perf.csv", "--"]
    snapshot = faultctl.profile(tmp_path, *perf, *REAL_PROGRAMS[name])

    counted = int(re.search(r"^(\d+),,page-faults", (tmp_path / "perf.csv").read_text(), re.M)[1])
    totals = faultctl.json("report", snapshot, "--comm", "!perf*")["totals"]
    assert totals["lost"] == 0
    assert counted > 1000
    assert 0 <= counted - totals["faults"] <= FAULTS_INSIDE_EXEC


@pytest.mark.parametrize("name, comms, function", [
    ("gcc", {"gcc", "cc1", "as"}, "toplev::main*"),
    ("python3", {"python3"}, "<module>"),
    pytest.param("sqlite3", {"sqlite3"}, "sqlite3_step", marks=[pytest.mark.also_vm, pytest.mark.quick])])
def test_run_counts_from_exec_with_names_and_complete_stacks(faultctl, tmp_path, name, comms, function):
    snapshot = faultctl.profile(tmp_path, *REAL_PROGRAMS[name])

    report = faultctl.json("report", snapshot, "--mode", "user", "--by", "comm,stack")
    total = report["totals"]["faults"]
    assert report["totals"]["lost"] == 0
    assert {row["comm"] for row in report["rows"]} == comms
    assert sum(row["count"] for row in report["rows"] if row["complete"]) >= 0.99 * total
    assert faultctl.json("report", snapshot, "--under", function)["totals"]["faults"] > total / 2
    for row in faultctl.rows("report", snapshot, "--mode", "user", "--limit", 10):
        assert row["function"] and row["instruction"] and row["object"].startswith("/"), row


def crash_under_gdb(cgroup, command, calls):
    """Hands free() a bad pointer after that many calls, and returns gdb's frame addresses at the fault."""
    setup = ["set debuginfod enabled off", "set debug-file-directory /nonexistent", "set auto-load off",
             "set breakpoint pending on", "set backtrace past-main on"]
    script = ["break __libc_start_main", "run", "delete", "break *__libc_free", f"ignore $bpnum {calls}", "continue",
              "delete", "set $rdi = 16", "continue", "frame apply all -q print/a $pc", "kill"]
    output = cgroup.run("gdb", "-batch", "-nx", *(f"-iex={line}" for line in setup),
                        *(f"-ex={line}" for line in script), "--args", *command, stderr=subprocess.STDOUT)
    assert "SIGSEGV" in output, output
    # Python's own frames take the place of its interpreter's loop.
    return [int(address, 16) for address, symbol in re.findall(r"^\$\d+ = (0x\w+)(.*)$", output, re.M)
            if "_PyEval_EvalFrameDefault" not in symbol]


def compiler_proper():
    """gcc itself only starts cc1."""
    cc1 = subprocess.check_output(["/usr/bin/gcc", "-print-prog-name=cc1"], text=True).strip()
    return [cc1, "-quiet", "-O2", "-imultiarch", "x86_64-linux-gnu", "-D_GNU_SOURCE", f"-I{paths.ROOT}/include",
            paths.ROOT / "lib/base/table.c", "-o", "/dev/null"]


@each_program
def test_frames_are_those_that_gdb_finds(cgroup, start_daemon, name):
    daemon = start_daemon(cgroup=cgroup)
    expected = crash_under_gdb(cgroup, compiler_proper() if name == "gcc" else REAL_PROGRAMS[name], calls=400)

    rows = daemon.ctl.rows("report", "--by", "ip,stack", "--comm", "!gdb*", "--kind", "read", "--mode", "user")

    [row] = [row for row in rows if int(row["ip"], 16) == expected[0]]
    assert len(expected) >= 8
    assert [int(frame["ip"], 16) for frame in row["stack"] if frame["ip"] and not frame["inlined"]] == expected
    assert row["complete"]
