"""Snapshots and exports show processes' memory layout, so only the user who asked for them may read them."""
import os
import pathlib
import stat

import pytest

from support.users import ALICE, BOB

SNAPSHOT = pathlib.Path(__file__).parent.parent / "snapshots/v1/snapshot.faultd"
CALLS = [["snapshot"], ["merge"], ["explain"], ["events"], ["maps"], ["diff", SNAPSHOT, "--format", "svg"],
         *(["report", "--format", name] for name in ("table", "json", "csv", "folded", "pprof", "html", "chrome"))]
SUDO = {"SUDO_UID": str(ALICE), "SUDO_GID": str(BOB)}


def mode_and_owner(path):
    status = path.stat()
    return stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid


@pytest.mark.quick
def test_every_output_file_is_private_and_belongs_to_the_caller_of_sudo(faultctl, tmp_path):
    for number, call in enumerate(CALLS):
        faultctl.run(*call, SNAPSHOT, "-o", tmp_path / str(number), env=SUDO, umask=0)
        assert mode_and_owner(tmp_path / str(number)) == (0o600, ALICE, BOB), call


def test_a_file_that_all_could_read_is_replaced_by_a_private_one(faultctl, tmp_path):
    path = tmp_path / "old"
    path.touch()
    path.chmod(0o666)
    faultctl.run("snapshot", SNAPSHOT, "-o", path, prefix=["env", "-u", "SUDO_UID"])
    assert mode_and_owner(path) == (0o600, os.geteuid(), os.getegid())


def test_run_keeps_its_report_and_its_snapshot_private(faultctl, tmp_path):
    faultctl.run("run", "-o", tmp_path / "report", "--save", tmp_path / "snapshot", "--", "true", env=SUDO)
    assert {mode_and_owner(path) for path in tmp_path.iterdir()} == {(0o600, ALICE, BOB)}
