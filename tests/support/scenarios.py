"""Runs the causes workloads under a daemon, and keeps both the daemon and its snapshot to ask."""
import contextlib
import mmap
import pathlib
import tempfile

import pytest

from support import paths
from support.daemon import UNSAMPLED_IN_VM, Daemon
from support.workload import Workload

PAGE = mmap.PAGESIZE
HUGE_PAGE = PAGE * (PAGE // 8)
# /tmp may be in memory, and reading from it is no I/O.
DISK = pathlib.Path("/scratch") if paths.IN_VM else paths.BUILD


class Session:
    """A workload that works in `folder`, on a disk, and the daemon that watches it."""

    def __init__(self, cleanup, program, scenarios, options=(), cgroup=None):
        self.folder = pathlib.Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir=DISK))).resolve()
        socket = pathlib.Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir="/tmp"))) / "faultd.sock"
        words = [word for scenario in scenarios.items() for word in scenario]
        self.workload = cleanup.enter_context(Workload(program, *words, cwd=self.folder, cgroup=cgroup))
        self.daemon = cleanup.enter_context(Daemon(socket, *options, pid=self.workload.pid))
        self.said = {}

    def run(self, name):
        """Runs the next scenario, and keeps in said[name] the words that it printed on the way."""
        self.said[name] = []
        while (line := self.workload.step()) != name:
            self.said[name] += line.split()

    def live(self):
        return Answers(self)

    def saved(self):
        self.daemon.ctl.run("snapshot", "-o", self.folder / "saved.faultd")
        return Answers(self, self.folder / "saved.faultd")


class Answers:
    """faultctl's answers about a session, from its daemon or from a file."""

    def __init__(self, session, *files):
        self.session = session
        self.files = files
        self.ctl = session.daemon.ctl

    def json(self, verb, *arguments):
        return self.ctl.json(verb, *arguments, *self.files)

    def rows(self, verb, *arguments):
        return self.json(verb, *arguments)["rows"]

    def text(self, verb, *arguments):
        return self.ctl.text(verb, *arguments, *self.files)

    def counts(self, by, *arguments):
        return self.ctl.counts(by, *arguments, *self.files)


def answers_fixture(program, scenarios):
    """A fixture that runs the scenarios once a module, and gives each test the daemon and then its snapshot."""
    sources = {}
    options = ["--capture", "timing", *UNSAMPLED_IN_VM] if paths.IN_VM else []  # Stacks are slow under emulation.

    @pytest.fixture(scope="module", params=["saved"] if paths.IN_VM else ["live", "saved"])
    def answers(request):
        if not sources:
            cleanup = contextlib.ExitStack()
            request.node.addfinalizer(cleanup.close)
            session = Session(cleanup, program, scenarios, options)
            for name in scenarios:
                session.run(name)
            sources.update(live=session.live(), saved=session.saved())
        return sources[request.param]
    return answers


def functions(stack):
    return [frame["function"] for frame in stack or []]
