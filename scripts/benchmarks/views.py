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

QUIET_SECONDS = 0.5


def last_output(terminal: int) -> float:
    """The time of the last byte before the terminal falls quiet."""
    assert select.select([terminal], [], [], TIMEOUT)[0], "top drew nothing"
    while True:
        os.read(terminal, 1 << 16)
        last = time.monotonic()
        if not select.select([terminal], [], [], QUIET_SECONDS)[0]:
            return last


def press(terminal: int, first: bytes, second: bytes) -> float:
    """The mean for two keys that undo each other, in milliseconds from the key to the end of the new frame."""
    total = 0.0
    for key in (first, second):
        start = time.monotonic()
        os.write(terminal, key)
        total += last_output(terminal) - start
    return total * 1000 / 2


@contextlib.contextmanager
def running_top(*arguments: Any) -> Iterator[int]:
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "160", "LINES": "50"}
    with subprocess.Popen(words([FAULTCTL, "top", "-d", 3600, *arguments]), stdin=theirs, stdout=theirs,
                          env=environment) as process:
        try:
            last_output(ours)
            yield ours
        finally:
            process.terminate()
    os.close(ours)
    os.close(theirs)


def open_page(browser: Any, page: pathlib.Path) -> float:
    start = time.monotonic()
    browser.open(page)
    browser.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    elapsed = time.monotonic() - start
    assert browser.texts("#flame div") and not browser.errors
    return elapsed * 1000


def timed(action: Callable[[], Any]) -> float:
    start = time.monotonic()
    action()
    return (time.monotonic() - start) * 1000


def main() -> None:
    parser = option_parser(__doc__)
    parser.set_defaults(rounds=5)
    parser.add_argument("--stacks", type=int, default=100000, help="default: %(default)s")
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        folder = pathlib.Path(stack.enter_context(tempfile.TemporaryDirectory()))
        snapshot, page = folder / "stacks.faultd", folder / "report.html"
        workload = stack.enter_context(Workload("branches", options.stacks))
        daemon = stack.enter_context(private_daemon("--max-memory", "512M", pid=workload.pid))
        workload.step()
        daemon.ctl.run("snapshot", "-o", snapshot)
        write_page = functools.partial(daemon.ctl.run, "report", snapshot, "-o", page)
        write_page()
        stacks = daemon.ctl.json("report", snapshot, "--by", "stack", "-n", 1)["row_count"]
        print(f"{stacks:,} distinct stacks; the report has {page.stat().st_size / 2**20:.1f} MiB\n")
        cases: dict[str, Callable[[], float]] = {}
        for source, arguments in (("daemon", ["--socket", daemon.socket]), ("file", [snapshot])):
            for view in ("sites", "stacks"):
                terminal = stack.enter_context(running_top(*arguments, "--view", view))
                cases[f"top, {source}, {view}: move"] = functools.partial(press, terminal, b"j", b"k")
                cases[f"top, {source}, {view}: sort"] = functools.partial(press, terminal, b"t", b"c")
                cases[f"top, {source}, {view}: all anew"] = functools.partial(press, terminal, b"[", b"l")
        cases["report: write"] = functools.partial(timed, write_page)
        cases["report: open"] = functools.partial(open_page, stack.enter_context(Browser(folder)), page)
        results = interleave({name: case for name, case in cases.items() if re.search(options.only, name)},
                             options.rounds)
    print_table(["what", "ms: median (quartiles)"], [[name, spread(times)] for name, times in results.items()])


if __name__ == "__main__":
    main()
