#!/usr/bin/python3
"""What metrics and greedy unprivileged clients cost the daemon while one thread faults flat out."""
import contextlib
import functools
import multiprocessing
import pathlib
import re
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from typing import Any

from harness.rounds import interleave, option_parser, print_table, spread
from support import paths, varlink
from support.daemon import Daemon
from support.prometheus import get
from support.users import ALICE, as_user
from support.workload import Workload

SECONDS = 2


def scrape_every_second(daemon: Any) -> None:
    address = daemon.status()["metrics_address"]
    while get(address, "/metrics"):
        time.sleep(1)


def follow(daemon: Any) -> None:
    clients = [varlink.connect(daemon, ALICE) for _ in range(8)]
    for client in clients:
        client.sendall(varlink.request("Follow", more=True))
    while all(client.recv(1 << 22) for client in clients):
        pass


def ask(daemon: Any) -> None:
    clients = [varlink.connect(daemon, ALICE) for _ in range(128)]
    while True:
        for client in clients:
            client.sendall(varlink.request("Report"))
        for client in clients:
            varlink.reply(client)


def measure(options: list[str], client: Callable[[Any], None] | None) -> tuple[float, int, float]:
    """The main process's nanoseconds a fault, the faults lost, and the milliseconds of root's report."""
    with contextlib.ExitStack() as stack:
        folder = pathlib.Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)
        program = shutil.copy(paths.program("fault_loop"), folder)
        loop = stack.enter_context(Workload(program, 12, 100000, prefix=as_user(ALICE)))
        daemon = stack.enter_context(Daemon(folder / "socket", "--budget", "0", *options, pid=loop.pid))
        loop.step()
        daemon.ctl.run("report")
        if client:
            process = multiprocessing.Process(target=client, args=[daemon])
            process.start()
            stack.callback(process.kill)
        start, deadline = daemon.status(), time.monotonic() + SECONDS
        while time.monotonic() < deadline:
            loop.step()
        end, asked = daemon.status(), time.monotonic()
        daemon.ctl.run("report")
        waited_ms = (time.monotonic() - asked) * 1000
        assert not client or process.is_alive()
    return (end["cpu_ns"] - start["cpu_ns"]) / (end["faults"] - start["faults"]), end["lost"], waited_ms


def main() -> None:
    parser = option_parser(__doc__)
    parser.set_defaults(rounds=7)
    options = parser.parse_args()
    cases = {"none": functools.partial(measure, [], None),
             "a scrape every second": functools.partial(measure, ["--metrics-listen", "127.0.0.1:0"],
                                                        scrape_every_second),
             "8 unprivileged followers": functools.partial(measure, [], follow),
             "128 unprivileged clients asking": functools.partial(measure, [], ask)}
    results = interleave({name: case for name, case in cases.items() if re.search(options.only, name)}, options.rounds)
    print_table(["clients", "main process, ns a fault", "faults lost, all rounds", "root's report, ms"],
                [[name, spread([row[0] for row in rows]), f"{sum(row[1] for row in rows):,}",
                  f"{statistics.median(row[2] for row in rows):.0f}"] for name, rows in results.items()])


if __name__ == "__main__":
    main()
