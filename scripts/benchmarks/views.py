#!/usr/bin/python3
"""With 100,000 distinct stacks: how long top takes to redraw, and the HTML report to open."""
import contextlib
import functools
import os
import pathlib
import pty
import re
import select
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any

from harness.rounds import interleave, option_parser, print_table, spread
from harness.tracers import private_daemon
from support.browser import Browser
from support.paths import FAULTCTL, TIMEOUT, words
from support.workload import Workload

QUIET_SECONDS = 0.2
# A key that prepares, and the key that is timed. A sort fetches the list anew, and a refresh the header too.
KEYS = {"move": (b"j", b"k"), "sort": (b"t", b"c"), "refresh": (b"2", b"1")}

# Milliseconds on the clock, and of CPU time.
Cost = tuple[float, float]


def last_output(terminal: int) -> float:
    """The time of the last byte before the terminal falls quiet."""
    assert select.select([terminal], [], [], TIMEOUT)[0], "top drew nothing"
    is_waiting = False
    while True:
        text = os.read(terminal, 1 << 16)
        last = time.monotonic()
        is_waiting = b"WAIT" in text or (is_waiting and b"LIVE" not in text)
        if not select.select([terminal], [], [], TIMEOUT if is_waiting else QUIET_SECONDS)[0]:
            return last


def cpu_ms(pids: list[int]) -> float:
    """Their own time, and in coarser ticks that of their ended children: the daemon forks for each answer."""
    total = 0.0
    for folder in (pathlib.Path(f"/proc/{pid}") for pid in pids):
        children = (folder / "stat").read_text().rpartition(")")[2].split()[13:15]
        total += int((folder / "schedstat").read_text().split()[0]) / 1e6
        total += sum(map(int, children)) * 1000 / os.sysconf("SC_CLK_TCK")
    return total


def press(terminal: int, pids: list[int], first: bytes, second: bytes) -> Cost:
    """From the second key to the end of the new frame."""
    os.write(terminal, first)
    last_output(terminal)
    cpu, start = cpu_ms(pids), time.monotonic()
    os.write(terminal, second)
    return (last_output(terminal) - start) * 1000, cpu_ms(pids) - cpu


@contextlib.contextmanager
def running_top(*arguments: Any) -> Iterator[tuple[int, int]]:
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "160", "LINES": "50"}
    with subprocess.Popen(words([FAULTCTL, "top", "-d", 3600, *arguments]), stdin=theirs, stdout=theirs,
                          env=environment) as process:
        try:
            last_output(ours)
            yield ours, process.pid
        finally:
            process.terminate()
    os.close(ours)
    os.close(theirs)


def open_page(browser: Any, page: pathlib.Path) -> Cost:
    """The CPU time is that of the page's own thread."""
    browser.call("Performance.disable")
    browser.call("Performance.enable", timeDomain="threadTicks")
    start = time.monotonic()
    browser.open(page)
    browser.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    elapsed = time.monotonic() - start
    metrics = {metric["name"]: metric["value"] for metric in browser.call("Performance.getMetrics")["metrics"]}
    assert browser.texts("#flame div") and not browser.errors
    return elapsed * 1000, metrics["TaskDuration"] * 1000


def timed(action: Callable[[], Any]) -> Cost:
    start, cpu = time.monotonic(), sum(os.times()[2:4])
    action()
    return (time.monotonic() - start) * 1000, (sum(os.times()[2:4]) - cpu) * 1000


def main() -> None:
    parser = option_parser(__doc__)
    parser.set_defaults(rounds=5)
    parser.add_argument("--stacks", type=int, default=100000, help="default: %(default)s")
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        folder = pathlib.Path(stack.enter_context(tempfile.TemporaryDirectory()))
        snapshot, page = folder / "stacks.faultd", folder / "report.html"
        workload = stack.enter_context(Workload("branches", options.stacks))
        daemon = stack.enter_context(private_daemon("--budget", "0", "--max-memory", "512M", pid=workload.pid))
        workload.step()
        daemon.ctl.run("snapshot", "-o", snapshot)
        write_page = functools.partial(daemon.ctl.run, "report", snapshot, "-o", page)
        write_page()
        stacks = daemon.ctl.json("report", snapshot, "--by", "stack", "-n", 1)["row_count"]
        print(f"{stacks:,} distinct stacks; the report has {page.stat().st_size / 2**20:.1f} MiB\n")
        cases: dict[str, Callable[[], Cost]] = {}
        for source, arguments in (("daemon", ["--socket", daemon.socket]), ("file", [snapshot])):
            for view in ("processes", "sites", "stacks"):
                terminal, pid = stack.enter_context(running_top(*arguments, "--view", view))
                for action, keys in KEYS.items():
                    if (view, action) != ("processes", "move"):  # There is only one.
                        cases[f"top, {source}, {view}: {action}"] = functools.partial(
                            press, terminal, [pid, daemon.pid], *keys)
        cases["report: write"] = functools.partial(timed, write_page)
        cases["report: open"] = functools.partial(open_page, stack.enter_context(Browser(folder)), page)
        results = interleave({name: case for name, case in cases.items() if re.search(options.only, name)},
                             options.rounds)
    print_table(["what", "ms: median (quartiles)", "CPU ms"],
                [[name, *map(spread, zip(*costs))] for name, costs in results.items()])


if __name__ == "__main__":
    main()
