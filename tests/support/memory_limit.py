"""Runs a workload under changing memory limits, in the test VM."""
import contextlib
import mmap
import pathlib
import tempfile

from support.cgroup import Cgroup
from support.daemon import Daemon
from support.machine import swap_file
from support.page_cache import cold_file
from support.scenarios import DISK
from support.workload import Workload


class Limits:
    """A daemon at its defaults, swap, and a cgroup for each workload."""

    def __init__(self, cleanup):
        cleanup.enter_context(swap_file("256M"))
        self.folder = pathlib.Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir=DISK)))
        socket = pathlib.Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir="/tmp"))) / "faultd.sock"
        self.cgroup = cleanup.enter_context(Cgroup())
        (self.cgroup.path / "cgroup.subtree_control").write_text("+memory")
        self.daemon = cleanup.enter_context(Daemon(socket, cgroup=self.cgroup))

    @contextlib.contextmanager
    def start(self, kind, pattern, size):
        """`kind` is the finding to provoke: "thrashing" on a file, or "swap"."""
        name = f"{kind}-{pattern}-{size}"
        source = cold_file(self.folder / name, size) if kind == "thrashing" else "anon"
        cgroup = self.cgroup.child(name)
        with Workload("working_set", source, pattern, size // mmap.PAGESIZE, cgroup=cgroup) as workload:
            yield LimitedWorkload(self.daemon, cgroup, workload, kind)


class LimitedWorkload:
    def __init__(self, daemon, cgroup, workload, kind):
        self.daemon, self.cgroup, self.workload, self.kind = daemon, cgroup, workload, kind

    def read_back_at(self, limit, rounds):
        """The bytes that the last of so many rounds reads from disk."""
        (self.cgroup.path / "memory.max").write_text(str(int(limit)))
        return [int(self.workload.step()) for _ in range(rounds)][-1]

    def finding(self):
        (row,) = [row for row in self.daemon.ctl.rows("explain", "-p", self.workload.pid) if row["id"] == self.kind]
        return row
