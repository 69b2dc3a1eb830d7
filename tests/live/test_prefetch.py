"""`faultctl prefetch`, against what the kernel says is cached."""
import os
import pathlib
import shutil
import subprocess
import sys
import tempfile

import pytest

from support import guides
from support.faultctl import Faultctl
from support.page_cache import MIB, UPSET_BY_RECLAIM, cached_bytes, cold_file, evict
from support.paths import FAULTCTL, IN_VM, program, words
from support.scenarios import DISK
from support.users import ALICE, as_user

pytestmark = UPSET_BY_RECLAIM
SIZE = (16 if IN_VM else 96) * MIB


@pytest.fixture
def folder(cleanup):
    """On a disk, and open to other users."""
    path = pathlib.Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir=DISK if IN_VM else "/var/tmp")))
    path.chmod(0o755)
    return path


def cost_of(*command):
    """Its major faults, and the bytes that it reads from disk."""
    process = subprocess.Popen(words(command), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_majflt, usage.ru_inblock * 512


@pytest.mark.also_vm
def test_only_what_was_needed_is_loaded_and_that_is_enough(folder, faultctl):
    mapped, copied = cold_file(folder / "mapped", SIZE), cold_file(folder / "copied", SIZE // 2)
    user = shutil.copy(program("file_access"), folder)
    command = ["sh", "-c", '"$0" "$1" scatter && "$0" "$2" read-start', user, mapped, copied]
    snapshot = faultctl.profile(folder, *command, options=["--capture", "timing"])

    evict(mapped, copied, user)
    rows = {row["file"]: row for row in faultctl.rows("prefetch", snapshot)}
    assert rows[str(mapped)]["bytes"] == cached_bytes(mapped) <= 48 * 65536
    assert rows[str(copied)]["bytes"] == cached_bytes(copied) == SIZE // 16
    assert cost_of(*command) == (0, 0)


@pytest.mark.parametrize("ways", [["scatter"], ["read-start"], ["populate"]], ids=lambda ways: ways[0])
def test_a_warm_start_can_be_recorded(folder, faultctl, ways):
    data = folder / "data"
    data.write_bytes(b"x" * 24 * MIB)  # Newer kernels cache this in large folios, and map each as a whole.
    command = [program("file_access"), data, *ways]
    snapshot = faultctl.profile(folder, *command)
    evict(data)
    faultctl.run("prefetch", snapshot)
    assert cost_of(*command) == (0, 0)


@pytest.mark.parametrize("is_warm", [False, True], ids=["cold", "warm"])
def test_a_real_program_takes_no_major_fault(folder, faultctl, is_warm):
    python = shutil.copy(os.path.realpath(sys.executable), folder)
    command = [python, "-S", "-c", "import json, decimal"]
    if not is_warm:
        evict(python)
    snapshot = faultctl.profile(folder, *command)
    evict(python)
    assert cost_of(*command)[0] > 0
    evict(python)
    faultctl.run("prefetch", snapshot)
    assert cost_of(*command)[0] == 0


def test_it_needs_no_root_and_skips_what_it_must(folder, faultctl):
    names = ["same", "changed", "gone", "secret", "pipe", os.fsdecode(b"caf\xe9")]
    same, changed, gone, secret, pipe, not_utf8 = files = [cold_file(folder / name, MIB) for name in names]
    snapshot = faultctl.profile(folder, "sh", "-c", 'cat "$@" >/dev/null', "sh", *map(os.fsencode, files))
    snapshot.chmod(0o644)
    os.utime(changed, (1, 1))
    secret.chmod(0o600)
    gone.unlink()
    pipe.unlink()
    os.mkfifo(pipe)
    evict(same, changed, secret, not_utf8)

    as_alice = Faultctl("/nonexistent", command=[*as_user(ALICE), shutil.copy(FAULTCTL, folder)])
    answer = as_alice.json("prefetch", "--mapping", f"{folder}/*", snapshot)
    assert [cached_bytes(path) for path in (same, not_utf8, changed, secret)] == [MIB, MIB, 0, 0]
    assert answer["totals"]["bytes"] == 2 * MIB
    reasons = {changed: "it has changed since it was recorded", gone: "No such file or directory",
               secret: "Permission denied", pipe: "it has changed since it was recorded"}
    assert {row["file"]: row["skipped"] for row in answer["rows"] if row["skipped"]} == {
        str(path): reason for path, reason in reasons.items()}
    assert {f"skipped {path}: {reason}" for path, reason in reasons.items()} < set(answer["notes"])


def test_a_copy_under_another_root(folder, faultctl):
    data = cold_file(folder / "data", MIB)
    snapshot = faultctl.profile(folder, program("file_access"), data, "scan")
    copy = pathlib.Path(f"{folder}/root{data}")
    copy.parent.mkdir(parents=True)
    evict(shutil.copy2(data, copy), data)
    faultctl.run("prefetch", "--sysroot", folder / "root", snapshot)
    assert (cached_bytes(copy), cached_bytes(data)) == (MIB, 0)


def test_files_of_a_container(folder, faultctl):
    for name in "lower", "upper", "work", "root":
        (folder / name).mkdir()
    data = cold_file(folder / "lower/data", SIZE)
    in_container = ["unshare", "--mount", "sh", "-c", 'cd "$0" && mount -t overlay -o lowerdir=lower,upperdir=upper,'
                    'workdir=work overlay root && exec "$@"', folder]
    command = [*in_container, program("file_access"), "root/data", "read-start", "scatter"]
    snapshot = faultctl.profile(folder, *command)
    (row,) = faultctl.rows("files", "--mapping", "data", snapshot)
    assert row["read_bytes"] == cached_bytes(data) > row["used_bytes"] > row["least_used_bytes"] > SIZE / 8
    evict(data)
    subprocess.run(words([*in_container, FAULTCTL, "prefetch", snapshot]), check=True)
    assert cached_bytes(data) < row["read_bytes"]
    assert cost_of(*command) == (0, 0)


def test_a_daemon_at_its_defaults_knows_a_cold_start(folder, start_daemon, cgroup):
    data = cold_file(folder / "data", SIZE)
    daemon = start_daemon(cgroup=cgroup)
    cgroup.run("file_access", data, "scatter")
    daemon.ctl.run("snapshot", "-o", folder / "start.faultd")
    evict(data)
    assert "may be missing" in " ".join(daemon.ctl.json("prefetch", folder / "start.faultd")["notes"])
    assert cost_of(program("file_access"), data, "scatter") == (0, 0)


def test_the_guide(folder):
    guides.follow("docs/guides/cold-start.md", folder)
