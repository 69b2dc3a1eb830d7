"""A history store, seen from outside."""
import contextlib
import sqlite3

from support.waiting import wait_until

SECOND = 10**9


@contextlib.contextmanager
def open_store(folder):
    with contextlib.closing(sqlite3.connect(folder / "history.db", timeout=60, isolation_level=None)) as store:
        yield store


def age_store(folder, seconds):
    """Makes faultd take every segment for that much older, or younger; the faults inside keep their times."""
    with open_store(folder) as store:
        store.execute("UPDATE segments SET since_ns = since_ns - ?1, until_ns = until_ns - ?1,"
                      " first_ns = first_ns - max(?1, 0), last_ns = last_ns - min(?1, 0)", [int(seconds * SECOND)])


def feature(daemon):
    return daemon.status()["features"]["history"]


def wait_for_feature(daemon, on):
    return wait_until(lambda: (found := feature(daemon))["on"] == on and found, f"history to be {on}")


def touched(ctl, *arguments):
    """The faults of the `touch` workload's one site."""
    return ctl.counts("function", *arguments).get("touch_pages", 0)
