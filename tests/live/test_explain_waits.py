"""Findings about faults that wait. Each workload is a process of its own, judged against its own time."""
import contextlib

import pytest

from support.waits import Stage


@pytest.fixture(scope="module")
def stage():
    with contextlib.ExitStack() as cleanup:
        yield Stage(cleanup)


def test_userfaultfd(stage):
    row = stage.run("slow-handler", 20).finding("userfaultfd")
    assert (row["faults"], row["caller"]) == (20, "read_from_slow_handler")
    assert row["time_ns"] >= 20 * 5_000_000 and "in order" in row["advice"]


def test_cold_file(stage):
    row = stage.run("disk", 2000).finding("cold-file")
    assert (row["mapping"], row["caller"]) == (str(stage.folder / "cold"), "read_from_disk")
    assert row["faults"] >= 2000 and "MADV_WILLNEED" in row["advice"]


def test_lock_wait(stage):
    row = stage.run("lock", 200).finding("lock-wait")
    assert (row["lock_holder"], row["caller"]) == ("mprotect", "write_behind_lock") and "mprotect" in row["advice"]
