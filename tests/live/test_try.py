"""faultctl try: its verdicts, its manners, and what it leaves alone."""
import csv
import io
import json
import os
import pty
import signal
import subprocess

import pytest

from support.advice import JEMALLOC
from support.paths import FAULTCTL, TIMEOUT, program, words
from support.waiting import wait_until

CHURN = [program("explain_churn"), "malloc", 1024, 8, 20]
MEASURES = ["wall_ns", "cpu_ns", "faults", "peak_rss_bytes"]


@pytest.fixture
def tried(faultctl):
    return lambda *arguments, **options: json.loads(
        faultctl.run("try", "--format", "json", *arguments, **options).stderr)


def script(text):
    return ["--", "sh", "-c", text]


def test_it_measures_the_suggested_setting(tried):
    answer = tried("--runs", 3, "--", *CHURN)
    (row,) = answer["rows"]
    assert (row["id"], answer["totals"]["runs"]) == ("allocator-churn", 3)
    assert "MALLOC_TRIM_THRESHOLD_" in row["settings"]
    assert row["before"]["faults"] >= 20 * 2000 and row["after"]["faults"] * 10 <= row["before"]["faults"]
    for side in row["before"], row["after"]:
        assert all(0 < side["min"][name] <= side[name] <= side["max"][name] for name in MEASURES)
        assert 8 << 20 <= side["peak_rss_bytes"] <= 16 << 20


def test_verdicts_come_best_first(tried):
    """The command sleeps for as long as it is told, so the verdicts do not depend on the machine's speed."""
    settings = [word for text in ("NAP=fail", "NAP=0.6", "NAP=0") for word in ("--setting", text)]
    rows = tried("--runs", 5, *settings, *script("exec sleep ${NAP-0.2}"))["rows"]
    assert [(row["settings"], row["verdict"]) for row in rows] == [
        ("NAP=0", "better"), ("NAP=0.6", "worse"), ("NAP=fail", "worse")]
    assert rows[2]["after"]["wall_ns"] is None and "status 1" in rows[2]["summary"]


def test_a_setting_that_does_nothing_is_the_same(tried):
    """Noise alone passes the test about once in a hundred times, so one of several may."""
    settings = [word for name in "ABCDE" for word in ("--setting", f"{name}=1")]
    rows = tried(*settings, "--", *CHURN[:-1], 2)["rows"]
    assert [row["verdict"] for row in rows].count("same") >= 3


def test_runs_are_interleaved_and_get_no_input_and_only_the_setting(faultctl, run_dir):
    log = run_dir / "log"
    result = faultctl.run("try", "--runs", 3, "--setting", 'A="$B y"', env={"B": "x"}, input="typed",
                          *script(f'echo "${{A-none}},$(cat)" >>{log}; echo noise; echo noise >&2'))
    assert log.read_text().splitlines() == ["none,", "x y,", "x y,", "none,"] * 2
    lines = result.stderr.splitlines()
    assert "will run many times" in lines[0] and any("1 of 8 runs" in line for line in lines)
    assert result.stdout == "" and "noise\n" not in result.stderr


def test_the_line_to_paste_works(faultctl, run_dir):
    word = "it's\n\x1b[31m $HOME"
    result = faultctl.run("try", "--runs", 5, "--setting", "NAP=0", "--", "env", "NAP=0.2", "B=a b", "sh", "-c",
                          'sleep $NAP; printf %s "$NAP,$B,$0"', word)
    assert "\x1b" not in result.stderr
    line = result.stderr.splitlines()[-1]
    assert subprocess.run(["bash", "-c", line], capture_output=True, text=True).stdout == f"0,a b,{word}"


def test_a_variable_that_env_sets_does_not_outweigh_the_setting(tried):
    assignments = [f"{name}={value}" for name, value in JEMALLOC.items()]
    (row,) = tried("--runs", 2, "--", "env", *assignments, "MALLOC_CONF=dirty_decay_ms:0", *CHURN)["rows"]
    assert row["settings"].startswith("MALLOC_CONF=") and row["after"]["faults"] * 5 <= row["before"]["faults"]


def test_advice_that_is_no_setting_is_passed_on(tried):
    answer = tried("--", program("explain_churn"), "mmap", 1024, 1, 50)
    assert answer["rows"] == [] and any("no setting to try" in note and "MADV_FREE" in note for note in answer["notes"])


@pytest.mark.parametrize("options, failing_run", [([], 1), (["--setting", "A=1"], 4)])
def test_it_stops_when_the_command_fails(faultctl, run_dir, options, failing_run):
    log = run_dir / "log"
    result = faultctl.run("try", *options, check=False, *script(
        f'echo >>{log}; [ $(wc -l <{log}) -lt {failing_run} ] || {{ echo "disk full" >&2; exit 7; }}'))
    assert result.returncode == 7 and len(log.read_text()) == failing_run
    assert "status 7" in result.stderr.splitlines()[-1] and "disk full" in result.stderr.splitlines()[-1]


def test_an_interruption_keeps_the_rounds_so_far(run_dir):
    log, report = run_dir / "log", run_dir / "report.csv"
    command = script(f"echo >>{log}; [ $(wc -l <{log}) -lt 7 ] || exec sleep {TIMEOUT}")
    with subprocess.Popen(words([FAULTCTL, "try", "-o", report, "--setting", "A=1", *command])) as process:
        wait_until(lambda: log.exists() and len(log.read_text()) == 7, "the seventh run")
        process.send_signal(signal.SIGINT)
        assert process.wait(TIMEOUT) == 128 + signal.SIGINT
    (row,) = csv.DictReader(io.StringIO(report.read_text()))
    assert row["settings"] == "A=1" and json.loads(row["after"])["faults"] > 0


def test_a_terminal_gets_one_line_of_progress(faultctl):
    ours, theirs = pty.openpty()
    faultctl.run("try", "--runs", 2, "--setting", "A=1", "--", "true", stderr=theirs, env={"TERM": "xterm"})
    os.close(theirs)
    with open(ours, "rb", buffering=0) as terminal:
        text = b""
        while b"No setting" not in text and b"To use" not in text:
            text += terminal.read(4096)
    (line,) = [line for line in text.split(b"\n") if b"of 6 runs" in line]
    assert line.count(b"\r[") == 6


@pytest.mark.quick
@pytest.mark.parametrize("arguments, words_said", [
    ([], "needs a command"),
    (["--runs", 0, "--", "true"], "--runs"),
    (["--runs", 1001, "--", "true"], "--runs"),
    (["--setting", "echo always", "--", "true"], "--setting"),
    (["--setting", "A=$(true)", "--", "true"], "--setting"),
    (["--setting", "", "--", "true"], "--setting"),
    (["--setting", "A=1"] * 9 + ["--", "true"], "at most 8"),
])
def test_a_wrong_call_runs_nothing(faultctl, arguments, words_said):
    assert words_said in faultctl.error("try", *arguments, status=2)
