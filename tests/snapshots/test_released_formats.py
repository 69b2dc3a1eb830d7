"""What any release wrote still opens whole, and gives every field that it gave then."""
import contextlib
import gzip
import json
import pathlib
import shutil
import sqlite3

import pytest

from answers import answer
from support.history import touched
from support.paths import program

FOLDERS = sorted(pathlib.Path(__file__).parent.glob("v*"))
each_version = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
TWO_BOOTS = 2 * 300


def cut_to(now, then):
    """`now` without the fields that were added since `then`."""
    if isinstance(now, dict) and isinstance(then, dict):
        if "estimated" in now:
            now = {**now, "estimated": [name for name in now["estimated"] if name in then]}
        return {name: cut_to(now[name], then[name]) for name in then if name in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(cut_to, now, then))
    return now


def version_of(path):
    with contextlib.closing(sqlite3.connect(f"file:{path}?immutable=1", uri=True)) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


@pytest.mark.quick
@each_version
def test_files_give_the_answers_that_they_gave(folder, faultctl):
    for file, answers in json.loads(gzip.decompress((folder / "answers.json.gz").read_bytes())).items():
        assert touched(faultctl, folder / file) == TWO_BOOTS
        assert sum(row["count"] for row in answers["hypercalls"]["rows"]) == 2 * 7
        for question, then in answers.items():
            assert cut_to(answer(folder, file, question), then) == then, (file, question)


@each_version
def test_the_daemon_goes_on_with_the_store(folder, run_dir, start_daemon, cgroup):
    state = run_dir / "state"
    state.mkdir()
    shutil.copyfile(folder / "history.db", state / "history.db")

    daemon = start_daemon("--state-dir", state, cgroup=cgroup)
    cgroup.run(program("touch"), 50)

    assert daemon.status()["features"]["history"] == {"on": True, "reason": None}
    assert touched(daemon.ctl, "--since", "2026-01-01") == TWO_BOOTS + 50


def test_the_present_versions_have_files(run_dir, start_daemon, cgroup):
    daemon = start_daemon("--state-dir", run_dir / "state", cgroup=cgroup)
    daemon.ctl.run("snapshot", "-o", run_dir / "state/snapshot.faultd")
    assert daemon.stop() == 0

    for file in "snapshot.faultd", "history.db":
        assert version_of(run_dir / "state" / file) in {version_of(folder / file) for folder in FOLDERS}
