"""allocator-churn with real allocators: the evidence is right, and the printed settings work."""
import os
import subprocess

import pytest

from support.findings import finding, printed_settings
from support.paths import ROOT, TIMEOUT, program

SOURCE = ROOT / "tests/workloads/explain_churn.c"
CHURN = program("explain_churn")
MIB = 1 << 20
ROUNDS = 25
JEMALLOC = {"LD_PRELOAD": "libjemalloc.so.2"}
NO_DECAY = {"MALLOC_CONF": "dirty_decay_ms:0"}
TCMALLOC = {"LD_PRELOAD": "libtcmalloc_minimal.so.4", "TCMALLOC_AGGRESSIVE_DECOMMIT": "true"}
BOTH_THRESHOLDS = {"MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_"}
NO_MMAP = {"MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_MAX_"}


def kernel_faults(command, environment):
    process = subprocess.Popen([str(word) for word in command], env={**os.environ, **environment})
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    assert status == 0
    return usage.ru_minflt + usage.ru_majflt


@pytest.fixture
def explain(faultctl, run_dir):
    """Gives the command's allocator-churn finding, and the table that starts with it."""
    def run(command, environment=None, options=()):
        assignments = [f"{name}={value}" for name, value in (environment or {}).items()]
        snapshot = faultctl.profile(run_dir, "env", *assignments, *command, options=options)
        rows = faultctl.rows("explain", snapshot, "--comm", "explain_churn", "--cause", "zero-fill")
        table = faultctl.text("explain", snapshot, "--comm", "explain_churn", "--cause", "zero-fill",
                              env={"COLUMNS": "60"})
        return finding(rows, "allocator-churn"), table[table.index("allocator-churn"):]
    return run


def assert_advice_works(row, table, command, environment):
    settings = printed_settings(table)
    assert row["advice"].endswith(" " + row["settings"]) and row["settings"] in table
    before, after = kernel_faults(command, environment), kernel_faults(command, {**environment, **settings})
    print(f"{row['settings']}: {before} faults, then {after}")
    assert after * 10 <= before
    return set(settings)


@pytest.mark.parametrize("arguments, environment, allocator, names", [
    pytest.param(["malloc", 1024, 8], {}, "glibc", BOTH_THRESHOLDS, id="glibc-1M"),
    pytest.param(["reverse", 1024, 12], {}, "glibc", BOTH_THRESHOLDS, id="glibc-many-small-trims"),
    pytest.param(["malloc", 1024, 8], {"MALLOC_TRIM_THRESHOLD_": "1"}, "glibc", BOTH_THRESHOLDS, id="glibc-one-alone"),
    pytest.param(["thread", 1024, 8], {}, "glibc", BOTH_THRESHOLDS, id="glibc-thread"),
    pytest.param(["malloc", 40960, 1], {}, "glibc", NO_MMAP, id="glibc-40M"),
    pytest.param(["thread", 33792, 2], {}, "glibc", NO_MMAP | {"MALLOC_ARENA_MAX"}, id="glibc-thread-33M"),
    pytest.param(["malloc", 16384, 1], JEMALLOC, "jemalloc", {"MALLOC_CONF"}, id="jemalloc-oversize"),
    pytest.param(["malloc", 1024, 12], {**JEMALLOC, **NO_DECAY}, "jemalloc", {"MALLOC_CONF"}, id="jemalloc-12x1M"),
    pytest.param(["malloc", 1024, 3], {**JEMALLOC, **NO_DECAY}, "jemalloc", {"MALLOC_CONF"}, id="jemalloc-3x1M"),
    pytest.param(["malloc", 8192, 2], TCMALLOC, "tcmalloc", {"TCMALLOC_RELEASE_RATE", "TCMALLOC_AGGRESSIVE_DECOMMIT"},
                 id="tcmalloc"),
])
def test_the_printed_settings_cut_faults_tenfold(explain, arguments, environment, allocator, names):
    row, table = explain([CHURN, *arguments, 4], environment)
    assert (row["allocator"], row["caller"]) == (allocator, "fill_buffer")
    assert "drop_buffer" in [frame["function"] for frame in row["released_by"]]
    assert assert_advice_works(row, table, [CHURN, *arguments, ROUNDS], environment) == names


def test_the_evidence_for_a_programs_own_munmap(explain):
    row, table = explain([CHURN, "mmap", 1024, 1, 100])
    assert (row["faults"], row["bytes"]) == (99 * 256, 99 * MIB)
    assert (row["release_call"], row["release_calls"], row["release_largest_bytes"]) == ("munmap", 100, MIB)
    assert row["release_time_ns"] > 0 and row["release_gap_ns"] > 0 and row["phase"] != "warm-up"
    assert (row["allocator"], row["settings"]) == (None, None) and "MADV_FREE" in row["advice"]
    assert table.index("fill_buffer") < table.index("released by:") < table.index("drop_buffer") < table.index("price:")


def test_malloc_trim_is_not_blamed_on_thresholds(explain):
    row, _ = explain([CHURN, "trim", 1024, 1, 50])
    assert (row["allocator"], row["settings"]) == ("glibc", None) and "malloc_trim()" in row["advice"]


def test_without_stacks_the_allocator_is_inferred_and_it_says_so(explain):
    row, table = explain([CHURN, "malloc", 1024, 8, 4], options=["--capture", "timing"])
    assert row["allocator"] == "glibc" and "inferred" in row["summary"]
    assert "--capture stacks" in " ".join(table.split())
    assert_advice_works(row, table, [CHURN, "malloc", 1024, 8, ROUNDS], {})


@pytest.mark.parametrize("link, environment, allocator", [
    (["-static"], {}, "glibc"),
    (["-l:libjemalloc_pic.a", "-lm"], NO_DECAY, "jemalloc"),
])
def test_a_statically_linked_allocator(explain, run_dir, link, environment, allocator):
    binary = run_dir / "explain_churn"
    subprocess.run(["gcc", "-O2", SOURCE, "-o", binary, *link], check=True, timeout=TIMEOUT)
    row, table = explain([binary, "malloc", 1024, 8, 4], environment)
    assert row["allocator"] == allocator
    assert_advice_works(row, table, [binary, "malloc", 1024, 8, ROUNDS], environment)


def test_glibc_without_its_debug_symbols(faultctl, run_dir):
    hide = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /usr/lib/debug && exec "$@"', "sh"]
    snapshot = faultctl.profile(run_dir, CHURN, "malloc", 40960, 1, 3, prefix=hide)
    row = finding(faultctl.rows("explain", snapshot, prefix=hide), "allocator-churn")
    assert "munmap_chunk" not in [frame["function"] for frame in row["released_by"]]
    assert row["allocator"] == "glibc" and "MALLOC_MMAP_MAX_=0" in row["settings"]


def test_go(explain, run_dir):
    binary = run_dir / "explain_churn"
    subprocess.run(["go", "build", "-o", binary, SOURCE.with_suffix(".go")], check=True, timeout=TIMEOUT,
                   env={**os.environ, "GOCACHE": str(run_dir / "cache"), "CGO_ENABLED": "0"})
    row, table = explain([binary])
    assert row["allocator"] == "go" and "FreeOSMemory" in row["advice"]
    assert assert_advice_works(row, table, [binary], {}) == {"GODEBUG"}
