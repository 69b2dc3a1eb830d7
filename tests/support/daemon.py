"""A real faultd on a private socket."""
import contextlib
import os
import pathlib
import signal
import socket
import subprocess
import sys
import tempfile

from support.faultctl import Faultctl
from support.paths import FAULTD, IN_VM, ON_ARM64, TIMEOUT, words
from support.process import children, stat_fields
from support.waiting import read_line, wait_until

# For a test that needs every fault's own duration, or the exact stacks of a storm.
UNSAMPLED = ("--budget", 0)
# For one that needs a quiet process's exact stacks or causes: under emulation, a few faults overdraw any budget.
UNSAMPLED_IN_VM = UNSAMPLED if IN_VM else ()


class Daemon:
    """Watches a PID or a Cgroup; with neither, the whole machine, which only the test VM allows.

    It runs the shipped defaults unless the options say otherwise. It exits by itself if the test runner dies.
    """

    def __init__(self, path, *options, pid=None, cgroup=None, prefix=(), env=None):
        assert pid or cgroup or IN_VM, "only a test marked `vm` may watch the whole machine"
        scope = (["--pid", pid] if pid else []) + (["--cgroup", cgroup.path] if cgroup else [])
        if ON_ARM64 and "--budget" not in options:  # That VM runs tests that were written for the host.
            options += UNSAMPLED_IN_VM
        self.socket = path
        self.ctl = Faultctl(path)
        self._log = tempfile.NamedTemporaryFile(mode="ab")
        self._supervisor, theirs = socket.socketpair()
        with theirs:
            command = [*prefix, FAULTD, "--socket", path, "--supervisor-fd", theirs.fileno()]
            self.process = subprocess.Popen(words([*command, *scope, *options]), stdin=subprocess.DEVNULL,
                                            stdout=self._log, stderr=self._log, pass_fds=[theirs.fileno()],
                                            env={**os.environ, **(env or {})})
        self.pid = self.process.pid

    def __enter__(self):
        with contextlib.ExitStack() as on_failure, self._supervisor.makefile("rb", buffering=0) as stream:
            on_failure.callback(self.kill)
            assert read_line(stream) == "ready", f"faultd did not start: {self.log()}"
            on_failure.pop_all()
        return self

    def __exit__(self, *_):
        """A daemon that the test did not end itself must still be running, and must stop cleanly."""
        with self._log, self._supervisor:
            try:
                assert self.process.returncode is not None or self.stop() == 0, f"faultd failed: {self.log()}"
            finally:
                self.kill()
                sys.stderr.write(self.log())

    def log(self):
        return pathlib.Path(self._log.name).read_text(errors="replace")

    def status(self):
        return self.ctl.json("status")

    def children(self):
        """The PIDs of its helper and workers."""
        return children(self.pid)

    def stop(self, signal_number=signal.SIGTERM):
        """Returns the exit status."""
        self.process.send_signal(signal_number)
        self.process.send_signal(signal.SIGCONT)
        return self.process.wait(TIMEOUT)

    def kill(self):
        self.stop(signal.SIGKILL)

    @contextlib.contextmanager
    def paused(self):
        self.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: stat_fields(self.pid)[0] == "T", "faultd to pause")
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)
