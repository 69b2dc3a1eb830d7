"""Who sees what: root and the faultd group everything, anyone else their own ordinary processes."""
import contextlib
import ctypes
import gzip
import json
import os
import re
import shutil
import sqlite3
import struct
import time
import types

import pytest

from support import paths, varlink
from support.users import ALICE, BOB, as_user, faultctl_of
from support.varlink import request

KERNEL_ADDRESS = re.compile(r"ffff[0-9a-f]{12}")
GROUP = 61500


@pytest.fixture
def host(cgroup, start_daemon, start_workload, run_dir):
    """A daemon on a cgroup, in which start(NAME, USER) runs a copy of the workload under that name."""
    def copy(name):
        return shutil.copy(paths.program("secrets"), run_dir / name)

    def start(name, user, *arguments):
        program = run_dir / name if (run_dir / name).exists() else copy(name)
        return start_workload(program, *arguments, cgroup=cgroup, prefix=user)

    groups = run_dir / "group"
    groups.write_text(f"faultd:x:{GROUP}:\n")
    own_groups = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/group && exec "$@"', groups]
    daemon = start_daemon(cgroup=cgroup, socket=run_dir / "faultd.sock", prefix=own_groups)
    return types.SimpleNamespace(daemon=daemon, copy=copy, start=start,
                                 ctl=lambda user: faultctl_of(user, daemon, run_dir))


@pytest.fixture
def pair(host):
    """Alice's process and Bob's, after their faults."""
    workloads = host.start("of-alice", as_user(ALICE)), host.start("of-bob", as_user(BOB))
    for workload in workloads:
        workload.step()
    return workloads


def whole_text(path):
    """Every value in a snapshot, with numbers in hex."""
    with contextlib.closing(sqlite3.connect(path)) as database:
        tables = [name for name, in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        values = [value for table in tables for row in database.execute(f"SELECT * FROM {table}") for value in row]
    return " ".join(f"{value % 2**64:x}" if isinstance(value, int) else str(value) for value in values)


@pytest.mark.quick
def test_a_user_gets_roots_answer_for_their_own_process_and_nothing_else(host, pair):
    alice, bob = pair
    ctl = host.ctl(as_user(ALICE))
    question = "pid,function,kind,cause,mode,mapping", "--cause", "!signal"

    assert ctl.counts(*question) == host.daemon.ctl.counts(*question, "--comm", "of-alice")
    assert ctl.counts("kind", "--cause", "signal") == {"write": 1, "exec": 1}
    assert ctl.counts("function")["touch_pages"] == 100
    assert ctl.counts("comm,mode") == host.daemon.ctl.counts("comm,mode", "--comm", "of-alice")
    assert "only your own" in ctl.json("report")["notes"][0]
    assert ctl.json("report", "-p", alice.pid)["notes"] == []

    other = ctl.json("report", "-p", bob.pid)
    assert other["rows"] == [] and other["totals"]["faults"] == 0
    assert f"PID {bob.pid} has no faults that you may see" in other["notes"][0]
    bob.finish()
    assert "has seen none" in ctl.error("report", "-p", bob.pid)


VIEWS = [
    ["report", "--by", "pid,tid,ip,stack,mapping,cgroup", "--format", "json"], ["maps", "--format", "json"],
    ["slow", "--format", "json"], ["pages", "--format", "json"],
    ["top", "-b", "--iterations", 1], *(["report", "--format", name] for name in ("folded", "svg", "html", "chrome"))]


def test_no_view_shows_another_user_or_a_kernel_address(host, pair):
    ctl = host.ctl(as_user(ALICE))
    for view in VIEWS:
        text = ctl.text(*view)
        assert "of-alice" in text and "of-bob" not in text and "setpriv" not in text, view
        assert not KERNEL_ADDRESS.search(text), view
    for view in (["explain"], ["events"], ["hypercalls"], ["status"]):
        assert "of-bob" not in ctl.text(*view, "--format", "json")
    pprof = gzip.decompress(ctl.text("report", "--format", "pprof", encoding=None))
    assert b"of-alice" in pprof and b"of-bob" not in pprof and b"\xff\xff\xff\xff\x01" not in pprof
    for view in VIEWS[0], VIEWS[2]:
        assert KERNEL_ADDRESS.search(host.daemon.ctl.text(*view)), view


def test_kernel_functions_keep_their_names(host, pair):
    def kernel_stacks(ctl):
        rows = ctl.rows("report", "--by", "stack", "--mode", "kernel", "--under", "read_pages", "--comm", "of-alice")
        return rows[0]["count"], rows[0]["stack"]

    count, stack = kernel_stacks(host.ctl(as_user(ALICE)))
    roots_count, roots_stack = kernel_stacks(host.daemon.ctl)

    assert count == roots_count >= 99 and stack[0]["object"] == "[kernel]"
    assert stack == [{**frame, "ip": None} if frame["object"] == "[kernel]" else frame for frame in roots_stack]


def test_a_snapshot_holds_nothing_hidden(host, pair, run_dir):
    folder = run_dir / "alice"
    folder.mkdir()
    os.chown(folder, ALICE, ALICE)
    host.ctl(as_user(ALICE)).run("snapshot", "-o", folder / "own.faultd")
    host.daemon.ctl.run("snapshot", "-o", folder / "all.faultd")

    own, everything = whole_text(folder / "own.faultd"), whole_text(folder / "all.faultd")

    assert "of-bob" in everything and KERNEL_ADDRESS.search(everything)
    assert "of-bob" not in own and "setpriv" not in own and not KERNEL_ADDRESS.search(own)
    assert host.daemon.ctl.counts("comm", folder / "own.faultd") == host.daemon.ctl.counts("comm", "--comm", "of-alice")


def test_status_counts_only_ones_own(host, pair):
    status, roots = host.ctl(as_user(ALICE)).json("status"), host.daemon.status()

    assert status.keys() == roots.keys() and status["features"] == roots["features"]
    assert status["faults"] == host.daemon.ctl.json("report", "--comm", "of-alice")["totals"]["faults"]
    assert status["processes"] == 1 and status["files"] is None and str(ALICE) in status["scope"]
    assert status["pid"] == host.daemon.pid and status["rss_bytes"] > 0
    assert host.ctl(as_user(61003)).json("status")["faults"] == 0


def test_a_follower_gets_only_their_own_events_however_many_others_have(host, start_workload, cgroup, cleanup):
    alice, storm = host.start("of-alice", as_user(ALICE)), start_workload("touch", 20000, cgroup=cgroup)
    client = cleanup.enter_context(varlink.connect(host.daemon, ALICE))
    client.sendall(request("Follow", more=True))
    replies = varlink.messages(client)
    next(replies)

    storm.step()
    alice.step()
    events, lost = [], 0
    while sum(event["cause"] == "signal" for event in events) < 2:
        reply = next(replies)["parameters"]
        events += reply["events"]
        lost += reply["lost"]

    assert {event["__tgid"] for event in events} == {alice.pid} and lost == host.daemon.status()["lost"] == 0
    assert not KERNEL_ADDRESS.search(json.dumps(events))
    assert len(events) > 200 and sum(event["event"] == "page_fault_kernel" for event in events) >= 100
    assert {event["ip"] for event in events if event["event"] == "page_fault_kernel"} == {None}
    assert [(event["address"], event["kind"]) for event in events if event["cause"] == "signal"] == [
        (None, "write"), (None, "exec")]


def give_capability(path):
    net_bind_service = 1 << 10
    os.setxattr(path, "security.capability", struct.pack("<5I", 0x02000001, net_bind_service, 0, 0, 0))


@pytest.mark.also_vm
def test_processes_with_further_rights_or_secrets_are_hidden_from_their_own_user(host):
    for name, mode in ("setuid", 0o4755), ("setgid", 0o2755), ("unreadable", 0o711):
        program = host.copy(name)
        os.chown(program, BOB, BOB)
        os.chmod(program, mode)
    give_capability(host.copy("capable"))
    alice = [*as_user(ALICE), "env"]  # setpriv itself can still read any file
    # Making itself dumpable again does not show a process that has had more rights.
    hidden = {name: host.start(name, alice, "dumpable") for name in ("setuid", "setgid", "capable", "unreadable")}
    hidden["undumpable"] = host.start("undumpable", alice, "undumpable")
    hidden["drop-root"] = host.start("drop-root", [], "drop-root")
    assert (hidden["setuid"].line, hidden["setgid"].line) == (f"{BOB} {ALICE}", f"{ALICE} {BOB}")
    assert set(host.ctl(alice).counts("comm")) == {"env", "undumpable"}

    desktop = [*as_user(ALICE), "--inh-caps=+wake_alarm", "--ambient-caps=+wake_alarm", "env"]
    for workload in (*hidden.values(), host.start("plain", alice), host.start("desktop", desktop)):
        workload.step()

    assert set(host.daemon.ctl.counts("comm", "--function", "touch_pages")) == {*hidden, "plain", "desktop"}
    assert set(host.ctl(alice).counts("comm")) == {"env", "plain", "desktop"}
    assert host.ctl(as_user(BOB)).counts("comm") == {}


def test_the_faultd_group_sees_everything(host, pair):
    key = "pid,ip,function,object,kind"
    everything = host.daemon.ctl.counts(key)

    assert host.ctl(as_user(ALICE, gid=GROUP)).counts(key) == everything
    assert host.ctl(as_user(ALICE, groups=[*range(60000, 60300), GROUP])).counts(key) == everything
    assert set(host.ctl(as_user(ALICE, groups=[0, GROUP + 1])).counts("comm")) == {"of-alice"}


def test_root_of_a_user_namespace_is_its_maker(host, pair):
    fake_root = [*as_user(ALICE), "unshare", "--user", "--map-root-user"]
    host.start("contained", fake_root).step()

    assert set(host.ctl(fake_root).counts("comm", "--function", "touch_pages")) == {"of-alice", "contained"}


def test_another_users_history_does_not_show_through_what_gets_folded(cgroup, start_daemon, run_dir):
    options = {"cgroup": cgroup, "socket": run_dir / "faultd.sock"}
    daemon = start_daemon("--state-dir", run_dir / "state", **options)
    cgroup.run("sh", "-c", "for i in $(seq 400); do /bin/true; done")
    cgroup.run(*as_user(ALICE), shutil.copy(paths.program("secrets"), run_dir))
    assert daemon.ctl.counts("function")["touch_pages"] == 100 and daemon.stop() == 0
    daemon = start_daemon("--state-dir", run_dir / "state", "--max-memory", "1M", **options)
    ctl = faultctl_of(as_user(ALICE), daemon, run_dir)

    def was_folded(ctl, *filters):
        return any("folded" in note for note in ctl.json("report", "--since", "1h", "-n", 1, *filters)["notes"])

    assert was_folded(daemon.ctl, "--comm", "true") and not was_folded(ctl, "--comm", "true")
    assert ctl.counts("comm,function", "--since", "1h")["secrets", "touch_pages"] == 100
    assert not KERNEL_ADDRESS.search(ctl.text("report", "--since", "1h", "--by", "stack", "--format", "json"))


def test_history_hides_the_time_before_a_process_became_protected(cgroup, start_daemon, start_workload, run_dir):
    options = {"cgroup": cgroup, "socket": run_dir / "faultd.sock"}
    daemon = start_daemon("--state-dir", run_dir / "state", **options)
    workload = start_workload(shutil.copy(paths.program("secrets"), run_dir), "undumpable", cgroup=cgroup,
                              prefix=[*as_user(ALICE), "env"])
    assert daemon.stop() == 0
    window = "--since", "1h", "--until", time.time()
    daemon = start_daemon("--state-dir", run_dir / "state", **options)
    ctl = faultctl_of(as_user(ALICE), daemon, run_dir)
    assert set(ctl.counts("comm", *window)) == {"env", "secrets"}

    workload.step()
    assert set(ctl.counts("comm", *window)) == {"env"}
    assert "secrets" in daemon.ctl.counts("comm", *window)


def test_no_text_in_a_request_is_opened_as_a_path(host, pair, run_dir, cleanup):
    bait = run_dir / "bait"
    bait.touch()
    libc, in_open = ctypes.CDLL(None), 0x20
    opens = cleanup.enter_context(open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0))
    assert libc.inotify_add_watch(opens.fileno(), bytes(bait), in_open) > 0

    for name in "object", "mapping", "cgroup", "unit", "function", "since", "binary", "output", "sysroot":
        for parameters in {"query": {name: str(bait)}}, {name: str(bait)}:
            with varlink.connect(host.daemon) as client:
                client.sendall(request("Export", more=True, **parameters))
                assert varlink.reply(client)

    assert opens.read(4096) is None
    bait.read_bytes()
    assert opens.read(4096)
