"""top's way through time: stored history, and times that are kept by the minute."""
import contextlib
import datetime
import re
import shutil
import sqlite3
import time

from support.gallery import gallery_snapshot
from support.terminal import row_with
from support.waiting import wait_until

SECOND = 10**9


def test_stepping_and_going_back_reach_an_earlier_run(start_daemon, cgroup, start_top, run_dir, faultctl):
    first = start_daemon("--state-dir", run_dir / "state", cgroup=cgroup)
    cgroup.run("touch", 300)
    [*_, last] = first.ctl.rows("report", "--by", "time", "--function", "touch_pages")
    assert first.stop() == 0
    wait_until(lambda: time.time() > last["time"] + 1, "that second to end")
    daemon = start_daemon("--state-dir", run_dir / "state", cgroup=cgroup)
    top = start_top("--socket", daemon.socket, "--function", "touch_pages")
    top.wait_for("LIVE", "\n0 faults in")
    top.press("p", "2")
    assert "recorded from" not in top.wait_for("PAUSED", "[2 Threads]", "\n0 faults in")
    top.press("1", "Left")
    top.wait_for("HISTORY", "2m up to then: 300 faults")
    clock = datetime.datetime.fromtimestamp(last["time"]).strftime("%T")
    top.press("g", "noon", "Enter")
    top.wait_for("'noon' is no time")
    top.press("g", clock, "Enter")
    assert row_with(top.wait_for(f"{clock}\n", "HISTORY"), "touch")[:2] == [str(last["count"]), "300"]
    top.press("Enter", "Enter", "Enter")
    top.wait_for("> stacks", "touch_pages < main")
    top.press("s")
    top.wait_for("Saved")
    assert faultctl.counts("function", *run_dir.glob("faultd-*.faultd")) == {"touch_pages": 300}


def test_a_minutes_faults_do_not_pass_for_a_seconds(start_top, run_dir):
    snapshot, minute = shutil.copy(gallery_snapshot(), run_dir), 1_800_000_000
    with contextlib.closing(sqlite3.connect(snapshot)) as database, database:
        database.execute("UPDATE faults SET bucket_ns = ?1, first_ns = ?1, last_ns = ?2",
                         [minute * SECOND, (minute + 59) * SECOND])
        database.execute("UPDATE faultd_checksum SET xxh3 = 'edited'")
    top = start_top(snapshot, "--function", "touch")
    assert re.search(r" █+ +60s\n", top.wait_for("FILE", "faults/s")), "the chart of a folded minute is level"
    top.press("g", str(minute + 30), "Enter")
    assert row_with(top.wait_for("HISTORY", "\n15 faults/s"), "gallery")[:2] == ["15", "900"]
