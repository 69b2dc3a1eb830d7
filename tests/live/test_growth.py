"""The finding `growth`, wherever it shows. tests/unit/query/test_growth.c has the shapes that are not growth."""
import os
import re
import shutil

import pytest

from support import guides, paths
from support.browser import Browser
from support.cgroup import MemoryCgroup
from support.prometheus import Scrape
from support.resident import MIB, held
from support.users import ALICE, as_user, faultctl_of
from support.waiting import wait_until

GUIDE = "docs/guides/growth.md"


def growths(ctl, *arguments):
    return [row for row in ctl.rows("explain", *arguments) if row["id"] == "growth"]


def test_a_small_leak_beside_a_large_churn_shows_everywhere(cgroup, start_daemon, start_workload, run_dir, tmp_path):
    daemon = start_daemon("--metrics-listen", "127.0.0.1:0", cgroup=cgroup, socket=run_dir / "faultd.sock")
    leak = start_workload("holders", "leak", 8, cgroup=cgroup.child("web.service"))
    cache = start_workload("holders", "cache", 32, cgroup=cgroup.child("cache.service"))
    leak.release()
    cache.release()
    ctl, pid = daemon.ctl, ("-p", leak.pid)

    [row] = wait_until(lambda: growths(ctl, *pid), "growth")
    assert "remember" in [frame["function"] for frame in row["stack"]]
    assert row["bytes"] <= 1.5 * row["resident_bytes"] and "growth_bytes_per_second" in row["estimated"]
    assert row["bytes"] == pytest.approx(row["growth_bytes_per_second"] * (row["until"] - row["since"]), rel=0.01)
    assert "allocator" not in row["summary"]
    wait_until(lambda: f"({leak.pid}) by ~" in ctl.text("top", "--iterations", 1, *pid), "top to show it")
    wait_until(lambda: Scrape(daemon).sum("faultd_memory_growth_bytes_per_second", unit="web.service"), "the metric")
    stranger = faultctl_of(as_user(ALICE), daemon, run_dir)
    assert not growths(stranger) and "growing" not in stranger.json("report", "--by", "pid")["totals"]

    snapshot, page = tmp_path / "leak.faultd", tmp_path / "leak.html"
    wait_until(lambda: ctl.run("snapshot", *pid, "-o", snapshot) and growths(ctl, snapshot), "a snapshot with it")
    ctl.run("report", snapshot, "-o", page)
    with Browser(tmp_path) as browser:
        browser.open(page, "")
        assert re.match(r"growth holders .* ~[\d.]+ \w+/s", browser.evaluate("byId('findings').innerText"))
        assert "holders" in browser.evaluate("byId('memory').innerText") and browser.errors == []

    full = 100 * 32 * os.sysconf("SC_PAGE_SIZE")
    wait_until(lambda: held(ctl, "-p", cache.pid, "--under", "remember", by="pid", field="touched_bytes")
               .get(cache.pid, 0) > 3 * full, "the cache to have filled")
    wait_until(lambda: not growths(ctl, "-p", cache.pid), "the cache to count as full")

    for command in re.findall(r"^sudo faultctl (.*4242.*)$", (paths.ROOT / GUIDE).read_text(), re.MULTILINE):
        ctl.run(*command.replace("4242", str(leak.pid)).split(), cwd=tmp_path)
    assert "remember" in (tmp_path / "memory.svg").read_text()


def test_the_guides_example(run_dir):
    shutil.copy(paths.ROOT / "docs/examples/sessions.c", run_dir)
    guides.follow(GUIDE, run_dir)


@pytest.mark.cgroup_v1
def test_the_time_left_is_until_the_cgroups_limit(cleanup, start_daemon, start_workload):
    memory = cleanup.enter_context(MemoryCgroup())
    (memory.path / "memory.limit_in_bytes").write_text("500M")
    workload = start_workload("holders", "leak", 8, 0, cgroup=memory.child("web.service"))
    daemon = start_daemon("--metrics-listen", "127.0.0.1:0", pid=workload.pid)
    workload.release()

    [row] = wait_until(lambda: growths(daemon.ctl), "growth")
    assert row["memory_limit"] == 500 * MIB and "limit of 500MiB" in row["summary"]
    assert row["time_left_ns"] / 1e9 == pytest.approx(
        (500 * MIB - row["resident_bytes"]) / row["growth_bytes_per_second"], rel=0.01)
    wait_until(lambda: Scrape(daemon).sum("faultd_memory_limit_reached_in_seconds", unit="web.service"), "the metric")
