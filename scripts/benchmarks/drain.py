#!/usr/bin/python3
"""How many CPUs of real work one daemon keeps up with: its time to drain rings that the work has filled."""
import functools
import re

from harness.rounds import interleave, option_parser, print_table, spread
from harness.tracers import service
from harness.work import WORK, run_for
from support.cgroup import Cgroup

WARM_UP_SECONDS, FILLING_SECONDS = 15, 5


def busy_cpus(script: str) -> float:
    """A drain that is never idle finds its caches warm, which stopping it while the rings fill brings about."""
    with Cgroup() as cgroup, service(cgroup, "--ring-size", "64M") as daemon:
        run_for(WARM_UP_SECONDS, script, cgroup)
        before_ns = daemon.status()["cpu_ns"]
        with daemon.paused():
            work_ns = sum(run_for(FILLING_SECONDS, script, cgroup))
        status = daemon.status()
        assert status["lost"] == 0
        return work_ns / float(status["cpu_ns"] - before_ns)


def main() -> None:
    parser = option_parser(__doc__)
    parser.set_defaults(rounds=5, only="C build|fork")
    options = parser.parse_args()
    results = interleave({name: functools.partial(busy_cpus, script) for name, script in WORK.items()
                          if re.search(options.only, name)}, options.rounds)
    print(f"Medians of {options.rounds} rounds, with quartiles.\n")
    print_table(["work", "busy CPUs that fill the drain"], [[name, spread(cpus)] for name, cpus in results.items()])


if __name__ == "__main__":
    main()
