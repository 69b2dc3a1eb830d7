#!/usr/bin/python3
"""Whether the cost of a fault grows with the number of CPUs that are faulting."""
import contextlib
import functools
import os
import re
import statistics
from typing import Any

from harness.rounds import interleave, option_parser, print_table, spread
from harness.tracers import private_daemon
from support.cgroup import Cgroup
from support.workload import Workload

SETTINGS = {"sites": ["--capture", "sites"], "defaults": ["--budget", "1"], "stacks, --budget 0": ["--budget", "0"]}


def step_together(loops: list[Any]) -> float:
    for loop in loops:
        loop.release()
    return statistics.mean(float(loop.wait()) for loop in loops)


def added_ns(options: list[str], watched_count: int) -> float:
    """Every CPU faults either way, so that only the number that faultd records differs."""
    with contextlib.ExitStack() as stack:
        cgroup = stack.enter_context(Cgroup())
        loops = []
        for number, cpu in enumerate(sorted(os.sched_getaffinity(0))):
            home = cgroup if number < watched_count else None
            loops.append(stack.enter_context(Workload("fault_loop", 12, 50000, cgroup=home)))
            os.sched_setaffinity(loops[-1].pid, {cpu})

        def watched_ns() -> float:
            step_together(loops)
            return statistics.mean(float(loop.line) for loop in loops[:watched_count])

        watched_ns()
        before = watched_ns()
        with private_daemon(*options, cgroup=cgroup):
            watched_ns()
            traced = watched_ns()
        after = watched_ns()
    return traced - (before + after) / 2


def main() -> None:
    options = option_parser(__doc__).parse_args()
    counts = sorted({1, len(os.sched_getaffinity(0))})
    names = [name for name in SETTINGS if re.search(options.only, name)]
    results = interleave({f"{name} {count}": functools.partial(added_ns, SETTINGS[name], count)
                          for name in names for count in counts}, options.rounds)
    print(f"Added ns a fault. Medians of {options.rounds} rounds, with quartiles.\n")
    print_table(["faultd", *(f"recording {count} CPU{'s' * (count > 1)}" for count in counts)],
                [[name, *(spread(results[f"{name} {count}"]) for count in counts)] for name in names])


if __name__ == "__main__":
    main()
