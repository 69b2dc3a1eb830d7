#!/usr/bin/python3
"""Each finding's predicted saving, against what following its advice saves."""
import pathlib
import re
import statistics
import tempfile
from typing import Any

from harness.rounds import option_parser, print_table
from support.advice import CASES, Case, follow, measure
from support.faultctl import Faultctl
from support.paths import program
from support.scenarios import DISK

SCALE = 3
PROFILES = 3


def warm_free_memory(case: Case) -> None:
    """A hypervisor may take back free huge pages within seconds, and then their next use is many times slower."""
    if case.finding == "first-touch":
        measure([program("explain_growth"), "huge", 1024])


def predict(case: Case, folder: pathlib.Path) -> Any:
    faultctl = Faultctl(folder / "no.sock")
    assignments = [f"{name}={value}" for name, value in case.environment.items()]
    warm_free_memory(case)
    snapshot = faultctl.profile(folder, "env", *assignments, *case.command(scale=SCALE), cwd=folder)
    return case.row(faultctl.rows("explain", snapshot))


def compare(case: Case, folder: pathlib.Path, rounds: int) -> list[str]:
    rows = [predict(case, folder) for _ in range(PROFILES)]
    if not all(rows):
        return ["no such finding", "", "", "", ""]
    pairs = []
    for _ in range(rounds):
        warm_free_memory(case)
        unfixed = measure(case.command(scale=SCALE), folder, case.environment)
        warm_free_memory(case)
        pairs.append((unfixed, follow(case, rows[0], folder, SCALE)))
    predicted_ns = statistics.median(row["saving_ns"] for row in rows)
    saved_ns = statistics.median(before.wall_ns - after.wall_ns if case.waits else before.cpu_ns - after.cpu_ns
                                 for before, after in pairs)
    return [f"{pairs[0][0].faults:,}", f"{pairs[0][1].faults:,}", f"{predicted_ns / 1e6:,.0f}",
            f"{saved_ns / 1e6:,.0f}", f"{predicted_ns / saved_ns:.2f}"]


def main() -> None:
    options = option_parser(__doc__).parse_args()
    with tempfile.TemporaryDirectory(dir=DISK) as temporary:
        folder = pathlib.Path(temporary)
        print_table(["workload", "finding", "faults", "after", "predicted ms", "saved ms", "ratio"],
                    [[name, case.finding, *compare(case, folder, options.rounds)]
                     for name, case in CASES.items() if re.search(options.only, name)])


if __name__ == "__main__":
    main()
