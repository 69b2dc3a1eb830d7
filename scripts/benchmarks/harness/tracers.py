"""faultd and its peers, each attached to one process for the length of a `with` block."""
import contextlib
import dataclasses
import json
import os
import pathlib
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any

from support.daemon import Daemon
from support.paths import TIMEOUT
from support.waiting import read_line


@dataclasses.dataclass
class Attachment:
    """`recorded` is set when the block ends."""
    cpu_ns: Callable[[], int]
    recorded: int = 0


Tracer = Callable[[int], contextlib.AbstractContextManager[Attachment]]


def process_cpu_ns(pid: int) -> int:
    clock = (~pid << 3) | 2  # as clock_getcpuclockid(3) makes it
    return time.clock_gettime_ns(clock)


@contextlib.contextmanager
def private_daemon(*options: str, **scope: Any) -> Iterator[Any]:
    with tempfile.TemporaryDirectory() as folder, Daemon(pathlib.Path(folder, "socket"), *options, **scope) as daemon:
        yield daemon


@contextlib.contextmanager
def service(cgroup: Any, *options: str) -> Iterator[Any]:
    """At the defaults and with history, as the packaged service runs."""
    with (tempfile.TemporaryDirectory(dir="/var/tmp") as state,
          private_daemon("--budget", "1", "--state-dir", state, *options, cgroup=cgroup) as daemon):
        yield daemon


def daemon_cpu_ns(daemon: Any) -> int:
    status = daemon.status()
    return int(status["cpu_ns"] + status["helpers_cpu_ns"])


@contextlib.contextmanager
def faultd(pid: int, *options: str) -> Iterator[Attachment]:
    with private_daemon(*options, pid=pid) as daemon:
        attachment = Attachment(lambda: daemon_cpu_ns(daemon))
        yield attachment
        report = daemon.ctl.json("report", "--by", "stack", "--function", "touch_pages")
        # A cheap run that dropped its stacks must not look like a win.
        attachment.recorded = sum(row["count"] for row in report["rows"] if row["complete"] or "stacks" not in options)


@contextlib.contextmanager
def running(command: list[str]) -> Iterator[subprocess.Popen[bytes]]:
    """Shows the program's standard error only if something goes wrong."""
    pipe = subprocess.PIPE
    with tempfile.TemporaryFile() as log, subprocess.Popen(command, 0, stdin=pipe, stdout=pipe, stderr=log) as process:
        try:
            yield process
        except Exception:
            log.seek(0)
            sys.stderr.buffer.write(log.read())
            raise
        finally:
            process.kill()


@contextlib.contextmanager
def bpftrace(pid: int, key: str) -> Iterator[Attachment]:
    # It prints nothing until all probes are attached, so the first tick means that it is ready.
    program = f'''tracepoint:exceptions:page_fault_user /pid == {pid}/ {{ @[pid, {key}] = count(); }}
                  interval:ms:100 {{ printf("tick"); }}'''
    with_tracefs = ["unshare", "--mount", "sh", "-c",
                    'mountpoint -q "$0" || mount -t tracefs none "$0" && exec "$@"', "/sys/kernel/tracing"]
    with running([*with_tracefs, "bpftrace", "-q", "-B", "none", "-f", "json", "-e", program]) as process:
        assert "tick" in (read_line(process.stdout) or ""), "bpftrace did not start"
        attachment = Attachment(lambda: process_cpu_ns(process.pid))
        yield attachment
        process.send_signal(signal.SIGINT)
        output, _ = process.communicate(timeout=TIMEOUT)
        messages = [json.loads(line) for line in output.splitlines() if b'"map"' in line]
        attachment.recorded = sum(sum(message["data"]["@"].values()) for message in messages)


@contextlib.contextmanager
def perf_record(pid: int, *options: str) -> Iterator[Attachment]:
    with tempfile.TemporaryDirectory() as folder:
        data = os.path.join(folder, "perf.data")
        command = ["perf", "record", "-e", "page-faults", "-c1", *options, "-p", str(pid), "-o", data, "--no-buildid",
                   "--no-bpf-event", "--delay=-1", "--control=fd:0,1"]
        with running(command) as process:
            assert process.stdin
            process.stdin.write(b"enable\n")
            assert read_line(process.stdout) == "ack", "perf did not start"
            attachment = Attachment(lambda: process_cpu_ns(process.pid))
            yield attachment
            process.stdin.write(b"stop\n")
            assert process.wait(TIMEOUT) == 0, "perf failed"
        statistics = subprocess.check_output(["perf", "report", "--stats", "-i", data], text=True)
        attachment.recorded = int(re.findall(r"\bSAMPLE events: +(\d+)", statistics)[0])
