"""Real recordings of `tables` and of a tracing guest give their known answers."""
import gzip
import shutil
import subprocess

import pytest

from recorded import SAMPLES, TABLES, TABLES_MAPS, column, write

pytestmark = pytest.mark.quick

SITES = {
    ("tables", "fill_table", "write"): 300,
    ("tables", "scan_table", "read"): 200,
    ("tables", "rewrite_table", "wrprotect"): 200,
    ("io worker-1", "fill_table", "write"): 120,
}
KERNEL_SITE = {("tables", "clear_user_erms", "write"): 52}


def sites(faultctl, *arguments):
    rows = faultctl.rows("report", "--by", "tid,function,kind", *arguments)
    return {(row["thread"], row["function"], row["kind"]): row["count"] for row in rows}


def loaded_at(folder, base):
    return write(folder, "maps", TABLES_MAPS.replace("557fe3b8d000", f"{base + 0x2000:x}")
                 .replace("557fe3b8c000", f"{base + 0x1000:x}").replace("557fe3b8b000", f"{base:x}"))


@pytest.mark.parametrize("name, modes", [
    ("tables.dat", {"user": 877, "kernel": 55}),
    ("tables.report.txt", {"user": 877, "kernel": 55}),
    ("tables.tracefs.txt", {"user": 876, "kernel": 55}),
    ("tables.perf-script.txt", {"user": 875}),
    ("both.ctf", {"user": 1170, "kernel": 64}),
])
def test_every_fault_is_counted(faultctl, name, modes):
    assert faultctl.counts("mode", "--strict", SAMPLES / name) == modes


@pytest.mark.parametrize("name, base, expected", [
    ("tables.dat", None, SITES | KERNEL_SITE),
    ("tables.report.txt", 0x557fe3b8b000, SITES | KERNEL_SITE),
    ("tables.tracefs.txt", 0x55dae9b8f000, SITES | KERNEL_SITE),
    ("tables.perf-script.txt", None, SITES),
    ("both.ctf", 0x55b433633000, SITES),
])
def test_each_thread_has_its_known_sites(faultctl, tmp_path, name, base, expected):
    maps = ["--maps", loaded_at(tmp_path, base)] if base else []
    assert expected.items() <= sites(faultctl, SAMPLES / name, "--binary", TABLES, *maps).items()


def test_the_top_row_has_line_instruction_and_object_and_the_worker_joins_its_process(faultctl):
    answer = faultctl.json("report", SAMPLES / "tables.dat", "--binary", TABLES)
    assert answer["rows"][0].items() >= {
        "pid": 154, "comm": "tables", "started": None, "ip": "0x557fe3b8c310", "function": "fill_table",
        "source": "tables.c:22", "object": "/opt/demo/tables", "instruction": "mov byte ptr [rdi], 1",
        "count": 420, "major": None, "time_ns": None}.items()
    assert any("joined" in note for note in answer["notes"])


def test_a_local_file_at_a_recorded_path_is_used_only_on_request(faultctl, tmp_path):
    answer = faultctl.json("report", "--by", "function", "--mode", "user", SAMPLES / "tables.dat")
    assert all("+0x" in name for name in column(answer["rows"], "function") if name)
    assert any("--binary" in note for note in answer["notes"])
    (tmp_path / "opt/demo").mkdir(parents=True)
    shutil.copy(TABLES, tmp_path / "opt/demo")
    assert SITES.items() <= sites(faultctl, SAMPLES / "tables.dat", "--sysroot", tmp_path).items()


def test_offsets_come_from_the_binary_where_its_code_is_not_at_its_own_address(faultctl, tmp_path):
    """lld puts the code of address 0x1310 at file offset 0x310."""
    write(tmp_path, "code.s", ".type spans_it, @function\nspans_it: .fill 0x400, 1, 0x90\n.size spans_it, 0x400\n")
    subprocess.run(["cc", "-fuse-ld=lld", "-shared", "-nostdlib", "-o", "tables", "code.s"], cwd=tmp_path, check=True)
    assert faultctl.counts("function", SAMPLES / "tables.dat", "--binary", tmp_path / "tables")["spans_it"] >= 820
    faultctl.run("snapshot", SAMPLES / "tables.dat", "-o", tmp_path / "unnamed")
    assert faultctl.counts("function", tmp_path / "unnamed", "--binary", tmp_path / "tables")["spans_it"] >= 820


def test_a_perf_chain_starts_at_the_faulting_code(faultctl):
    rows = faultctl.rows("report", "--by", "stack", "--function", "_dl_start", SAMPLES / "tables.perf-script.txt")
    assert {tuple(column(row["stack"], "function")) for row in rows} == {("_dl_start", "_dl_start_user")}
    assert {row["stack"][1]["ip"] for row in rows} == {"0x7feb1ced3b78"}


@pytest.mark.parametrize("name", ["guest.dat", "guest.report.txt", "both.ctf"])
def test_hypercalls_and_calls(faultctl, name):
    counts = {}
    for row in faultctl.rows("hypercalls", SAMPLES / name):
        counts[row["nr"]] = counts.get(row["nr"], 0) + row["count"]
    assert counts == {2000: 104, 1000: 200, 1: 50}
    calls = faultctl.rows("hypercalls", "--calls", SAMPLES / name, "--kernel-symbols", SAMPLES / "guest.kallsyms",
                          "--program-symbols", SAMPLES / "guest.nm")
    assert sorted((call["function"], call["guest_ns"]) for call in calls) == (
        [("__x64_sys_read", 9000)] * 50 + [("main", None)] * 2 + [("parse", None)] * 50 + [("vfs_read", 4000)] * 50)
    assert len(set(column(calls, "pid"))) == 1 and len(set(column(calls, "tid"))) == 2


def test_a_trace_dat_and_its_report_give_the_same_events(faultctl):
    from_text = faultctl.text("events", "--format", "csv", SAMPLES / "guest.report.txt")
    assert faultctl.text("events", "--format", "csv", SAMPLES / "guest.dat") == from_text
    assert from_text.splitlines()[1] == "kvm_hypercall,40.009040737,guest,173,,0,2000,0x401000,0x0,0x0,0x0"


@pytest.mark.parametrize("version, compression", [(6, "none"), (7, "none")])
def test_other_layouts_of_trace_dat(faultctl, tmp_path, version, compression):
    subprocess.run(["trace-cmd", "convert", "-i", SAMPLES / "tables.dat", "-o", tmp_path / "converted",
                    "--file-version", str(version), "--compression", compression], check=True, capture_output=True)
    assert faultctl.rows("report", tmp_path / "converted") == faultctl.rows("report", SAMPLES / "tables.dat")


def test_a_trace_dat_may_come_compressed_through_a_pipe(faultctl):
    packed = gzip.compress((SAMPLES / "tables.dat").read_bytes(), 1)
    assert faultctl.json("report", "-", input=packed, encoding=None)["totals"]["faults"] == 932


@pytest.mark.parametrize("size", [12, 500, 1_080_000, 1_092_000])
def test_a_cut_trace_dat_is_an_error(faultctl, tmp_path, size):
    cut = write(tmp_path, "cut.dat", (SAMPLES / "tables.dat").read_bytes()[:size])
    assert "damaged" in faultctl.error("report", cut)


def test_a_damaged_ctf_trace_and_a_folder_without_one_are_errors(faultctl, tmp_path):
    assert "without a CTF trace" in faultctl.error("report", tmp_path)
    shutil.copytree(SAMPLES / "both.ctf", tmp_path / "trace")
    write(tmp_path / "trace/kernel", "channel0_1", b"\xff" * 3000)
    assert "damaged" in faultctl.error("report", tmp_path)


def test_kernel_symbols_name_a_ctf_trace(faultctl, tmp_path):
    symbols = write(tmp_path, "kallsyms", "ffffffff94bfec30 T clear_user_erms\nffffffff94bfec80 T next\n")
    assert KERNEL_SITE.items() <= sites(faultctl, SAMPLES / "both.ctf", "--kernel-symbols", symbols).items()


def test_several_files_add_up(faultctl):
    names = ["tables.dat", "tables.tracefs.txt", "tables.perf-script.txt", "both.ctf"]
    assert faultctl.json("report", *(SAMPLES / name for name in names))["totals"]["faults"] == 932 + 931 + 875 + 1234


def test_a_snapshot_of_a_recording_answers_alike(faultctl, tmp_path):
    snapshot = tmp_path / "converted.faultd"
    faultctl.run("snapshot", SAMPLES / "tables.dat", "--binary", TABLES, "-o", snapshot)
    for question in ([], ["--by", "time", "--interval", "10ms"]):
        expected = faultctl.rows("report", *question, SAMPLES / "tables.dat", "--binary", TABLES)
        assert faultctl.rows("report", *question, snapshot) == expected
    packed = gzip.compress(snapshot.read_bytes())
    assert faultctl.json("report", "-", input=packed, encoding=None)["totals"]["faults"] == 932


def test_a_snapshot_keeps_single_hypercalls(faultctl, tmp_path):
    faultctl.run("snapshot", SAMPLES / "guest.dat", "-o", tmp_path / "guest.faultd")
    kept, recorded = (faultctl.rows("events", path) for path in (tmp_path / "guest.faultd", SAMPLES / "guest.dat"))
    assert kept == [row | {"__cpu": None} for row in recorded]
    assert "--follow" in faultctl.text("events", "-e", "page_fault_user", tmp_path / "guest.faultd")


def test_verbs_that_need_more_than_a_recording_has_say_so(faultctl):
    for verb, missing in (("slow", "tim"), ("maps", "--maps")):
        result = faultctl.run(verb, SAMPLES / "tables.tracefs.txt", check=False)
        assert missing in result.stdout + result.stderr
