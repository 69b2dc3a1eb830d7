"""A history store, seen from outside."""
import contextlib
import sqlite3

from support.waiting import wait_until

SECOND = 10**9
# A zstd frame with one raw block: version 2, no strings, and 20 tables without rows.
EMPTY_SEGMENT = bytes.fromhex("28b52ffd2016b10000") + b"\x02" + bytes(21)


@contextlib.contextmanager
def open_store(folder):
    with contextlib.closing(sqlite3.connect(folder / "history.db", timeout=60, isolation_level=None)) as store:
        yield store


def shift_dates(folder, seconds):
    """Dates every segment that much later, as a wrong clock would have; the faults inside keep their times."""
    with open_store(folder) as store:
        store.execute("UPDATE segments SET since_ns = since_ns + ?1, until_ns = until_ns + ?1,"
                      " first_ns = first_ns + min(?1, 0), last_ns = last_ns + max(?1, 0)", [int(seconds * SECOND)])


def add_idle_hours(folder, hours):
    """Adds hours in which nothing happened, dated long ago, after what the store holds: that makes it older."""
    with open_store(folder) as store:
        store.execute("BEGIN")
        for _ in range(hours):
            store.execute("INSERT INTO segments SELECT n, n, 3, n * ?1, (n + 1) * ?1 - 1, n * ?1, (n + 1) * ?1 - 1, ?2"
                          " FROM (SELECT max(last_save) + 1 AS n FROM segments)", [3600 * SECOND, EMPTY_SEGMENT])
        store.execute("COMMIT")


def feature(daemon):
    return daemon.status()["features"]["history"]


def wait_for_feature(daemon, on):
    return wait_until(lambda: (found := feature(daemon))["on"] == on and found, f"history to be {on}")


def touched(ctl, *arguments):
    """The faults of the `touch` workload's one site."""
    return ctl.counts("function", *arguments).get("touch_pages", 0)
