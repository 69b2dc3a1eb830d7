"""What a live daemon recorded survives the way out: through a snapshot, and whatever its names hold."""
import csv
import io
import os
import shutil
import unicodedata

import pytest

from support import paths


@pytest.mark.quick
@pytest.mark.also_vm
def test_a_snapshot_gives_the_same_rows_without_the_binaries(watch, faultctl, tmp_path):
    program = shutil.copy(paths.program("kinds"), tmp_path)
    workload, daemon = watch(program)
    workload.finish()
    groupings = ["pid,ip,kind", "tid,function,mode", "stack", "cgroup,caller,cause,mapping,time"]
    live = [daemon.ctl.json("report", "--by", by) for by in groupings]

    daemon.ctl.run("snapshot", "-o", tmp_path / "saved.faultd")
    assert daemon.stop() == 0
    os.unlink(program)

    assert "touch_pages" in {row["function"] for row in live[0]["rows"]}
    for by, expected in zip(groupings, live):
        saved = faultctl.json("report", tmp_path / "saved.faultd", "--by", by)
        assert saved["rows"] == expected["rows"], by
        assert saved["totals"] == expected["totals"], by


HOSTILE_NAMES = [b"\x1b[2J\x1b]0;x\x07", b"two\nlines\r", b"bad\xff\xfe\xc0\x80", b'a,"b\\', b"=1+1", b"a) R 1 (b",
                 "c1\u009b2J\u202e".encode(), "cut-at-byte-15é".encode(), b"x (deleted)"]


@pytest.mark.parametrize("started", ["before", "after"])
def test_hostile_names_and_paths_stay_text(cgroup, start_workload, start_daemon, tmp_path, started):
    """Names come from /proc for a process that was there before the daemon, and from the kernel's records after."""
    daemon = start_daemon(cgroup=cgroup) if started == "after" else None
    programs = [shutil.copy(paths.program("touch"), tmp_path / os.fsdecode(name)) for name in HOSTILE_NAMES]
    workloads = [start_workload(program, 10 + n, cgroup=cgroup) for n, program in enumerate(programs)]
    daemon = daemon or start_daemon(cgroup=cgroup)
    for workload in workloads:
        workload.step()
    question = ["report", "--by", "pid,object", "--function", "touch_pages"]

    rows = daemon.ctl.rows(*question)
    assert {row["pid"]: row["count"] for row in rows} == {each.pid: 10 + n for n, each in enumerate(workloads)}
    assert {'a,"b\\', "=1+1", "a) R 1 (b"} <= {row["comm"] for row in rows}

    cells = list(csv.DictReader(io.StringIO(daemon.ctl.text(*question, "--format", "csv"))))
    assert [int(row["count"]) for row in cells] == [row["count"] for row in rows]
    assert not any(row["comm"].startswith("=") for row in cells)

    for view in (question, ["top", "-b", "--iterations", 1]):
        lines = daemon.ctl.run(*view, encoding=None).stdout.decode().split("\n")
        assert not [char for char in "".join(lines) if unicodedata.category(char) in ("Cc", "Cf")]
        assert not any(line.startswith("lines") for line in lines)
