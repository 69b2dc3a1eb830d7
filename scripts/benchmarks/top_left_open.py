#!/usr/bin/python3
"""The share of a CPU that `faultctl top` and its answers take, while a C build and a fork loop are watched."""
import contextlib
import dataclasses
import functools
import os
import pathlib
import pty
import re
import select
import subprocess
import tempfile
import time
from collections.abc import Iterator
from typing import Any

from harness.rounds import interleave, option_parser, print_table, spread
from harness.tracers import private_daemon, process_cpu_ns
from support.cgroup import Cgroup
from support.paths import FAULTCTL, words

ROOT = pathlib.Path(__file__).resolve().parents[2]
WORK = [f"while :; do for file in '{ROOT}'/lib/*/*.c; do "
        f"gcc -O2 -g -D_GNU_SOURCE -I '{ROOT}/include' -c \"$file\" -o out.o 2>/dev/null; done; done",
        "while :; do /bin/true; done"]
VIEWS = ["processes", "sites", "stacks", "slow", "findings"]
CLOSED = "closed"
PAUSE_BETWEEN_FRAMES = 0.3


@dataclasses.dataclass
class Usage:
    """In percent of one CPU."""
    top: float
    answers: float  # the daemon's forks
    daemon: float  # with its helper and workers
    seconds_a_frame: float


def ended_children_ns(pid: int) -> float:
    ticks = pathlib.Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
    return sum(map(int, ticks)) * 1e9 / os.sysconf("SC_CLK_TCK")


@contextlib.contextmanager
def open_top(socket: pathlib.Path, view: str) -> Iterator[tuple[int, int]]:
    """Yields top's terminal and PID once the first frame is there. That frame is not part of leaving it open."""
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "160", "LINES": "50"}
    with subprocess.Popen(words([FAULTCTL, "top", "--socket", socket, "--view", view]), stdin=theirs, stdout=theirs,
                          env=environment) as process:
        os.close(theirs)
        try:
            os.read(ours, 1 << 16)
            yield ours, process.pid
        finally:
            process.terminate()
    os.close(ours)


def count_frames(terminal: int, seconds: float) -> int:
    frames, last, end = 0, time.monotonic(), time.monotonic() + seconds
    while select.select([terminal], [], [], max(end - time.monotonic(), 0))[0] and time.monotonic() < end:
        text = os.read(terminal, 1 << 16)
        frames += time.monotonic() - last > PAUSE_BETWEEN_FRAMES and b"WAIT" not in text
        last = time.monotonic()
    return frames


def measure(daemon: Any, processes: list[int], view: str, seconds: float) -> Usage:
    with contextlib.ExitStack() as stack:
        terminal, top = (0, 0) if view == CLOSED else stack.enter_context(open_top(daemon.socket, view))

        def used_ns() -> list[float]:
            return [process_cpu_ns(top) if top else 0, ended_children_ns(daemon.pid),
                    sum(map(process_cpu_ns, processes))]

        before = used_ns()
        frames = count_frames(terminal, seconds) if top else 0
        time.sleep(0 if top else seconds)
        own, answers, recording = [(after - start) / seconds / 1e7 for start, after in zip(before, used_ns())]
    return Usage(own, answers, recording, seconds / max(frames, 1))


def row(view: str, opened: list[Usage], closed: list[Usage]) -> list[str]:
    added = [usage.daemon - without.daemon for usage, without in zip(opened, closed)]
    return [view, spread([usage.top + usage.answers + more for usage, more in zip(opened, added)], 2),
            spread([usage.top for usage in opened], 2), spread([usage.answers for usage in opened], 2),
            spread(added, 2), spread([usage.seconds_a_frame for usage in opened], 1)]


def main() -> None:
    parser = option_parser(__doc__)
    parser.set_defaults(rounds=3)
    parser.add_argument("--seconds", type=float, default=30, help="of each measurement; default: %(default)s")
    parser.add_argument("--fill", type=float, default=120, help="seconds of work before them; default: %(default)s")
    options = parser.parse_args()
    views = [view for view in VIEWS if re.search(options.only, view)]
    with tempfile.TemporaryDirectory() as folder, Cgroup() as cgroup, \
            private_daemon("--budget", "1", cgroup=cgroup) as daemon:
        for script in WORK:
            subprocess.Popen(words([*cgroup.prefix, "/bin/sh", "-c", script]), cwd=folder)
        time.sleep(options.fill)
        processes = [daemon.pid, *daemon.children()]
        results = interleave({view: functools.partial(measure, daemon, processes, view, options.seconds)
                              for view in [CLOSED, *views]}, options.rounds)
        status = daemon.status()
    print(f"{status['faults']:,} faults; the profile has {status['profile_bytes'] / 2**20:.0f} MiB at the end. "
          f"Percent of one CPU: medians of {options.rounds} rounds, with quartiles. The aim is 3 in all.\n")
    print_table(["view", "in all", "top", "answers", "added to the daemon", "seconds a frame"],
                [row(view, results[view], results[CLOSED]) for view in views])


if __name__ == "__main__":
    main()
