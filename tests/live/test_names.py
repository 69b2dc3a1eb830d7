"""Right names for programs from each linker and language, with their debug data wherever it is kept."""
import re

import pytest

from support import names
from support.names import PROGRAMS, assert_named, assert_unnamed, install, line, the_fill


@pytest.fixture
def profile(cgroup, start_daemon):
    """profile(PROGRAM) runs it to its end, without pausing it, and gives the row of its 100 writes."""
    def run(*command):
        daemon = start_daemon(cgroup=cgroup)
        cgroup.run(*command)
        return the_fill(daemon.ctl)
    return run


def test_every_linker_and_kind_of_program(cgroup, start_daemon):
    builds = [f"{linker}-{kind}" for linker in ("bfd", "lld", "mold") for kind in ("pie", "fixed", "static")]
    builds += ["clang-dwarf4", "clang-dwarf5", "compressed", "gcc-lto", "no-id", "debug-frame"]
    builds += ["gcc-split5", "clang-split4"]
    daemon = start_daemon(cgroup=cgroup)
    for build in builds:
        cgroup.run(PROGRAMS / build)
    rows = {row["stack"][0]["object"]: row for row in names.fills(daemon.ctl)}
    assert sorted(rows) == sorted(str(PROGRAMS / build) for build in builds)
    for row in rows.values():
        assert_named(row)


@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
def test_library_loaded_late(profile, linker):
    row = profile(PROGRAMS / "load_plugins", PROGRAMS / f"{linker}-shared", "fill_pages")
    assert names.frames(row)[:3] == names.fill_frames()
    assert names.functions(row)[3] == "main"
    assert row["stack"][0]["object"] == str(PROGRAMS / f"{linker}-shared")


def test_cpp(profile):
    row = profile(PROGRAMS / "cpp")
    assert names.functions(row)[:4] == ["store::(anonymous namespace)::poke", "store::Table<char>::set(unsigned long)",
                                        "store::Table<char>::fill(unsigned long)", "main"]
    assert row["complete"]


@pytest.mark.parametrize("program", ["rust", "rust-v0"])
def test_rust(profile, program):
    row = profile(PROGRAMS / program)
    real = [frame for frame in names.frames(row) if not frame[2]]
    assert real[0] == ("fill::store::fill_pages", line("fill.rs", "fill"), False)
    assert real[1][0] == "fill::main"
    assert row["complete"]


@pytest.mark.parametrize("program", ["go", "go-stripped", "go-external-stripped"])
def test_go(cgroup, start_daemon, program):
    daemon = start_daemon(cgroup=cgroup)
    cgroup.run(PROGRAMS / program)
    row = the_fill(daemon.ctl, "--function", "main.poke")
    assert names.frames(row)[:3] == [("main.poke", line("fill.go", "poke"), True),
                                     ("main.fillPages", line("fill.go", "fill"), False),
                                     ("main.main", line("fill.go", "main"), False)]
    assert names.functions(row)[3:] == ["runtime.main", "runtime.goexit"]
    assert row["complete"]


@pytest.mark.parametrize("program", ["musl", "musl-static", "musl-stripped"])
def test_musl_has_no_unwind_data_but_whole_stacks(faultctl, tmp_path, program):
    snapshot = faultctl.profile(tmp_path, PROGRAMS / program)
    rows = faultctl.rows("report", "--by", "stack", "--mapping", "[[]anon]", snapshot)
    assert sum(row["count"] for row in rows) >= 6 * names.PAGES
    assert [row for row in rows if not row["complete"]] == []
    if program != "musl-stripped":
        callers = faultctl.counts("caller", "--under", "work", "--mapping", "[[]anon]", snapshot)
        assert callers["read_zeros"] == callers["handle_signal"] == 2 * names.PAGES
        assert sum(row["count"] for row in rows if "print_blanks" in names.functions(row)) == 2 * names.PAGES


def test_frames_that_only_an_unusual_register_leads_to(faultctl, tmp_path):
    rows = names.fills(faultctl, faultctl.profile(tmp_path, PROGRAMS / "odd_frames"))
    assert sorted(names.functions(row)[:names.functions(row).index("main")] for row in rows) == [
        ["at_index"], ["in_scratch_register"], ["reuses_register", "in_kept_register"]]


def test_go_stacks_cross_the_switches_to_c_and_the_system_stack(faultctl, tmp_path):
    snapshot = faultctl.profile(tmp_path, PROGRAMS / "go-switches")

    def faults(function, under):
        rows = faultctl.rows("report", "--by", "stack", "--kind", "write", "--under", function, snapshot)
        return sum(row["count"] for row in rows if under in names.functions(row) and row["complete"])
    assert faults("fill_in_c", "main.callC") == 2 * names.PAGES
    assert faults("main.calledFromC", "main.callThroughC") == names.PAGES
    assert faults("runtime.systemstack", "runtime.main") > 0
    assert faults("runtime.morestack", "main.growStack") > 0
    in_vdso = faultctl.rows("report", "--by", "stack", "--object", "[[]vdso]", snapshot)
    assert all(row["complete"] for row in in_vdso)
    assert ["time.Now", "main.readClock", "main.main"] in [names.functions(row)[-5:-2] for row in in_vdso]


@pytest.mark.parametrize("already_running", [False, True])
def test_code_that_was_copied_over_itself_keeps_its_names(cgroup, start_daemon, start_workload, already_running):
    daemon = None if already_running else start_daemon(cgroup=cgroup)
    workload = start_workload(PROGRAMS / "copied_text", cgroup=cgroup)
    daemon = daemon or start_daemon(cgroup=cgroup)
    workload.step()
    row = the_fill(daemon.ctl)
    assert names.functions(row)[:2] == ["fill_from_copy", "main"]
    assert row["complete"]


def test_stripped_program_has_offsets_and_a_whole_stack(profile):
    row = profile(PROGRAMS / "stripped")
    assert_unnamed(row)
    assert row["complete"]
    offset = int(row["stack"][0]["function"].split("+")[1], 16)
    assert re.match(b"\xc6.{1,2}\x01", (PROGRAMS / "stripped").read_bytes()[offset:], re.DOTALL), "not the store"


def test_mini_debug_info(profile):
    assert names.functions(profile(PROGRAMS / "mini"))[:3] == ["fill_pages", "start_filling", "main"]


@pytest.mark.parametrize("program, folder", [("linked", "."), ("linked-no-id", ".debug")])
def test_debug_link(profile, tmp_path, program, folder):
    install(f"debug/{program}.debug", tmp_path / folder / f"{program}.debug")
    assert_named(profile(install(program, tmp_path / "app")))


@pytest.mark.parametrize("program, other", [("linked", "linked-other"), ("linked-no-id", "linked-other-no-id")])
def test_another_builds_debug_file_is_not_used(profile, tmp_path, program, other):
    install(f"debug/{other}.debug", tmp_path / f"{program}.debug")
    assert_unnamed(profile(install(program, tmp_path / "app")))


def test_build_id_and_dwz_files_in_the_process_own_root(cgroup, start_daemon, start_workload, tmp_path):
    install("debug/dwz.debug", tmp_path / names.build_id_path("dwz"))
    install("debug/common.debug", tmp_path / "usr/lib/debug/.dwz/common.debug")
    daemon = start_daemon(cgroup=cgroup)
    prefix = names.with_mounts('mount --bind "$1" /usr/lib/debug', tmp_path / "usr/lib/debug")
    start_workload(PROGRAMS / "dwz", cgroup=cgroup, prefix=prefix).step()
    assert_named(the_fill(daemon.ctl))


def test_debians_own_debug_files_name_the_loader(cgroup, start_daemon):
    daemon = start_daemon(cgroup=cgroup)
    cgroup.run(PROGRAMS / "bfd-pie")
    rows = daemon.ctl.rows("report", "--by", "function,source", "--object", "*/ld-linux*", "--mode", "user")
    assert not [row for row in rows if "+0x" in row["function"]]
    assert any(row["function"] == "_dl_start" and row["source"].startswith("rtld.c:") for row in rows)
