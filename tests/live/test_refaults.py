"""A page that faults again is linked to the call that gave it back."""
from support.scenarios import answers_fixture, functions

N = 30
ROUNDS = 3
answers = answers_fixture("causes_mappings", {"untouched": N, "refault": N})


def test_each_way_to_give_pages_back(answers):
    rows = answers.rows("report", "--by", "function,released_by", "--function", "write_*")
    releasers = {"discard", "unmap", "trim", "discard_others"}
    assert {(row["function"], *releasers & set(functions(row["released_by"])), row["count"]) for row in rows} == {
        ("write_first_time", 3 * N),
        ("write_never_used", N),
        ("write_after_madvise", "discard", ROUNDS * N),
        ("write_after_munmap", "unmap", ROUNDS * N),
        ("write_after_trim", "trim", ROUNDS * N),
        ("write_after_populating", "discard_others", 2 * N),
    }
