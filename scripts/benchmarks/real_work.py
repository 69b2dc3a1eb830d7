#!/usr/bin/python3
"""The CPU time that faultd, at its defaults, adds to a C build, Redis, Python, Java and a shell loop."""
import dataclasses
import functools
import re
import statistics

from harness.rounds import interleave, option_parser, print_table, spread
from harness.tracers import daemon_cpu_ns, service
from harness.work import WORK, run_for
from support.cgroup import Cgroup

# History is compacted once a minute, so a shorter span would miss that work.
WARM_UP_SECONDS, WATCHED_SECONDS, COMPARED_SECONDS = 15, 60, 3


@dataclasses.dataclass
class Cost:
    """Percentages are of the work's own CPU time."""
    faults_a_second: float  # of that time
    lost: int
    processes_percent: float
    bare_count_percent: float  # the same for --capture sites
    counting_percent: float  # in the kernel, by faultd's own account
    sampling_percent: float  # likewise
    slowdown_percent: float  # of the work itself, against its runs just after faultd has stopped


def measure(script: str) -> Cost:
    with Cgroup() as cgroup:
        with service(cgroup) as daemon:
            # Both watch the same runs, since this machine's speed drifts by more than they differ.
            with service(cgroup, "--capture", "sites") as bare:
                run_for(WARM_UP_SECONDS, script, cgroup)
                faults = daemon.status()["faults"]
                before_ns, bare_before_ns = daemon_cpu_ns(daemon), daemon_cpu_ns(bare)
                work_ns = sum(run_for(WATCHED_SECONDS, script, cgroup))
                daemon_ns, bare_ns = daemon_cpu_ns(daemon) - before_ns, daemon_cpu_ns(bare) - bare_before_ns
                faults = daemon.status()["faults"] - faults
            watched = run_for(COMPARED_SECONDS, script, cgroup)
            status = daemon.status()
        plain = run_for(COMPARED_SECONDS, script, cgroup)

    parts, busy_cpus = status["sampling"]["cost_percent"], status["sampling"]["allowed_percent"]
    return Cost(1e9 * faults / work_ns, status["lost"], 100 * daemon_ns / work_ns, 100 * bare_ns / work_ns,
                parts["counting"] / busy_cpus, (parts["stacks"] + parts["timing"] + parts["mapping_calls"]) / busy_cpus,
                100 * (statistics.mean(watched) / statistics.mean(plain) - 1))


def row(name: str, costs: list[Cost]) -> list[str]:
    return [name, f"{statistics.median(cost.faults_a_second for cost in costs):,.0f}",
            f"{sum(cost.lost for cost in costs):,}",
            *(spread([getattr(cost, f"{part}_percent") for cost in costs], digits)
              for part, digits in [("processes", 2), ("bare_count", 2), ("counting", 1), ("sampling", 2)]),
            spread([cost.slowdown_percent + cost.processes_percent for cost in costs])]


def main() -> None:
    parser = option_parser(__doc__)
    parser.set_defaults(rounds=3)
    options = parser.parse_args()
    results = interleave({name: functools.partial(measure, script) for name, script in WORK.items()
                          if re.search(options.only, name)}, options.rounds)
    print(f"Percent of the work's CPU time: medians of {options.rounds} rounds, with quartiles.\n")
    print_table(["work", "faults a CPU second", "lost", "faultd's processes", "the same with --capture sites",
                 "counting in the kernel", "sampling in the kernel", "in all, by timing the work"],
                [row(name, costs) for name, costs in results.items()])


if __name__ == "__main__":
    main()
