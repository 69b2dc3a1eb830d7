#!/usr/bin/python3
"""The CPU time of pairing 1 and 10 million hypercalls; the second may be at most 12 times the first."""
import re
import statistics
import subprocess
import sys

from harness.rounds import option_parser, print_table, spread
from support.paths import BUILD, WORKLOADS

MOST_RATIO = 12


def main() -> int:
    parser = option_parser(__doc__)
    parser.set_defaults(rounds=5)
    options = parser.parse_args()
    subprocess.run(["cmake", "--build", BUILD, "--target", "bench_pairing"], check=True, stdout=subprocess.DEVNULL)
    rows, ratios = [], []
    for shape in filter(re.compile(options.only).search, ["typical", "unmatched"]):
        output = subprocess.check_output([WORKLOADS / "bench_pairing", shape, str(options.rounds)])
        milliseconds = [int(word) / 1e6 for word in output.split()]
        small, large = milliseconds[::2], milliseconds[1::2]
        ratios.append(statistics.median(ten / one for one, ten in zip(small, large)))
        rows.append([shape, spread(small), spread(large), f"{ratios[-1]:.1f}"])
    print_table(["log", "1 million, ms", "10 million, ms", "ratio"], rows)
    return max(ratios, default=0) > MOST_RATIO


if __name__ == "__main__":
    sys.exit(main())
