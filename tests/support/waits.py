"""Runs the scenarios of the causes_waits workload, each as a process of its own, under one daemon."""
import contextlib
import pathlib
import tempfile

from support.cgroup import Cgroup
from support.daemon import UNSAMPLED_IN_VM, Daemon
from support.findings import finding
from support.scenarios import DISK
from support.workload import Workload


class Stage:
    """A cgroup, the daemon that watches it, and a folder on a disk."""

    def __init__(self, cleanup, options=UNSAMPLED_IN_VM):
        self.folder = pathlib.Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir=DISK))).resolve()
        socket = pathlib.Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir="/tmp"))) / "faultd.sock"
        self.cgroup = cleanup.enter_context(Cgroup())
        self.daemon = cleanup.enter_context(Daemon(socket, *options, cgroup=self.cgroup))

    @contextlib.contextmanager
    def start(self, name, count, program="causes_waits"):
        """Gives the workload at its first step."""
        with Workload(program, name, count, cwd=self.folder, cgroup=self.cgroup) as workload:
            yield workload

    def finish(self, workload):
        workload.finish()
        return Outcome(self.daemon.ctl, workload.pid)

    def run(self, name, count, **options):
        with self.start(name, count, **options) as workload:
            return self.finish(workload)


class Outcome:
    """What the daemon says of one run."""

    def __init__(self, ctl, pid):
        self.ctl, self.pid = ctl, pid
        self.rows = ctl.rows("report", "-p", pid, "--by", "function,kind,cause,waited_for")
        explained = ctl.json("explain", "-p", pid)
        self.findings, self.cpu_ns = explained["rows"], explained["totals"]["cpu_ns"]
        for row in self.rows[:12]:
            print(*(row[name] for name in ("function", "kind", "cause", "waited_for", "count", "major", "time_ns")))

    def total(self, function, field="count", **wanted):
        return sum(row[field] for row in self.rows if row["function"] == function and wanted.items() <= row.items())

    def has(self, name):
        return any(row["id"] == name for row in self.findings)

    def finding(self, name):
        return finding(self.findings, name)


def first_with(name, run, tries=5):
    """For what the kernel only does when it sees fit: the first outcome that has this finding."""
    for _ in range(tries - 1):
        if (outcome := run()).has(name):
            return outcome
    return run()
