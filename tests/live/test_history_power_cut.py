"""A file system that stops dead, and forgets all that was not synced."""
import fcntl
import os
import pathlib
import struct
import subprocess

import pytest

from support.history import open_store, touched
from support.waiting import wait_until

EXT4_IOC_SHUTDOWN, WITHOUT_FLUSHING = 0x8004587d, 2


def run(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


@pytest.mark.vm
def test_a_power_cut_leaves_every_finished_save(start_workload, start_daemon, run_dir, cleanup):
    image, disk = pathlib.Path("/scratch/power-cut.img"), run_dir / "disk"
    disk.mkdir()
    run("modprobe", "loop")
    run("mkfs.ext4", "-qF", image, "8M")
    cleanup.callback(image.unlink)
    run("mount", "-o", "loop,commit=600", image, disk)
    cleanup.callback(run, "umount", disk)

    workload = start_workload("touch", 100)
    daemon = start_daemon("--capture", "sites", "--no-kvm", "--state-dir", disk / "state", pid=workload.pid)
    workload.step()
    assert touched(daemon.ctl) == 100
    store = disk / "state/history.db"
    wait_until(lambda: touched(daemon.ctl, store) == 100, "a save")
    (disk / "unsynced").write_text("lost")
    handle = os.open(disk, os.O_RDONLY)
    fcntl.ioctl(handle, EXT4_IOC_SHUTDOWN, struct.pack("I", WITHOUT_FLUSHING))
    os.close(handle)
    daemon.kill()
    wait_until(lambda: subprocess.run(["umount", disk]).returncode == 0, "the disk to be free")

    run("mount", "-o", "loop", image, disk)
    assert not (disk / "unsynced").exists() or (disk / "unsynced").read_text() == ""
    with open_store(store.parent) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert touched(daemon.ctl, store) == 100
