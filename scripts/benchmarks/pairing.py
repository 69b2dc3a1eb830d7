#!/usr/bin/python3
"""The CPU time of pairing 1 and 10 million hypercalls; the second may be at most 12 times the first."""
import functools
import re
import statistics
import subprocess
import sys

from harness.rounds import interleave, option_parser, print_table, spread
from support.paths import BUILD, WORKLOADS

SIZES = [1_000_000, 10_000_000]
MOST_RATIO = 12


def pair(shape: str, count: int) -> float:
    """Milliseconds, in a new process each time, so that neither size finds its memory ready."""
    cpu_ns, calls = map(int, subprocess.check_output([WORKLOADS / "bench_pairing", shape, str(count)]).split())
    assert calls > 0.47 * count if shape == "typical" else calls == 0
    return cpu_ns / 1e6


def main() -> int:
    parser = option_parser(__doc__)
    parser.set_defaults(rounds=7)
    options = parser.parse_args()
    subprocess.run(["cmake", "--build", BUILD, "--target", "bench_pairing"], check=True, stdout=subprocess.DEVNULL)
    rows, ratios = [], []
    for shape in filter(re.compile(options.only).search, ["typical", "unmatched"]):
        small, large = interleave({str(size): functools.partial(pair, shape, size) for size in SIZES},
                                  options.rounds).values()
        ratios.append(statistics.median(large) / statistics.median(small))
        rows.append([shape, spread(small), spread(large), f"{ratios[-1]:.1f}"])
    print_table(["log", "1 million, ms", "10 million, ms", "ratio"], rows)
    return max(ratios, default=0) > MOST_RATIO


if __name__ == "__main__":
    sys.exit(main())
