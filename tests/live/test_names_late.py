"""Names added to a snapshot afterwards, from --sysroot, --binary and debuginfod."""
import itertools
import os
import socket

import pytest

from support import names
from support.names import PROGRAMS, assert_named, assert_unnamed, install, the_fill
from support.waiting import wait_until


@pytest.fixture
def record(faultctl, tmp_path):
    """record(PROGRAM) profiles a copy of a stripped program, deletes it, and gives the snapshot."""
    def run(program):
        path = install(program, tmp_path / "bin/app")
        snapshot = faultctl.profile(tmp_path, path)
        path.unlink()
        assert_unnamed(the_fill(faultctl, snapshot))
        return snapshot
    return run


@pytest.fixture
def root(tmp_path):
    return tmp_path / "root"


@pytest.fixture
def app_in_root(tmp_path, root):
    return root / tmp_path.relative_to("/") / "bin/app"


def test_sysroot_with_the_unstripped_program(faultctl, record, root, app_in_root):
    install("bfd-pie", root / "opt/real")
    app_in_root.parent.mkdir(parents=True)
    app_in_root.symlink_to("/opt/real")
    assert_named(the_fill(faultctl, record("linked"), "--sysroot", root))


def test_sysroot_with_only_debug_files(faultctl, record, root):
    install("debug/dwz.debug", root / names.build_id_path("dwz"))
    install("debug/common.debug", root / "usr/lib/debug/.dwz/common.debug")
    assert_named(the_fill(faultctl, record("dwz"), "--sysroot", root))


def test_sysroot_matches_by_content_without_a_build_id(faultctl, record, root, app_in_root):
    snapshot = record("linked-no-id")
    install("other-no-id", app_in_root)
    assert_unnamed(the_fill(faultctl, snapshot, "--sysroot", root))
    install("linked-no-id", app_in_root)
    install("debug/linked-no-id.debug", app_in_root.parent / "linked-no-id.debug")
    assert_named(the_fill(faultctl, snapshot, "--sysroot", root))


def test_another_build_is_refused_with_a_warning(faultctl, record, root, app_in_root):
    snapshot = record("linked")
    install("other", app_in_root)
    for option in ("--sysroot", root), ("--binary", app_in_root):
        assert_unnamed(the_fill(faultctl, snapshot, *option))
        result = faultctl.run("report", snapshot, *option)
        assert "so it was not used" in result.stdout + result.stderr


def test_binary_matches_by_build_id_under_any_name(faultctl, record):
    assert_named(the_fill(faultctl, record("linked"), "--binary", PROGRAMS / "bfd-pie"))


def test_stripped_copy_takes_no_name_away(faultctl, tmp_path):
    snapshot = faultctl.profile(tmp_path, PROGRAMS / "bfd-pie")
    assert_named(the_fill(faultctl, snapshot, "--binary", PROGRAMS / "mini"))


def test_unusable_options(faultctl, record, tmp_path):
    snapshot = record("linked")
    os.mkfifo(tmp_path / "pipe")
    assert "--sysroot" in faultctl.error("report", snapshot, "--sysroot", tmp_path / "absent")
    assert "No such file" in faultctl.error("report", snapshot, "--binary", tmp_path / "absent")
    assert "not an ELF file" in faultctl.error("report", snapshot, "--binary", snapshot)
    assert "not an ELF file" in faultctl.error("report", snapshot, "--binary", tmp_path / "pipe")
    assert "DEBUGINFOD_URLS" in faultctl.error("report", snapshot, "--debuginfod")


@pytest.fixture
def silent_port(cleanup):
    """A loopback port that is ours, and refuses connections until it is told to listen."""
    held = cleanup.enter_context(socket.socket())
    held.bind(("127.0.0.1", 0))
    return held


def client_environment(port, cache):
    return {"DEBUGINFOD_URLS": f"http://127.0.0.1:{port}", "DEBUGINFOD_CACHE_PATH": str(cache),
            "no_proxy": "127.0.0.1"}


def test_debuginfod(faultctl, record, start_workload, tmp_path):
    snapshot = record("dwz")
    for name in "dwz", "common":
        install(f"debug/{name}.debug", tmp_path / "served" / name)
    # The server listens on every interface, so it gets a network that has only loopback.
    server = start_workload("unshare", "--net", "sh", "-ec", 'ip link set lo up; echo ready; exec "$@" >&2', "sh",
                            "debuginfod", "-d", ":memory:", "-p", 8002, "-F", tmp_path / "served",
                            env={"PATH": os.environ["PATH"]})
    attempts = itertools.count()

    def ask(*options):
        # A cache would remember a miss from before the server had read its files.
        return the_fill(faultctl, snapshot, *options, prefix=["nsenter", "--target", server.pid, "--net"],
                        env=client_environment(8002, tmp_path / str(next(attempts))))

    wait_until(lambda: names.functions(ask("--debuginfod"))[0] == "poke", "names from debuginfod")
    assert_named(ask("--debuginfod"))
    assert_unnamed(ask())


def test_debuginfod_that_is_down(faultctl, record, silent_port, tmp_path):
    environment = client_environment(silent_port.getsockname()[1], tmp_path / "cache")
    result = faultctl.run("report", record("linked"), "--debuginfod", env=environment)
    assert "debuginfod failed" in result.stdout + result.stderr


def test_daemon_never_asks_debuginfod(cgroup, start_daemon, silent_port, tmp_path):
    silent_port.listen()
    silent_port.setblocking(False)
    daemon = start_daemon(cgroup=cgroup, env=client_environment(silent_port.getsockname()[1], tmp_path / "cache"))
    cgroup.run(PROGRAMS / "stripped")
    assert_unnamed(the_fill(daemon.ctl))
    with pytest.raises(BlockingIOError):
        silent_port.accept()
