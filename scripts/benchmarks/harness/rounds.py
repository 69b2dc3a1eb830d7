"""Interleaved rounds, and their medians as a table."""
import argparse
import random
import statistics
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

Result = TypeVar("Result")


def option_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--rounds", type=int, default=15, help="default: %(default)s")
    parser.add_argument("--only", default="", metavar="REGEX", help="measure only the rows that match")
    return parser


def interleave(cases: Mapping[str, Callable[[], Result]], rounds: int) -> dict[str, list[Result]]:
    """Runs each case once a round, in a new order each time, so that a noisy minute falls on all of them."""
    results: dict[str, list[Result]] = {name: [] for name in cases}
    order = random.Random(0)
    for number in range(rounds):
        if sys.stderr.isatty():
            print(f"round {number + 1} of {rounds}", end="\r", file=sys.stderr)
        for name in order.sample(list(cases), len(cases)):
            results[name].append(cases[name]())
    return results


def spread(values: Sequence[float], digits: int = 0) -> str:
    """The median, and the first and third quartile."""
    low, median, high = statistics.quantiles(values, method="inclusive") if len(values) > 1 else [values[0]] * 3
    return f"{median:,.{digits}f} ({low:,.{digits}f} to {high:,.{digits}f})"


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Markdown, ready for docs/performance.md."""
    widths = [max(map(len, column)) for column in zip(header, *rows)]
    for row in [header, ["-" * width for width in widths], *rows]:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths)) + " |")
    print()
