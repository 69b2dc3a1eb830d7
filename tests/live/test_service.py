"""What faultd does for a service manager, and what it gives up, seen without systemd."""
import os
import shutil
import signal
import socket
import subprocess

import pytest

from support import names, paths
from support.faultctl import Faultctl, one_line_error
from support.process import as_nobody, capabilities, named_children, paused, status_fields
from support.waiting import wait_until

FOR_FILES = {"sys_ptrace", "dac_read_search", "checkpoint_restore"}
FOR_WORKERS = {"setuid", "setgid", "kill"}


class Manager:
    """The receiving end of sd_notify."""

    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(str(path))
        self.socket.settimeout(paths.TIMEOUT)
        self.environment = {"NOTIFY_SOCKET": str(path)}

    def expect(self, name):
        """The next message that has this field."""
        while True:
            message = dict(line.split("=", 1) for line in self.socket.recv(8192).decode().splitlines())
            if name in message:
                return message


@pytest.fixture
def idle(start_workload):
    return start_workload("touch", 1234)


@pytest.fixture
def manager(start_daemon, cleanup, run_dir):
    """Closed before the daemon stops, which would otherwise wait for room in its queue."""
    manager = Manager(run_dir / "notify")
    with manager.socket:
        yield manager


def helper_of(daemon):
    helper, = named_children(daemon.pid, "faultd-helper")
    return helper


def test_readiness_status_line_watchdog_and_stopping(idle, start_daemon, manager):
    daemon = start_daemon(pid=idle.pid, env={**manager.environment, "WATCHDOG_USEC": "2000000"})
    status = manager.expect("READY")["STATUS"]
    assert status == f"Recording PID {idle.pid} and its descendants (stacks): 0 faults, 0 lost"
    manager.expect("WATCHDOG")
    manager.expect("WATCHDOG")

    idle.step()
    faults = daemon.status()["faults"]
    daemon.process.send_signal(signal.SIGHUP)
    manager.expect("RELOADING")
    assert faults >= 1234 and manager.expect("READY")["STATUS"].endswith(f": {faults:,} faults, 0 lost")

    daemon.process.terminate()
    manager.expect("STOPPING")
    assert daemon.process.wait(paths.TIMEOUT) == 0


def test_reload_applies_what_it_can_and_names_the_rest(idle, manager, cleanup, run_dir):
    config = run_dir / "faultd.conf"
    config.write_text("budget = 5\nmax-memory = 8M\n")
    process = cleanup.enter_context(subprocess.Popen(
        paths.words([paths.FAULTD, "--pid", idle.pid, "--socket", run_dir / "s", "--max-memory", "16M"]),
        env={**manager.environment, "CONFIGURATION_DIRECTORY": run_dir}))
    cleanup.callback(process.terminate)
    manager.expect("READY")

    def settings():
        status = Faultctl(run_dir / "s").json("status")
        return status["sampling"]["budget_percent"], status["max_memory"]

    def reload():
        process.send_signal(signal.SIGHUP)
        return manager.expect("READY")["STATUS"].partition("lost")[2]

    assert settings() == (5, 16 << 20)
    config.write_text("budget = 7\nmax-memory = 4M\ncapture = sites\nno-kvm\n")
    assert reload() == "; restart faultd to apply: capture, no-kvm"
    assert settings() == (7, 16 << 20)
    config.write_text("budget = 9\nbudgte = 2\n")
    assert f"not reloaded: {config}:2: there is no setting 'budgte'" in reload()
    assert settings() == (7, 16 << 20)
    config.unlink()
    assert reload() == ""
    assert settings() == (1, 16 << 20)


def test_a_reloaded_budget_reaches_the_kernel(start_workload, manager, cleanup, run_dir):
    workload = start_workload("touch", 50000)
    config = run_dir / "faultd.conf"
    config.write_text("budget = 0.001\n")
    process = cleanup.enter_context(subprocess.Popen(
        paths.words([paths.FAULTD, "--pid", workload.pid, "--socket", run_dir / "s", "--config", config]),
        env=manager.environment))
    cleanup.callback(process.terminate)
    manager.expect("READY")

    config.write_text("budget = 0\n")
    process.send_signal(signal.SIGHUP)
    manager.expect("READY")
    ctl = Faultctl(run_dir / "s")
    wait_until(lambda: ctl.json("status")["sampling"]["timed_share"] > 0.5, "the helper to turn the end hook on")
    workload.step()

    row, = ctl.rows("report", "--by", "function", "--function", "touch_pages")
    assert (row["count"], row["estimated"]) == (50000, [])


def with_socket(listener, *command):
    """Starts a command as a socket unit would."""
    script = 'LISTEN_FDS=1 LISTEN_PID=$$ exec "$@" 3<&0 </dev/null'
    return subprocess.Popen(paths.words(["sh", "-c", script, "sh", *command]), stdin=listener, text=True,
                            stderr=subprocess.PIPE)


def test_it_serves_a_passed_socket_and_leaves_it_in_place(idle, cleanup, run_dir):
    listener = cleanup.enter_context(socket.socket(socket.AF_UNIX))
    listener.bind(str(run_dir / "s"))
    listener.listen()
    process = cleanup.enter_context(with_socket(listener, paths.FAULTD, "--pid", idle.pid, "--socket", run_dir / "s"))
    cleanup.callback(process.kill)

    assert Faultctl(run_dir / "s").json("status")["pid"] == process.pid

    process.terminate()
    assert process.wait(paths.TIMEOUT) == 0
    assert (run_dir / "s").is_socket()


def test_it_refuses_a_passed_socket_without_peer_credentials(idle, run_dir):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        process = with_socket(listener, paths.FAULTD, "--pid", idle.pid, "--socket", run_dir / "s")
        assert "Unix socket" in process.communicate(timeout=paths.TIMEOUT)[1]
    assert process.returncode == 1


def test_under_a_watchdog_it_ends_with_its_helper(idle, start_daemon, manager):
    daemon = start_daemon(pid=idle.pid, env={**manager.environment, "WATCHDOG_USEC": "600000000"})

    os.kill(helper_of(daemon), signal.SIGKILL)

    assert daemon.process.wait(paths.TIMEOUT) == 1
    assert "names: off: the helper process has died" in daemon.log()


def test_every_process_is_confined(idle, start_daemon):
    daemon = start_daemon("--capture", "sites", "--no-kvm", pid=idle.pid)
    idle.step()
    assert daemon.ctl.counts("function")["touch_pages"] == 1234
    helper = helper_of(daemon)
    workers = named_children(helper, "faultd-symbols")
    threads = {pid: [*map(int, os.listdir(f"/proc/{pid}/task"))] for pid in (daemon.pid, *workers)}

    assert workers and all(status_fields(pid)["Uid"].split() == ["65534"] * 4 for pid in workers)
    assert capabilities(helper) == (FOR_FILES | FOR_WORKERS) & capabilities(os.getpid())
    assert all(capabilities(thread) == set() for own in threads.values() for thread in own)
    inherited = int(status_fields(os.getpid())["Seccomp_filters"])
    for pid, filters in (daemon.pid, 1), (helper, 1), *((worker, 2) for worker in workers):
        status = status_fields(pid)
        assert (status["NoNewPrivs"], int(status["Seccomp_filters"])) == ("1", inherited + filters)


def test_requests_wait_for_a_helper_that_is_behind(cgroup, start_daemon, tmp_path):
    """More new programs than the helper's socket holds requests, or than it may have threads, and for some seconds.

    The last one is deleted meanwhile, so its copy must wait too.
    """
    for number in range(600):
        shutil.copy("/usr/bin/true", tmp_path / f"true{number}")
    daemon = start_daemon("--capture", "sites", cgroup=cgroup)
    helper = helper_of(daemon)
    wait_until(lambda: len(named_children(helper, "faultd-symbols")) == 2, "the helper to start the workers")

    with paused(helper):
        cgroup.run("sh", "-c", 'for program in "$0"/true*; do "$program"; done', tmp_path)
        wait_until(lambda: daemon.status()["files"] > 600, "faultd to see the programs")
        cgroup.run(names.install("bfd-pie", tmp_path / "last"))
        (tmp_path / "last").unlink()
        wait_until(lambda: daemon.status()["worker_restarts"], "faultd to replace a worker that waits for the helper")

    assert daemon.ctl.counts("function", "--comm", "last", "--kind", "write")["poke"] == names.PAGES


def check(*command):
    """Its result, and each line as {name: (state, detail)}."""
    result = subprocess.run(paths.words([*command, "--check", "--config", "/dev/null"]), capture_output=True,
                            text=True, timeout=paths.TIMEOUT)
    return result, {line[4:20].strip(): (line[:4].strip(), line[20:]) for line in result.stdout.splitlines()}


def test_check_passes_where_faultd_works():
    result, lines = check(paths.FAULTD)
    assert result.returncode == 0, result.stdout
    assert {lines[name][0] for name in ("BTF", "sites", "timing", "stacks", "kernel names", "seccomp")} == {"ok"}


def test_check_says_what_to_change(run_dir):
    result, lines = check(*as_nobody(paths.FAULTD, run_dir))
    assert "sudo" in one_line_error(result)
    assert lines["sites"][0] == lines["program names"][0] == "no" and lines["BTF"][0] == "ok"

    result, lines = check(*names.with_mounts("mount -t tmpfs none /sys/kernel/btf"), paths.FAULTD)
    assert result.returncode == 1
    assert lines["BTF"][0] == "no" and "CONFIG_DEBUG_INFO_BTF" in lines["BTF"][1]
