"""run --max-faults and diff --fail-above pass only when the profile proves that they should."""
import json
import shutil
import sqlite3

import pytest

from support import guides
from support.faultctl import Faultctl
from support.gallery import new_folder
from support.paths import ROOT, program

AUDIO = ("--comm", "audio")


def gate(faultctl, most, *options, how="idle"):
    """The exit status, and the last line."""
    result = faultctl.run("run", "--max-faults", most, *options, "--", program("gated_thread"), how, check=False)
    return result.returncode, result.stderr.splitlines()[-1]


@pytest.fixture(scope="module")
def saved():
    """A snapshot for each way in which the thread brings in its 100 pages."""
    faultctl = Faultctl(new_folder() / "absent.sock")
    return {how: faultctl.profile(new_folder(), program("gated_thread"), how) for how in ("idle", "touch", "populate")}


@pytest.mark.also_vm
def test_a_thread_that_exists_and_never_faults_passes(faultctl):
    result = faultctl.run("run", "--max-faults", 0, *AUDIO, "--format", "json", "--", program("gated_thread"), "idle")
    answer = json.loads(result.stderr)
    assert (answer["totals"]["faults"], answer["totals"]["untraced"], answer["untraced"]) == (0, 0, [])
    assert "0 faults: within what --max-faults 0 allows" in answer["notes"]


@pytest.mark.parametrize("how, words", [
    ("touch", "100 faults"), ("lock", "100 faults, all untraced (mostly in mlock, called by bring_in)")])
def test_the_limit_is_exact_and_counts_untraced_faults(faultctl, how, words):
    assert gate(faultctl, 99, *AUDIO, how=how) == (1, f"faultctl: {words}: more than --max-faults 99 allows")
    assert gate(faultctl, 100, *AUDIO, how=how)[0] == 0


@pytest.mark.parametrize("options, reason", [
    (["--comm", "adio"], "--comm adio matches no process or thread; the names seen are gated_thread, audio"),
    ([*AUDIO, "--cause", "zero-fill"], "100 faults (mostly in madvise, called by bring_in) lack the detail"),
    (["--capture", "sites"], "--capture sites does not count untraced faults")])
def test_what_cannot_be_told_fails(faultctl, options, reason):
    status, line = gate(faultctl, 1000 if "sites" in options else 0, *options, how="populate")
    assert status == 1 and f"holds: {reason}" in line


def test_real_losses_fail(faultctl):
    """The command stops the daemon, which is its parent's other child, until the ring has overflowed."""
    script = ('daemon=$(ps -o pid=,comm= --ppid $PPID | awk \'$2 == "faultd" {print $1}\');'
              'kill -STOP $daemon; "$@"; kill -CONT $daemon')
    result = faultctl.run("run", "--max-faults", 10**9, "--ring-size", "1M", "--", "sh", "-c", script, "sh",
                          program("touch"), 50000, check=False)
    assert result.returncode == 1 and "faults were lost" in result.stderr.splitlines()[-1]


def test_the_commands_own_failure_wins_and_a_bad_limit_is_refused(faultctl):
    assert faultctl.run("run", "--max-faults", 0, "--", "sh", "-c", "exit 7", check=False).returncode == 7
    assert "--max-faults takes a number" in faultctl.error("run", "--max-faults", "-1", "--", "true", status=2)


def test_an_idle_thread_of_a_running_process(faultctl, start_workload, tmp_path):
    workload = start_workload("gated_thread", "idle")
    watch = ("run", "-p", workload.pid, "-d", "0.01", "--max-faults", 0)
    faultctl.run(*watch, *AUDIO, "--save", tmp_path / "idle")
    faultctl.run("diff", tmp_path / "idle", tmp_path / "idle", *AUDIO, "--fail-above", 0)
    assert faultctl.run(*watch, "--comm", "adio", check=False).returncode == 1


@pytest.mark.parametrize("before, after, options, reason", [
    ("touch", "idle", AUDIO, None),
    ("idle", "idle", AUDIO, None),
    ("touch", "populate", AUDIO, None),
    ("idle", "touch", [*AUDIO, "--cause", "swap-in"], None),
    ("idle", "populate", ["--function", "elsewhere"], None),
    ("idle", "populate", AUDIO, "0 faults before, 100 after, of which 0 and 100 untraced (mostly in madvise"),
    ("idle", "populate", ["--function", "bring_in"], "0 faults before, 100 after"),
    ("idle", "populate", ["--under", "audio"], "0 faults before, 100 after"),
    ("idle", "populate", [*AUDIO, "--sort", "time"], "untraced faults, which have no time, grew from 0 to 100"),
    ("idle", "populate", [*AUDIO, "--mapping", "[anon]"], "lack the detail that the filters ask about"),
    ("idle", "touch", ["--comm", "adio"], "in the run before, --comm adio matches no process or thread"),
    ("idle", "idle", [*AUDIO, "--comm", "vidoe"], "--comm vidoe matches no"),
    ("idle", "idle", ["--comm", "a_name_longer_than_the_kernels"], "only 15 bytes"),
    ("idle", "idle", ["--unit", "absent.service"], "--unit absent.service matches no"),
    ("idle", "idle", [*AUDIO, "--comm", "!gated*"], "no process or thread passes all the filters"),
    ("idle", "touch", [*AUDIO, "--since", "+1h"], "watched between --since and --until")])
def test_diff_keeps_the_same_rule(faultctl, saved, before, after, options, reason):
    call = ("diff", saved[before], saved[after], "--fail-above", 10, *options)
    assert reason in faultctl.error(*call) if reason else faultctl.run(*call).returncode == 0


def test_diff_fails_on_a_loss_in_either_run(faultctl, saved, tmp_path):
    lossy = shutil.copy(saved["idle"], tmp_path / "lossy")
    with sqlite3.connect(lossy) as database:
        database.execute("insert into losses (bucket_ns, kind, first_ns, last_ns, count) values (1, 0, 1, 1, 7)")
        database.execute("update faultd_checksum set xxh3 = 'edited'")
    assert "in the run after, 7 faults were lost" in faultctl.error("diff", saved["idle"], lossy, "--fail-above", 50)
    assert "in the run before, 7 faults were lost" in faultctl.error("diff", lossy, saved["idle"], "--fail-above", 50)


def test_the_service_knows_a_thread_that_never_faults(start_daemon, cgroup, tmp_path):
    daemon = start_daemon(cgroup=cgroup)
    cgroup.run("gated_thread", "idle")
    daemon.ctl.run("snapshot", "-o", tmp_path / "service")
    daemon.ctl.run("diff", tmp_path / "service", tmp_path / "service", *AUDIO, "--fail-above", 0)


def test_the_guide(run_dir):
    shutil.copy(ROOT / "docs/examples/mixer.c", run_dir)
    guides.follow("docs/guides/gate.md", run_dir)
