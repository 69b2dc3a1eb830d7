"""Live tests load real BPF programs: without root they fail, and never skip."""
import os

import pytest


@pytest.fixture(autouse=True, scope="session")
def require_root():
    if os.geteuid() != 0:
        pytest.fail("live tests need root: run them with sudo", pytrace=False)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"live tests may not skip: {report.longrepr[-1]}"
