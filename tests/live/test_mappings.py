"""A fault belongs to the mapping that was there at the time: `maps`, `--by mapping` and `pages`."""
import os

from support.daemon import UNSAMPLED
from support.paths import program
from support.scenarios import PAGE, Session, answers_fixture, functions

N = 20
answers = answers_fixture("causes_mappings", {"replace": N, "protect": N, "move": N, "grow": N, "inherit": N,
                                              "libc": N, "scatter": N, "data": 4, "segment": N})


def said(answers, scenario):
    return [int(word, 0) for word in answers.session.said[scenario]]


def made_by(answers, function, base):
    """The mappings that a function made, as (name, perms, first page, end page, reads, writes)."""
    return sorted((os.path.basename(row["mapping"]), row["perms"], (int(row["start"], 16) - base) // PAGE,
                   (int(row["end"], 16) - base) // PAGE, row["reads"], row["writes"])
                  for row in answers.rows("maps") if row["mapped_by"] == function)


def test_mappings_that_take_turns_at_one_address(answers):
    [base] = said(answers, "replace")
    assert made_by(answers, "map_first", base) == [("[anon]", "rw-p", 0, 3 * N, 0, 3 * N)]
    assert made_by(answers, "map_over_middle", base) == [("[anon]", "r--p", N, 2 * N, N, 0)]
    assert made_by(answers, "map_file_instead", base) == [("table", "rw-p", 0, 3 * N, 0, 2 * N)]
    assert answers.counts("mapping", "--under", "replace", "--function", "*_pages") == {
        "[anon]": 4 * N, str(answers.session.folder / "table"): 2 * N}


def test_mprotect_splits_a_mapping_and_keeps_its_origin(answers):
    [base] = said(answers, "protect")
    assert made_by(answers, "map_then_protect", base) == [("[anon]", "r--p", 0, N, N, 0),
                                                          ("[anon]", "rw-p", N, 3 * N, 0, 2 * N)]


def test_mremap_moves_the_file_and_its_offsets(answers):
    old, new = said(answers, "move")
    assert made_by(answers, "map_then_move", old) == [("moved", "rw-p", 0, N, 0, N)]
    assert made_by(answers, "move_and_grow", new) == [("moved", "rw-p", 0, 3 * N, 0, 2 * N)]
    assert [(int(row["address"], 16), row["offset"]) for row in answers.rows("pages", "--mapping", "*/moved")] == [
        ((old if page < N else new) + page * PAGE, page * PAGE) for page in range(3 * N)]


def test_the_heap_and_the_stack_grow(answers):
    [heap] = answers.rows("maps", "--function", "write_heap")
    assert (heap["mapping"], heap["perms"], heap["writes"]) == ("[heap]", "rw-p", 2 * N)
    assert int(heap["end"], 16) - int(heap["start"], 16) >= 2 * N * PAGE
    [stack] = answers.rows("maps", "--function", "grow_stack")
    assert stack["mapping"] == "[stack]" and stack["writes"] >= N + 60
    with open(f"/proc/{answers.session.workload.pid}/maps") as maps:
        ranges = {line.split()[-1]: line.split()[0] for line in maps}
    assert ranges["[stack]"] == f"{stack['start'][2:]}-{stack['end'][2:]}"
    assert ranges["[heap]"].endswith(heap["end"][2:])


def test_a_child_inherits_mappings_and_unmaps_only_its_own(answers):
    [child] = said(answers, "inherit")
    rows = [row for row in answers.rows("maps") if row["mapped_by"] == "map_before_fork"]
    assert {row["pid"]: row["writes"] for row in rows} == {child: 2 * N, answers.session.workload.pid: N}
    assert rows[0]["start"] == rows[1]["start"] and functions(rows[0]["origin"]) == functions(rows[1]["origin"])
    assert {"inherit", "main"} <= set(functions(rows[0]["origin"]))


def test_accessors_are_split_by_object(answers):
    [row] = [row for row in answers.rows("maps") if row["mapped_by"] == "map_for_two_objects"]
    assert [(os.path.basename(each["object"]), each["reads"], each["writes"]) for each in row["accessors"]] == [
        ("libc.so.6", 0, 2 * N), ("causes_mappings", N, 0)]


def test_system_v_shared_memory(answers):
    assert answers.counts("mapping,cause", "--function", "write_segment") == {("/SYSV00000000", "zero-fill"): N}


def test_threads_that_take_over_each_others_addresses(cleanup):
    rounds = 3000
    session = Session(cleanup, "causes_mappings", {"race": rounds}, ["--ring-size", "16M", *UNSAMPLED])
    session.run("race")
    assert session.live().counts("function,mapping,cause", "--function", "write_own_*") == {
        ("write_own_file", str(session.folder / "left"), "cow"): rounds,
        ("write_own_file", str(session.folder / "right"), "cow"): rounds,
        ("write_own_memory", "[anon]", "zero-fill"): rounds}
    assert {row["mapped_by"] for row in session.live().rows("maps", "--function", "write_own_*")} == {"map_pages"}


def test_every_fault_has_a_mapping(answers):
    rows = answers.rows("maps")
    assert sum(row["reads"] + row["writes"] for row in rows) == answers.json("report")["totals"]["faults"]
    assert None not in {row["mapping"] for row in rows}


def test_pages_come_in_first_touch_order_with_their_windows(answers):
    answer = answers.json("pages", "--mapping", "*/scattered")
    assert [(row["offset"], row["count"]) for row in answer["rows"]] == [
        (i * 7 % N * PAGE, 1 if i else 2) for i in range(N)]
    for row in answer["rows"]:
        assert row["window_offset"] <= row["offset"] < row["window_offset"] + row["window_bytes"] <= N * PAGE
    assert any("64 KiB" in note for note in answer["notes"])


def test_pages_name_their_section(answers):
    [start] = said(answers, "data")
    rows = {int(row["address"], 16): row for row in answers.rows("pages", "--mapping", "*/causes_mappings")
            if row["pid"] == answers.session.workload.pid}
    assert [rows[start + i * PAGE]["section"] for i in range(4)] == [".data"] * 4
    offset = rows[start]["offset"]
    assert program("causes_mappings").read_bytes()[offset:offset + 4 * PAGE] == b"\1".ljust(4 * PAGE, b"\0")
