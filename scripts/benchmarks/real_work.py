#!/usr/bin/python3
"""The CPU time that faultd, at its defaults, adds to a C build, Redis, Python, javac and a shell loop."""
import dataclasses
import functools
import pathlib
import re
import statistics
import tempfile
import time
from typing import Any

from harness.rounds import interleave, option_parser, print_table, spread
from harness.tracers import private_daemon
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


WORK = {
    "a C build": (f"for file in '{ROOT}'/lib/base/*.c '{ROOT}'/lib/live/*.c '{ROOT}'/lib/model/*.c; do "
                  f"gcc -O2 -g -D_GNU_SOURCE -I '{ROOT}/include' -c \"$file\" || exit; done"),
    "a Redis save under load": REDIS,
    "Python buffer churn": "/usr/bin/python3 -c 'for _ in range(60): bytearray(40 << 20)'",
    "javac": f"javac -encoding UTF-8 -d . '{ROOT}'/tests/java_programs/*.java",
    "a fork-and-exec loop": f"i=0; while [ $i -lt {EXECS} ]; do /bin/true; i=$((i + 1)); done",
}
# History is saved every 6 seconds, and rows are deferred until then, so shorter spans would miss that work.
PLAIN_SECONDS, WARM_UP_SECONDS, WATCHED_SECONDS = 2, 6, 12


@dataclasses.dataclass
class Cost:
    """Each is for one run of the work."""
    plain_ns: float
    added_ns: float  # in the work's own processes
    daemon_ns: float
    faults: float
    kernel_percent: float  # of a CPU, by faultd's own account
    lost: int


def run(script: str, cgroup: Any) -> int:
    """Returns the CPU nanoseconds of everything that it started."""
    def used_ns() -> int:
        return 1000 * int(re.findall(r"usage_usec (\d+)", (cgroup.path / "cpu.stat").read_text())[0])

    with tempfile.TemporaryDirectory() as folder:
        before = used_ns()
        cgroup.run("/bin/sh", "-c", script, cwd=folder)
        return used_ns() - before


def run_for(seconds: float, script: str, cgroup: Any) -> list[int]:
    deadline, runs = time.monotonic() + seconds, [run(script, cgroup)]
    while time.monotonic() < deadline:
        runs.append(run(script, cgroup))
    return runs


def measure(script: str) -> Cost:
    with Cgroup() as cgroup, tempfile.TemporaryDirectory(dir="/var/tmp") as state:
        plain = run_for(PLAIN_SECONDS, script, cgroup)
        with private_daemon("--budget", "1", "--state-dir", state, cgroup=cgroup) as daemon:
            run_for(WARM_UP_SECONDS, script, cgroup)
            before = daemon.status()
            watched = run_for(WATCHED_SECONDS, script, cgroup)
            after = daemon.status()
        plain += run_for(PLAIN_SECONDS, script, cgroup)

    def growth(*fields: str) -> float:
        return float(sum(after[field] - before[field] for field in fields)) / len(watched)

    parts = after["sampling"]["cost_percent"]
    return Cost(statistics.mean(plain), statistics.mean(watched) - statistics.mean(plain),
                growth("cpu_ns", "helpers_cpu_ns"), growth("faults"),
                sum(parts[name] for name in ("counting", "stacks", "timing", "mapping_calls")), after["lost"])


def row(name: str, costs: list[Cost]) -> list[str]:
    plain, faults = statistics.median(cost.plain_ns for cost in costs), statistics.median(cost.faults for cost in costs)
    return [name, f"{plain / 1e6:,.0f}", f"{faults:,.0f}", f"{sum(cost.lost for cost in costs):,}",
            spread([100 * (cost.added_ns + cost.daemon_ns) / cost.plain_ns for cost in costs], 1),
            spread([100 * cost.daemon_ns / cost.plain_ns for cost in costs], 1),
            spread([cost.kernel_percent for cost in costs], 1)]


def main() -> None:
    parser = option_parser(__doc__)
    parser.set_defaults(rounds=7)
    options = parser.parse_args()
    results = interleave({name: functools.partial(measure, script) for name, script in WORK.items()
                          if re.search(options.only, name)}, options.rounds)
    print(f"Medians of {options.rounds} rounds, with quartiles.\n")
    print_table(["work", "plain CPU ms", "faults", "lost", "% more CPU, in all", "% in faultd's processes",
                 "% in the kernel, by its own account"], [row(name, costs) for name, costs in results.items()])


if __name__ == "__main__":
    main()
