#!/usr/bin/python3
"""Nanoseconds added to a page fault at each capture level, beside bpftrace and perf."""
import functools
import re
import statistics
from collections.abc import Callable

from harness.loop import Measurement, measure
from harness.rounds import interleave, option_parser, print_table, spread
from harness.tracers import Tracer, bpftrace, faultd, perf_record

BY_IP, PERF_DATA = "bpftrace, by PID and IP", "perf record -d"
STACK_SHAPES = {"12 frames": (12, False), "60 frames over 16 KiB": (60, True)}


def capturing(level: str) -> Tracer:
    return lambda pid: faultd(pid, "--capture", level, "--budget", "0")


def cases(count: int) -> dict[str, Callable[[], Measurement]]:
    def case(tracer: Tracer, frames: int = 12, wide: bool = False, peer: bool = False) -> Callable[[], Measurement]:
        return functools.partial(measure, tracer, count, frames, wide, frame_pointers=peer)

    table = {
        "faultd sites": case(capturing("sites")),
        BY_IP: case(lambda pid: bpftrace(pid, "args->ip")),
        "faultd timing": case(capturing("timing")),
        PERF_DATA: case(lambda pid: perf_record(pid, "-d")),
    }
    for name, (frames, wide) in STACK_SHAPES.items():
        table[f"faultd stacks, {name}"] = case(capturing("stacks"), frames, wide)
        table[f"bpftrace ustack, {name}"] = case(lambda pid: bpftrace(pid, "ustack"), frames, wide, peer=True)
        table[f"perf record -g, {name}"] = case(lambda pid: perf_record(pid, "-g"), frames, wide, peer=True)
    table["faultd defaults"] = case(lambda pid: faultd(pid, "--budget", "1"))
    return table


def print_ratios(added: dict[str, float]) -> None:
    comparisons = [("faultd sites", [BY_IP]), ("faultd sites", [PERF_DATA]), ("faultd timing", [PERF_DATA])]
    comparisons += [(f"faultd stacks, {name}", [f"bpftrace ustack, {name}", f"perf record -g, {name}"])
                    for name in STACK_SHAPES]
    rows = []
    for ours, peers in comparisons:
        if added.keys() >= {ours, *peers}:
            peer = min(peers, key=added.__getitem__)
            rows.append([ours, peer, f"{added[ours] / added[peer]:.2f}" if added[peer] > 0 else "lost in noise"])
    print_table(["ours", "the cheaper peer", "ratio of added ns"], rows)


def main() -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--faults", type=int, default=50000, help="in one timed run; default: %(default)s")
    options = parser.parse_args()
    chosen = {name: case for name, case in cases(options.faults).items() if re.search(options.only, name)}
    if not chosen:
        parser.error("--only matches no row")
    results = interleave(chosen, options.rounds)

    plain = [run.plain_ns for runs in results.values() for run in runs]
    print(f"A plain fault: {spread(plain)} ns. Medians of {options.rounds} rounds, with quartiles.\n")
    print_table(["tracer", "added ns a fault", "times slower", "tracer's CPU, ns a fault", "missing, worst round"], [
        [name, spread([run.added_ns for run in runs]),
         f"{statistics.median(1 + run.added_ns / run.plain_ns for run in runs):.2f}",
         spread([run.tracer_ns for run in runs]), f"{max(run.missing for run in runs):.4%}"]
        for name, runs in results.items()])
    print_ratios({name: statistics.median(run.added_ns for run in runs) for name, runs in results.items()})


if __name__ == "__main__":
    main()
