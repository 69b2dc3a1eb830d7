"""The package and its own units, with systemd as PID 1. The tests run in order, on one installation."""
import grp
import json
import os
import pathlib
import pwd
import re
import shutil
import signal
import socket
import subprocess
import sys
import time

import pytest

from support import names, paths
from support.history import open_store
from support.machine import setting
from support.package import SOCKET, deb, dpkg, installed_faultctl, run, systemctl, unit_property
from support.perf_events import perf_event_ids
from support.process import capabilities, named_children, paused, status_fields
from support.users import ALICE, BOB, as_user
from support.waiting import wait_until

sys.path.append(str(paths.ROOT / "tests/kvm"))
from guest_machine import Guest  # noqa: E402

pytestmark = pytest.mark.systemd_vm
CONFIG = pathlib.Path("/etc/faultd/faultd.conf")
CPU_1_ONLINE = "/sys/devices/system/cpu/cpu1/online"
FOR_FILES = {"sys_ptrace", "dac_read_search", "checkpoint_restore"}
ctl = installed_faultctl()


def stop_sampling():
    """Emulation overdraws any budget. Then a short program gets no stack, and the end hook is mostly off."""
    CONFIG.write_text("budget = 0\n")
    systemctl("reload", "faultd")
    wait_until(lambda: ctl.json("status")["sampling"]["budget_percent"] == 0, "the reload")


@pytest.fixture(autouse=True, scope="module")
def package():
    dpkg("--install", deb())
    assert ctl.json("status")["sampling"]["budget_percent"] == 1


@pytest.fixture(autouse=True)
def show_journal_on_failure(request):
    failures = request.session.testsfailed
    yield
    if request.session.testsfailed > failures:
        print(run("journalctl", "--unit", "faultd", "--lines", 40))


@pytest.fixture
def touch(start_workload, run_dir):
    """touch(PAGES, *PREFIX) gives the PID of a program that has faulted on that many pages."""
    program = shutil.copy(paths.program("touch"), run_dir)

    def start(pages, *prefix):
        workload = start_workload(program, pages, prefix=prefix)
        workload.step()
        return workload.pid
    return start


def touched(pid, *options, ctl=ctl):
    return ctl.json("report", "-p", pid, "--function", "touch_pages", *options)["totals"]["faults"]


def main_pid():
    return int(unit_property("MainPID"))


def journal():
    """(priority, message) of what faultd itself wrote."""
    run("journalctl", "--sync")
    entries = map(json.loads, run("journalctl", "--output", "json", "--identifier", "faultd").splitlines())
    return [(int(entry["PRIORITY"]), entry["MESSAGE"]) for entry in entries]


def test_installing_starts_it_and_it_serves_top(touch):
    assert systemctl("is-enabled", "faultd.service", "faultd.socket").split() == ["enabled"] * 2
    assert unit_property("WatchdogUSec") == "1min"
    assert unit_property("StatusText").startswith("Recording the whole host (stacks)")
    pid = touch(321)

    assert touched(pid) == 321
    assert re.search(r"\b321\b.*touch_pages", ctl.text("top", "-b", "--iterations", 1, "-p", pid))


def test_each_process_has_only_its_privileges():
    daemon = main_pid()
    helper, = named_children(daemon, "faultd-helper")
    workers = named_children(helper, "faultd-symbols")

    assert workers
    assert capabilities(helper) == FOR_FILES | {"bpf", "perfmon", "sys_admin"}
    assert [capabilities(pid) for pid in (daemon, *workers)] == [set()] * (1 + len(workers))
    for pid in daemon, helper, *workers:
        assert status_fields(pid)["Uid"].split() == [str(pwd.getpwnam("faultd").pw_uid)] * 4


def test_a_user_sees_their_own_process_and_not_anothers(touch):
    alices, bobs = touch(40, *as_user(ALICE)), touch(50, *as_user(BOB))
    question = ("pid", "--function", "touch_pages")

    assert installed_faultctl(as_user(ALICE)).counts(*question) == {alices: 40}
    member = installed_faultctl(as_user(ALICE, groups=[grp.getgrnam("faultd").gr_gid]))
    assert member.counts(*question).items() >= {alices: 40, bobs: 50}.items()


def test_names_in_a_container(start_workload, tmp_path):
    stop_sampling()
    names.install("bfd-static", tmp_path / "image/bin/app")
    (tmp_path / "root").mkdir()
    mounts = names.with_mounts('cd "$1"; mount -t tmpfs none root; cp -r image/bin root; chmod -R go= root', tmp_path)
    workload = start_workload("/bin/app", prefix=[*mounts, "unshare", "--pid", "--fork", "chroot", "root"])
    workload.step()

    names.assert_named(names.the_fill(ctl, "--comm", "app"))


def test_names_of_a_program_in_a_home_folder_that_had_ended_before_faultd_looked():
    program = names.install("bfd-pie", pathlib.Path("/home/closed/gone"))
    program.parent.chmod(0o700)
    helper, = named_children(main_pid(), "faultd-helper")
    with paused(helper):
        run("sh", "-c", '"$0"; true', program, stdin=subprocess.DEVNULL)

    assert ctl.counts("function", "--comm", "gone", "--kind", "write")["poke"] == names.PAGES


def test_kernel_names_and_kvm_when_its_module_comes_later(start_workload, run_dir):
    def kernel_faults_under(function):
        return ctl.json("report", "--mode", "kernel", "--comm", "dd", "--under", function)["totals"]["faults"]

    run("dd", "if=/dev/zero", "of=/dev/null", "bs=64K", "count=1", "status=none")
    assert kernel_faults_under("read_zero") >= 15
    run("modprobe", "--all", "kvm_amd", "cpuid")
    run("dd", "if=/dev/cpu/0/cpuid", "of=/dev/null", "bs=32K", "count=1", "status=none")
    assert kernel_faults_under("cpuid_read") >= 7

    wait_until(lambda: ctl.json("status")["features"]["kvm"]["on"], "faultd to attach to kvm")
    guest = Guest(start_workload, run_dir / "actions")
    guest.run(guest.hypercall(77) * 25)
    assert [(row["nr"], row["count"]) for row in ctl.rows("hypercalls", "-p", guest.pid)] == [(77, 25)]


def test_reload():
    daemon = main_pid()

    CONFIG.write_text("budget = lots\n")
    with pytest.raises(subprocess.CalledProcessError):
        systemctl("reload", "faultd")
    CONFIG.write_text("budget = 2\nring-size = 1M\n")
    systemctl("reload", "faultd")

    wait_until(lambda: unit_property("StatusText").endswith("restart faultd to apply: ring-size"), "the reload")
    assert main_pid() == daemon
    log = journal()
    assert (3, f"{CONFIG}:1: budget does not take 'lots'; give a percentage from 0 to 100") in log
    assert (4, "reloaded; applied: budget; restart faultd to apply: ring-size") in log


def saved_until_ns():
    with open_store(pathlib.Path("/var/lib/faultd")) as store:
        return store.execute("SELECT max(until_ns) FROM segments").fetchone()[0] or 0


def helper_events():
    helper, = named_children(main_pid(), "faultd-helper")
    return helper, perf_event_ids(helper)


def assert_cpu_1_loses_nothing(touch, helper, old_events):
    wait_until(lambda: len(perf_event_ids(helper) - old_events) == 2, "new events for the CPU")
    pid = touch(150, "taskset", "--cpu-list", 1)

    report = ctl.json("report", "-p", pid, "--function", "touch_pages", "--by", "cause")
    assert [(row["cause"], row["count"], row["time_ns"] > 0) for row in report["rows"]] == [("zero-fill", 150, True)]
    assert report["totals"]["lost"] == 0


def test_a_cpu_taken_offline_and_online(touch):
    stop_sampling()
    wait_until(lambda: len(helper_events()[1]) == 4, "both events on both CPUs")
    helper, events = helper_events()
    # Stopped, the helper cannot see the CPU away, as in a suspend.
    with paused(helper), setting(CPU_1_ONLINE, 0):
        pass

    assert_cpu_1_loses_nothing(touch, helper, events)


def test_history_survives_kill_9_and_a_cpu_may_be_offline_at_the_start(touch):
    pid, daemon = touch(222), main_pid()
    finished_ns = time.time_ns()
    wait_until(lambda: saved_until_ns() > finished_ns, "a save")

    with setting(CPU_1_ONLINE, 0):
        os.kill(daemon, signal.SIGKILL)
        wait_until(lambda: unit_property("NRestarts") == "1" and unit_property("SubState") == "running", "a restart")
        helper, events = helper_events()

    assert_cpu_1_loses_nothing(touch, helper, events)
    assert touched(pid, "--since", "1h") == 222


def test_a_stop_loses_nothing_and_the_socket_starts_it_again(touch):
    CONFIG.write_text("capture = sites\nno-kvm = yes\nmetrics-listen = 127.0.0.1:9787\n")
    pid = touch(77)

    systemctl("stop", "faultd.service")

    assert (unit_property("ActiveState"), unit_property("Result")) == ("inactive", "success")
    assert touched(pid, "--since", "1h") == 77
    assert capabilities(*named_children(main_pid(), "faultd-helper")) == FOR_FILES
    with socket.create_connection(("127.0.0.1", 9787)) as metrics:
        metrics.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
        assert b"\nfaultd_" in metrics.makefile("rb").read()


def test_purging_leaves_nothing_behind():
    dpkg("--purge", "faultd")

    assert run("pgrep", "^faultd", check=False) == ""
    assert [path for path in (SOCKET, CONFIG, "/var/lib/faultd", "/usr/bin/faultd") if os.path.lexists(path)] == []
    assert list(pathlib.Path("/etc/systemd/system").rglob("faultd*")) == []
