"""`faultctl files`, and the finding that rests on it, against what the kernel says is cached."""
import contextlib
import sqlite3
import sys
import uuid

import pytest

from support.daemon import UNSAMPLED
from support.findings import finding
from support.page_cache import MIB, UPSET_BY_RECLAIM, cached_bytes, cold_file, evict
from support.paths import IN_VM, ROOT, program
from support.scenarios import PAGE
from support.users import ALICE, as_user, faultctl_of
from support.waits import Stage

pytestmark = UPSET_BY_RECLAIM
SIZE = (16 if IN_VM else 96) * MIB
SCATTERED = 48
LOOKUPS = """
import ctypes, random, sqlite3, sys
path, work, advice = sys.argv[1:]
database = sqlite3.connect(path)
database.execute("PRAGMA mmap_size = 1000000000")
(count,) = database.execute("SELECT max(id) FROM items").fetchone()
mapping = next(line for line in open("/proc/self/maps") if path in line)
start, end = (int(word, 16) for word in mapping.split()[0].split("-"))
assert ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), int(advice)) == 0
for key in random.Random(1).sample(range(count), 100) if work == "lookups" else []:
    database.execute("SELECT body FROM items WHERE id = ?", (key,)).fetchone()
if work == "scan":
    database.execute("SELECT sum(length(body)) FROM items").fetchone()
"""


@pytest.fixture(scope="module")
def stage():
    with contextlib.ExitStack() as cleanup:
        yield Stage(cleanup)


@pytest.fixture(scope="module")
def data(stage):
    return cold_file(stage.folder / "data", SIZE)


def use(stage, path, *command):
    """Runs the command with the file cold. Returns its PID, its output and the file's row."""
    evict(path)
    pid, *output = stage.cgroup.run("sh", "-c", 'echo $$; exec "$@"', "sh", *command).split()
    (row,) = stage.daemon.ctl.rows("files", "-p", pid, "--mapping", path)
    return pid, output, row


def access(stage, path, *ways):
    return use(stage, path, program("file_access"), path, *ways)


def findings_on(stage, pid, path):
    return stage.daemon.ctl.rows("explain", "-p", pid, "--mapping", path)


@pytest.mark.also_vm
def test_scattered_faults_use_little_of_what_they_read(stage):
    data = cold_file(stage.folder / f"scattered-{uuid.uuid4()}", SIZE)  # A rerun must not count as rereading.
    pid, _, row = access(stage, data, "scatter")
    assert (row["file"], row["size"], row["reread_bytes"]) == (str(data), SIZE, 0)
    assert row["major"] == SCATTERED and row["time_ns"] > 0
    assert row["read_bytes"] == cached_bytes(data)
    assert row["least_used_bytes"] == SCATTERED * PAGE <= row["used_bytes"] <= SCATTERED * 65536
    assert "used_bytes" in row["estimated"]
    assert "upper bound" in " ".join(stage.daemon.ctl.json("files", "-p", pid)["notes"])


@pytest.mark.also_vm
def test_use_is_exact_without_readahead(stage, data):
    _, _, row = access(stage, data, "scatter-advised")
    assert row["read_bytes"] == row["used_bytes"] == row["least_used_bytes"] == SCATTERED * PAGE
    assert "used_bytes" not in row["estimated"]


@pytest.mark.also_vm
def test_what_is_read_again(stage, data):
    _, _, row = access(stage, data, "scan", "evict", "read")
    assert row["read_bytes"] == row["used_bytes"] == 2 * SIZE
    assert row["reread_bytes"] >= SIZE


@pytest.mark.parametrize("way", ["scan", "populate", "read", "bursts", "scatter-advised"])
def test_only_scattered_faults_waste_readahead(stage, data, way):
    pid, _, row = access(stage, data, way)
    assert row["read_bytes"] == cached_bytes(data)
    assert way == "bursts" or row["used_bytes"] == row["read_bytes"]
    assert "wasted-readahead" not in [row["id"] for row in findings_on(stage, pid, data)]


def test_a_write_is_no_read(stage):
    stage.cgroup.run("dd", "if=/dev/zero", f"of={stage.folder}/written", "bs=1M", "count=2", "status=none")
    assert stage.daemon.ctl.rows("files", "--mapping", "written") == []


@pytest.mark.also_vm
@pytest.mark.parametrize("way", ["io_uring", "io_uring-worker", "aio"])
def test_reads_that_no_call_names_the_file_for(stage, way):
    _, _, row = access(stage, cold_file(stage.folder / way, 4 * MIB), way)
    assert row["read_bytes"] == 4 * MIB


def test_a_write_through_io_uring_is_no_read(stage):
    written = cold_file(stage.folder / "overwritten", 4 * MIB)
    stage.cgroup.run(program("file_access"), written, "io_uring-write")
    assert cached_bytes(written) and stage.daemon.ctl.rows("files", "--mapping", "overwritten") == []


def test_sqlite_over_a_cold_mapping(stage):
    path = stage.folder / "items.db"
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE items (id INTEGER PRIMARY KEY, body)")
        database.executemany("INSERT INTO items VALUES (?, zeroblob(900))", ((key,) for key in range(200_000)))
        database.commit()

    def query(work, advice=0):
        pid, _, row = use(stage, path, sys.executable, "-c", LOOKUPS, path, work, advice)
        return row, findings_on(stage, pid, path)

    lookups, findings = query("lookups")
    assert [row["id"] for row in findings] == ["wasted-readahead"]
    wasted = finding(findings, "wasted-readahead")
    assert wasted["mapping"] == str(path) and "MADV_RANDOM" in wasted["advice"] and "at most" in wasted["summary"]
    assert 0 < wasted["saving_ns"] < wasted["time_ns"]

    advised, findings = query("lookups", advice=1)
    assert advised["read_bytes"] < lookups["read_bytes"] / 5
    scan, findings_of_scan = query("scan")
    assert scan["used_bytes"] > 0.95 * path.stat().st_size
    assert "wasted-readahead" not in [row["id"] for row in findings + findings_of_scan]


def test_a_run_knows_what_read_used(stage, data, faultctl, run_dir):
    evict(data)
    snapshot = faultctl.profile(run_dir, program("file_access"), data, "read-start")
    (row,) = faultctl.rows("files", "--mapping", "data", snapshot)
    assert row["read_bytes"] > row["used_bytes"] == row["least_used_bytes"] == SIZE / 8


def test_totals_outlast_folding(stage, start_daemon, cgroup):
    paths = [stage.folder / f"many-{number:0200}" for number in range(3000)]
    for path in paths:
        with open(path, "wb") as file:
            file.truncate(PAGE)  # A hole is not cached until it is read.
    daemon = start_daemon("--max-memory", "1M", cgroup=cgroup)
    for first in range(0, len(paths), 500):
        cgroup.run("cat", *paths[first:first + 500])
        daemon.status()
    answer = daemon.ctl.json("files")
    assert "folded away" in " ".join(answer["notes"])
    assert sum(row["read_bytes"] for row in answer["rows"]
               if row["file"] is None or "many-" in row["file"]) == len(paths) * PAGE


def test_history_keeps_reads_and_other_users_see_none(data, run_dir, start_daemon, cgroup):
    evict(data)
    daemon = start_daemon("--state-dir", run_dir / "state", *UNSAMPLED, socket=run_dir / "socket", cgroup=cgroup)
    cgroup.run("file_access", data, "scatter")
    (live,) = daemon.ctl.rows("files", "--mapping", data)
    assert faultctl_of(as_user(ALICE), daemon, run_dir).rows("files") == []
    assert daemon.stop() == 0
    assert daemon.ctl.rows("files", "--mapping", data, run_dir / "state/history.db") == [live]


@pytest.mark.quick
@pytest.mark.parametrize("verb", ["files", "prefetch"])
def test_a_profile_without_reads_says_what_to_record(faultctl, verb):
    for profile in ["snapshots/v1/snapshot.faultd", "snapshots/v1/history.db",
                    "recordings/samples/tables.perf-script.txt"]:
        assert "faultctl run --save" in faultctl.error(verb, ROOT / "tests" / profile)
    assert "--cause" in faultctl.error(verb, "--cause", "cow", "any.faultd", status=2)
