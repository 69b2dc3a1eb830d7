"""Waiting for a condition or a line, with a time limit."""
import select
import time

from support.paths import TIMEOUT


def wait_until(condition, what, timeout=TIMEOUT):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return value


def wait_for_clock(moment):
    """For what is kept by the second: waits until the wall clock has passed that Unix time."""
    wait_until(lambda: time.time() > moment, "the clock")


def read_line(stream, timeout=TIMEOUT):
    """One line of an unbuffered binary stream, without its newline; None at the end."""
    assert select.select([stream], [], [], timeout)[0], "timed out waiting for a line"
    line = stream.readline()
    return line.decode(errors="replace").removesuffix("\n") if line else None
