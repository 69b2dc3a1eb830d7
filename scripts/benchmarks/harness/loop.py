"""Times a workload that loops, such as tests/workloads/fault_loop.c, with and without a tracer."""
import dataclasses
import os

from harness.tracers import Tracer
from support.workload import Workload


@dataclasses.dataclass
class Measurement:
    """Nanoseconds are for one fault or call."""
    plain_ns: float
    added_ns: float
    tracer_ns: float
    missing: float  # the share of the faults that the tracer's result lacks


def measure_program(tracer: Tracer, count: int, *command: object) -> Measurement:
    """The same process runs plain, traced and plain again, which cancels a drift in the machine's speed."""
    with Workload(*command) as loop:
        os.sched_setaffinity(loop.pid, {max(os.sched_getaffinity(0))})
        loop.step()
        before = float(loop.step())
        with tracer(loop.pid) as attachment:
            loop.step()
            cpu_ns = attachment.cpu_ns()
            traced = float(loop.step())
            cpu_ns = attachment.cpu_ns() - cpu_ns
        plain = (before + float(loop.step())) / 2
    return Measurement(plain, traced - plain, cpu_ns / count, max(0, 1 - attachment.recorded / (2 * count)))


def measure(tracer: Tracer, count: int, frames: int, wide: bool = False, frame_pointers: bool = False) -> Measurement:
    program = "fault_loop_with_frame_pointers" if frame_pointers else "fault_loop"
    return measure_program(tracer, count, program, frames, count, int(wide))
