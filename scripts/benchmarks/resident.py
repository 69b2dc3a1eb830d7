#!/usr/bin/python3
"""How near `resident` comes, at the default budget, for a stack that holds a tenth of a large process."""
import functools

from harness.rounds import interleave, option_parser, print_table, spread
from harness.tracers import private_daemon
from support.workload import Workload

MEBIBYTES = 1000
PATTERNS = {
    "each block in a mapping of its own": (256,),
    "one mapping, 1 MiB at a turn": (256, "shared"),
    "one mapping, 16 KiB at a turn": (4, "shared"),
}


def measure(pattern: tuple[int | str, ...]) -> tuple[float, float]:
    """The errors of the tenth and of the total, in percent."""
    with (Workload("holders", "large", MEBIBYTES, *pattern) as workload,
          private_daemon("--budget", "1", pid=workload.pid) as daemon):
        workload.step()
        tenth = daemon.ctl.json("resident", "--under", "hold_tenth")["totals"]["resident_bytes"]
        totals = daemon.ctl.json("resident")["totals"]
    return (100 * abs(10 * tenth / (MEBIBYTES << 20) - 1),
            100 * abs(totals["resident_bytes"] / totals["kernel_bytes"] - 1))


def main() -> None:
    parser = option_parser(__doc__)
    parser.set_defaults(rounds=7)
    rounds = parser.parse_args().rounds
    results = interleave({name: functools.partial(measure, pattern) for name, pattern in PATTERNS.items()}, rounds)
    print(f"Medians of {rounds} rounds, with quartiles.\n")
    print_table(["pattern", "error of the tenth, %", "the worst", "the worst total"],
                [[name, spread([tenth for tenth, _ in errors], 1), f"{max(tenth for tenth, _ in errors):.1f}",
                  f"{max(total for _, total in errors):.2f}"] for name, errors in results.items()])


if __name__ == "__main__":
    main()
