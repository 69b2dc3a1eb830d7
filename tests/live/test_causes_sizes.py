"""Faults whose cause or size differs from what it seems to be."""
import pytest

from support.scenarios import PAGE, answers_fixture

N = 64
answers = answers_fixture("causes_sizes", {"fallocated": N, "holes": N, "split": 50})
pytestmark = pytest.mark.also_vm


def causes(answers, function):
    return [(row["cause"], row["count"], row["bytes"])
            for row in answers.rows("report", "--by", "cause", "--function", function, "--kind", "!exec")]


def test_fallocated_shared_memory_is_zeroed_at_its_first_use(answers):
    assert causes(answers, "write_fallocated") == causes(answers, "read_fallocated") == [("zero-fill", N, N * PAGE)]


def test_holes_are_not_read(answers):
    assert {size for _, _, size in causes(answers, "read_holes")} == {0}
    assert causes(answers, "read_half_holes") == [("file-read", N, N // 2 * PAGE)]


def test_pages_that_are_being_split_are_not_new(answers):
    found = causes(answers, "*_moving_pages")
    assert sum(count for _, count, _ in found) >= 25
    assert [row for row in found if row[0] == "zero-fill" or row[2]] == []
