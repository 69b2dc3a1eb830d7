"""Fault storms, short processes, clients and random kills against one faultd, which watches only its own cgroup.

For the first three quarters one daemon runs while its children are killed. In the rest the daemon itself is
killed and stopped, again and again. It prints its figures, and fails if a promise is broken.
"""
import argparse
import contextlib
import dataclasses
import os
import pathlib
import random
import signal
import statistics
import sys
import tempfile
import time
from typing import Any

from soak_load import Programs, Tally, client, killer, running
from support.cgroup import Cgroup
from support.daemon import Daemon

MIB = 1 << 20
EVER = ("--since", "1d")
MOST_SECONDS_LOST = 10
FLAT_BYTES = 2 * MIB


@dataclasses.dataclass
class Sample:
    heap: int
    descriptors: int
    disk: int


class Soak:
    def __init__(self, options: argparse.Namespace, stack: contextlib.ExitStack) -> None:
        self.options, self.stack = options, stack
        self.folder = pathlib.Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="faultd-soak-")))
        self.cgroup = stack.enter_context(Cgroup())
        self.tally: Tally = Tally()
        self.programs = Programs(stack, self.cgroup, self.tally)
        self.dice = random.Random(options.seed)
        self.failures = 0
        self.daemon = self.start()

    def start(self) -> Any:
        self.launched = time.time()
        return self.stack.enter_context(Daemon(
            self.folder / "socket", "--budget", 1, "--state-dir", self.folder / "state",
            "--max-history", self.options.max_history, cgroup=self.cgroup))

    def report(self, name: str, figure: str, holds: bool = True) -> None:
        print(f"{'ok    ' if holds else 'FAILED'} {name:34} {figure}", flush=True)
        self.failures += not holds

    def load(self) -> Any:
        rate = self.options.processes / (self.options.minutes * 60 * 0.7)
        clients = [client(self.daemon.socket, self.dice.getrandbits(32), self.tally)
                   for _ in range(self.options.clients)]
        return [*self.programs.tasks(rate), *clients]

    def sample(self) -> Sample:
        process = pathlib.Path(f"/proc/{self.daemon.pid}")
        fields = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
        return Sample(int(fields["RssAnon"].split()[0]) << 10, len(os.listdir(process / "fd")),
                      sum(path.stat().st_size for path in (self.folder / "state").iterdir()))

    def history_total(self, *window: Any) -> int:
        totals = self.daemon.ctl.json("report", "--by", "kind", *window, timeout=None)["totals"]
        return int(totals["faults"] + totals["lost"] + totals["untraced"])

    def judge_samples(self, samples: list[Sample], status: Any) -> None:
        quarter = len(samples) // 4
        quarters = [samples[start:start + quarter] for start in range(0, 4 * quarter, quarter)]
        heaps = [statistics.median(sample.heap for sample in part) for part in quarters]
        self.report("heap, median of each quarter", ", ".join(f"{heap / MIB:.1f}" for heap in heaps) + " MiB",
                    heaps[3] <= heaps[1] + FLAT_BYTES)
        peak = max(sample.heap for sample in samples)
        self.report("heap at its peak", f"{peak / MIB:.1f} of {status['max_memory'] / MIB:.0f} MiB",
                    peak <= status["max_memory"])
        self.report("descriptors, median of each quarter",
                    ", ".join(f"{statistics.median(each.descriptors for each in part):.0f}" for part in quarters))
        disk = max(sample.disk for sample in samples)
        self.report("history at its peak", f"{disk / MIB:.1f} of {status['history_max_bytes'] / MIB:.0f} MiB",
                    disk <= status["history_max_bytes"])

    def idle_descriptors(self) -> int:
        """The fewest in a while, which leaves out a passing save."""
        counts = []
        for _ in range(50):
            counts.append(self.sample().descriptors)
            time.sleep(0.1)
        return min(counts)

    def run_steadily(self, seconds: float) -> None:
        descriptors, before, samples = self.idle_descriptors(), self.programs.kernel_count(), []
        with running([*self.load(), killer(self.daemon.pid, self.dice.getrandbits(32), self.tally)]):
            end = time.monotonic() + seconds
            while time.monotonic() < end or self.tally["processes"] < self.options.processes:
                samples.append(self.sample())
                time.sleep(0.1)
        status, truth = self.daemon.status(), self.programs.kernel_count() - before
        self.judge_samples(samples, status)
        after = self.idle_descriptors()
        self.report("descriptors when idle", f"{descriptors} before, {after} after", after <= descriptors)
        self.report("resident, with rings; helpers",
                    f"{status['rss_bytes'] / MIB:.1f} MiB; {status['helpers_rss_bytes'] / MIB:.1f} MiB")
        self.report("CPU time; helpers and forks",
                    f"{status['cpu_ns'] / 1e9:.0f} s; {status['helpers_cpu_ns'] / 1e9:.0f} s")
        self.report("folds", f"{status['folds']:,}")
        self.report("the kernel's count", f"{truth:,}")
        total = status["faults"] + status["lost"] + status["untraced"]
        self.report("faults + lost + untraced",
                    f"{status['faults']:,} + {status['lost']:,} + {status['untraced']:,} = {total:,}", total == truth)
        self.report("the live profile's total", f"{(live := self.history_total()):,}", live == total)
        self.report("clean stop", f"status {(code := self.daemon.stop())}", code == 0)
        self.daemon = self.start()
        self.report("history's total after it", f"{(stored := self.history_total(*EVER)):,}", stored == total)
        status = self.daemon.status()
        self.report("CPU time to check and read it",
                    f"{status['helpers_cpu_ns'] / 1e9:.1f} s for {status['history_bytes'] / MIB:.1f} MiB")
        self.report("connections that broke", str(self.tally["broken connections"]),
                    not self.tally["broken connections"])
        self.report("answers that failed", str(self.tally["io.faultd.Failed"]),
                    self.tally["io.faultd.Failed"] <= self.tally["killed faultd-answer"])

    def end_once(self, way: signal.Signals) -> tuple[float, bool]:
        """Ends the daemon under load. Returns the seconds that history lacks, and whether the rest adds up."""
        launched, counts = self.launched, [(0.0, 0)]
        end = time.time() + self.dice.uniform(1, 20)
        while time.time() < end:
            status = self.daemon.status()
            counts.append((time.time(), status["faults"] + status["lost"] + status["untraced"]))
            time.sleep(0.5)
        ended = time.time()
        self.daemon.stop(way)
        self.daemon = self.start()
        window = ("--since", launched, "--until", self.launched + 0.002)
        gaps = self.daemon.ctl.json("report", "--by", "kind", *window, timeout=None)["window"]["gaps"]
        kept_until = gaps[-1]["since"]  # The last gap is the restart.
        promised = max(count for when, count in counts if when <= kept_until)
        return max(ended - kept_until, 0), self.history_total(*window) >= promised

    def run_with_kills(self, seconds: float) -> None:
        results: dict[signal.Signals, list[tuple[float, bool]]] = {signal.SIGKILL: [], signal.SIGTERM: []}
        with running(self.load()):
            end = time.monotonic() + seconds
            while time.monotonic() < end or not all(results.values()):
                way = signal.SIGTERM if sum(map(len, results.values())) % 4 == 1 else signal.SIGKILL
                results[way].append(self.end_once(way))
        for way, most in (signal.SIGKILL, MOST_SECONDS_LOST), (signal.SIGTERM, 0):
            lost = max(seconds for seconds, _ in results[way])
            self.report(f"{len(results[way])} times {way.name}", f"at most {lost:.1f} s missing",
                        lost <= most and all(adds_up for _, adds_up in results[way]))
        files = sorted(path.name for path in (self.folder / "state").iterdir())
        self.report("the store", ", ".join(files), self.daemon.status()["features"]["history"] ==
                    {"on": True, "reason": None} and not any("damaged" in name for name in files))
        for name, count in sorted(self.tally.items()):
            print(f"       {name:34} {count:,}")


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    defaults = {"minutes": 20.0, "processes": 100000, "clients": 100, "seed": 1, "max-history": "16M"}
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=type(default), default=default, help="default: %(default)s")
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        soak = Soak(options, stack)
        soak.run_steadily(options.minutes * 45)
        soak.run_with_kills(options.minutes * 15)
    return int(soak.failures > 0)


if __name__ == "__main__":
    sys.exit(main())
