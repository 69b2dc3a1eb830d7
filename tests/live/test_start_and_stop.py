"""The daemon starts, stops and refuses to start as promised: a refusal is one line with the cause and the fix."""
import os
import pathlib
import signal
import socket
import subprocess

import pytest

from support import paths
from support.faultctl import one_line_error
from support.process import as_nobody, stat_fields
from support.waiting import wait_until

WITHOUT_BTF = ["unshare", "--mount", "sh", "-c",
               'mount -t tmpfs none /sys/kernel/btf && exec "$@"', "sh"]


@pytest.fixture
def idle(start_workload):
    return start_workload("touch")


def refusal(path, *options, command=(paths.FAULTD,), status=1):
    return one_line_error(subprocess.run(paths.words([*command, "--socket", path, *options]), capture_output=True,
                                         text=True, timeout=paths.TIMEOUT), status)


def has_ended(pid):
    try:
        return stat_fields(pid)[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_its_helpers_end_with_it(idle, start_daemon, signal_number):
    daemon = start_daemon(pid=idle.pid)
    helpers = daemon.children()
    assert helpers

    status = daemon.stop(signal_number)

    wait_until(lambda: all(map(has_ended, helpers)), "the helpers to end")
    if signal_number != signal.SIGKILL:
        assert status == 0
        assert not daemon.socket.exists()


def test_it_loads_its_programs_where_no_thread_can_be_started(start_workload, start_daemon):
    """A thread's stack is as large as this limit, which is more than the address space."""
    touch = start_workload("touch", 100)
    daemon = start_daemon(pid=touch.pid, prefix=["prlimit", f"--stack={1 << 60}"])

    touch.step()

    assert daemon.ctl.counts("function")["touch_pages"] == 100


def test_it_tells_systemd_when_it_is_recording(idle, start_daemon, run_dir):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(run_dir / "notify"))
        manager.settimeout(paths.TIMEOUT)
        start_daemon(pid=idle.pid, env={"NOTIFY_SOCKET": manager.getsockname()})
        assert b"READY=1" in manager.recv(4096).split(b"\n")


@pytest.mark.quick
def test_it_takes_over_a_stale_socket(idle, start_daemon):
    first = start_daemon(pid=idle.pid)
    first.kill()
    assert first.socket.exists()
    assert str(first.socket) in first.ctl.error("status")

    second = start_daemon(pid=idle.pid, socket=first.socket)

    assert second.status()["pid"] == second.pid


@pytest.mark.quick
def test_a_second_daemon_leaves_the_first_alone(idle, start_daemon):
    first = start_daemon(pid=idle.pid)
    line = refusal(first.socket, "--pid", idle.pid)
    assert str(first.socket) in line and "--socket" in line
    assert first.status()["pid"] == first.pid


def test_a_file_at_the_sockets_path_is_left_alone(idle, run_dir):
    (run_dir / "notes").write_text("keep me")
    assert str(run_dir / "notes") in refusal(run_dir / "notes", "--pid", idle.pid)
    assert (run_dir / "notes").read_text() == "keep me"


@pytest.mark.also_vm
def test_without_privileges(idle, run_dir):
    os.chown(run_dir, 65534, 65534)
    line = refusal(run_dir / "s", "--pid", idle.pid, command=as_nobody(paths.FAULTD, run_dir))
    assert "root" in line or "sudo" in line
    assert not (run_dir / "s").exists()


def test_without_btf(idle, run_dir):
    line = refusal(run_dir / "s", "--pid", idle.pid, command=[*WITHOUT_BTF, paths.FAULTD])
    assert "CONFIG_DEBUG_INFO_BTF" in line
    assert not (run_dir / "s").exists()


def test_an_unknown_pid(idle, start_daemon, run_dir):
    unused = pathlib.Path("/proc/sys/kernel/pid_max").read_text().strip()
    assert unused in refusal(run_dir / "s", "--pid", unused)
    assert not (run_dir / "s").exists()
    assert unused in start_daemon(pid=idle.pid).ctl.error("report", "-p", unused)


def test_a_path_that_is_no_cgroup(run_dir):
    for path in (run_dir / "absent", run_dir):
        assert str(path) in refusal(run_dir / "s", "--cgroup", path)


@pytest.mark.parametrize("option, value", [("--capture", "all"), ("--ring-size", "1"), ("--ring-size", "4Q"),
                                           ("--max-memory", "-1"), ("--budget", "lots"), ("--pid", "0")])
def test_a_wrong_option(idle, run_dir, option, value):
    assert option in refusal(run_dir / "s", "--pid", idle.pid, option, value, status=2)
