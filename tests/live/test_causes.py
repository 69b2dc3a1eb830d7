"""Each cause that needs no special machine, with exact counts and bytes."""
import os
import signal
import socket

import pytest

from support.daemon import UNSAMPLED
from support.paths import TIMEOUT
from support.process import children
from support.programs import REAL_PROGRAMS
from support.scenarios import HUGE_PAGE, PAGE, Session, answers_fixture
from support.waiting import wait_until

N = 40
HUGE = 3
SCENARIOS = {"zero-fill": N, "files": N, "fork": N, "errors": N, "crash": 2, "huge": HUGE, "untraced": N}
answers = answers_fixture("causes", SCENARIOS)

# function: cause, kind, count, major, bytes
EXPECTED = {
    "write_anonymous": ("zero-fill", "write", N, 0, N * PAGE),
    "read_anonymous": ("zero-fill", "read", N, 0, 0),
    "write_over_zero_page": ("zero-fill", "wrprotect", N, 0, N * PAGE),
    "write_shared_anonymous": ("zero-fill", "write", N, 0, N * PAGE),
    "read_shared_anonymous": ("zero-fill", "read", N, 0, N * PAGE),
    "write_memory_file": ("zero-fill", "write", N, 0, N * PAGE),
    "write_shared_again": ("file-cached", "write", N, 0, 0),
    "read_cached_file": ("file-cached", "read", N, 0, 0),
    "read_cold_file": ("file-read", "read", N, N, N * PAGE),
    "write_private_file": ("cow", "write", N, 0, N * PAGE),
    "write_private_file_after_read": ("cow", "wrprotect", N, 0, N * PAGE),
    "write_shared_file": ("shared-write", "write", N, 0, 0),
    "write_shared_file_after_read": ("shared-write", "wrprotect", N, 0, 0),
    "write_in_child": ("cow", "wrprotect", N, 0, N * PAGE),
    "write_after_child_left": ("cow", "wrprotect", N, 0, 0),
    "read_unmapped": ("signal", "read", N, 0, 0),
    "write_read_only": ("signal", "wrprotect", N, 0, 0),
    "read_past_file_end": ("signal", "read", N, 0, 0),
    "crash": ("signal", "write", 2, 0, 0),
}


def by_function(answers):
    found = {}
    for row in answers.rows("report", "--by", "function,cause,kind", "--kind", "!exec"):
        found.setdefault(row["function"], []).append(
            (row["cause"], row["kind"], row["count"], row["major"], row["bytes"]))
    return found


@pytest.mark.also_vm
def test_each_function_has_its_cause_and_bytes(answers):
    found = by_function(answers)
    assert {name: found.get(name) for name in EXPECTED} == {name: [row] for name, row in EXPECTED.items()}


@pytest.mark.also_vm
def test_faults_that_fail_or_fire_no_tracepoint(answers):
    report = answers.json("report", "--by", "cause", "--mode", "kernel", "-p", answers.session.workload.pid)
    assert [row["count"] for row in report["rows"] if row["cause"] == "failed"] == [N]
    assert [(call["count"], call["major"]) for call in report["untraced"] if call["call"] == "mlock"] == [(2 * N, 0)]


def test_a_bad_buffer_fails_in_the_kernel(answers):
    assert answers.counts("cause,mode,caller", "--cause", "failed") == {("failed", "kernel", "pass_bad_buffer"): N}


@pytest.mark.also_vm
def test_huge_pages(answers):
    rows = {row["function"]: row for row in answers.rows("report", "--by", "function,cause", "--function", "*_huge*")}
    found = {name: (row["cause"], row["count"], row["huge_pages"], row["bytes"]) for name, row in rows.items()}
    assert found["write_huge"] == ("zero-fill", HUGE, HUGE, HUGE * HUGE_PAGE)
    assert found["read_huge"] == ("zero-fill", HUGE, HUGE, 0)
    # Older kernels split the huge zero page.
    assert found["write_over_huge_zero_page"] in [("zero-fill", HUGE, HUGE, HUGE * HUGE_PAGE),
                                                  ("zero-fill", HUGE, 0, HUGE * PAGE)]
    assert found["write_huge_in_child"] == ("cow", HUGE, 0, HUGE * PAGE)


def test_durations_and_percentiles(cleanup):
    session = Session(cleanup, "causes", SCENARIOS, UNSAMPLED)
    for name in SCENARIOS:
        session.run(name)
    answers = session.saved()
    report = answers.json("report", "--by", "function", "--sort", "time")
    times = [row["time_ns"] for row in report["rows"]]
    assert times == sorted(times, reverse=True) and sum(times) == report["totals"]["time_ns"]
    rows = {row["function"]: row for row in report["rows"]}
    for name in EXPECTED:
        row = rows[name]
        assert 0 < row["p50_ns"] <= row["p90_ns"] <= row["p99_ns"] <= row["time_ns"] and row["estimated"] == []
    assert rows["write_huge"]["p50_ns"] > rows["read_anonymous"]["p50_ns"]


@pytest.mark.also_vm
def test_nothing_is_unknown(answers):
    assert answers.counts("function,mapping,kind", "--cause", "unknown") == {}


def test_sites_has_no_causes_and_timing_has(watch):
    for capture, cause in ("sites", None), ("timing", "zero-fill"):
        workload, daemon = watch("touch", N, options=["--capture", capture, *UNSAMPLED])
        workload.step()
        [row] = daemon.ctl.rows("report", "--by", "cause", "--function", "touch_pages")
        assert (row["cause"], row["count"], row["bytes"]) == (cause, N, cause and N * PAGE)
        assert (row["time_ns"] is None) == (cause is None)


@pytest.mark.parametrize("name", ["gcc", "python3"])
def test_ordinary_work_has_few_unknown_causes(start_daemon, cgroup, name):
    daemon = start_daemon("--capture", "timing", "--ring-size", "16M", cgroup=cgroup)
    cgroup.run(*REAL_PROGRAMS[name])
    causes = daemon.ctl.counts("cause")
    assert causes["zero-fill"] > 1000 and causes["file-cached"] > 50 and causes["cow"] > 10
    assert causes.get("unknown", 0) + causes.get(None, 0) < sum(causes.values()) / 100


def test_faults_inside_exec_have_a_mapping_and_a_cause(start_daemon, cgroup):
    daemon = start_daemon("--capture", "timing", cgroup=cgroup)
    cgroup.run("/bin/sh", "-c", "for i in 1 2 3 4 5; do /bin/true; done")
    assert daemon.ctl.counts("cause", "--comm", "true", "--mode", "kernel", "--mapping", "*/ld-*") == {"cow": 5}
    assert "unknown" not in daemon.ctl.counts("cause", "--comm", "true")


class Redis:
    def __init__(self, cleanup, path):
        self.socket = cleanup.enter_context(socket.socket(socket.AF_UNIX))
        wait_until(lambda: self.socket.connect_ex(str(path)) == 0, "Redis to listen")
        self.socket.settimeout(TIMEOUT)
        self.replies = cleanup.enter_context(self.socket.makefile("rb"))

    def ask(self, command):
        self.socket.sendall(command.encode() + b"\r\n")
        line = self.replies.readline()
        assert not line.startswith(b"-"), line
        return self.replies.read(int(line[1:]) + 2).decode() if line.startswith(b"$") else line.decode()

    def info(self, field):
        return int(self.ask("info").split(f"\n{field}:")[1].split()[0])


def test_copied_bytes_agree_with_redis(start_workload, start_daemon, cleanup, run_dir):
    """Redis reports the pages that its child came to own alone: a copy by either process makes one."""
    keys = 16000
    server = start_workload("redis-server", "--port", 0, "--unixsocket", run_dir / "redis", "--save", "", "--dir",
                            run_dir, "--logfile", run_dir / "log", "--enable-debug-command", "yes", stepped=False)
    redis = Redis(cleanup, run_dir / "redis")
    redis.ask(f"debug populate {keys} key 2000")
    daemon = start_daemon("--ring-size", "16M", pid=server.pid)
    redis.ask("config set rdb-key-save-delay 20")
    redis.ask("bgsave")
    [child] = children(server.pid)
    os.kill(child, signal.SIGSTOP)
    redis.ask(f"eval \"for i = 0, {keys - 1} do redis.call('setrange', 'key:' .. i, 0, 'x') end return 1\" 0")
    os.kill(child, signal.SIGCONT)
    wait_until(lambda: not redis.info("rdb_bgsave_in_progress"), "the save to end")

    reported = redis.info("rdb_last_cow_size")
    report = daemon.ctl.json("report", "--by", "caller", "--cause", "cow")
    print(f"Redis reports {reported} bytes, and faultd {report['totals']['bytes']}")
    assert reported > keys * 1500 and report["totals"]["lost"] == 0
    assert report["totals"]["bytes"] == pytest.approx(reported, rel=0.05)
