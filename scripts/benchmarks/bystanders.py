#!/usr/bin/python3
"""What faultd adds to the faults of a process that it does not watch, to system calls and to context switches."""
import contextlib
import functools
import re
from collections.abc import Iterator

from harness.bpf_stats import empty_hook
from harness.loop import measure_program
from harness.rounds import interleave, option_parser, print_table, spread
from harness.tracers import Attachment, private_daemon
from support.cgroup import Cgroup
from support.workload import Workload

EMPTY = "an empty start hook"
LOOPS: dict[str, tuple[int, list[object], list[str]]] = {
    "a fault": (100000, ["fault_loop", 12], [EMPTY, "another PID", "another cgroup"]),
    "getppid()": (1000000, ["call_loop", "getppid"], ["it"]),
    "a context switch": (50000, ["call_loop", "switch"], ["another PID", "it"]),
    "mmap and munmap": (100000, ["call_loop", "map"], ["another PID", "it"]),
}


@contextlib.contextmanager
def watching(target: str, pid: int) -> Iterator[Attachment]:
    with Cgroup() as cgroup, Workload("touch", cgroup=cgroup) as other:
        scopes = {"it": {"pid": pid}, "another PID": {"pid": other.pid}, "another cgroup": {"cgroup": cgroup}}
        with empty_hook("page_fault_user") if target == EMPTY else private_daemon("--budget", "1", **scopes[target]):
            yield Attachment(cpu_ns=lambda: 0)


def main() -> None:
    options = option_parser(__doc__).parse_args()
    cases = {f"{what}, {'' if target == EMPTY else 'faultd watching '}{target}":
             functools.partial(measure_program, functools.partial(watching, target), count, *command, count)
             for what, (count, command, targets) in LOOPS.items() for target in targets}
    results = interleave({name: case for name, case in cases.items() if re.search(options.only, name)}, options.rounds)

    print(f"Medians of {options.rounds} rounds, with quartiles.\n")
    print_table(["case", "plain ns", "added ns", "% slower"],
                [[name, spread([run.plain_ns for run in runs]), spread([run.added_ns for run in runs]),
                  spread([100 * run.added_ns / run.plain_ns for run in runs], 1)] for name, runs in results.items()])


if __name__ == "__main__":
    main()
