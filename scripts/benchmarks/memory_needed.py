#!/usr/bin/python3
"""memory_needed against the least limit that takes nine in ten refaults away, in the test VM."""
import argparse
import contextlib
import itertools
import os
import re
import sys

from harness.rounds import print_table
from support.memory_limit import Limits
from support.page_cache import MIB
from support.paths import IN_VM, ROOT

STEP = 0.97


def measure(limits: Limits, kind: str, pattern: str, size: int, limit: int) -> list[str]:
    with limits.start(kind, pattern, size) as workload:
        before = workload.read_back_at(limit, rounds=5)
        needed = least = workload.finding()["memory_needed"]
        if not needed:
            return [kind, pattern, "none", "", "", ""]
        after = workload.read_back_at(needed, rounds=7)
        while workload.read_back_at(least * STEP, rounds=2) <= before / 10:
            least *= STEP
    return [kind, pattern, f"{needed / MIB:.0f}", f"{100 - 100 * after / before:.1f}%", f"{least / MIB:.1f}",
            f"{needed / least:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernel", default="6.12", help="default: %(default)s")
    parser.add_argument("--size", type=int, default=48, metavar="MIB", help="of the data; default: %(default)s")
    parser.add_argument("--limit", type=int, default=16, metavar="MIB", help="at first; default: %(default)s")
    parser.add_argument("--only", default="", metavar="REGEX", help="measure only the rows that match")
    options = parser.parse_args()
    if not IN_VM:
        vm = str(ROOT / "scripts/vm")
        os.execv(vm, [vm, "--kernel", options.kernel, "env", f"PYTHONPATH={ROOT}/tests", os.path.abspath(__file__),
                      *sys.argv[1:]])
    with contextlib.ExitStack() as cleanup:
        limits = Limits(cleanup)
        rows = [measure(limits, kind, pattern, options.size * MIB, options.limit * MIB)
                for kind, pattern in itertools.product(["thrashing", "swap"], ["loop", "uniform", "skewed"])
                if re.search(options.only, f"{kind} {pattern}")]
    print_table(["finding", "pattern", "advised MiB", "refaults gone", "least MiB", "ratio"], rows)


if __name__ == "__main__":
    main()
