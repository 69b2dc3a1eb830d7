"""Adds one boot to FOLDER/history.db and writes FOLDER/snapshot.faultd. README.md says how to run it."""
import contextlib
import pathlib
import shutil
import socket
import subprocess
import sys

TESTS = pathlib.Path(__file__).resolve().parents[1]
sys.path[:0] = [str(TESTS), str(TESTS / "kvm")]

from guest_machine import FRESH_MEMORY, Guest, touch  # noqa: E402
from support.cgroup import Cgroup  # noqa: E402
from support.daemon import Daemon  # noqa: E402
from support.paths import program  # noqa: E402
from support.workload import Workload  # noqa: E402

folder = pathlib.Path(sys.argv[1])
state, demo, cgroup = (pathlib.Path(path) for path in ("/scratch/state", "/opt/demo", "/sys/fs/cgroup/demo.service"))
for each in state, demo, cgroup:
    each.mkdir(parents=True)
for name in "touch", "kvm_guest":
    shutil.copy(program(name), demo)
with contextlib.suppress(FileNotFoundError):
    shutil.copy(folder / "history.db", state)
socket.sethostname("example")
subprocess.run(["modprobe", "kvm_amd"], check=True)

with contextlib.ExitStack() as stack:
    watched = stack.enter_context(Cgroup(cgroup))

    def start(name, *arguments):
        return stack.enter_context(Workload(demo / name, *arguments, cgroup=watched))

    toucher, guest = start("touch", 100, 3), Guest(start, demo / "actions")
    daemon = stack.enter_context(Daemon(demo / "socket", "--state-dir", state, "--budget", 0, cgroup=watched))
    toucher.finish()
    guest.run(guest.hypercall(1) * 7 + touch(FRESH_MEMORY, 3))
    daemon.ctl.run("snapshot", "--since", "1h", "-o", folder / "snapshot.faultd")
    assert daemon.stop() == 0
shutil.copy(state / "history.db", folder)
