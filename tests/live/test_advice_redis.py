"""A real Redis that forks to save: the stall of fork() is shown, and an operator can follow the advice."""
import shlex
import subprocess

import pytest

from support.findings import finding
from support.paths import TIMEOUT, words
from support.waiting import wait_until

KEYS = 8000
FORKS = 2


class Redis:
    def __init__(self, cleanup, cgroup, folder, options):
        self.socket = folder / "redis.sock"
        self.process = subprocess.Popen(words([*cgroup.prefix, "redis-server", "--port", 0, "--unixsocket", self.socket,
                                               "--dir", folder, "--hz", 100, *options]), stdout=subprocess.DEVNULL)
        cleanup.callback(self.process.wait)
        cleanup.callback(self.process.kill)
        wait_until(self.socket.exists, "Redis to start")

    def call(self, tool, *arguments):
        return subprocess.run(words([tool, "-s", self.socket, *arguments]), check=True, capture_output=True, text=True,
                              timeout=TIMEOUT).stdout

    def write(self):
        self.call("redis-benchmark", "-t", "set", "-r", KEYS, "-n", KEYS // 2, "-d", 2000, "-P", 50, "-c", 1)

    def info(self, name):
        return int(dict(line.split(":", 1) for line in self.call("redis-cli", "info").split() if ":" in line)[name])

    def copies(self, daemon):
        """Not all of its faults: on a slow disk its buffers grow too."""
        return daemon.ctl.counts("kind", "-p", self.process.pid).get("wrprotect", 0)


@pytest.mark.parametrize("options, setting", [
    (["--save", "1 1"], "save"),
    (["--save", "", "--appendonly", "yes", "--auto-aof-rewrite-min-size", "1mb"], "auto-aof-rewrite-percentage"),
], ids=["save-points", "append-only"])
def test_redis(start_daemon, cgroup, run_dir, cleanup, options, setting):
    daemon = start_daemon(cgroup=cgroup)
    redis = Redis(cleanup, cgroup, run_dir, options)
    for _ in range(4):
        redis.write()

    forks, copies, rounds = redis.info("total_forks"), redis.copies(daemon), 0

    def write_and_explain():
        """A fork's child may be done before the next write, and then nothing is copied."""
        nonlocal rounds
        redis.write()
        rounds += 1
        return (rounds >= 10 and redis.info("total_forks") >= forks + FORKS
                and [row for row in daemon.ctl.rows("explain", "-p", redis.process.pid) if row["id"] == "fork-cow"])

    row = finding(wait_until(write_and_explain, "a finding about Redis's forks"), "fork-cow")
    before, forks_before = redis.copies(daemon) - copies, redis.info("total_forks") - forks
    assert "fork() itself stalled it for" in row["summary"] and "copied" in row["summary"]
    assert row["saving_ns"] > 0 and "madvise" not in row["advice"]

    tool, *arguments = shlex.split(row["settings"])
    assert arguments[:3] == ["config", "set", setting] and redis.call(tool, *arguments) == "OK\n"
    redis.write()
    forks, copies = redis.info("total_forks"), redis.copies(daemon)
    for _ in range(rounds):
        redis.write()
    after, forks_after = redis.copies(daemon) - copies, redis.info("total_forks") - forks
    print(f"{row['summary']}\n{row['settings']}: {before} copies, then {after}")
    # What one fork copies depends on how long its child waits for a CPU, so a single slow one may copy as much.
    assert after * 2 <= before or 0 < forks_after * 2 <= forks_before
