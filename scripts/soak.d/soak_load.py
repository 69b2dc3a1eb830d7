"""What the soak does to the daemon. Each kind of load runs in threads until its `with` block ends."""
import collections
import concurrent.futures
import contextlib
import json
import os
import pathlib
import random
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from support.paths import program
from support.process import children, is_named, stat_fields
from support.workload import Workload

BATCH = 100
STORM_SECONDS, CALM_SECONDS = 3, 12
MEAN_CLIENT_PAUSE = 20
MEAN_KILL_PAUSE = 5
SOCKET_PATIENCE = 600

# (weight, method, query)
CALLS: list[tuple[float, str, dict[str, Any]]] = [
    (60, "Status", {}),
    (20, "Report", {"since": "2s", "by": ["comm", "function"], "limit": 20}),
    (10, "Report", {"limit": 20}),
    (4, "Follow", {"comm": "sh"}),
    (2, "Export", {"since": "10s", "comm": "fault_loop"}),
    (0.2, "Report", {"since": "1h", "by": ["comm"]}),
]

Tally = collections.Counter[str]
Task = Callable[[threading.Event], None]


@contextlib.contextmanager
def running(tasks: list[Task]) -> Iterator[None]:
    stop = threading.Event()
    with concurrent.futures.ThreadPoolExecutor(len(tasks)) as pool:
        futures = [pool.submit(task, stop) for task in tasks]
        try:
            yield
        finally:
            stop.set()
    for future in futures:
        future.result()


class Programs:
    """The watched processes. They are started before the daemon and take no fault between their steps."""

    def __init__(self, stack: contextlib.ExitStack, cgroup: Any, tally: Tally) -> None:
        script = f'while echo ready; read -r _; do for _ in $(seq {BATCH}); do "$0" 20 >/dev/null 0<&-; done; done'
        self.spawner = stack.enter_context(Workload("sh", "-c", script, program("touch"), cgroup=cgroup))
        self.stormers = [stack.enter_context(Workload("fault_loop", 12, 50000, cgroup=cgroup)) for _ in range(2)]
        self.tally = tally

    def kernel_count(self) -> int:
        """Minor and major faults, with those of the children that have been waited for."""
        return sum(int(field) for each in (self.spawner, *self.stormers) for field in stat_fields(each.pid)[7:11])

    def tasks(self, processes_a_second: float) -> list[Task]:
        def spawn(stop: threading.Event) -> None:
            due = time.monotonic()
            while not stop.wait(max(due - time.monotonic(), 0)):
                self.spawner.step()
                self.tally["processes"] += BATCH
                due += BATCH / processes_a_second

        def storm(stormer: Any) -> Task:
            def task(stop: threading.Event) -> None:
                while not stop.is_set():
                    end = time.monotonic() + STORM_SECONDS
                    while time.monotonic() < end:
                        stormer.step()
                    stop.wait(CALM_SECONDS)
            return task

        return [spawn, *map(storm, self.stormers)]


def read_reply(connection: socket.socket) -> str:
    """Reads to the last message of an answer, and says how it went."""
    rest = b""
    while chunk := connection.recv(1 << 20):
        *messages, rest = (rest + chunk).split(b"\0")
        if messages and b'"continues":true' not in messages[-1][-30:] + messages[-1][:30]:
            reply = json.loads(messages[-1])
            return str(reply.get("error", "answers"))
    raise ConnectionResetError


def converse(path: pathlib.Path, stop: threading.Event, dice: random.Random, tally: Tally) -> None:
    """Asks on one connection until it has a reason to hang up."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(SOCKET_PATIENCE)
        connection.connect(str(path))
        while not stop.wait(dice.expovariate(1 / MEAN_CLIENT_PAUSE)):
            [(_, method, query)] = dice.choices(CALLS, [call[0] for call in CALLS])
            connection.sendall(json.dumps({"method": f"io.faultd.{method}", "more": method in ("Export", "Follow"),
                                           "parameters": {"query": query} if query else {}}).encode() + b"\0")
            if method == "Follow" or dice.random() < 0.05:
                stop.wait(dice.random())
                tally["hang-ups"] += 1
                return
            tally[read_reply(connection)] += 1


def client(path: pathlib.Path, seed: int, tally: Tally) -> Task:
    def task(stop: threading.Event) -> None:
        dice = random.Random(seed)
        while not stop.is_set():
            try:
                converse(path, stop, dice, tally)
            except (ConnectionError, FileNotFoundError):
                tally["broken connections"] += 1
                stop.wait(0.5)
    return task


def kill_child(parent: int, name: str) -> bool:
    """Kills a descendant of that name. The pidfd makes sure that the number is still that process's."""
    for pid in children(parent):
        with contextlib.suppress(ProcessLookupError, FileNotFoundError), contextlib.ExitStack() as stack:
            handle = os.pidfd_open(pid)
            stack.callback(os.close, handle)
            if int(stat_fields(pid)[1]) != parent:
                continue
            if is_named(pid, name):
                signal.pidfd_send_signal(handle, signal.SIGKILL)
                return True
            if kill_child(pid, name):
                return True
    return False


def killer(daemon_pid: int, seed: int, tally: Tally) -> Task:
    def task(stop: threading.Event) -> None:
        dice = random.Random(seed)
        while not stop.wait(dice.expovariate(1 / MEAN_KILL_PAUSE)):
            name = dice.choice(["faultd-symbols", "faultd-answer", "faultd-save", "faultd-compact"])
            deadline = time.monotonic() + MEAN_KILL_PAUSE
            while not (killed := kill_child(daemon_pid, name)) and time.monotonic() < deadline:
                stop.wait(dice.uniform(0, 0.1))
            tally[f"killed {name}"] += killed
    return task
