#!/usr/bin/python3
"""How near the default budget's estimates come to the truth, for code with a strict period."""
from harness.rounds import option_parser, print_table, spread
from harness.tracers import private_daemon
from support.scenarios import DISK
from support.workload import Workload

FAULTS = 1000000
TRUE_SHARE = 25


def measure() -> tuple[float, float, float]:
    with (Workload("storm", FAULTS, cwd=DISK) as storm, private_daemon("--budget", "1", pid=storm.pid) as daemon):
        storm.step()
        status = daemon.status()
        seldom = sum(daemon.ctl.counts("function", "--under", "seldom").values())
    sampling = status["sampling"]
    return (abs(100 * seldom / FAULTS - TRUE_SHARE), 100 * (1 - sampling["sampled_faults"] / status["faults"]),
            sampling["detail_cost_percent"])


def main() -> None:
    rounds = option_parser(__doc__).parse_args().rounds
    errors, rates, costs = zip(*(measure() for _ in range(rounds)))
    print(f"Medians of {rounds} rounds, with quartiles.\n")
    print_table(["error of a 25% share, points", "the worst", "% of faults with their own detail",
                 "% of a CPU spent on it"],
                [[spread(errors, 2), f"{max(errors):.2f}", spread(rates, 1), spread(costs, 2)]])


if __name__ == "__main__":
    main()
