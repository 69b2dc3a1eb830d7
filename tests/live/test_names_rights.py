"""A debug file names a user's process only if that user could read it."""
import os
import struct

import pytest

from support import names
from support.names import assert_named, assert_unnamed, install, the_fill
from support.users import ALICE, BOB, as_user

TEAM = 61010
USER_OBJ, USER, GROUP_OBJ, GROUP, MASK, OTHER = 1, 2, 4, 8, 16, 32


def set_acl(path, *entries):
    """Each entry is (tag, permissions) or (tag, permissions, id), in the kernel's order."""
    packed = (struct.pack("<HHI", *(*entry, 0xffffffff)[:3]) for entry in [(USER_OBJ, 6), *entries])
    os.setxattr(path, "system.posix_acl_access", struct.pack("<I", 2) + b"".join(packed))


def own(path, uid, gid, mode):
    os.chown(path, uid, gid)
    path.chmod(mode)


def link_into_folder(path, mode):
    folder = path.parent / "vault"
    folder.mkdir()
    folder.chmod(mode)
    path.symlink_to(path.rename(folder / "symbols"))


@pytest.fixture
def app(run_dir):
    """A stripped program in an open folder, with its debug file beside it."""
    install("debug/linked.debug", run_dir / "linked.debug").chmod(0o644)
    return install("linked", run_dir / "app")


# What is done to the debug file, and whether Alice, who is in TEAM, can then read it.
CASES = {
    "public": (lambda path: None, True),
    "root's": (lambda path: own(path, 0, 0, 0o600), False),
    "her own": (lambda path: own(path, ALICE, 0, 0o600), True),
    "her group's": (lambda path: own(path, 0, TEAM, 0o640), True),
    "another group's": (lambda path: own(path, 0, BOB, 0o640), False),
    "all but her group's": (lambda path: own(path, 0, TEAM, 0o604), False),
    "linked into an open folder": (lambda path: link_into_folder(path, 0o711), True),
    "linked into a closed folder": (lambda path: link_into_folder(path, 0o700), False),
    "given by an ACL": (lambda path: set_acl(path, (USER, 4, ALICE), (GROUP_OBJ, 0), (MASK, 4), (OTHER, 0)), True),
    "taken by an ACL": (lambda path: set_acl(path, (USER, 0, ALICE), (GROUP_OBJ, 4), (MASK, 4), (OTHER, 4)), False),
    "taken by a mask": (lambda path: set_acl(path, (GROUP_OBJ, 0), (GROUP, 4, TEAM), (MASK, 2), (OTHER, 0)), False),
}


def test_names_follow_what_the_kernel_lets_the_user_read(run_dir, cgroup, start_daemon, start_workload):
    daemon = start_daemon(cgroup=cgroup)
    alice = as_user(ALICE, groups=[TEAM])
    for number, (case, (prepare, is_readable)) in enumerate(CASES.items()):
        program = install("linked", run_dir / str(number) / "app")
        debug = install("debug/linked.debug", program.parent / "linked.debug")
        debug.chmod(0o644)
        prepare(debug)
        kernel_says = cgroup.run(*alice, "sh", "-c", 'test -r "$0" && echo yes || echo no', debug)
        assert kernel_says == ("yes\n" if is_readable else "no\n"), case

        workload = start_workload(program, cgroup=cgroup, prefix=alice)
        workload.step()
        assert (names.functions(the_fill(daemon.ctl, "-p", workload.pid))[0] == "poke") == is_readable, case


@pytest.mark.parametrize("order", [(0, BOB, ALICE), (ALICE, BOB, 0)])
def test_one_users_names_do_not_reach_another(app, cgroup, start_daemon, start_workload, order):
    own(app.with_name("linked.debug"), BOB, BOB, 0o600)
    daemon = start_daemon(cgroup=cgroup)
    for user in order:
        workload = start_workload(app, cgroup=cgroup, prefix=as_user(user))
        workload.step()
        (assert_unnamed if user == ALICE else assert_named)(the_fill(daemon.ctl, "-p", workload.pid))


@pytest.mark.parametrize("mode", [0o644, 0o600])
@pytest.mark.parametrize("kind", ["build ID", "dwz"])
def test_files_under_usr_lib_debug(run_dir, cgroup, start_daemon, start_workload, kind, mode):
    root = run_dir / "root"
    if kind == "dwz":
        program = install("dwz", run_dir / "app")
        install("debug/dwz.debug", root / names.build_id_path("dwz")).chmod(0o644)
        install("debug/common.debug", root / "usr/lib/debug/.dwz/common.debug").chmod(mode)
    else:
        program = install("linked", run_dir / "app")
        install("debug/linked.debug", root / names.build_id_path("linked")).chmod(mode)
    daemon = start_daemon(cgroup=cgroup)
    mounts = names.with_mounts('mount --bind "$1/usr/lib/debug" /usr/lib/debug', root)
    start_workload(program, cgroup=cgroup, prefix=[*mounts, *as_user(ALICE)]).step()
    assert ("poke" in names.functions(the_fill(daemon.ctl))) == (mode == 0o644)


@pytest.mark.parametrize("mode", [0o644, 0o600])
def test_a_system_program_is_named_only_from_what_all_may_read(app, cgroup, start_daemon, start_workload, mode):
    app.with_name("linked.debug").chmod(mode)
    daemon = start_daemon(cgroup=cgroup)
    mounts = names.with_mounts('mount --bind "$1" /usr/libexec', app.parent)
    for user in 0, ALICE:
        workload = start_workload("/usr/libexec/app", cgroup=cgroup, prefix=[*mounts, *as_user(user)])
        workload.step()
        (assert_named if mode == 0o644 else assert_unnamed)(the_fill(daemon.ctl, "-p", workload.pid))
