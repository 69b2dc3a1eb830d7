"""Known numbers of faults come out exactly, and in the right time window."""
import time

import pytest

from support import paths
from support.waiting import wait_for_clock

UNIT = 10
THREADS = {"alpha": UNIT, "beta": 2 * UNIT}
USER_SITES = {("read_pages", "read"): 1, ("touch_pages", "write"): 2, ("overwrite_zero_pages", "wrprotect"): 3,
              ("run_dropped_code", "exec"): 4}
KERNEL_KINDS = {"write": 5, "read": 6}


@pytest.mark.quick
@pytest.mark.also_vm
@pytest.mark.parametrize("capture", ["sites", "timing", "stacks"])
def test_each_kind_and_mode_is_exact_per_function_and_thread(watch, capture):
    workload, daemon = watch("kinds", UNIT, options=["--capture", capture])
    before = workload.kernel_count()
    workload.step()

    report = daemon.ctl.json("report", "--by", "tid,function,kind,mode")
    user, kernel = {}, {}
    for row in (row for row in report["rows"] if row["tid"] != workload.pid):
        if row["mode"] == "user":
            user[row["thread"], row["function"], row["kind"]] = row["count"]
        else:
            key = row["thread"], row["kind"]
            kernel[key] = kernel.get(key, 0) + row["count"]
    assert user == {(thread, *site): unit * times
                    for thread, unit in THREADS.items() for site, times in USER_SITES.items()}
    assert kernel == {(thread, kind): unit * times
                      for thread, unit in THREADS.items() for kind, times in KERNEL_KINDS.items()}
    assert report["totals"]["lost"] == 0
    assert report["totals"]["faults"] == sum(row["count"] for row in report["rows"])
    populated = 3 * sum(THREADS.values())
    assert report["totals"]["faults"] + populated == workload.kernel_count() - before


@pytest.mark.quick
def test_a_site_has_its_function_line_object_and_instruction(watch):
    workload, daemon = watch("touch", 50)
    workload.step()

    row = daemon.ctl.rows("report")[0]

    lines = (paths.ROOT / "tests/workloads/touch_pages.h").read_text().splitlines()
    assert row["source"].endswith(f"touch_pages.h:{lines.index('        pages[i * page] = 1;') + 1}")
    assert (row["pid"], row["comm"], row["function"], row["count"]) == (workload.pid, "touch", "touch_pages", 50)
    assert row["object"] == str(paths.program("touch").resolve())
    assert row["instruction"].startswith("mov byte ptr [")
    assert time.time() - paths.TIMEOUT < row["started"] < time.time()


@pytest.mark.also_vm
def test_kernel_sites_are_named_from_kallsyms(watch):
    workload, daemon = watch("kinds")
    workload.step()

    sites = daemon.ctl.counts("function,object", "--mode", "kernel")

    with open("/proc/kallsyms") as kallsyms:
        symbols = set(kallsyms.read().split())
    assert sites
    assert all(function in symbols and path == "[kernel]" for function, path in sites), sites


def test_an_answer_includes_every_fault_before_the_question(watch):
    workload, daemon = watch("touch", 3, 30)
    for rounds in range(1, 31):
        workload.step()
        assert daemon.ctl.counts("function")["touch_pages"] == 3 * rounds


def test_since_and_until_divide_the_faults(watch):
    workload, daemon = watch("touch", 100, 3)
    workload.step()
    # The border lies in a one-second bucket of its own.
    border = time.time() + 1.05
    wait_for_clock(border + 1.05)
    workload.step()
    workload.step()

    def faults(*window):
        return daemon.ctl.counts("function", *window).get("touch_pages", 0)

    assert faults("--until", border) == 100
    assert faults("--since", border) == 200
    assert faults("--since", border, "--until", border) == 0
    assert faults("--since", "10m") == 300
    assert faults("--until", "10m") == 0
    assert faults("--until", "+0s") < 300
    by_time = daemon.ctl.counts("time", "--interval", "1s", "--function", "touch_pages")
    assert sum(count for start, count in by_time.items() if start < border) == 100
