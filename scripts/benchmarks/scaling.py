#!/usr/bin/python3
"""What ten times as many mappings, or binaries, cost faultd's processes at the defaults."""
import contextlib
import dataclasses
import functools
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

from harness.rounds import interleave, option_parser, print_table, spread
from harness.tracers import daemon_cpu_ns, service
from support.cgroup import Cgroup
from support.names import PROGRAMS, RUN_MANY
from support.paths import program
from support.workload import Workload


@dataclasses.dataclass
class Cost:
    cpu_ms: float
    lost: int
    named_percent: float


@contextlib.contextmanager
def make_mappings(cgroup: Any, count: int) -> Iterator[Any]:
    with service(cgroup) as daemon:
        cgroup.run("sh", "-c", 'for n in $(seq 8); do "$0" "$1" & done; wait', program("many_mappings"), count)
        yield daemon


@contextlib.contextmanager
def attach_to_mappings(cgroup: Any, count: int) -> Iterator[Any]:
    with Workload("many_mappings", count, "restless", cgroup=cgroup) as workload:
        workload.step()
        with service(cgroup) as daemon:
            workload.step()
            yield daemon


@contextlib.contextmanager
def run_binaries(cgroup: Any, count: int) -> Iterator[Any]:
    with service(cgroup) as daemon, tempfile.TemporaryDirectory() as folder:
        cgroup.run(sys.executable, RUN_MANY, PROGRAMS / "brief", folder, 1, count)
        yield daemon


@dataclasses.dataclass
class Case:
    run: Callable[[Any, int], contextlib.AbstractContextManager[Any]]
    size: int
    function: str
    faults: int  # in that function, for each unit of the size


CASES = {
    "eight processes make and replace mappings": Case(make_mappings, 6000, "write_*_mapping", 16),
    "attaching to a process whose mappings change": Case(attach_to_mappings, 6000, "write_replaced_mapping", 1),
    "distinct short-lived binaries": Case(run_binaries, 2000, "touch", 1),
}


def start_ms() -> float:
    with Cgroup() as cgroup, service(cgroup) as daemon:
        daemon.ctl.run("report")
        return daemon_cpu_ns(daemon) / 1e6


def measure(case: Case, size: int) -> Cost:
    with Cgroup() as cgroup, case.run(cgroup, size) as daemon:
        totals = daemon.ctl.json("report", "--by", "function", "--function", case.function)["totals"]
        cpu_ms = daemon_cpu_ns(daemon) / 1e6
    return Cost(cpu_ms - start_ms(), totals["lost"], 100 * totals["faults"] / (size * case.faults))


def row(name: str, size: int, costs: list[Cost]) -> list[str]:
    return [name, f"{size:,}", spread([cost.cpu_ms for cost in costs]), f"{sum(cost.lost for cost in costs):,}",
            f"{min(cost.named_percent for cost in costs):.1f}"]


def main() -> None:
    parser = option_parser(__doc__)
    parser.set_defaults(rounds=3)
    options = parser.parse_args()
    sizes = [(name, case.size * factor) for name, case in CASES.items() if re.search(options.only, name)
             for factor in (1, 10)]
    results = interleave({f"{name} {size}": functools.partial(measure, CASES[name], size) for name, size in sizes},
                         options.rounds)
    print(f"Without the start, and with one report: medians of {options.rounds} rounds, with quartiles.\n")
    print_table(["work", "size", "ms of CPU", "lost", "% with their function, at worst"],
                [row(name, size, results[f"{name} {size}"]) for name, size in sizes])


if __name__ == "__main__":
    main()
