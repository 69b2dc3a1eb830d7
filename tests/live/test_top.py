"""faultctl top, driven through tmux."""
import os
import re
import signal
import time

import pytest

from support.daemon import UNSAMPLED
from support.gallery import churn_snapshot, gallery_snapshot
from support.terminal import row_with
from support.waiting import wait_until


def detail(screen, label):
    return re.search(rf"^{label} +(.*)$", screen, re.MULTILINE)[1]


def test_from_processes_to_the_source_line_and_back(watch, start_top):
    workload, daemon = watch("gallery", options=UNSAMPLED)
    top = start_top("--socket", daemon.socket)
    top.wait_for("LIVE", "No faults yet")
    workload.step()
    top.wait_for("gallery", "zero-fill", "0 lost", "detail 100%", "% CPU", "faults/s", "in faults")
    assert row_with(top.wait_for("TOP CALLER", " touch"), "gallery")[-4:] == [str(workload.pid), "gallery", "zero-fill",
                                                                              "touch"]
    top.press("Enter")
    screen = top.wait_for(f"gallery {workload.pid} > sites", "touch", "scan")
    assert "450" in row_with(screen, "touch") and "20" in row_with(screen, "scan", "read")
    top.press("/", "touch", "Enter", "Enter")
    top.wait_for("> touch > callers", "CALLER")
    top.press("Enter")
    screen = top.wait_for("> stacks", "< fill_large < main", "< fill_small < main")
    assert "300" in row_with(screen, "fill_large") and "100" in row_with(screen, "fill_small")
    assert detail(screen, "code").startswith("mov byte ptr")
    assert re.fullmatch(r"touch +gallery.c:\d+", detail(screen, "stack"))
    top.press("Enter")
    top.wait_for("_start", "main", without="PATH")
    top.resize(80, 10)
    top.wait_for("mov byte ptr", without="_start")
    top.press("End")
    top.wait_for("_start", without="mov byte ptr")
    top.press("BSpace", "BSpace", "BSpace", "Escape")
    top.wait_for("> processes")
    top.press("q")
    top.wait_for("restored, status 0", without="faultd")


def test_tabs_units_help_and_resize(start_top):
    top = start_top(gallery_snapshot(), env={"COLUMNS": 80, "LINES": 24})
    top.wait_for("FILE", "run.faultd", "[1 Processes]")
    for key, texts in [("2", ["[2 Threads]", "=1+1\\x1b[31m\\xff"]), ("Tab", ["[3 Mappings]", "[anon]"]),
                       ("Enter", ["[anon] > sites", "touch"]), ("4", ["[4 Slow]", "WHEN", "stack"]),
                       ("5", ["[5 Findings]"]), ("6", ["No hypercalls"]), ("BTab", ["[5 Findings]"]),
                       ("u", ["[1 Units]", "UNIT"]), ("Enter", ["> processes", "gallery"]),
                       ("?", ["Any key closes"]), ("x", ["> processes"]), ("Enter", ["> sites"])]:
        top.press(key)
        screen = top.wait_for(*texts)
    assert "INSTRUCTION" not in screen
    top.resize(200, 50)
    top.wait_for("INSTRUCTION")
    wait_until(lambda: "help" in top.screen().splitlines()[49], "the keys to move to the new last line")
    for size in ((20, 5), (2, 2), (80, 24)):
        top.resize(*size)
        top.press("End", "PPage", "NPage", "Home")
    top.wait_for(" 1 of ", "help")


def test_a_finding_can_be_read_to_its_end(start_top):
    top = start_top(churn_snapshot(), "--view", "findings")
    top.wait_for("allocator-churn", "evidence", "MALLOC_")
    top.press("Enter", "End")
    top.wait_for("released", "munmap")


def test_a_recordings_vm_leads_to_its_hypercalls(start_top, tmp_path):
    (tmp_path / "trace").write_text("vcpu-100 [000] .... 1.5: kvm_hypercall: nr 0x5 a0 0x0 a1 0x0 a2 0x0 a3 0x0\n" * 7)
    top = start_top(tmp_path / "trace", "--view", "vms")
    top.wait_for("HYPERCALLS")
    top.press("Enter")
    assert row_with(top.wait_for("> hypercalls", "KICK_CPU"), "KICK_CPU")[:2] == ["7", "100"]


def test_the_selection_follows_its_row_through_sorts_and_search(start_top, faultctl):
    top = start_top(gallery_snapshot(), "--view", "sites")
    top.press("j", "Down", "k")
    assert detail(top.wait_for(" 2 of "), "function") == "scan"
    for key, order in (("t", "time"), ("m", "major"), ("c", "count")):
        top.press(key)
        rows = faultctl.rows("report", gallery_snapshot(), "--by", "ip,kind", "--sort", order)
        ranked = [row["function"] for row in rows]
        assert detail(top.wait_for(f"by {order}", f" {ranked.index('scan') + 1} of "), "function") == "scan"
    top.press("/", "SCAx")
    top.wait_for("Nothing matches")
    top.press("BSpace")
    top.wait_for("Search: SCA", " 1 of 1 ", without="touch")
    top.press("Escape")
    top.wait_for("touch", " 2 of ")


def test_pause_history_snapshot_and_exit(watch, start_top, faultctl, run_dir):
    workload, daemon = watch("touch", 111, 2)
    top = start_top("--socket", daemon.socket, "-p", workload.pid, "--function", "touch_pages")
    workload.step()
    top.wait_for("111 faults", "touch_pages")
    top.press("p")
    top.wait_for("PAUSED")
    workload.step()
    top.press("s")
    top.wait_for("Saved faultd-", "111 faults")
    assert faultctl.counts("function", *run_dir.glob("faultd-*.faultd")) == {"touch_pages": 222}
    top.press("Space")
    top.wait_for("LIVE", "222 faults")
    started = daemon.status()["started"]
    wait_until(lambda: time.time() > started + 2, "a whole second to go back to")
    top.press("{", "Left", "[", "]", "Right", "<", "<")
    top.wait_for("HISTORY", "Nothing is kept from before")
    top.press("}", ">")
    top.wait_for("LIVE", "222 faults")
    top.press("{", "l")
    workload.finish()
    top.wait_for("LIVE", f"Process {workload.pid} has exited", "222 faults")


def test_history_in_a_file_shows_the_rates_of_that_second(start_top):
    top = start_top(gallery_snapshot(), "--function", "scan")
    top.press("[")
    screen = top.wait_for("HISTORY", "FAULTS/S")
    assert 0 < int(row_with(screen, "gallery")[0]) <= 40
    top.press("{", "{")
    top.wait_for("Nothing is kept from before")
    top.press("l")
    top.wait_for("FILE", without="FAULTS/S")


def test_reconnects_when_the_daemon_restarts(start_workload, start_daemon, start_top, run_dir):
    workload = start_workload("touch", 77)
    first = start_daemon(pid=workload.pid, socket=run_dir / "sock")
    top = start_top("--socket", first.socket, "--function", "touch_pages")
    first.kill()
    top.wait_for("STALE", "Reconnecting")
    start_daemon(pid=workload.pid, socket=first.socket)
    workload.step()
    top.wait_for("LIVE", "77 faults", without="Reconnecting")


@pytest.mark.parametrize("env, coloured, ascii_only", [({}, True, False), ({"NO_COLOR": "1"}, False, False),
                                                       ({"LC_ALL": "C"}, True, True)])
def test_colour_and_character_set(start_top, env, coloured, ascii_only):
    top = start_top(gallery_snapshot(), env=env)
    assert bool(re.search(r"\x1b\[([\d;]*;)?[34][0-7][;m]", top.screen(styled=True))) == coloured
    assert top.screen().isascii() == ascii_only


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGSEGV])
def test_a_signal_restores_the_terminal(start_top, number):
    top = start_top(gallery_snapshot())
    os.kill(top.pid, number)
    top.wait_for(f"restored, status {128 + number}", without="Processes")


def test_it_ends_with_its_terminal(start_top):
    top = start_top(gallery_snapshot())
    pid = top.pid
    top.tmux("respawn-pane", "-k", "cat")
    wait_until(lambda: not os.path.exists(f"/proc/{pid}/exe"), "top to end")


@pytest.mark.quick
def test_plain_frames(watch):
    workload, daemon = watch("touch", 123)
    workload.step()
    text = daemon.ctl.text("top", "-p", workload.pid, "-d", 0.05, "--iterations", 2)
    rows = [line.split() for line in text.splitlines() if "touch_pages" in line]
    assert [row[1] for row in rows] == ["123", "123"] and "\x1b" not in text and "\x01" not in text
    workload.finish()
    assert "has exited" in daemon.ctl.text("top", "-b", "-p", workload.pid)
    assert "4194303" in daemon.ctl.error("top", "-p", 4194303)


def test_keys_work_while_the_daemon_does_not_answer(watch, start_top):
    workload, daemon = watch("gallery")
    workload.step()
    top = start_top("--socket", daemon.socket, "--view", "sites")
    top.wait_for(" 1 of ")
    with daemon.paused():
        top.wait_for("WAITING")
        top.press("Down")
        top.wait_for(" 2 of ", "WAITING")
        top.press("2")
        top.wait_for("[2 Threads]", "Waiting for faultd")
        top.press("q")
        top.wait_for("restored, status 0")


def test_an_exited_process_is_dim(start_daemon, start_workload, cgroup, start_top):
    daemon = start_daemon(cgroup=cgroup)
    cgroup.run("touch", 1111)
    for pages in (2222, 3333):
        start_workload("touch", pages, cgroup=cgroup).step()
    top = start_top("--socket", daemon.socket, "--function", "touch_pages")
    top.wait_for("1,111", "2,222", "3,333")
    wait_until(lambda: "3,333" in top.screen().splitlines()[7], "the rates to die down")
    lines = top.screen(styled=True).splitlines()
    assert ["\x1b[2m" in line for line in lines[8:10]] == [False, True]
