"""faultctl resident: who holds what, against what the workload is known to leave and the kernel's own count."""
import os
import re
import shutil
import subprocess
import time

import pytest

from support import paths
from support.daemon import UNSAMPLED
from support.faultctl import Faultctl
from support.machine import swap_file
from support.resident import MIB, UNIT, has_note, held, kernel_bytes
from support.users import ALICE, BOB, as_user, faultctl_of
from support.waiting import wait_for_clock, wait_until

LEFT = {"keep_four": 4 * UNIT, "unmap_middle": 2 * UNIT, "discard_three": UNIT, "free_lazily": UNIT,
        "map_over": UNIT, "shrink_heap": 2 * UNIT, "move_and_halve": UNIT, "populate_by_mmap": UNIT,
        "populate_by_madvise": UNIT, "populate_by_mlock": UNIT, "split_huge_page": 7 * MIB, "copy_from_file": UNIT,
        "only_read": 0, "pass_through_peak": 0}
# A first write to the stack, or to a library's data, is also the function's.
STRAY = 4 * os.sysconf("SC_PAGE_SIZE")


def assert_holds(found, expected):
    assert {name: found.get(name, 0) for name in expected} == pytest.approx(expected, abs=STRAY)


@pytest.fixture(scope="module")
def ways(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ways")
    return Faultctl(folder / "absent.sock").profile(folder, paths.program("holders"), "ways")


@pytest.fixture
def parent(faultctl, ways):
    """The options that choose the parent in that snapshot."""
    return ways, "-p", faultctl.rows("resident", ways, "--by", "pid", "--sort", "touched")[0]["pid"]


@pytest.mark.quick
@pytest.mark.also_vm
@pytest.mark.parametrize("hooks", [()] if paths.IN_VM else [(), ("--hook-syscalls",)])
def test_ownership_follows_every_way_in_which_pages_come_and_go(watch, hooks):
    workload, daemon = watch("holders", "ways", options=(*UNSAMPLED, *hooks))
    workload.step()
    answer = daemon.ctl.json("resident")
    totals = answer["totals"]

    assert_holds(held(daemon.ctl), LEFT)
    assert totals["resident_bytes"] == pytest.approx(kernel_bytes(workload.pid), rel=0.02)
    assert totals["kernel_bytes"] == pytest.approx(kernel_bytes(workload.pid), rel=0.01)
    assert totals["resident_bytes"] + totals["unattributed_bytes"] == totals["kernel_bytes"]
    assert answer["rows"][0]["caller"] == "keep_four" and answer["rows"][0]["comm"] == "holders"
    assert answer["rows"][0]["estimated"] == []
    assert_holds(held(daemon.ctl, "--at", "peak"), {**LEFT, "pass_through_peak": 8 * UNIT})

    child = workload.step()
    assert_holds(held(daemon.ctl, "-p", child), {**LEFT, "keep_four": 3 * UNIT, "copy_in_child": UNIT})
    assert_holds(held(daemon.ctl, "-p", workload.pid), {**LEFT, "copy_in_child": 0})
    workload.finish()
    assert_holds(held(daemon.ctl, "-p", workload.pid), LEFT)
    assert daemon.ctl.rows("resident", "--at", "now") == []


def test_a_snapshot_has_the_end_the_peak_and_all_that_was_touched(faultctl, parent):
    assert_holds(held(faultctl, *parent), LEFT)
    assert_holds(held(faultctl, *parent, "--at", "peak"), {"pass_through_peak": 8 * UNIT})
    assert_holds(held(faultctl, *parent, field="touched_bytes"),
                 {"pass_through_peak": 8 * UNIT, "discard_three": 4 * UNIT})
    assert held(faultctl, *parent, by="mapping")["[heap]"] == pytest.approx(2 * UNIT, rel=0.02)
    assert set(held(faultctl, *parent, "--under", "populate_by_m*")) == {name for name in LEFT if "populate" in name}


def test_reuse_is_mentioned_only_for_an_allocators_memory(faultctl, parent):
    assert has_note(faultctl.json("resident", *parent, "--under", "shrink_heap"), "reuses")
    assert not has_note(faultctl.json("resident", *parent, "--under", "keep_four"), "reuses")


def test_flame_graphs_and_pprof_weigh_bytes(faultctl, parent, tmp_path):
    total = faultctl.json("resident", *parent)["totals"]["resident_bytes"]
    folded = faultctl.text("resident", *parent, "--format", "folded")
    faultctl.run("resident", *parent, "--format", "pprof", "-o", tmp_path / "heap.pb.gz")
    top = subprocess.run(["go", "tool", "pprof", "-top", "-unit=B", "-inuse_space", tmp_path / "heap.pb.gz"],
                         check=True, capture_output=True, text=True, timeout=paths.TIMEOUT).stdout

    assert sum(int(line.rpartition(" ")[2]) for line in folded.splitlines()) == total
    assert f"of {total}B total" in top and "keep_four" in top
    assert re.search(r"keep_four \([\d.]+MiB", faultctl.text("resident", *parent, "--format", "svg"))
    assert "resident_bytes" in faultctl.text("resident", *parent, "--format", "csv").splitlines()[0]


def test_diff_compares_two(faultctl, tmp_path):
    before, after = (faultctl.profile(tmp_path, paths.program("holders"), "hog", size).rename(tmp_path / f"{size}")
                     for size in (4, 12))
    row = faultctl.rows("diff", "--resident", before, after, "--by", "function")[0]

    assert (row["function"], row["before"], row["after"]) == ("touch", 4 * MIB, 12 * MIB)
    assert faultctl.run("diff", "--resident", before, after, "--fail-above", 50, check=False).returncode == 1
    faultctl.run("diff", "--resident", after, before, "--fail-above", 50)


@pytest.mark.quick
def test_a_profile_without_it_says_what_to_record(faultctl, watch):
    _, daemon = watch("holders", "hog", 1, options=["--capture", "sites"])

    assert "run --save" in faultctl.error("resident", paths.ROOT / "tests/snapshots/v1/snapshot.faultd")
    assert "--capture stacks" in daemon.ctl.error("resident")
    assert "peak" in faultctl.error("resident", "--at", "noon", status=2)


def test_at_the_defaults_a_tenth_is_found_beside_churn_at_the_same_instruction(watch):
    workload, daemon = watch("holders", "large", 1000)
    workload.step()
    answer = daemon.ctl.json("resident", "--under", "hold_tenth")

    assert answer["totals"]["resident_bytes"] == pytest.approx(100 * MIB, rel=0.1)
    assert "resident_bytes" in answer["rows"][0]["estimated"]
    assert daemon.ctl.json("resident")["totals"]["resident_bytes"] == pytest.approx(1000 * MIB, rel=0.02)


def test_a_growing_process_gets_enough_samples_to_split_one_mapping(watch):
    workload, daemon = watch("holders", "large", 1000, 256, "shared")
    workload.step()
    status, totals = daemon.status(), daemon.ctl.json("report")["totals"]
    tenth = daemon.ctl.json("resident", "--under", "hold_tenth")["totals"]["resident_bytes"]

    assert totals["faults"] - status["sampling"]["sampled_faults"] > 12000
    assert tenth == pytest.approx(100 * MIB, rel=0.2)  # Wide, so that chance cannot fail it.


def test_what_came_before_faultd_is_unattributed(start_workload, start_daemon):
    workload = start_workload("holders", "hog", 16, 8)
    workload.step()
    daemon = start_daemon(pid=workload.pid)
    workload.step()
    answer = daemon.ctl.json("resident")

    assert answer["totals"]["resident_bytes"] == pytest.approx(8 * MIB, rel=0.05)
    assert answer["totals"]["unattributed_bytes"] == pytest.approx(16 * MIB, rel=0.05)
    assert has_note(answer, "before faultd started")


def test_history_has_each_moment_after_a_restart(start_workload, start_daemon, run_dir):
    workload = start_workload("holders", "hog", 16, 8)
    daemon = start_daemon("--state-dir", run_dir / "state", pid=workload.pid)
    workload.step()
    wait_for_clock(time.time() + 2)
    between = time.time()
    workload.step()
    workload.finish()
    assert daemon.stop() == 0
    stored = run_dir / "state/history.db"
    later = start_daemon("--state-dir", run_dir / "state", pid=start_workload("touch", 1).pid).ctl

    for source in (), (stored,):
        asked = (*source, "--comm", "holders")
        assert held(later, *asked, "--at", between)["touch"] == pytest.approx(16 * MIB, rel=0.05)
        assert held(later, *asked, "--since", "1h")["touch"] == pytest.approx(24 * MIB, rel=0.05)
        assert held(later, *asked, "--since", between, field="growth_bytes")["touch"] == pytest.approx(8 * MIB, rel=0.1)


def test_folding_keeps_who_holds_what(cgroup, start_workload, start_daemon):
    daemon = start_daemon(*UNSAMPLED, "--max-memory", "2M", cgroup=cgroup)
    # So low a cap leaves stacks little room to wait for their unwind rules. A first run has them read.
    cgroup.run(paths.program("holders"), "ways")
    held(daemon.ctl)
    workload = start_workload("holders", "ways", cgroup=cgroup)
    workload.step()
    wait_until(lambda: cgroup.run("sh", "-c", "for i in $(seq 40); do /bin/true; done") == ""
               and daemon.status()["folds"] >= 2, "folds")

    assert_holds(held(daemon.ctl, "-p", workload.pid), LEFT)


def test_a_user_sees_only_their_own_memory(cgroup, start_daemon, start_workload, run_dir):
    daemon = start_daemon(cgroup=cgroup, socket=run_dir / "faultd.sock")
    program = shutil.copy(paths.program("holders"), run_dir)
    alice, bob = (start_workload(program, "hog", size, cgroup=cgroup, prefix=as_user(user))
                  for user, size in ((ALICE, 4), (BOB, 12)))
    alice.step()
    bob.step()
    ctl = faultctl_of(as_user(ALICE), daemon, run_dir)

    assert set(held(ctl, by="pid")) == set(held(ctl, "--at", "peak", by="pid")) == {alice.pid}
    assert ctl.json("resident")["totals"]["kernel_bytes"] < 6 * MIB
    assert set(held(daemon.ctl, "--comm", "holders", by="pid")) == {alice.pid, bob.pid}


@pytest.mark.vm
def test_swap_and_an_oom_kill(cgroup, start_daemon, start_workload):
    (cgroup.path.parent / "cgroup.subtree_control").write_text("+memory")
    (cgroup.path / "memory.max").write_text("12M")
    daemon = start_daemon(*UNSAMPLED, cgroup=cgroup)
    with swap_file("64M"):  # On a slow disk, every page may be on its way out at once.
        workload = start_workload("holders", "hog", 16, 64, cgroup=cgroup)
        workload.step()
        answer = daemon.ctl.json("resident", "-p", workload.pid)
        assert 4 * MIB < answer["totals"]["resident_bytes"] <= answer["totals"]["kernel_bytes"] <= 12 * MIB
        assert answer["totals"]["swapped_bytes"] > 3 * MIB and has_note(answer, "swapped")
        assert "resident_bytes" in answer["rows"][0]["estimated"]
        (cgroup.path / "memory.swap.max").write_text("12M")
        workload.finish(status=-9)
    answer = daemon.ctl.json("resident", "-p", workload.pid)

    assert answer["rows"][0]["caller"] == "touch" and has_note(answer, "killed for lack of memory")
    assert 4 * MIB < answer["totals"]["resident_bytes"] <= 13 * MIB
