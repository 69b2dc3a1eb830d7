"""A bad file costs its own names and nothing else."""
import os
import random
import signal
import struct
import subprocess
import sys

import pytest

from support import names
from support.names import PAGES, PROGRAMS, RUN_MANY, assert_named, install, the_fill
from support.process import descendants, is_named, unless_gone
from support.waiting import wait_until


def assert_counted(daemon, *filters):
    assert PAGES in daemon.ctl.counts("ip", "--kind", "write", *filters).values()


def assert_others_are_named(daemon, cgroup):
    cgroup.run(PROGRAMS / "other")
    assert_named(wait_until(lambda: names.fills(daemon.ctl, "--under", "fill_other"), "names")[0], "fill_other")


def damage_what_is_not_loaded(image, seed):
    """Symbols, DWARF and section headers follow the last loaded segment."""
    table, = struct.unpack_from("<Q", image, 32)
    count, = struct.unpack_from("<H", image, 56)
    segments = [struct.unpack_from("<IIQQQQ", image, table + 56 * index) for index in range(count)]
    loaded = max(segment[2] + segment[5] for segment in segments)
    damaged, chooser = bytearray(image), random.Random(seed)
    for _ in range(1 << seed % 12):
        damaged[chooser.randrange(loaded, len(image))] = chooser.randrange(256)
    return damaged


def test_corrupt_files(cgroup, start_daemon, tmp_path):
    daemon = start_daemon(cgroup=cgroup)
    for seed in range(24):
        path = install("no-id", tmp_path / f"corrupt{seed}")
        path.write_bytes(damage_what_is_not_loaded(path.read_bytes(), seed))
        cgroup.run(path)
    counts = daemon.ctl.counts("comm,ip", "--kind", "write", "--comm", "corrupt*")
    assert len({comm for (comm, _), count in counts.items() if count == PAGES}) == 24
    assert_others_are_named(daemon, cgroup)


def test_enormous_files(cgroup, start_daemon, tmp_path):
    daemon = start_daemon(cgroup=cgroup)
    os.truncate(install("no-id", tmp_path / "huge"), 1 << 38)
    os.truncate(install("debug/linked-no-id.debug", tmp_path / "linked-no-id.debug"), 1 << 38)
    for path in tmp_path / "huge", install("linked-no-id", tmp_path / "huge-debug"):
        cgroup.run(path)
        assert_counted(daemon, "--comm", path.name)
    assert_others_are_named(daemon, cgroup)


def test_debug_file_that_is_a_pipe(cgroup, start_daemon, tmp_path):
    daemon = start_daemon(cgroup=cgroup)
    os.mkfifo(tmp_path / "linked.debug")
    cgroup.run(install("linked", tmp_path / "app"))
    names.assert_unnamed(the_fill(daemon.ctl))
    assert_others_are_named(daemon, cgroup)


def workers_of(daemon):
    workers = [pid for pid in descendants(daemon.pid) if is_named(pid, "faultd-symbols")]
    assert workers
    return workers


def test_killed_worker_is_restarted(cgroup, start_daemon):
    daemon = start_daemon(cgroup=cgroup)
    cgroup.run(PROGRAMS / "bfd-pie")
    assert_named(the_fill(daemon.ctl))
    workers = workers_of(daemon)
    for pid in workers:
        os.kill(pid, signal.SIGKILL)
    wait_until(lambda: daemon.status()["worker_restarts"] == len(workers), "new workers")
    assert_others_are_named(daemon, cgroup)
    assert_named(the_fill(daemon.ctl, "--under", "fill_pages"))


def test_stopped_worker_costs_no_sound_file_its_names(cgroup, start_daemon):
    daemon = start_daemon(cgroup=cgroup)
    cgroup.run(PROGRAMS / "bfd-pie")
    assert_named(the_fill(daemon.ctl))
    for pid in workers_of(daemon):
        os.kill(pid, signal.SIGSTOP)
    cgroup.run(PROGRAMS / "other")
    wait_until(lambda: daemon.status()["worker_restarts"] >= 2, "new workers")
    assert_others_are_named(daemon, cgroup)


@pytest.fixture
def private_mounts(start_workload):
    """A prefix that runs a command in the test's own mount namespace."""
    holder = start_workload("sh", "-c", "echo ready; read line", prefix=names.with_mounts("true"))
    return ["nsenter", "--target", str(holder.pid), "--mount"]


@pytest.mark.parametrize("stalled", ["program", "debug file"])
def test_file_that_never_answers(cgroup, start_daemon, start_workload, private_mounts, cleanup, tmp_path, stalled):
    mount, flag = tmp_path / "mount", tmp_path / "stall"
    mount.mkdir()
    shown = PROGRAMS / ("bfd-pie" if stalled == "program" else "debug/linked.debug")
    start_workload(PROGRAMS / "stalling_fs", shown, flag, mount, prefix=private_mounts, stepped=False)
    wait_until(lambda: subprocess.run([*private_mounts, "test", "-e", mount / "program"]).returncode == 0, "FUSE")
    (tmp_path / "linked.debug").symlink_to(mount / "program")
    program = mount / "program" if stalled == "program" else install("linked", tmp_path / "app")
    workload = start_workload(program, cgroup=cgroup, prefix=private_mounts)
    flag.touch()
    try:
        daemon = start_daemon(cgroup=cgroup)
        workload.step()
        assert_counted(daemon, "-p", workload.pid)
        assert_others_are_named(daemon, cgroup)
        assert daemon.status()["worker_restarts"] >= (stalled == "debug file")
        assert daemon.stop() == 0
    finally:
        flag.unlink()


def open_files(daemon):
    return sum(len(unless_gone(os.listdir, f"/proc/{pid}/fd")) for pid in [daemon.pid, *descendants(daemon.pid)])


def test_ten_thousand_short_lived_binaries(cgroup, start_daemon, private_mounts, tmp_path):
    def memory_after(first, count):
        cgroup.run(*private_mounts, sys.executable, RUN_MANY, PROGRAMS / "brief", tmp_path, first, count)
        daemon.ctl.rows("report", "--by", "kind")
        wait_until(lambda: open_files(daemon) <= files_at_start + 16, "faultd to close the files")
        status = daemon.status()
        return status["rss_bytes"] + status["helpers_rss_bytes"]

    subprocess.run([*private_mounts, "mount", "-t", "tmpfs", "none", tmp_path], check=True)
    daemon = start_daemon("--max-memory", "8M", cgroup=cgroup)
    files_at_start = open_files(daemon)
    halfway = memory_after(1, 5000)
    assert memory_after(5001, 5000) <= halfway + (8 << 20)
    wait_until(lambda: subprocess.run([*private_mounts, "umount", tmp_path]).returncode == 0, "the last file to close")
    assert_others_are_named(daemon, cgroup)
