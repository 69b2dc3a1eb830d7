"""The findings that need no set-up, healthy programs, and explain's output."""
import csv
import io

import pytest

from support.findings import finding, printed_settings
from support.paths import program

GROWTH = program("explain_growth")
PAGES_PER_MIB = 256


@pytest.fixture
def profile(faultctl, run_dir):
    return lambda *arguments, **options: faultctl.profile(run_dir, GROWTH, *arguments, **options)


def all_faults(faultctl, snapshot):
    return faultctl.json("report", snapshot)["totals"]["faults"]


@pytest.mark.quick
def test_a_healthy_program_has_no_finding_and_is_told_so(faultctl, profile):
    snapshot = profile("healthy", 1)
    answer = faultctl.json("explain", snapshot)
    assert answer["rows"] == [] and any("negligible" in note for note in answer["notes"])
    table = faultctl.text("explain", snapshot)
    assert "No findings" in table and "negligible" in table


def test_first_touch_and_both_of_its_fixes(faultctl, profile):
    snapshot = profile("small", 64)
    row = finding(faultctl.rows("explain", snapshot, "--function", "fill_table"), "first-touch")
    assert (row["faults"], row["bytes"], row["caller"]) == (64 * PAGES_PER_MIB, 64 << 20, "fill_table")
    assert row["released_by"] is None and row["settings"] is None
    before = all_faults(faultctl, snapshot)
    for how, advised in ("populate", "MADV_POPULATE_WRITE"), ("huge", "MADV_HUGEPAGE"):
        assert advised in row["advice"]
        snapshot = profile(how, 64)
        print(f"{advised}: {before} faults, then {all_faults(faultctl, snapshot)}")
        assert all_faults(faultctl, snapshot) * 10 <= before
        assert "first-touch" not in [row["id"] for row in faultctl.rows("explain", snapshot)]


def test_the_printed_setting_gives_malloc_huge_pages(faultctl, profile):
    """The first run opts out of huge pages, which a machine set to `always` would give it unasked."""
    snapshot = profile("small-malloc", 64)
    before, settings = all_faults(faultctl, snapshot), printed_settings(faultctl.text("explain", snapshot))
    after = all_faults(faultctl, profile("malloc", 64, env=settings))
    print(f"{settings}: {before} faults, then {after}")
    assert after * 10 <= before


@pytest.mark.parametrize("phase", ["warm-up", "steady"])
def test_warm_up_is_told_from_steady_state(faultctl, profile, phase):
    row = finding(faultctl.rows("explain", profile(phase, 32)), "first-touch")
    assert row["phase"] == phase and phase in row["summary"]


def test_fork_cow(faultctl, profile):
    row = finding(faultctl.rows("explain", profile("fork", 8), "--function", "update_table"), "fork-cow")
    assert (row["faults"], row["bytes"], row["caller"]) == (8 * 8 * PAGES_PER_MIB, 64 << 20, "update_table")


def test_the_daemon_and_its_snapshot_rank_alike(start_daemon, cgroup, run_dir):
    daemon = start_daemon(cgroup=cgroup)
    cgroup.run("explain_growth", "small", 32)
    cgroup.run("explain_churn", "mmap", 1024, 1, 100)
    daemon.ctl.run("snapshot", "-o", run_dir / "saved")
    options = "--cause", "zero-fill", "--function", "fill_*"
    rows = daemon.ctl.rows("explain", *options)
    assert sorted(row["id"] for row in rows) == ["allocator-churn", "first-touch"]
    assert rows[0]["time_ns"] >= rows[1]["time_ns"]
    assert daemon.ctl.rows("explain", *options, run_dir / "saved") == rows
    assert daemon.ctl.rows("explain", *options, "-n", 1) == rows[:1]
    assert daemon.ctl.rows("explain", *options, "-p", rows[1]["pid"]) == rows[1:]
    lines = csv.DictReader(io.StringIO(daemon.ctl.text("explain", *options, "--format", "csv")))
    assert [(line["id"], line["advice"]) for line in lines] == [(row["id"], row["advice"]) for row in rows]


def test_without_timing_it_says_what_it_needs(faultctl, profile):
    assert "--capture timing" in faultctl.error("explain", profile("small", 1, options=["--capture", "sites"]))


def test_a_name_stays_text(faultctl, run_dir):
    binary = run_dir / "\x1b[31mred\n"
    binary.write_bytes(GROWTH.read_bytes())
    binary.chmod(0o755)
    table = faultctl.text("explain", faultctl.profile(run_dir, binary, "small", 32))
    assert "first-touch" in table and "red" in table and "\x1b" not in table
