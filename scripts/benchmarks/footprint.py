#!/usr/bin/python3
"""What faultd costs when nothing faults, and how long `faultctl run -- true` takes."""
import pathlib
import re
import subprocess
import time

from harness import bpf_stats
from harness.rounds import option_parser, print_table, spread
from harness.tracers import daemon_cpu_ns, private_daemon
from support.cgroup import Cgroup
from support.paths import FAULTCTL
from support.process import descendants
from support.workload import Workload


def own_bytes(pid: int) -> int:
    """A shared page counts once, in shares. Mapped BPF maps are left to the kernel's figure."""
    mappings = re.split(r"\n(?=[0-9a-f]+-)", pathlib.Path(f"/proc/{pid}/smaps").read_text())
    return 1024 * sum(int(re.findall(r"\nPss: +(\d+)", text)[0]) for text in mappings if "bpf-map" not in text)


def idle(seconds: float) -> list[list[str]]:
    with Cgroup() as cgroup, private_daemon("--budget", "1", cgroup=cgroup) as daemon, Workload("touch", cgroup=cgroup):
        daemon.ctl.run("report")
        before = daemon_cpu_ns(daemon)
        time.sleep(seconds)
        cpu_ns = daemon_cpu_ns(daemon) - before
        processes = sum(map(own_bytes, [daemon.pid, *descendants(daemon.pid)])) / 2**20
        maps = bpf_stats.total(daemon.pid, "map", "memlock") / 2**20
    return [["idle: % of a CPU", f"{cpu_ns / seconds / 1e7:.3f}"],
            ["idle: MiB in all", f"{processes + maps:.1f} ({processes:.1f} in processes, {maps:.1f} in maps)"]]


def run_true_ms() -> float:
    began = time.monotonic()
    subprocess.run([FAULTCTL, "run", "--", "true"], check=True, capture_output=True)
    return 1000 * (time.monotonic() - began)


def main() -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--seconds", type=float, default=30, help="of idling; default: %(default)s")
    options = parser.parse_args()
    rows = idle(options.seconds) if re.search(options.only, "idle") else []
    if re.search(options.only, "run"):
        rows.append(["faultctl run -- true: ms", spread([run_true_ms() for _ in range(options.rounds)])])
    print_table(["measure", "result"], rows)


if __name__ == "__main__":
    main()
