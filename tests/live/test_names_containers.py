"""Names, PIDs and cgroups for processes in other namespaces."""
import pytest

from support import names
from support.names import PAGES, PROGRAMS, assert_named, install, the_fill
from support.process import children

NEW_PIDS = ["unshare", "--pid", "--fork", "--mount-proc"]


@pytest.mark.parametrize("program, other", [("bfd-pie", "other"), ("no-id", "other-no-id")])
def test_same_path_in_another_mount_namespace(cgroup, start_daemon, start_workload, tmp_path, program, other):
    path = install(other, tmp_path / "app")
    daemon = start_daemon(cgroup=cgroup)
    prefix = names.with_mounts('mount -t tmpfs none "$1"; cp "$2" "$1/app"', tmp_path, PROGRAMS / program)
    contained = start_workload(path, cgroup=cgroup, prefix=prefix)
    contained.step()
    cgroup.run(path)
    assert_named(the_fill(daemon.ctl, "-p", contained.pid))
    assert_named(the_fill(daemon.ctl, "--under", "fill_other"), "fill_other")


@pytest.mark.parametrize("program", ["bfd-static", "linked-static"])
def test_container_on_overlayfs(cgroup, start_daemon, start_workload, tmp_path, program):
    install(program, tmp_path / "image/bin/app")
    install("debug/linked-static.debug", tmp_path / "image" / names.build_id_path("linked-static"))
    (tmp_path / "layers").mkdir()
    mounts = names.with_mounts('mount -t tmpfs none "$1/layers"; cd "$1/layers"; mkdir upper work root; '
                               'mount -t overlay -o "lowerdir=$1/image,upperdir=upper,workdir=work" none root',
                               tmp_path)
    daemon = start_daemon(cgroup=cgroup)
    workload = start_workload("/bin/app", cgroup=cgroup, prefix=[*mounts, *NEW_PIDS, "chroot", "root"])
    workload.step()
    row = the_fill(daemon.ctl)
    assert_named(row)
    assert row["stack"][0]["object"].endswith("/bin/app")


def test_pids_are_the_callers(cgroup, start_daemon, start_workload):
    daemon = start_daemon(cgroup=cgroup)
    workload = start_workload(PROGRAMS / "bfd-pie", cgroup=cgroup, prefix=NEW_PIDS)
    workload.step()
    [outside] = children(workload.pid)
    assert the_fill(daemon.ctl, "-p", outside)["pid"] == outside
    inside = the_fill(daemon.ctl, "-p", 1, prefix=["nsenter", "--target", outside, "--pid", "--mount"])
    assert inside["pid"] == 1
    assert_named(inside)


def test_faultd_in_a_pid_namespace(faultctl, tmp_path):
    snapshot = tmp_path / "inside.faultd"
    script = f'echo $$; exec "{PROGRAMS}/bfd-pie"'
    output = faultctl.text("run", "--save", snapshot, "--", "sh", "-c", script, prefix=NEW_PIDS)
    row = the_fill(faultctl, snapshot)
    assert row["pid"] == int(output.split()[0])
    assert_named(row)


def test_rows_by_cgroup_and_unit(cgroup, start_daemon):
    web = cgroup.child("app.slice").child("web.service")
    batch = cgroup.child("batch.scope").child("worker")
    daemon = start_daemon(cgroup=cgroup)
    for where in web, web, batch:
        where.run(PROGRAMS / "bfd-pie")
    stores = ("--function", "poke", "--kind", "write")
    assert daemon.ctl.counts("cgroup", *stores) == {web.name: 2 * PAGES, batch.name: PAGES}
    assert daemon.ctl.counts("unit", *stores) == {"web.service": 2 * PAGES, "batch.scope": PAGES}
    assert daemon.ctl.counts("function", *stores, "--unit", "web.*") == {"poke": 2 * PAGES}
    assert daemon.ctl.counts("function", *stores, "--cgroup", batch.name) == {"poke": PAGES}
