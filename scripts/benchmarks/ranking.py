#!/usr/bin/python3
"""The top 25 of a million rows, and of ten times as many, from the daemon and from a snapshot."""
import contextlib
import functools
import os
import pathlib
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

from harness.rounds import interleave, option_parser, print_table, spread
from harness.tracers import private_daemon
from support.paths import FAULTCTL, words
from support.workload import Workload

ROWS_A_PROCESS = 10000
MOST_SNAPSHOT_ROWS = 2000000  # ten million pass the cap on one answer
PATIENCE = 900


def start_report(*arguments: Any) -> subprocess.Popen[bytes]:
    return subprocess.Popen(words([FAULTCTL, "report", "-n", 25, *arguments]), stdout=subprocess.DEVNULL)


def report_ms(*arguments: Any) -> float:
    start = time.monotonic()
    assert start_report(*arguments).wait() == 0
    return (time.monotonic() - start) * 1000


def client_peak_kib(*arguments: Any) -> int:
    process = start_report(*arguments)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    return int(usage.ru_maxrss)


def answer_peak_kib(daemon: Any) -> int:
    """Of the process that the daemon forks for the answer. It includes the profile, which the two share."""
    peak, helpers = 0, set(daemon.children())
    process = start_report("--socket", daemon.socket)
    while process.poll() is None:
        for pid in set(daemon.children()) - helpers:
            with contextlib.suppress(OSError):
                status = pathlib.Path(f"/proc/{pid}/status").read_text()
                peak = max([peak, *map(int, re.findall(r"VmHWM:\s*(\d+)", status))])
    return peak


def main() -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--rows", type=int, default=1000000, help="the smaller size; default: %(default)s")
    options = parser.parse_args()
    cases: dict[str, Callable[[], float]] = {}
    facts: dict[str, tuple[int, int]] = {}
    with contextlib.ExitStack() as stack:
        folder = pathlib.Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for size, factor in (("1x", 1), ("10x", 10)):
            workload = stack.enter_context(Workload("many_rows", options.rows * factor // ROWS_A_PROCESS))
            settings = ("--budget", "0", "--max-memory", "16G", "--ring-size", "32M")
            daemon = stack.enter_context(private_daemon(*settings, pid=workload.pid))
            workload.release()
            workload.process.stdout.readline()
            rows = daemon.ctl.json("report", "-n", 1, timeout=PATIENCE)["row_count"]
            cases[f"daemon {size}"] = functools.partial(report_ms, "--socket", daemon.socket)
            facts[f"daemon {size}"] = rows, answer_peak_kib(daemon)
            if rows <= MOST_SNAPSHOT_ROWS:
                daemon.ctl.run("snapshot", "-o", folder / size, timeout=PATIENCE)
                cases[f"snapshot {size}"] = functools.partial(report_ms, folder / size)
                facts[f"snapshot {size}"] = rows, client_peak_kib(folder / size)
        print("measuring", file=sys.stderr, flush=True)
        results = interleave({name: cases[name] for name in sorted(cases) if re.search(options.only, name)},
                             options.rounds)

    def growth(name: str) -> list[str]:
        small = name.replace("10x", "1x")
        if small == name or small not in results:
            return ["", ""]
        return [f"{statistics.median(results[name]) / statistics.median(results[small]):.1f}",
                f"{facts[name][1] / facts[small][1]:.1f}"]
    print_table(["from", "rows", "ms: median (quartiles)", "peak MiB", "times the time", "times the memory"],
                [[name, f"{facts[name][0]:,}", spread(times), f"{facts[name][1] / 1024:,.0f}", *growth(name)]
                 for name, times in results.items()])


if __name__ == "__main__":
    main()
