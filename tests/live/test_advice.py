"""Following each piece of advice helps, with real allocators and runtimes; where none would, it says so."""
import contextlib
import itertools
import pathlib

import pytest

from support.advice import CASES, JEMALLOC, PROGRAMS, TCMALLOC, follow, measure
from support.daemon import UNSAMPLED
from support.scenarios import PAGE
from support.waits import Stage

# The test VM has the other modes.
MUST_ASK = "[madvise]" in pathlib.Path("/sys/kernel/mm/transparent_hugepage/enabled").read_text()
HAS_MIMALLOC_3_0 = any(pathlib.Path("/usr/lib").glob("*/libmimalloc.so.3.0"))
TESTED_APART = ("growth", "wasted-readahead")  # below, and in test_files.py
HOST_CASES = [name for name, case in CASES.items()
              if case.finding not in TESTED_APART and (case.finding != "first-touch" or MUST_ASK)]
TRIES = 10
SERIAL_NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def stage():
    with contextlib.ExitStack() as cleanup:
        # All cases share this daemon. At the default cap, it would fold the stacks of some away.
        yield Stage(cleanup, (*UNSAMPLED, "--max-memory", "1G"))


def explain(stage, command, environment=None):
    with stage.cgroup.child(f"run-{next(SERIAL_NUMBERS)}") as cgroup:
        usage = measure([*cgroup.prefix, *command], stage.folder, environment)
        return usage, stage.daemon.ctl.rows("explain", "--cgroup", cgroup.name)


@pytest.mark.parametrize("name", HOST_CASES)
def test_following_the_advice_helps(stage, name):
    case = CASES[name]
    before, rows = explain(stage, case.command(), case.environment)
    row = case.row(rows)
    assert row, [row["summary"] for row in rows]
    if case.allocator == "mimalloc" and HAS_MIMALLOC_3_0:
        assert "No setting" in row["advice"] and "MIMALLOC_" not in row["advice"]
        return
    assert case.advised in row["advice"] and row["tradeoff"] and row["saving_ns"] > 0
    if case.finding == "lock-wait":  # The faults stay, and their waits go.
        _, rows = explain(stage, case.command(fixed=True))
        assert "lock-wait" not in [row["id"] for row in rows]
        return
    # glibc 2.36 ignores its huge-page tunable in some runs, and a busy machine may have no huge page free.
    assert any(before.faults - follow(case, row, stage.folder).faults >= row["faults"] / 2 for _ in range(TRIES))


def test_a_bound_ends_growth(faultctl, run_dir):
    """So brief a rise counts only in a recording that is as brief."""
    case = CASES["a cache without a bound"]
    row = case.row(faultctl.rows("explain", faultctl.profile(run_dir, *case.command())))
    assert case.advised in row["advice"] and row["saving_ns"] > 0 and "saving_ns" in row["estimated"]
    assert follow(case, row, run_dir).faults * PAGE * 10 <= row["bytes"]


def only(rows, name):
    (row,) = [row for row in rows if row["id"] == name]
    return row


def test_a_jvm_gets_no_setting_of_glibc_for_its_direct_buffers(stage):
    _, rows = explain(stage, [*PROGRAMS["java"], "direct", 128, 1])
    assert "GLIBC" not in only(rows, "first-touch")["advice"]


@pytest.mark.parametrize("command, environment, reason", [
    ([*PROGRAMS["growth"], "no-huge-pages", 32], {}, "PR_SET_THP_DISABLE"),
    ([*PROGRAMS["growth"], "small-malloc", 32], TCMALLOC, "tcmalloc"),
])
def test_where_no_setting_helps_it_says_so(stage, command, environment, reason):
    row = only(explain(stage, command, environment)[1], "first-touch")
    assert (row["settings"], row["saving_ns"]) == (None, 0)
    assert row["advice"].startswith("No setting") and reason in row["summary"]


def test_what_is_set_already_is_not_suggested_again(stage):
    command = [*PROGRAMS["growth"], "small-malloc", 32]
    settings = only(explain(stage, command)[1], "first-touch")["settings"]
    row = only(explain(stage, command, dict([settings.split("=", 1)]))[1], "first-touch")
    assert (row["settings"], row["saving_ns"]) == (None, 0) and f"already has {settings}" in row["advice"]


def test_a_list_keeps_its_other_items(stage):
    environment = {**JEMALLOC, "MALLOC_CONF": "narenas:2,dirty_decay_ms:0"}
    _, rows = explain(stage, [*PROGRAMS["malloc"], "malloc", 16384, 1, 4], environment)
    assert only(rows, "allocator-churn")["settings"] == "MALLOC_CONF=narenas:2,dirty_decay_ms:-1"


def test_options_are_added_to_and_their_secrets_are_not_recorded(stage):
    case, options = CASES["JVM, shrinking heap"], {"JAVA_TOOL_OPTIONS": "-Dpassword=swordfish"}
    row = case.row(explain(stage, case.command(), options)[1])
    assert row["settings"] == 'JAVA_TOOL_OPTIONS="$JAVA_TOOL_OPTIONS -XX:MaxHeapFreeRatio=100"'
    stage.daemon.ctl.run("snapshot", "-o", stage.folder / "saved")
    assert b"swordfish" not in (stage.folder / "saved").read_bytes()
