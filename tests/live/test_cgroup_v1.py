"""Where the memory controller is on cgroup v1, a process's cgroup is the one in that hierarchy."""
import pytest

from support.cgroup import MemoryCgroup

pytestmark = pytest.mark.cgroup_v1
SITE = ("--function", "touch_pages")


@pytest.fixture
def memory(cleanup):
    return cleanup.enter_context(MemoryCgroup())


def test_it_is_shown_and_filtered(memory, start_workload, start_daemon):
    first, second = memory.child("web.service"), memory.child("db.service")
    workload = start_workload("touch", 100, 3, cgroup=first)
    daemon = start_daemon(pid=workload.pid)
    workload.step()
    (second.path / "cgroup.procs").write_text(str(workload.pid))
    workload.step()
    workload.step()

    assert daemon.ctl.counts("cgroup,unit", *SITE) == {(first.name, "web.service"): 100,
                                                       (second.name, "db.service"): 200}
    assert daemon.ctl.counts("cgroup", *SITE, "--cgroup", second.name) == {second.name: 200}
    assert daemon.ctl.counts("pid", *SITE, "--cgroup", memory.name) == {workload.pid: 300}


def test_it_can_be_watched(memory, start_workload, start_daemon):
    watched, sibling = memory.child("watched"), memory.child("sibling")
    early = start_workload("touch", 1, cgroup=watched)
    daemon = start_daemon(cgroup=watched)
    nested = watched.child("later")
    early.step()
    watched.run("touch", 20)
    nested.run("touch", 300)
    sibling.run("touch", 4000)

    assert daemon.ctl.counts("cgroup", *SITE) == {watched.name: 21, nested.name: 300}
    assert daemon.status()["lost"] == 0
