"""Live tests load real BPF programs: without root they fail, and never skip."""
import os

import pytest

from support.paths import FAULTCTL
from support.terminal import Terminal


@pytest.fixture(autouse=True, scope="session")
def require_root():
    if os.geteuid() != 0:
        pytest.fail("live tests need root: run them with sudo", pytrace=False)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.get_closest_marker("last_in_vm") is not None)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"live tests may not skip: {report.longrepr[-1]}"


@pytest.fixture
def start_top(cleanup, run_dir):
    def start(*arguments, **options):
        terminal = cleanup.enter_context(Terminal(run_dir, FAULTCTL, "top", "-d", 0.1, *arguments, **options))
        terminal.wait_for("faultd", "help")
        return terminal
    return start
