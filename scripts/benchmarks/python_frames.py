#!/usr/bin/python3
"""Nanoseconds that Python's frames add to a page fault with --budget 0."""
import contextlib
import functools
import os
import pathlib
import tempfile
from typing import Any

from harness.rounds import interleave, option_parser, print_table, spread
from harness.tracers import private_daemon
from support.cgroup import Cgroup
from support.python import PROGRAMS, PYTHON, copy_of_unknown_version, evaluate, python_frames
from support.workload import Workload


def share_with_frames(daemon: Any, loop: Any, frames: int) -> float:
    rows = daemon.ctl.rows("report", "--by", "stack", "--kind", "write", "-p", loop.pid)
    counts = [(row["count"], len(python_frames(row["stack"]))) for row in rows]
    return float(sum(count for count, found in counts if found == frames) / sum(count for count, _ in counts))


def measure(python: str, frames: int, lines: int, faults: int, rounds: int) -> list[str]:
    """The same interpreter runs unwatched, watched, and watched as a copy that gets only its native frames."""
    environment = {**os.environ, "PYTHONHOME": evaluate("sys.base_prefix", python)}
    with contextlib.ExitStack() as stack:
        folder = pathlib.Path(stack.enter_context(tempfile.TemporaryDirectory()))
        cgroup = stack.enter_context(Cgroup())
        copy = copy_of_unknown_version(python, folder / "interpreter")
        loops = {name: stack.enter_context(Workload(program, "-S", PROGRAMS / "fault_loop.py", frames, faults, lines,
                                                    cgroup=group, env=environment))
                 for name, program, group in [("plain", python, None), ("native", copy, cgroup),
                                              ("python", python, cgroup)]}
        daemon = stack.enter_context(private_daemon("--budget", "0", cgroup=cgroup))
        for loop in loops.values():
            os.sched_setaffinity(loop.pid, {max(os.sched_getaffinity(0))})
            loop.step()
        daemon.ctl.json("report")
        times = interleave({name: functools.partial(lambda loop: float(loop.step()), loop)
                            for name, loop in loops.items()}, rounds)
        share = share_with_frames(daemon, loops["python"], frames)

    def more(name: str, than: str) -> str:
        return spread([one - other for one, other in zip(times[name], times[than])])

    return [evaluate("sys.version.split()[0]", python), str(frames), str(lines), spread(times["plain"]),
            more("native", "plain"), more("python", "native"), f"{share:.1%}"]


def main() -> None:
    parser = option_parser(__doc__)
    parser.set_defaults(rounds=101)
    parser.add_argument("--faults", type=int, default=2000, help="in one timed run; default: %(default)s")
    parser.add_argument("--frames", type=int, nargs="+", default=[20], help="2 or more; default: %(default)s")
    parser.add_argument("--python", nargs="+", default=[PYTHON], metavar="PATH", help="default: %(default)s")
    options = parser.parse_args()
    rows = [measure(python, frames, lines, options.faults, options.rounds)
            for python in options.python for frames in options.frames for lines in (1, 2)]
    print(f"Nanoseconds a fault. Medians of {options.rounds} rounds, with quartiles.\n")
    print_table(["Python", "frames", "lines in turn", "unwatched", "the native stack adds", "Python's frames add",
                 "have their frames"], rows)


if __name__ == "__main__":
    main()
