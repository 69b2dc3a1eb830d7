"""A page that faults again is linked to the call that gave it back."""
import collections

from support.scenarios import PAGE, answers_fixture, functions

N = 30
ROUNDS = 3
answers = answers_fixture("causes_mappings", {"untouched": N, "refault": N})


def test_each_way_to_give_pages_back(answers):
    rows = answers.rows("report", "--by", "function,released_by", "--function", "write_*")
    releasers = {"discard", "unmap", "trim", "discard_others"}
    found = collections.Counter()
    for row in rows:
        found[(row["function"], *releasers & set(functions(row["released_by"])))] += row["count"]
    assert found == {
        ("write_first_time",): 3 * N,
        ("write_never_used",): N,
        ("write_after_sparse_use", "discard_others"): 2,
        ("write_after_sparse_use",): N - 2,
        ("write_after_madvise", "discard"): ROUNDS * N,
        ("write_after_munmap", "unmap"): ROUNDS * N,
        ("write_after_trim", "trim"): ROUNDS * N,
        ("write_after_populating", "discard_others"): 2 * N,
    }


def test_how_long_before_and_what_the_calls_cost(answers):
    report = answers.json("report", "--by", "released_by", "--under", "refault")
    assert sorted((each["call"], each["caller"], each["count"], each["calls"], each["calls_bytes"])
                  for each in report["releases"]) == [
        (call, caller, ROUNDS * N, ROUNDS, ROUNDS * N * PAGE)
        for call, caller in [("brk", "trim"), ("madvise", "discard"), ("munmap", "unmap")]]
    assert all(each["gap_ns"] >= 2_000_000 for each in report["releases"])
    # Without --hook-syscalls, newer kernels give no start for madvise.
    assert all(each["calls_time_ns"] > 0 for each in report["releases"] if each["call"] != "madvise")
    table = answers.text("report", "--by", "released_by", "--under", "refault")
    assert f"after munmap in unmap; its {ROUNDS} calls took" in table
    assert "releases" not in answers.json("report")
