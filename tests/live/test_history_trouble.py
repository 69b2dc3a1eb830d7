"""A full disk, a stuck one, a deleted, damaged or newer store: faultd goes on profiling, and says so."""
import os
import pathlib
import shutil
import subprocess

import pytest

from support.faultctl import one_line_error
from support.history import feature, open_store, touched, wait_for_feature
from support.paths import FAULTD, TIMEOUT, words
from support.process import named_children
from support.users import ALICE
from support.waiting import wait_until

N = 300
EVER = ("--since", "1d")


@pytest.fixture
def state(run_dir):
    (run_dir / "state").mkdir()
    return run_dir / "state"


@pytest.fixture
def start(start_daemon, cgroup, state):
    return lambda *options, **more: start_daemon("--state-dir", state, *options, cgroup=cgroup, **more)


@pytest.fixture
def store(start, cgroup, state):
    """The path of a store that holds N faults."""
    daemon = start()
    cgroup.run("touch", N)
    assert daemon.stop() == 0
    return state / "history.db"


def test_a_full_disk_loses_nothing_once_there_is_room(start, start_workload, cgroup, state):
    script = 'mount -t tmpfs -o size=1M none "$0" && { cat /dev/zero > "$0/filler" 2>&-; echo ready; read -r _; }'
    disk = start_workload("unshare", "--mount", "sh", "-c", script, state)
    inside = ["nsenter", "--target", disk.pid, "--mount"]
    daemon = start(prefix=inside)
    assert not feature(daemon)["on"] and "is full" in feature(daemon)["reason"]
    cgroup.run("touch", N)
    assert touched(daemon.ctl) == touched(daemon.ctl, *EVER) == N

    pathlib.Path(f"/proc/{disk.pid}/root{state}/filler").unlink()
    wait_for_feature(daemon, True)
    assert touched(daemon.ctl, *EVER) == N
    assert daemon.stop() == 0
    assert touched(start(prefix=inside).ctl, *EVER) == N


def test_a_save_that_hangs_does_not_hold_up_the_drain(start, cgroup, state):
    daemon = start()
    daemon.status()
    with open_store(state) as lock:
        lock.execute("BEGIN IMMEDIATE")
        cgroup.run("touch", N)
        wait_until(lambda: named_children(daemon.pid, "faultd-save"), "a save to begin")
        cgroup.run("touch", N)
        assert touched(daemon.ctl) == touched(daemon.ctl, *EVER) == 2 * N
    assert daemon.stop() == 0
    assert touched(daemon.ctl, state / "history.db") == 2 * N


DELETIONS = {
    "file": lambda store: store.unlink(),
    "moved": lambda store: store.rename(store.with_name("elsewhere")),
    "folder": lambda store: shutil.rmtree(store.parent),
}


@pytest.mark.parametrize("kind", DELETIONS)
def test_a_deleted_store_is_reported_and_what_memory_holds_is_kept(start, cgroup, state, kind):
    daemon, store = start(), state / "history.db"
    cgroup.run("touch", N)
    assert touched(daemon.ctl) == N
    wait_until(lambda: touched(daemon.ctl, store) == N, "a save")
    DELETIONS[kind](store)
    cgroup.run("touch", 7)
    assert touched(daemon.ctl, *EVER) == N + 7

    wait_until(lambda: f"{store} was deleted" in (feature(daemon)["reason"] or ""), "the deletion to be reported")
    assert feature(daemon)["on"] and f"{store} was deleted" in daemon.log()
    cgroup.run("touch", 5)
    assert touched(daemon.ctl, *EVER) == N + 12
    assert daemon.stop() == 0
    assert touched(start().ctl, *EVER) == N + 12


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


DAMAGE = {
    "header": lambda path: overwrite(path, 0, b"not a database " * 8),
    "tables": lambda path: overwrite(path, 4096, b"\xa5" * (path.stat().st_size - 4096)),
    "truncated": lambda path: os.truncate(path, 9000),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_store_is_set_aside(start, store, cgroup, state, kind):
    DAMAGE[kind](store)
    damaged = store.read_bytes()
    daemon = start()
    aside = state / "history.db.damaged-1"
    assert str(aside) in wait_until(lambda: feature(daemon)["reason"], "the damage to be found")
    assert feature(daemon)["on"] and str(aside) in daemon.log()
    assert aside.read_bytes() == damaged
    cgroup.run("touch", 7)
    assert daemon.stop() == 0
    assert touched(start().ctl, *EVER) == 7


def test_damage_that_an_answer_finds_costs_one_segment(start, store, cgroup, state):
    daemon = start()
    cgroup.run("touch", 7)
    assert daemon.stop() == 0
    daemon = start()
    daemon.status()
    with open_store(state) as database:
        database.execute("INSERT INTO segments SELECT max(last_save) + 1, max(last_save) + 1, 0, since_ns, until_ns,"
                         " first_ns, last_ns, substr(snapshot, 1, 20) FROM segments")
    assert touched(daemon.ctl, *EVER) == N + 7
    wait_until(lambda: feature(daemon)["reason"], "the store to be set aside")
    answer = daemon.ctl.json("report", *EVER, "--function", "touch_pages")
    assert answer["totals"]["faults"] == N + 7 and not any("damaged" in note for note in answer["notes"])


def test_a_newer_store_is_refused_and_left_untouched(start, store, cgroup, state):
    with open_store(state) as database:
        database.execute("PRAGMA user_version = 1000")
    files = {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in state.iterdir()}
    daemon = start()
    assert "newer version" in wait_for_feature(daemon, False)["reason"]
    cgroup.run("touch", 7)
    answer = daemon.ctl.json("report", *EVER, "--function", "touch_pages")
    assert answer["totals"]["faults"] == 7 and "history is off" in answer["notes"][0]
    assert "upgrade faultctl" in daemon.ctl.error("report", store)
    assert daemon.stop() == 0
    assert {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in state.iterdir()} == files


def test_a_directory_of_another_user_is_explained(start, state):
    os.chown(state, ALICE, ALICE)
    daemon = start()
    assert "must belong to user 0" in wait_for_feature(daemon, False)["reason"]
    assert daemon.stop() == 0 and "stopping without the latest history saved" in daemon.log()


def test_a_wrong_directory_or_cap_is_an_error(start, cgroup, state, run_dir):
    def error(*options, status=1):
        command = [FAULTD, "--socket", run_dir / "second.sock", "--cgroup", cgroup.path, *options]
        return one_line_error(subprocess.run(words(command), capture_output=True, text=True, timeout=TIMEOUT), status)

    start()
    (run_dir / "file").touch()
    assert "another faultd keeps its history" in error("--state-dir", state)
    assert "Not a directory" in error("--state-dir", run_dir / "file")
    assert "at least 1M" in error("--max-history", "4K", status=2)
