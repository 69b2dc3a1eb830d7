#!/usr/bin/python3
"""The CPU time that faultd, at its defaults, adds to a C build, Redis, Python's buffer churn and a shell loop."""
import dataclasses
import functools
import pathlib
import re
import statistics
import tempfile
from typing import Any

from harness import bpf_stats
from harness.rounds import interleave, option_parser, print_table, spread
from harness.tracers import daemon_cpu_ns, private_daemon
from support.cgroup import Cgroup

ROOT = pathlib.Path(__file__).resolve().parents[2]
EXECS = 1500
REDIS = """
redis-server --port 0 --unixsocket socket --save "" --enable-debug-command yes >/dev/null &
until redis-cli -s socket ping >/dev/null 2>&1; do sleep 0.05; done
redis-cli -s socket debug populate 200000 key 100
redis-cli -s socket bgsave
redis-benchmark -s socket -q -t set -n 150000 -r 200000 -d 100
redis-cli -s socket shutdown nosave
wait
"""


@dataclasses.dataclass
class Work:
    script: str
    is_ordinary: bool
    execs: int = 0


WORK = {
    "a C build": Work(f"for file in '{ROOT}'/lib/base/*.c '{ROOT}'/lib/live/*.c '{ROOT}'/lib/model/*.c; do "
                      f"gcc -O2 -g -D_GNU_SOURCE -I '{ROOT}/include' -c \"$file\" || exit; done", True),
    "a Redis save under load": Work(REDIS, True),
    "Python buffer churn": Work("/usr/bin/python3 -c 'for _ in range(60): bytearray(40 << 20)'", False),
    "a fork-and-exec loop": Work(f"i=0; while [ $i -lt {EXECS} ]; do /bin/true; i=$((i + 1)); done", False, EXECS),
}


@dataclasses.dataclass
class Cost:
    plain_ns: float
    added_ns: float  # in the work's own processes
    daemon_ns: float
    programs_ns: float
    faults: int


def run(work: Work, cgroup: Any) -> int:
    """Returns the CPU nanoseconds of everything that it started."""
    def used_ns() -> int:
        return 1000 * int(re.findall(r"usage_usec (\d+)", (cgroup.path / "cpu.stat").read_text())[0])

    with tempfile.TemporaryDirectory() as folder:
        before = used_ns()
        cgroup.run("/bin/sh", "-c", work.script, cwd=folder)
        return used_ns() - before


def measure(work: Work) -> Cost:
    """The first watched run, which the kernel's statistics time, also reads the programs' symbols."""
    with Cgroup() as cgroup:
        before = run(work, cgroup)
        with private_daemon("--budget", "1", cgroup=cgroup) as daemon:
            with bpf_stats.timing_programs():
                run(work, cgroup)
            faults = daemon.status()["faults"]
            daemon_ns = daemon_cpu_ns(daemon)
            watched = run(work, cgroup)
            daemon_ns = daemon_cpu_ns(daemon) - daemon_ns
            programs_ns = bpf_stats.total(daemon.pid, "prog", "run_time_ns")
        plain = (before + run(work, cgroup)) / 2
    return Cost(plain, watched - plain, daemon_ns, programs_ns, faults)


def row(name: str, costs: list[Cost]) -> list[str]:
    work = WORK[name]
    plain, faults = statistics.median(cost.plain_ns for cost in costs), statistics.median(cost.faults for cost in costs)
    reach = 1.5 if work.is_ordinary else 1 + 100 * (150 * faults + 50000 * work.execs) / plain
    return [name, f"{plain / 1e6:,.0f}", f"{faults:,.0f}",
            spread([100 * (cost.added_ns + cost.daemon_ns) / cost.plain_ns for cost in costs], 1),
            spread([100 * cost.daemon_ns / cost.plain_ns for cost in costs], 1),
            spread([100 * cost.programs_ns / cost.plain_ns for cost in costs], 1), f"{reach:.1f}"]


def main() -> None:
    options = option_parser(__doc__).parse_args()
    results = interleave({name: functools.partial(measure, work) for name, work in WORK.items()
                          if re.search(options.only, name)}, options.rounds)
    print(f"Medians of {options.rounds} rounds, with quartiles.\n")
    print_table(["work", "plain CPU ms", "faults", "% more CPU, in all", "% in the daemon", "% in BPF programs",
                 "% aimed at"], [row(name, costs) for name, costs in results.items()])


if __name__ == "__main__":
    main()
