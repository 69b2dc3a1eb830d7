#!/usr/bin/python3
"""What faultd costs when nothing faults, its memory at the peak, and how long `faultctl run -- true` takes."""
import concurrent.futures
import pathlib
import re
import subprocess
import time
from typing import Any

from harness import bpf_stats
from harness.rounds import option_parser, print_table, spread
from harness.tracers import daemon_cpu_ns, service
from harness.work import WORK, run
from support.cgroup import Cgroup
from support.paths import FAULTCTL
from support.process import descendants
from support.workload import Workload


def own_bytes(pid: int) -> int:
    """A shared page counts once, in shares. Mapped BPF maps are left to the kernel's figure."""
    try:
        mappings = re.split(r"\n(?=[0-9a-f]+-)", pathlib.Path(f"/proc/{pid}/smaps").read_text())
    except (FileNotFoundError, ProcessLookupError):  # A fork has ended.
        return 0
    return 1024 * sum(int(size) for text in mappings if "bpf-map" not in text
                      for size in re.findall(r"\nPss: +(\d+)", text))


def memory_mib(daemon: Any) -> tuple[float, float]:
    """In its processes, forks included, and in BPF maps."""
    return (sum(map(own_bytes, [daemon.pid, *descendants(daemon.pid)])) / 2**20,
            bpf_stats.total(daemon.pid, "map", "memlock") / 2**20)


def describe(processes: float, maps: float) -> str:
    return f"{processes + maps:.1f} ({processes:.1f} in processes, {maps:.1f} in maps)"


def idle(seconds: float) -> list[list[str]]:
    with Cgroup() as cgroup, service(cgroup) as daemon, Workload("touch", cgroup=cgroup):
        daemon.ctl.run("report")
        before = daemon_cpu_ns(daemon)
        time.sleep(seconds)
        cpu_ns = daemon_cpu_ns(daemon) - before
        return [["idle: % of a CPU", f"{cpu_ns / seconds / 1e7:.3f}"],
                ["idle: MiB in all", describe(*memory_mib(daemon))]]


def peak() -> list[list[str]]:
    """While all of the real_work benchmark's programs run at once, twice, and a report follows each."""
    with Cgroup() as cgroup, service(cgroup) as daemon, concurrent.futures.ThreadPoolExecutor() as threads:
        def work(script: str) -> None:
            for _ in range(2):
                run(script, cgroup)
                daemon.ctl.run("report")

        runs, most = [threads.submit(work, script) for script in WORK.values()], (0.0, 0.0)
        while concurrent.futures.wait(runs, timeout=0.02).not_done:
            most = max(most, memory_mib(daemon), key=sum)
        for finished in runs:
            finished.result()
    return [["peak: MiB in all", describe(*most)]]


def run_true_ms() -> float:
    began = time.monotonic()
    subprocess.run([FAULTCTL, "run", "--", "true"], check=True, capture_output=True)
    return 1000 * (time.monotonic() - began)


def main() -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--seconds", type=float, default=30, help="of idling; default: %(default)s")
    options = parser.parse_args()
    rows = idle(options.seconds) if re.search(options.only, "idle") else []
    rows += peak() if re.search(options.only, "peak") else []
    if re.search(options.only, "run"):
        rows.append(["faultctl run -- true: ms", spread([run_true_ms() for _ in range(options.rounds)])])
    print_table(["measure", "result"], rows)


if __name__ == "__main__":
    main()
