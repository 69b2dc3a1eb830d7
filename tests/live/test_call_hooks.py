"""Hooks on the mapping lock and hooks on every system call tell the same story."""
import pytest

from support.daemon import UNSAMPLED_IN_VM
from support.scenarios import Session

N = 20


@pytest.mark.parametrize("options", [pytest.param([], marks=pytest.mark.also_vm), ["--hook-syscalls"]], ids=str)
def test_calls_that_fail_take_hints_move_and_fill(cleanup, options):
    scenarios = {"refused": N, "hints": N, "move": N, "refill": N}
    session = Session(cleanup, "mapping_calls", scenarios, [*options, *UNSAMPLED_IN_VM])
    for name in scenarios:
        session.run(name)
    answers = session.live()

    assert sorted((row["mapped_by"], row["writes"]) for row in answers.rows("maps", "--function", "write_pages")) == [
        ("map_aligned", N), ("map_at_hint", N), ("map_filled", 2 * N), ("map_past_hint", N), ("map_small", N),
        ("map_survivor", 2 * N), ("move_anywhere", 2 * N)]
    [release] = answers.json("report", "--by", "released_by", "--under", "refill")["releases"]
    assert (release["call"], release["caller"], release["count"], release["calls"]) == ("madvise", "discard", 2 * N, 2)
    assert [(each["call"], each["count"]) for each in answers.json("report", "--under", "map_filled")["untraced"]] == [
        ("mmap", N)]
    if options:
        assert release["calls_time_ns"] > 0
        assert not session.daemon.status()["features"]["free_system_calls"]["on"]
