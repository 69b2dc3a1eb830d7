#!/usr/bin/python3
"""Cold starts of node, a JVM and a Python import: plain, after reading whole files, and after faultctl prefetch."""
import contextlib
import dataclasses
import functools
import os
import pathlib
import re
import resource
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable
from typing import Any

from harness.remote_disk import remote_disk
from harness.rounds import interleave, option_parser, print_table, spread
from support.faultctl import Faultctl
from support.page_cache import MIB, evict
from support.paths import BUILD, FAULTCTL, words

HELLO = 'class Hello { public static void main(String[] words) { System.out.println("hello"); } }'


@dataclasses.dataclass
class Start:
    """A command whose runtime is a copy in a folder of ours, so that it can be made cold. libc stays warm."""
    command: list[Any]
    environment: dict[str, str] = dataclasses.field(default_factory=dict)


def real_path(command: str) -> pathlib.Path:
    return pathlib.Path(shutil.which(command) or command).resolve()


def copy_libraries(folder: pathlib.Path, programs: list[pathlib.Path], names: str) -> dict[str, str]:
    listing = subprocess.run(["ldd", *programs], check=True, capture_output=True, text=True).stdout
    for name, path in set(re.findall(rf"((?:{names})\S*) => (/\S+)", listing)):
        shutil.copy2(path, folder / name)
    return {"LD_LIBRARY_PATH": str(folder)}


def node(folder: pathlib.Path) -> Start:
    program = pathlib.Path(shutil.copy2(real_path("node"), folder))
    return Start([program, "-e", "require('http'); console.log('hello')"],
                 copy_libraries(folder, [program], "libnode|libicu|libuv|libcrypto|libssl"))


def java(folder: pathlib.Path) -> Start:
    shutil.copytree(real_path("java").parents[1], folder / "jdk", ignore_dangling_symlinks=True,
                    ignore=shutil.ignore_patterns("jmods", "legal", "man", "docs", "src.zip"))
    (folder / "Hello.java").write_text(HELLO)
    subprocess.run(["javac", folder / "Hello.java"], check=True)
    return Start([folder / "jdk/bin/java", "-cp", folder, "Hello"])


def python(folder: pathlib.Path) -> Start:
    library = pathlib.Path(sysconfig.get_path("stdlib"))
    own_library = folder / "lib" / library.name
    shutil.copytree(library, own_library, ignore=shutil.ignore_patterns("test", "config-*"))
    shutil.copytree("/usr/lib/python3/dist-packages/numpy", own_library / "numpy", symlinks=True)
    program = shutil.copy2(real_path(sys.executable), folder)
    libraries = copy_libraries(folder, list(own_library.glob("numpy/linalg/*.so")),
                               "libblas|liblapack|libopenblas|libgfortran")
    return Start([program, "-S", "-c", "import numpy"], {**libraries, "PYTHONHOME": str(folder)})


STARTS: dict[str, Callable[[pathlib.Path], Start]] = {"node": node, "JVM": java, "import numpy": python}


@dataclasses.dataclass
class Result:
    ms: float
    major_faults: int
    read_mib: float


def run(command: list[Any], environment: dict[str, str] | None = None) -> resource.struct_rusage:
    arguments = words(command)
    pid = os.posix_spawnp(arguments[0], arguments, {**os.environ, **(environment or {})},
                          file_actions=[(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)])
    usage: resource.struct_rusage
    _, status, usage = os.wait4(pid, 0)
    assert status == 0, arguments
    return usage


def measure(start: Start, cold: list[str], warm_up: list[Any] | None) -> Result:
    evict(*cold)
    began = time.monotonic()
    blocks = run(warm_up).ru_inblock if warm_up else 0
    usage = run(start.command, start.environment)
    return Result((time.monotonic() - began) * 1000, usage.ru_majflt, (blocks + usage.ru_inblock) * 512 / MIB)


def ways_to_start(start: Start, folder: pathlib.Path, is_recorded_warm: bool) -> dict[str, Callable[[], Result]]:
    faultctl = Faultctl("/nonexistent")
    evict(*filter(pathlib.Path.is_file, folder.rglob("*")))
    if is_recorded_warm:
        run(start.command, start.environment)
    snapshot = folder / "start.faultd"
    run([FAULTCTL, "run", "-o", os.devnull, "--save", snapshot, "--", *start.command], start.environment)
    used = [row["file"] for row in faultctl.rows("prefetch", snapshot) if row["file"].startswith(str(folder))]
    return {"plain": functools.partial(measure, start, used, None),
            "whole files first": functools.partial(measure, start, used, ["cat", *used]),
            "prefetch first": functools.partial(measure, start, [*used, str(snapshot)],
                                                [FAULTCTL, "prefetch", snapshot]),
            "warm": functools.partial(measure_warm, start)}


def measure_warm(start: Start) -> Result:
    run(start.command, start.environment)
    return measure(start, [], None)


def main() -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--record-warm", action="store_true", help="record a second start, and not the cold one")
    parser.add_argument("--latency", type=int, metavar="MS", help="use a simulated disk whose reads take so long")
    options = parser.parse_args()
    rows = []
    for title, make in STARTS.items():
        if not re.search(options.only, title):
            continue
        disk = remote_disk(options.latency) if options.latency else contextlib.nullcontext(BUILD)
        with disk as parent, tempfile.TemporaryDirectory(dir=parent) as temporary:  # /tmp may be in memory.
            folder = pathlib.Path(temporary).resolve()
            results = interleave(ways_to_start(make(folder), folder, options.record_warm), options.rounds)
        for way, runs in results.items():
            ratios = [one.ms / other.ms for one, other in zip(runs, results["prefetch first"])]
            rows.append([title, way, spread([one.ms for one in runs]), f"{statistics.median(ratios):.2f}",
                         f"{statistics.median(one.read_mib for one in runs):.0f}",
                         f"{statistics.median(one.major_faults for one in runs):.0f}"])
    print_table(["start", "way", "ms: median (quartiles)", "times prefetch's", "MiB read", "major faults"], rows)


if __name__ == "__main__":
    main()
