"""The slowest faults and what they waited for, and single faults as they happen."""
import json
import select
import subprocess
import time

from support.daemon import UNSAMPLED
from support.paths import FAULTCTL, TIMEOUT
from support.scenarios import PAGE, answers_fixture, functions
from support.waiting import read_line, wait_until

N = 20
DELAY_NS = 5_000_000
answers = answers_fixture("causes_waits", {"slow-handler": N, "quick-handler": 200, "protecting-handler": 10,
                                           "disk": N, "lock": 10, "cpu": 200})


def test_a_handler_that_takes_5_ms(answers):
    rows = answers.rows("slow", "--function", "read_from_slow_handler")
    assert [(row["cause"], row["waited_for"], row["mapping"]) for row in rows] == [
        ("userfaultfd", "userfaultfd", "[anon]")] * N
    times = [row["time_ns"] for row in rows]
    assert times == sorted(times, reverse=True)
    assert min(times) >= DELAY_NS
    # One thread took them in turn, so however busy the machine was, they fit between the first and the last.
    moments = [row["time"] for row in rows]
    assert sum(times[1:]) <= (max(moments) - min(moments) + 1e-3) * 1e9
    assert all(0 < row["wait_ns"] <= row["time_ns"] and "slow_handler" in functions(row["stack"]) for row in rows)
    assert len({row["address"] for row in rows}) == N


def test_every_fault_that_a_handler_served(answers):
    rows = answers.rows("report", "--by", "function,cause", "--function", "read_*handler")
    found = {(row["function"], row["cause"]): (row["count"], row["bytes"]) for row in rows}
    # In shared memory, an answer that comes before the thread sleeps looks like a cached page.
    shared = 200 - found.pop(("read_shared_from_handler", "unknown"), [0])[0]
    assert found == {("read_from_quick_handler", "userfaultfd"): (200, 200 * PAGE),
                     ("read_from_slow_handler", "userfaultfd"): (N, N * PAGE),
                     ("read_shared_from_handler", "userfaultfd"): (shared, shared * PAGE)}


def test_a_handler_that_protects_pages(answers):
    rows = answers.rows("report", "--by", "cause,kind", "--function", "write_protected_page")
    assert (rows[0]["cause"], rows[0]["kind"], rows[0]["bytes"]) == ("userfaultfd", "wrprotect", 0)
    assert sum(row["count"] for row in rows) == 10 and {row["cause"] for row in rows} <= {"userfaultfd", "unknown"}


def test_a_read_from_disk_names_its_file_and_offset(answers):
    rows = answers.rows("slow", "--function", "read_from_disk")
    assert "io" in {row["waited_for"] for row in rows} <= {"io", "cpu", None}
    assert {(row["cause"], row["major"], row["mapping"]) for row in rows} == {
        ("file-read", 1, str(answers.session.folder / "cold"))}
    assert {row["offset"] for row in rows} <= set(range(0, N * PAGE, PAGE))
    assert len({int(row["address"], 16) - row["offset"] for row in rows}) == 1


def test_the_mapping_lock_and_its_holder(answers):
    rows = answers.rows("slow", "--function", "write_behind_lock")
    holders = {row["lock_holder"] for row in rows if row["waited_for"] == "mapping-lock"}
    assert "mprotect" in holders and holders <= {"mprotect", None}


def test_a_fault_that_lost_its_cpu(answers):
    rows = answers.rows("slow", "--function", "write_beside_rival")
    assert "cpu" in {row["waited_for"] for row in rows}
    assert {row["lock_holder"] for row in rows} == {None}


def test_the_table_and_the_limit(answers):
    assert len(answers.rows("slow", "-n", 3)) == 3
    table = answers.text("slow", "--function", "read_from_slow_handler", "--stacks", "-n", 1)
    assert "userfaultfd" in table and "read_through_handler" in table


def test_follow_streams_each_fault_in_order(watch, cleanup):
    workload, daemon = watch("touch", N, 1000, options=UNSAMPLED)
    follower = subprocess.Popen([FAULTCTL, "events", "--follow", "--format", "jsonl", "--function", "touch_pages"],
                                env=daemon.ctl.environment, stdout=subprocess.PIPE, bufsize=0)
    cleanup.enter_context(follower)
    cleanup.callback(follower.kill)
    # Whatever it shows first, it shows every round after that whole.
    wait_until(lambda: workload.step() and select.select([follower.stdout], [], [], 0.1)[0], "the first event")
    daemon.status()
    since = time.time()
    workload.step()
    events = []
    while len(events) < N:
        event = json.loads(read_line(follower.stdout))
        events += [event] if event["Time"] >= since else []
    addresses = [int(event["address"], 16) for event in events]
    assert addresses == list(range(addresses[0], addresses[0] + N * PAGE, PAGE))
    assert {(event["__tgid"], event["cause"]) for event in events} == {(workload.pid, "zero-fill")}
    assert all(event["time_ns"] > 0 for event in events)
    follower.terminate()
    follower.wait(TIMEOUT)
