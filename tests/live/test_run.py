"""faultctl run: what it counts, and how it treats the command."""
import json
import os
import shutil
import signal
import subprocess

import pytest

from support import paths
from support.faultctl import one_line_error
from support.waiting import read_line, wait_until


@pytest.mark.quick
@pytest.mark.also_vm
def test_reports_on_standard_error_with_its_cost_and_leaves_nothing(faultctl, run_dir):
    result = faultctl.run("run", "--", paths.program("gallery"), env={"COLUMNS": "80", "TMPDIR": str(run_dir)})
    assert result.stdout == "ready\nfilled\nfilled\n"
    lines = result.stderr.splitlines()
    assert "0 lost" in result.stderr and "own cost" in result.stderr
    assert any(line.split()[:1] == ["900"] and "touch" in line for line in lines), result.stderr
    assert max(map(len, lines)) <= 80
    assert not list(run_dir.iterdir())


def test_counts_children_and_only_from_exec(faultctl, tmp_path):
    faultctl.run("run", "-o", tmp_path / "out.json", "--save", tmp_path / "all", "--function", "touch_pages",
                 "--", "sh", "-c", '"$0" 70; "$0" 30', paths.program("touch"))
    answer = json.loads((tmp_path / "out.json").read_text())
    assert [(row["comm"], row["count"]) for row in answer["rows"]] == [("touch", 100)]
    assert answer["cost"]["cpu_ns"] > 0
    assert set(faultctl.counts("comm", tmp_path / "all")) == {"sh", "touch"}


@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -SEGV $$", 139)])
def test_exits_as_the_command_did(faultctl, script, status):
    result = faultctl.run("run", "sh", "-c", f"ulimit -c 0; {script}", check=False)
    assert result.returncode == status and "faults" in result.stderr


def test_the_command_gets_our_input_and_no_descriptor_or_mask_of_ours(faultctl):
    command = ["sh", "-c", "cat; ls /proc/$$/fd; exec grep -E 'Sig(Blk|Ign)' /proc/self/status"]
    plain = subprocess.run(command, input="hello\n", stdout=subprocess.PIPE, text=True, check=True).stdout
    assert faultctl.text("run", "--", *command, input="hello\n") == plain


def test_a_command_that_cannot_run(faultctl):
    assert "no-such-program" in faultctl.error("run", "--", "no-such-program", status=127)
    assert "Permission denied" in faultctl.error("run", "--", "/etc/passwd", status=126)


@pytest.mark.parametrize("options, status", [(["-o", "/proc/none/out"], 1), (["--save", "/proc/none/out"], 1),
                                             (["--capture", "everything"], 2)])
def test_a_bad_option_is_found_before_the_command_runs(faultctl, tmp_path, options, status):
    assert options[1] in faultctl.error("run", *options, "--", "touch", tmp_path / "ran", status=status)
    assert not (tmp_path / "ran").exists()


def test_without_privileges_or_faultd(faultctl, run_dir):
    def run(**options):
        return one_line_error(subprocess.run([run_dir / "faultctl", "run", "--", "/bin/echo", "ran"], text=True,
                                             capture_output=True, env={"PATH": "/nowhere"}, **options))
    shutil.copy(paths.FAULTCTL, run_dir)
    assert "beside faultctl or on PATH" in run()
    shutil.copy(paths.FAULTD, run_dir)
    assert "sudo" in run(user=65534, group=65534, extra_groups=[])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_goes_to_the_command_and_the_report_still_comes(cleanup, number):
    process = cleanup.enter_context(subprocess.Popen(
        [paths.FAULTCTL, "run", "--format", "json", "--", paths.program("touch")], bufsize=0,
        stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE))
    assert read_line(process.stdout) == "ready"
    process.send_signal(number)
    assert json.load(process.stderr)["totals"]["faults"] > 0
    assert process.wait(paths.TIMEOUT) == 128 + number


@pytest.mark.parametrize("ending", ["exit", "interrupt"])
def test_a_running_process(start_workload, cleanup, run_dir, ending):
    workload = start_workload("touch", 100, 2)
    process = cleanup.enter_context(subprocess.Popen(
        [paths.FAULTCTL, "run", "-p", str(workload.pid), "--format", "json", "--function", "touch_pages"],
        stderr=subprocess.PIPE, env={**os.environ, "TMPDIR": str(run_dir)}))
    cleanup.callback(process.kill)
    wait_until(lambda: any(subprocess.run([paths.FAULTCTL, "status", "--socket", path], capture_output=True)
                           .returncode == 0 for path in run_dir.glob("*/socket")), "the private daemon")
    if ending == "exit":
        workload.finish()
    else:
        workload.step()
        process.send_signal(signal.SIGINT)
    assert json.load(process.stderr)["totals"]["faults"] == {"exit": 200, "interrupt": 100}[ending]
    assert process.wait(paths.TIMEOUT) == 0


def test_a_time_limit_and_an_unknown_pid(faultctl, start_workload):
    workload = start_workload("touch")
    assert "negligible here: 0 faults" in faultctl.run("run", "-p", workload.pid, "-d", "0.05").stderr
    workload.finish()
    assert f"no process {workload.pid}" in faultctl.error("run", "-p", workload.pid)
