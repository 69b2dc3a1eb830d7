#!/usr/bin/python3
"""How far the answers at the defaults are from exact ones, on real programs that two daemons watch at once."""
import collections
import functools
import re
import statistics
from typing import Any

from harness.rounds import interleave, option_parser, print_table
from harness.tracers import private_daemon, service
from harness.work import WORK, run_for
from support.cgroup import Cgroup

KEYS = ["mapping", "function", "cause", "caller"]
WINDOWS: dict[str, list[str]] = {"live": [], "history": ["--since", "1h"]}
EXACT = ["--budget", "0", "--max-memory", "2G", "--ring-size", "32M"]


def counts(daemon: Any, key: str, window: list[str]) -> collections.Counter[str]:
    found: collections.Counter[str] = collections.Counter()
    for row in daemon.ctl.rows("report", "--by", key, "-n", 0, *window):
        found[str(row[key])] += row["count"]
    return found


def measure(script: str, seconds: float) -> dict[str, float]:
    """For each key and window, the percent of all faults that would have to move to another row."""
    with Cgroup() as cgroup, service(cgroup) as daemon, private_daemon(*EXACT, cgroup=cgroup) as exact:
        run_for(seconds, script, cgroup)
        assert not daemon.status()["lost"] and not exact.status()["lost"] and not exact.status()["folds"]
        truths = {key: counts(exact, key, []) for key in KEYS}
        return {f"{key}, {name}": 100 * (truths[key] - counts(daemon, key, window)).total() / truths[key].total()
                for key in KEYS for name, window in WINDOWS.items()}


def main() -> None:
    parser = option_parser(__doc__)
    parser.set_defaults(rounds=1)
    parser.add_argument("--seconds", type=float, default=30, help="of each work; default: %(default)s")
    options = parser.parse_args()
    results = interleave({name: functools.partial(measure, script, options.seconds) for name, script in WORK.items()
                          if re.search(options.only, name)}, options.rounds)
    columns = [f"{key}, {name}" for key in KEYS for name in WINDOWS]
    print(f"Percent of the faults that are in another row than they belong in: medians of {options.rounds} rounds.\n")
    print_table(["work", *columns], [[name, *(f"{statistics.median(one[column] for one in rounds):.1f}"
                                              for column in columns)] for name, rounds in results.items()])


if __name__ == "__main__":
    main()
