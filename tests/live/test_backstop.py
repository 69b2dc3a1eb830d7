"""A fault that no hook saw is reported as lost, and one that the kernel took untraced never is."""
import pytest

from support import paths
from support.daemon import UNSAMPLED
from support.prometheus import Scrape
from support.scenarios import Session

N = 200
TOUCH = paths.program("touch")
UNTRACED_WORK = {"direct-io": N, "lock": N, "populate": N, "populate-shared-file": N, "other-calls": N, "exec": 3,
                 "core-dump": N}


def without(hook):
    """The environment in which faultd leaves out the programs whose names start so."""
    return {"FAULTD_DISABLE_HOOK": hook}


def accounted(totals):
    return totals["faults"] + totals["untraced"] + totals["lost"]


@pytest.mark.parametrize("options", [(), UNSAMPLED, ("--hook-syscalls",), ("--capture", "timing")], ids=str)
def test_what_a_missing_hook_did_not_see_is_lost(start_workload, start_daemon, options):
    workload = start_workload("touch", 1000, 3)
    daemon = start_daemon(*options, "--metrics-listen", "127.0.0.1:0", pid=workload.pid, env=without("start_"))
    before = workload.kernel_count()
    for _ in range(3):
        workload.step()
    taken = workload.count_at_rest() - before

    totals, status, scrape = daemon.ctl.json("report")["totals"], daemon.status(), Scrape(daemon)
    # A lone fault between a call and a context switch cannot be told from that call's own, and counts as untraced.
    assert accounted(totals) == taken and totals["lost"] > 2990
    assert (status["faults"], status["lost"], status["unseen"]) == (totals["faults"], totals["lost"], totals["lost"])
    assert scrape.sum("faultd_faults_total") == totals["faults"]
    assert scrape.sum("faultd_lost_events_total", event="fault") == totals["lost"]
    assert f"{totals['lost']:,} lost" in daemon.ctl.text("report")


@pytest.mark.parametrize("hook", ["task_created", "process_exec", "thread_exit", "locks_", "calls_"])
def test_counts_and_names_outlast_a_missing_hook(start_workload, start_daemon, hook):
    script = 'echo ready; read line; for n in 1 2 3; do "$0" ${n}00 2 </dev/null >/dev/null; done; echo done; read line'
    shell = start_workload("sh", "-c", script, TOUCH)
    daemon = start_daemon(*["--hook-syscalls"] * (hook == "calls_"), pid=shell.pid, env=without(hook))
    before = shell.kernel_count(with_children=True)
    shell.step()
    taken = shell.count_at_rest(with_children=True) - before

    rows = daemon.ctl.rows("report", "--by", "pid,object,mapping", "--function", "touch_pages")
    assert [(row["comm"], row["object"], row["mapping"], row["count"]) for row in rows] == [
        ("touch", str(TOUCH.resolve()), "[anon]", count) for count in (600, 400, 200)]
    assert accounted(daemon.ctl.json("report")["totals"]) == taken


@pytest.mark.parametrize("options", [pytest.param((), marks=pytest.mark.also_vm), UNSAMPLED,
                                     ("--hook-syscalls",)], ids=str)
def test_untraced_work_is_not_lost(cleanup, options):
    session = Session(cleanup, "untraced_work", UNTRACED_WORK, options)
    before, found, untraced = session.workload.kernel_count(with_children=True), {}, 0
    for name in UNTRACED_WORK:
        session.run(name)
        taken = session.workload.count_at_rest(with_children=True) - before
        totals = session.live().json("report")["totals"]
        found[name] = (totals["lost"], taken - accounted(totals), totals["untraced"] > untraced)
        untraced = totals["untraced"]
    assert found == dict.fromkeys(UNTRACED_WORK, (0, 0, True))


@pytest.mark.vm
def test_beside_another_tracer(start_workload, start_daemon):
    tracepoints = ["sched/sched_switch", "task/task_newtask", "sched/sched_process_exec", "sched/sched_process_exit",
                   "mmap_lock/mmap_lock_released", "raw_syscalls/sys_exit"]
    tracepoints += [] if paths.ON_ARM64 else ["exceptions/page_fault_user", "exceptions/page_fault_kernel"]
    script = 'echo ready; read line; for n in 1 2 3; do "$0" 100 </dev/null >/dev/null; done; echo done; read line'
    shell = start_workload("sh", "-c", script, TOUCH)
    daemon = start_daemon(*UNSAMPLED, pid=shell.pid)
    tracer = start_workload("other_tracer", *tracepoints)
    before, hits = shell.kernel_count(with_children=True), int(tracer.line)
    shell.step()
    taken = shell.count_at_rest(with_children=True) - before

    assert int(tracer.step()) - hits > taken
    totals = daemon.ctl.json("report")["totals"]
    assert (accounted(totals), totals["lost"]) == (taken, 0)
    [row] = daemon.ctl.rows("report", "--by", "comm,cause", "--function", "touch_pages")
    assert (row["comm"], row["cause"], row["count"], row["estimated"]) == ("touch", "zero-fill", 300, [])
