#!/usr/bin/python3
"""Reading recordings: speed beside Python, pandas and trace-cmd, and memory on 1 GB and 10 GB of text."""
import functools
import json
import pathlib
import random
import re
import statistics
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from typing import NamedTuple

from harness.rounds import interleave, option_parser, print_table
from support.paths import FAULTCTL, ROOT

PAGE = 4096
SITES = 500
THREADS = 16

REGEX_SCRIPT = r'''
import collections, re, sys
line_pattern = re.compile(r"\s*(.+)-(\d+) +\( *(\d+)\) \[\d+\] \S+ +[\d.]+: page_fault_\w+: "
                          r"address=\S+ ip=(\S+) error_code=(\S+)")
counts = collections.Counter()
for line in open(sys.argv[1]):
    if match := line_pattern.match(line):
        counts[match.group(3, 4, 5)] += 1
print(counts.most_common(25))
'''
PANDAS_SCRIPT = r'''
import pandas, sys
rows = pandas.read_csv(sys.argv[1])
print(rows.groupby(["btrace", "kind"]).size().sort_values(ascending=False).head(25))
'''


class Cost(NamedTuple):
    seconds: float
    peak_kib: int


class Input(NamedTuple):
    path: pathlib.Path
    events: int
    peer_name: str
    peer: Sequence[object]
    by: str = "pid,ip,kind"


def measure(command: Sequence[object], feed: bytes = b"", times: int = 0, faults: int | None = None) -> Cost:
    """CPU time and peak memory. GNU time starts the command, so that the peak is not this process's."""
    with tempfile.NamedTemporaryFile("r") as usage:
        with subprocess.Popen(["/usr/bin/time", "-f", "%U %S %M", "-o", usage.name, *map(str, command)],
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE if faults else subprocess.DEVNULL) as child:
            assert child.stdin
            for _ in range(times):
                child.stdin.write(feed)
            output = child.communicate()[0]
        assert child.returncode == 0, command
        assert not faults or json.loads(output)["totals"]["faults"] == faults, "faultctl miscounted"
        user, system, peak = usage.read().split()
    return Cost(float(user) + float(system), int(peak))


def report(path: object, by: str = "pid,ip,kind") -> list[object]:
    return [FAULTCTL, "report", "--by", by, "-n", 25, "--format", "json", path]


def ftrace_lines(count: int) -> bytes:
    choose = random.Random(0)
    lines = []
    for number in range(count):
        thread = choose.randrange(THREADS)
        lines.append(f"{f'worker/{thread}':>16}-{4000 + thread:<7} (   4000) [{thread % 4:03}] d.... "
                     f"{1000 + number / 1e5:12.6f}: page_fault_user: "
                     f"address={0x7f0000000000 + choose.randrange(1 << 32):#x} "
                     f"ip={0x55dae9b90000 + 37 * choose.randrange(SITES):#x} "
                     f"error_code={choose.choice((4, 6, 7)):#x}\n")
    return "".join(lines).encode()


def make_ftrace(folder: pathlib.Path) -> Input:
    path = folder / "trace.txt"
    path.write_bytes(ftrace_lines(100_000) * 20)
    return Input(path, 2_000_000, "Python regex and Counter", [sys.executable, "-c", REGEX_SCRIPT, path])


def make_kona(folder: pathlib.Path) -> Input:
    choose = random.Random(0)
    traces = [[hex(0x400000 + choose.randrange(1 << 20)) for _ in range(8)] for _ in range(SITES)]
    rows = [f"{1700000000 + number // 1000},{choose.choice((0, 1, 3))},{trace[0]},{'|'.join(trace)}|\n"
            for number, trace in enumerate(choose.choices(traces, k=100_000))]
    path = folder / "faults.csv"
    path.write_text("time,kind,ip,btrace\n" + "".join(rows) * 20)
    return Input(path, 2_000_000, "pandas", [sys.executable, "-c", PANDAS_SCRIPT, path], "stack,kind")


def convert(source: pathlib.Path, target: pathlib.Path, version: int, compression: str) -> None:
    subprocess.run(["trace-cmd", "convert", "-i", str(source), "-o", str(target), "--file-version", str(version),
                    "--compression", compression], check=True, capture_output=True)


def make_trace_dat(folder: pathlib.Path, repeats: int = 2000, version: int = 7) -> Input:
    """A real recording whose last CPU's pages (931 faults) repeat, each time a second later."""
    long, path = folder / "long.dat", folder / "trace.dat"
    convert(ROOT / "tests/recordings/samples/tables.dat", long, 6, "none")
    content = bytearray(long.read_bytes())
    entry = content.rindex(b"flyrecord\0") + len("flyrecord\0") + 16
    offset, size = struct.unpack_from("<QQ", content, entry)
    struct.pack_into("<Q", content, entry + 8, size * repeats)
    pages = content[offset:offset + size]
    with long.open("wb") as file:
        file.write(content[:offset])
        for _ in range(repeats):
            file.write(pages)
            for page in range(0, size, PAGE):
                struct.pack_into("<Q", pages, page, struct.unpack_from("<Q", pages, page)[0] + 10**9)
    if version == 7:
        convert(long, path, 7, "zstd")
    else:
        long.rename(path)
    return Input(path, 931 * repeats + 1, "trace-cmd report", ["trace-cmd", "report", "-i", path])


def compare(name: str, source: Input, rounds: int) -> list[str]:
    costs = interleave({"ours": lambda: measure(report(source.path, source.by), faults=source.events),
                        "peer": lambda: measure(source.peer)}, rounds)
    ours, peer = (statistics.median(cost.seconds for cost in costs[side]) for side in ("ours", "peer"))
    ratios = [theirs.seconds / own.seconds for own, theirs in zip(costs["ours"], costs["peer"])]
    return [name, f"{source.events / ours / 1e6:.1f}", f"{ours:.2f}", source.peer_name, f"{peer:.2f}",
            f"{statistics.median(ratios):.1f} ({min(ratios):.1f} to {max(ratios):.1f})"]


def text_memory(gigabytes: int, _: pathlib.Path) -> Cost:
    block = ftrace_lines(100_000)
    times = gigabytes * 10**9 // len(block) + 1
    return measure(report("-"), block, times, faults=100_000 * times)


def trace_dat_memory(folder: pathlib.Path) -> Cost:
    source = make_trace_dat(folder, repeats=28_000, version=6)
    assert source.path.stat().st_size >= 10**9
    return measure(report(source.path), faults=source.events)


def main() -> None:
    parser = option_parser(__doc__)
    parser.set_defaults(rounds=5)
    options = parser.parse_args()
    speeds: dict[str, Callable[[pathlib.Path], Input]] = {
        "ftrace text": make_ftrace, "trace.dat": make_trace_dat, "Kona CSV": make_kona}
    memories: dict[str, Callable[[pathlib.Path], Cost]] = {
        "1 GB of text, piped": functools.partial(text_memory, 1),
        "10 GB of text, piped": functools.partial(text_memory, 10),
        "1 GB version 6 file": trace_dat_memory}
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        print_table(["input", "million events/s", "CPU s", "peer", "peer's CPU s", "times as fast"],
                    [compare(row, make(folder), options.rounds)
                     for row, make in speeds.items() if re.search(options.only, row)])
        print_table(["input", "peak MiB"], [[row, f"{run(folder).peak_kib / 1024:.1f}"]
                                            for row, run in memories.items() if re.search(options.only, row)])


if __name__ == "__main__":
    main()
