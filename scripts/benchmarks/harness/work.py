"""Real programs as shell scripts, and the CPU time that they take."""
import pathlib
import re
import tempfile
import time
from typing import Any

ROOT = pathlib.Path(__file__).resolve().parents[3]
EXECS = 1500
REDIS = """
redis-server --port 0 --unixsocket socket --save "" --enable-debug-command yes >/dev/null &
until redis-cli -s socket ping >/dev/null 2>&1; do sleep 0.05; done
redis-cli -s socket debug populate 200000 key 100
redis-cli -s socket bgsave
redis-benchmark -s socket -q -t set -n 150000 -r 200000 -d 100
redis-cli -s socket shutdown nosave
wait
"""

WORK = {
    "a C build": (f"for file in '{ROOT}'/lib/base/*.c '{ROOT}'/lib/live/*.c '{ROOT}'/lib/model/*.c; do "
                  f"gcc -O2 -g -D_GNU_SOURCE -I '{ROOT}/include' -c \"$file\" || exit; done"),
    "a Redis save under load": REDIS,
    "Python buffer churn": "/usr/bin/python3 -c 'for _ in range(60): bytearray(40 << 20)'",
    "a pandas job": f"/usr/bin/python3 '{ROOT}/tests/python_programs/real_work.py' pandas_job",
    "a Python web server": f"/usr/bin/python3 '{ROOT}/tests/python_programs/real_work.py' web_server",
    "javac": f"javac -encoding UTF-8 -d . '{ROOT}'/tests/java_programs/*.java",
    "a Java web server": f"java '{ROOT}/scripts/benchmarks/programs/WebServer.java' 30000",
    "a fork-and-exec loop": f"i=0; while [ $i -lt {EXECS} ]; do /bin/true; i=$((i + 1)); done",
}


def run(script: str, cgroup: Any) -> int:
    """Returns the CPU nanoseconds of everything that it started."""
    def used_ns() -> int:
        return 1000 * int(re.findall(r"usage_usec (\d+)", (cgroup.path / "cpu.stat").read_text())[0])

    with tempfile.TemporaryDirectory() as folder:
        before = used_ns()
        cgroup.run("/bin/sh", "-c", script, cwd=folder)
        return used_ns() - before


def run_for(seconds: float, script: str, cgroup: Any) -> list[int]:
    deadline, runs = time.monotonic() + seconds, [run(script, cgroup)]
    while time.monotonic() < deadline:
        runs.append(run(script, cgroup))
    return runs
