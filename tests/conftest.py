"""Fixtures for every pytest folder, and the choice between the host's tests and the test VM's."""
import contextlib
import os
import pathlib
import re
import signal
import tempfile

import pytest

pytest.register_assert_rewrite("support")

from support import paths  # noqa: E402
from support.cgroup import Cgroup, memory_v1_mount  # noqa: E402
from support.daemon import Daemon  # noqa: E402
from support.faultctl import Faultctl  # noqa: E402
from support.workload import Workload  # noqa: E402


def pytest_configure():
    # A shell's background job ignores SIGINT, and the programs that tests interrupt would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Importing readline exports these, and tables would be cut to that width.
    os.unsetenv("COLUMNS")
    os.unsetenv("LINES")


def runs_here(item):
    markers = {marker.name for marker in item.iter_markers()}
    if "cgroup_v1" in markers and not memory_v1_mount():
        return False
    if not paths.IN_VM:
        return not markers & {"vm", "systemd_vm", "arm64_vm"}
    if paths.ON_ARM64:  # scripts/arm64 names its tests.
        return True
    return bool(markers & ({"systemd_vm"} if os.path.isdir("/run/systemd/system") else {"vm", "also_vm"}))


def pytest_ignore_collect(collection_path):
    """Imports are slow under emulation, so the VM leaves out files that mark nothing for it."""
    if paths.IN_VM and not paths.ON_ARM64 and collection_path.match("test_*.py"):
        return not re.search(r"mark\.(\w+_)?vm\b", collection_path.read_text()) or None
    return None


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not runs_here(item)])
    items[:] = [item for item in items if runs_here(item)]


@pytest.fixture
def cleanup():
    """An ExitStack that unwinds when the test ends."""
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def run_dir(cleanup):
    """A folder that every user can enter, with a path short enough for a socket."""
    folder = pathlib.Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="faultd-", dir="/tmp")))
    folder.chmod(0o755)
    return folder


@pytest.fixture
def faultctl(run_dir):
    """faultctl with no daemon behind it; a Daemon has its own, as `daemon.ctl`."""
    return Faultctl(run_dir / "absent.sock")


@pytest.fixture
def start_workload(cleanup):
    """start_workload(PROGRAM, *ARGS) gives a Workload that waits at its first step."""
    return lambda *command, **options: cleanup.enter_context(Workload(*command, **options))


@pytest.fixture
def start_daemon(cleanup, run_dir):
    """start_daemon(*OPTIONS, pid=... or cgroup=...) gives a Daemon that is recording."""
    def start(*options, socket=None, **scope):
        socket = socket or pathlib.Path(tempfile.mkdtemp(dir=run_dir)) / "faultd.sock"
        return cleanup.enter_context(Daemon(socket, *options, **scope))
    return start


@pytest.fixture
def cgroup(cleanup):
    """A new, empty cgroup v2; whatever is still in it at the end is killed."""
    return cleanup.enter_context(Cgroup())


@pytest.fixture
def watch(start_workload, start_daemon):
    """watch(PROGRAM, *ARGS, options=[...]) gives a Workload at its first step and the Daemon that watches it."""
    def start(*command, options=()):
        workload = start_workload(*command)
        return workload, start_daemon(*options, pid=workload.pid)
    return start


def pytest_terminal_summary(terminalreporter):
    """A test that passes at its second try would otherwise hide why it failed."""
    for report in terminalreporter.stats.get("rerun", []):
        terminalreporter.write_line(f"RERUN {report.nodeid}\n{report.longreprtext[-1500:]}")
