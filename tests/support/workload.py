"""A program that a test advances step by step; tests/workloads/workload.h is the other end."""
import contextlib
import os
import signal
import subprocess

from support.paths import TIMEOUT, program, words
from support.process import stat_fields
from support.waiting import read_line, wait_until


class Workload:
    """At each step the program prints a line, kept in `line`, and waits for a byte on standard input.

    With stepped=False it is any program, and just runs. It and its descendants are killed at the end.
    """

    def __init__(self, name, *arguments, cgroup=None, prefix=(), stepped=True, **options):
        command = [*(cgroup.prefix if cgroup else []), *prefix, program(name), *arguments]
        self.process = subprocess.Popen(words(command), stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0,
                                        start_new_session=True, **options)
        self.pid = self.process.pid
        self.line = None
        if stepped:
            self.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        # Once the leader is reaped, its number may be another group's.
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
        self.process.stdin.close()
        self.process.stdout.close()
        self.process.wait(TIMEOUT)

    def release(self):
        """Lets it run to its next step, without waiting for that."""
        self.process.stdin.write(b"\n")

    def wait(self):
        """Waits for its next step, and returns that step's line."""
        self.line = read_line(self.process.stdout)
        assert self.line is not None, f"the workload ended early, with status {self.process.wait(TIMEOUT)}"
        return self.line

    def step(self):
        self.release()
        return self.wait()

    def finish(self, status=0):
        """Lets it run through all remaining steps to its end, and returns what it printed."""
        output, _ = self.process.communicate(timeout=TIMEOUT)
        assert self.process.returncode == status
        return output.decode(errors="replace")

    def kernel_count(self, with_children=False):
        """The kernel's own count of its faults so far: the truth to compare with. Children count once reaped."""
        return sum(map(int, stat_fields(self.pid)[7:11:1 if with_children else 2]))

    def count_at_rest(self, with_children=False):
        """The same once it sleeps at its step: it may still fault after it has printed the step's line."""
        wait_until(lambda: stat_fields(self.pid)[0] == "S", "the workload to rest")
        return self.kernel_count(with_children)
