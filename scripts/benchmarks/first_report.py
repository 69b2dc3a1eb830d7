#!/usr/bin/python3
"""From the end of a recording to a named report: faultctl run against perf report."""
import functools
import pathlib
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

from harness.rounds import interleave, option_parser, print_table, spread
from support.paths import FAULTCTL, ROOT, program, words

CHURN = "import json\nfor _ in range(40): json.dumps([{'id': i, 'body': 'x' * 900} for i in range(4000)]).encode()"
SOURCES = sorted((ROOT / "lib/base").glob("*.c"))

# The command, a name that the report must have, and how perf can get its stacks.
WORKLOADS: dict[str, tuple[list[Any], str, list[str]]] = {
    "fault loop": ([program("touch"), 2000, 100], "touch_pages", ["fp"]),
    "Python churn": ([sys.executable, "-c", CHURN], "__mem", ["fp", "dwarf"]),
    "C build": (["gcc", "-O2", "-D_GNU_SOURCE", f"-I{ROOT}/include", "-c", *SOURCES], "__mem", ["fp", "dwarf"]),
}


def faultd_ms(folder: pathlib.Path, command: list[Any], name: str) -> float:
    """From the workload's last act until the report's last line. The daemon's teardown comes after that."""
    marked = ["sh", "-c", '"$@" >/dev/null && date +%s.%N', "sh", *command]
    with subprocess.Popen(words([FAULTCTL, "run", "--", *marked]), cwd=folder, stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert process.stdout and process.stderr
        lines = [(time.time(), line) for line in process.stderr]
        report = "".join(line for _, line in lines)
        assert name in report and " 0 lost" in report, report
        return (lines[-1][0] - float(process.stdout.read())) * 1000


def perf_ms(folder: pathlib.Path, data: pathlib.Path, name: str) -> float:
    """Leaves out the time that perf record takes to finish its file."""
    start = time.monotonic()
    report = subprocess.run(words(["perf", "report", "-i", data, "--stdio"]), cwd=folder, check=True,
                            capture_output=True, text=True).stdout
    assert name in report
    return (time.monotonic() - start) * 1000


def main() -> None:
    options = option_parser(__doc__).parse_args()
    cases: dict[str, Callable[[], float]] = {}
    with tempfile.TemporaryDirectory() as temporary:
        folder = pathlib.Path(temporary)
        for title, (command, name, unwinders) in WORKLOADS.items():
            if not re.search(options.only, title):
                continue
            cases[f"{title}: faultctl run"] = functools.partial(faultd_ms, folder, command, name)
            for unwinder in unwinders:
                data = folder / f"{title} {unwinder}.data"
                subprocess.run(words(["perf", "record", "-e", "page-faults", "-c1", "--call-graph", unwinder, "-N",
                                      "-o", data, *command]), cwd=folder, check=True, stdin=subprocess.DEVNULL,
                               capture_output=True)
                cases[f"{title}: perf report, {unwinder}"] = functools.partial(perf_ms, folder, data, name)
        # Unwinding a compiler's stacks takes perf most of a minute, so that is done once.
        for case in cases.keys() & {"C build: perf report, dwarf"}:
            cases[case] = functools.cache(cases[case])
        results = interleave(cases, options.rounds)
    medians = {case: statistics.median(times) for case, times in results.items()}
    print_table(["what", "ms: median (quartiles)", "times faultctl's"],
                [[case, spread(times), f"{medians[case] / medians[case.split(':')[0] + ': faultctl run']:.1f}"]
                 for case, times in results.items()])


if __name__ == "__main__":
    main()
