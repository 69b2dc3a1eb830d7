#!/usr/bin/python3
"""Every CPU does nothing but fault: what is lost, and the daemon's CPU time and memory."""
import argparse
import concurrent.futures
import contextlib
import os
import time
from typing import Any

from harness.rounds import print_table
from harness.tracers import private_daemon
from support.cgroup import Cgroup
from support.workload import Workload

LEVELS = ["sites", "timing", "stacks"]


def storm(loop: Any, seconds: float) -> int:
    """Returns the kernel's own count of the faults."""
    before, end = loop.kernel_count(), time.monotonic() + seconds
    while time.monotonic() < end:
        loop.step()
    return int(loop.kernel_count() - before)


def run(level: str, seconds: float) -> list[str]:
    with contextlib.ExitStack() as stack:
        cgroup = stack.enter_context(Cgroup())
        loops = []
        for cpu in os.sched_getaffinity(0):
            loops.append(stack.enter_context(Workload("fault_loop", 12, 500000, cgroup=cgroup)))
            os.sched_setaffinity(loops[-1].pid, {cpu})
        daemon = stack.enter_context(private_daemon("--capture", level, "--budget", "0", cgroup=cgroup))
        start = daemon.status()
        with concurrent.futures.ThreadPoolExecutor(len(loops)) as threads:
            taken = sum(threads.map(lambda loop: storm(loop, seconds), loops))
        end = daemon.status()
    cpu_ns = sum(end[field] - start[field] for field in ("cpu_ns", "helpers_cpu_ns"))
    return [level, f"{taken:,}", f"{end['faults']:,}", f"{end['lost']:,}", f"{cpu_ns / taken:.0f}",
            *(f"{end[field] / 2**20:.1f}" for field in ("rss_bytes", "ring_bytes", "helpers_rss_bytes"))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30, help="for each level; default: %(default)s")
    parser.add_argument("--capture", choices=LEVELS, action="append", help="default: each in turn")
    options = parser.parse_args()
    print_table(["capture", "faults taken", "counted", "lost", "daemon CPU, ns a fault", "resident MiB", "rings MiB",
                 "helpers MiB"], [run(level, options.seconds) for level in options.capture or LEVELS])


if __name__ == "__main__":
    main()
