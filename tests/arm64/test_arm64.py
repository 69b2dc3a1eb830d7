"""What only arm64 has. scripts/arm64.d/tests.txt names the other tests that run there."""
import os

import pytest

from support import paths
from support.daemon import Daemon
from support.machine import setting, swap_file
from support.scenarios import PAGE, Session, functions
from support.workload import Workload

pytestmark = pytest.mark.arm64_vm
N = 20


@pytest.fixture(scope="module")
def ways(tmp_path_factory):
    with Workload("arm64_ways") as workload, Daemon(tmp_path_factory.mktemp("ways") / "s", pid=workload.pid) as daemon:
        assert workload.step() == "signed"
        yield daemon


def test_the_machine_has_the_pages_that_its_kernel_is_named_for():
    assert PAGE == (16384 if os.environ["FAULTD_TEST_VM"].endswith("16k") else 4096)


def test_the_kind_comes_from_the_instruction(ways):
    rows = {row["function"]: row for row in ways.ctl.rows("report", "--by", "ip,kind,cause")}
    found = {name: (row["kind"], row["cause"], row["count"], row["bytes"]) for name, row in rows.items()}
    assert found["zero_lines"] == ("write", "zero-fill", N, N * PAGE)
    assert found["load_pairs"] == ("read", "zero-fill", N, 0)
    assert rows["zero_lines"]["instruction"].startswith("dc zva, x")
    assert rows["load_pairs"]["instruction"].startswith("ldp x8, x9, [")
    assert rows["touch_pages"]["source"].startswith("touch_pages.h:")


def test_an_atomic_operation_is_a_write_even_if_the_cpu_first_reports_a_read(ways):
    assert ways.ctl.counts("kind,cause", "--function", "add_atomically") in [
        {("write", "zero-fill"): N}, {("write", "zero-fill"): N, ("wrprotect", "zero-fill"): N}]


def test_signed_return_addresses_are_followed(ways):
    rows = ways.ctl.rows("report", "--by", "stack", "--function", "touch_pages")
    assert [(functions(row["stack"])[:3], row["complete"], row["count"]) for row in rows] == [
        (["touch_pages", "sign_return_address", "main"], True, N)] * 3


def test_tagged_addresses_find_their_mapping_and_their_release(ways):
    report = ways.ctl.json("report", "--by", "mapping,released_by", "--function", "write_tagged")
    assert [(row["mapping"], row["count"]) for row in report["rows"]] == [("[anon]", N)] * 2
    [call] = report["releases"]
    assert (call["call"], call["caller"], call["count"]) == ("madvise", "use_tags", N)


def test_status_says_what_is_different(ways):
    features = ways.status()["features"]
    assert {name for name in ("sites", "timing", "stacks", "names", "page_tables") if not features[name]["on"]} == set()
    assert not features["fault_tracepoints"]["on"]
    assert "x86-64" in features["kvm"]["reason"]


def test_go(faultctl, tmp_path):
    snapshot = faultctl.profile(tmp_path, paths.program("fill_go"))
    [row] = faultctl.rows("report", snapshot, "--by", "stack", "--function", "main.poke")
    assert functions(row["stack"]) == ["main.poke", "main.fillPages", "main.main", "runtime.main", "runtime.goexit"]
    assert row["complete"] and row["count"] == 100 * 4096 // PAGE


def test_page_tables_tell_swap_and_numa_hints_apart(cleanup):
    cleanup.enter_context(setting("/proc/sys/kernel/numa_balancing", 0))
    session = Session(cleanup, "causes_waits", {"lock": 3, "swap": 64, "numa": 100}, ["--capture", "timing"])
    session.run("lock")
    with swap_file(), setting("/proc/sys/vm/page-cluster", 0):
        assert session.workload.step() == "paged out"
        session.run("swap")
    with setting("/proc/sys/kernel/numa_balancing", 1):
        session.run("numa")

    answers = session.live()
    assert "mprotect" in {row["lock_holder"] for row in answers.rows("slow", "--function", "write_behind_lock")}
    assert answers.counts("cause", "--function", "read_from_swap") == {"swap-in": 64}
    assert answers.counts("cause", "--function", "write_beside_swap") == {"zero-fill": 64}
    # A page that has moved may come back write-protected, and fault once more.
    assert list(answers.counts("cause", "--function", "write_scanned_pages", "--kind", "write")) == ["numa"]
