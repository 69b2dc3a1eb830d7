#!/usr/bin/python3
"""What faultd adds to the faults of a process that it does not watch, and to a system call unrelated to memory."""
import contextlib
import functools
import re
from collections.abc import Iterator

from harness.loop import measure
from harness.rounds import interleave, option_parser, print_table, spread
from harness.tracers import Attachment, private_daemon
from support.cgroup import Cgroup
from support.workload import Workload


@contextlib.contextmanager
def watching(target: str, pid: int) -> Iterator[Attachment]:
    with Cgroup() as cgroup, Workload("touch", cgroup=cgroup) as other:
        scope = {"it": {"pid": pid}, "another PID": {"pid": other.pid}, "another cgroup": {"cgroup": cgroup}}[target]
        with private_daemon("--budget", "1", **scope):
            yield Attachment(cpu_ns=lambda: 0)


def main() -> None:
    parser = option_parser(__doc__)
    options = parser.parse_args()
    fault, call = ("a fault", 50000, 12), ("getppid()", 1000000, 0)
    cases = {f"{what}, faultd watching {target}": functools.partial(measure, functools.partial(watching, target),
                                                                    count, frames)
             for (what, count, frames), target in [(fault, "another PID"), (fault, "another cgroup"),
                                                   (call, "another PID"), (call, "it")]}
    results = interleave({name: case for name, case in cases.items() if re.search(options.only, name)}, options.rounds)

    print(f"Medians of {options.rounds} rounds, with quartiles.\n")
    print_table(["case", "plain ns", "added ns"],
                [[name, spread([run.plain_ns for run in runs]), spread([run.added_ns for run in runs])]
                 for name, runs in results.items()])


if __name__ == "__main__":
    main()
