"""History across restarts, through the real daemon."""
import json
import os
import signal
import stat
import time

import pytest

from support.daemon import UNSAMPLED
from support.history import add_idle_hours, feature, open_store, shift_dates, touched
from support.paths import program
from support.users import ALICE, BOB, as_user, faultctl_of
from support.waiting import wait_for_clock, wait_until

N = 300
EVER = ("--since", "1d")


@pytest.fixture
def state(run_dir):
    return run_dir / "var/state"


@pytest.fixture
def restart(start_daemon, cgroup, state):
    """Stops the daemon that it is given, if any, and starts one on the same directory."""
    def start(previous=None, *options):
        assert previous is None or previous.stop() == 0
        return start_daemon("--state-dir", state, *options, cgroup=cgroup)
    return start


@pytest.mark.quick
def test_a_clean_stop_loses_nothing(restart, cgroup, state):
    daemon = restart()
    cgroup.run("touch", N)
    daemon = restart(daemon)  # Nothing was asked, so nothing had been drained or named for an answer.
    [row] = daemon.ctl.rows("report", *EVER, "--by", "pid,stack", "--function", "touch_pages")
    assert (row["count"], row["comm"]) == (N, "touch")
    assert [frame["function"] for frame in row["stack"][:2]] == ["touch_pages", "main"]
    assert daemon.ctl.rows("report") == []
    assert feature(daemon) == {"on": True, "reason": None}
    assert [stat.S_IMODE(path.stat().st_mode) for path in (state, state / "history.db")] == [0o700, 0o600]


def test_every_verb_gives_after_a_restart_what_it_gave_before(restart, cgroup, state, run_dir):
    daemon = restart()
    since = time.time()
    cgroup.run("touch", 3000, 20)
    window = ("--since", since, "--until", time.time())
    questions = [("report", "--by", "pid,tid,stack,cause,mapping,released_by"), ("report", "--by", "time"),
                 ("maps",), ("pages",), ("slow", "-n", 10), ("explain",), ("hypercalls",), ("events", "--list")]

    def answers(*source):
        return [sorted(json.dumps(row, sort_keys=True) for row in daemon.ctl.rows(*question, *window, *source))
                for question in questions]

    before = answers()
    assert all(before[:5])
    daemon = restart(daemon)
    assert answers() == before
    assert answers(state / "history.db") == before
    daemon.ctl.run("snapshot", *window, "-o", run_dir / "then.faultd")
    assert answers(run_dir / "then.faultd") == before
    assert "touch" in daemon.ctl.text("top", "-b", "--iterations", 1, *window)
    assert "main;touch_pages 60000" in daemon.ctl.text("report", "--format", "folded", *window)


def test_windows_pick_their_faults_and_state_their_gaps(restart, start_workload, cgroup):
    workload = start_workload("touch", N, 2, cgroup=cgroup)
    early = time.time()
    daemon = restart()
    first = time.time()
    workload.step()
    first_done = time.time()
    assert daemon.stop() == 0
    stopped = time.time()
    wait_for_clock(int(stopped) + 1)  # Faults that are alike share a row for a second.
    daemon = restart()
    second = time.time()
    workload.step()

    assert touched(daemon.ctl, "--until", stopped) == touched(daemon.ctl, "--since", stopped) == N
    assert touched(daemon.ctl) == N
    answer = daemon.ctl.json("report", "--since", early - 60, "--by", "pid", "--function", "touch_pages")
    assert [(row["pid"], row["count"]) for row in answer["rows"]] == [(workload.pid, 2 * N)]
    assert first <= answer["window"]["since"] <= first_done and second <= answer["window"]["until"] <= time.time()
    before, between = answer["window"]["gaps"]
    assert before["since"] == pytest.approx(early - 60, abs=1e-3) and early <= before["until"] <= first
    assert first_done <= between["since"] <= stopped <= between["until"] <= second
    assert sum("nothing is recorded from" in note for note in answer["notes"]) == 2
    assert early <= daemon.status()["history_since"] <= first

    covered = daemon.ctl.json("report", "--since", first, "--until", first_done)
    assert covered["window"]["gaps"] == covered["notes"] == []
    assert "nothing is recorded before" in daemon.ctl.json("report", "--until", early)["notes"][0]


def test_without_a_directory_the_answer_says_where_it_starts(start_daemon, cgroup):
    early = time.time()
    daemon = start_daemon("--state-dir", "", cgroup=cgroup, env={"STATE_DIRECTORY": "/nonexistent"})
    assert not feature(daemon)["on"] and "--state-dir" in feature(daemon)["reason"]
    [gap] = daemon.ctl.json("report", "--since", "1h")["window"]["gaps"]
    assert early <= gap["until"] <= daemon.status()["started"]


def test_the_directory_comes_from_the_environment_and_its_parents_may_be_closed(start_daemon, cgroup, state):
    state.mkdir(parents=True)
    os.chown(state.parent, ALICE, ALICE)
    state.parent.chmod(0o700)
    daemon = start_daemon(cgroup=cgroup, env={"STATE_DIRECTORY": str(state)})
    cgroup.run("touch", N)
    assert daemon.stop() == 0
    assert touched(daemon.ctl, state / "history.db") == N


def test_kill_loses_only_what_was_not_saved(restart, cgroup, state):
    daemon = restart()
    cgroup.run("touch", N)
    wait_until(lambda: (state / "history.db").exists() and daemon.status() and
               touched(daemon.ctl, state / "history.db") == N, "a save that nobody asked for")
    cgroup.run("touch", 7)
    assert touched(daemon.ctl, *EVER) == N + 7
    daemon.stop(signal.SIGKILL)
    assert touched(restart().ctl, *EVER) in range(N, N + 8)


def test_folding_the_live_profile_counts_nothing_twice(restart, cgroup):
    daemon = restart(None, "--max-memory", "2M", *UNSAMPLED)  # The sums of durations must agree too.
    cgroup.run("sh", "-c", f"for i in $(seq 400); do {program('touch')} 20 >/dev/null; done")
    status, live = daemon.status(), daemon.ctl.json("report", "--by", "kind,cause")
    assert status["folds"] > 0 and live["totals"]["faults"] == status["faults"]
    assert daemon.ctl.json("report", *EVER, "--by", "kind,cause")["totals"] == live["totals"]
    daemon = restart(daemon)
    assert daemon.ctl.json("report", *EVER, "--by", "kind,cause")["totals"] == live["totals"]
    rows = daemon.ctl.rows("report", *EVER, "--by", "pid", "--comm", "touch")
    assert sum(row["count"] for row in rows) >= 400 * 20 and all(row["other"] for row in rows if not row["pid"])


def test_old_history_grows_coarser_and_then_expires(restart, cgroup, state):
    def tiers():
        with open_store(state) as store:
            return {tier for tier, in store.execute("SELECT tier FROM segments WHERE first_save <= ?", [last_save])}

    daemon = restart()
    cgroup.run("touch", N)
    assert daemon.stop() == 0
    with open_store(state) as store:
        last_save, = store.execute("SELECT max(last_save) FROM segments").fetchone()
    add_idle_hours(state, 6 * 24)
    daemon = restart()
    wait_until(lambda: tiers() == {3}, "the old segments to be merged")
    assert touched(daemon.ctl, *EVER) == N
    assert daemon.stop() == 0
    add_idle_hours(state, 25)
    daemon = restart()
    wait_until(lambda: not tiers(), "the old segments to expire")
    assert touched(daemon.ctl, *EVER) == 0


@pytest.mark.parametrize("days", [-30, 30])
def test_a_clock_that_is_far_off_deletes_nothing(restart, cgroup, state, days):
    def saves():
        with open_store(state) as store:
            return store.execute("SELECT min(first_save), count(*) FROM segments WHERE tier > 0").fetchone()

    daemon = restart()
    daemon.status()
    cgroup.run("touch", N)
    assert daemon.stop() == 0
    with open_store(state) as store:  # All in one minute, so that a merge is due.
        store.execute("UPDATE segments SET (since_ns, until_ns) = (SELECT max(until_ns), max(until_ns) FROM segments),"
                      " last_ns = (SELECT max(last_ns) FROM segments)")
    shift_dates(state, days * 86400)
    assert restart().stop() == 0
    with open_store(state) as store:  # A merge waits until a minute has been recorded after it.
        store.execute("UPDATE segments SET since_ns = since_ns - ?1, first_ns = first_ns - ?1"
                      " WHERE first_save = (SELECT max(first_save) FROM segments)", [60 * 10**9])
    daemon = restart()
    wait_until(lambda: saves() == (1, 1), "compaction")
    assert touched(daemon.ctl, *EVER) == N


def test_users_see_only_their_own_history(restart, cgroup, run_dir):
    copy = run_dir / "touch"
    copy.write_bytes(program("touch").read_bytes())
    copy.chmod(0o755)
    daemon = restart()
    for user, pages in (ALICE, N), (BOB, 7):
        cgroup.run(*as_user(user), copy, pages)
    daemon = restart(daemon)
    daemon.socket.parent.chmod(0o755)
    assert [touched(faultctl_of(as_user(user), daemon, run_dir), *EVER) for user in (ALICE, BOB)] == [N, 7]
    assert touched(daemon.ctl, *EVER) == N + 7


def test_a_container_finds_its_own_pids_in_history(restart, start_workload, cgroup):
    daemon = restart()
    workload = start_workload("touch", N, cgroup=cgroup, prefix=["unshare", "--pid", "--fork"])
    workload.step()
    [outer] = daemon.ctl.counts("pid", "--function", "touch_pages")
    daemon = restart(daemon)
    assert daemon.ctl.counts("pid", *EVER, "--function", "touch_pages") == {outer: N}
    assert touched(daemon.ctl, *EVER, "-p", outer) == N
    inside = ["nsenter", "--target", outer, "--pid"]
    assert daemon.ctl.counts("pid", *EVER, "--function", "touch_pages", prefix=inside) == {1: N}
