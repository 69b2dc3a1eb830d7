"""faultctl hypercalls on recordings and snapshots; no root is needed."""
import collections
import csv
import gzip
import io
import random

import pytest
from guest_program import IDLE, PROGRAM, Program, Task, described, scenario, symbol_options
from support.paths import ROOT
from timeline_rules import check_nesting, checked_tracks

pytestmark = pytest.mark.quick
SAMPLES = ROOT / "tests/recordings/samples"
PROTOCOLS = ["classic", "hypergraph"]


def trace_lines(program, pid=4000):
    """ftrace text, with the vCPUs taking turns a microsecond apart."""
    lines = []
    for phase in program.phases:
        turns = sorted((turn, vcpu, call) for vcpu in (0, 1) for turn, call in enumerate(phase[vcpu]))
        for _, vcpu, (nr, *arguments) in turns:
            payload = " ".join(f"a{index} {value:#x}" for index, value in enumerate(arguments))
            lines.append(f"CPU {vcpu}/KVM-{pid + 1 + vcpu} ({pid}) [00{vcpu}] ..... 50.{len(lines):06}: "
                         f"kvm_hypercall: nr {nr:#x} {payload}\n")
    return lines


@pytest.fixture
def trace(run_dir):
    """trace(LINES) gives the arguments that read them with the guest's symbols."""
    def write(lines):
        (run_dir / "trace.txt").write_text("".join(lines))
        return [*symbol_options(run_dir), run_dir / "trace.txt"]
    return write


def test_counts_per_vcpu_and_number(faultctl, trace):
    program = scenario("classic")
    answer = faultctl.json("hypercalls", *trace(trace_lines(program)))
    assert {(row["pid"], row["tid"], row["vcpu"], row["nr"], row["name"], row["count"]) for row in answer["rows"]} == {
        (4000, 4001 + vcpu, vcpu, nr, "KVM_HC_VAPIC_POLL_IRQ" if nr == 1 else None,
         sum(call[0] == nr for call in program.hypercalls(vcpu)))
        for vcpu in (0, 1) for nr in (1, 1000, 1001, 2000)}
    assert [(vm["vcpus"], vm["hypercalls"], vm["guest_faults"]) for vm in answer["vms"]] == [
        (2, len(trace_lines(program)), None)]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_calls_from_a_recording_and_from_its_snapshot(faultctl, trace, run_dir, protocol):
    program = scenario(protocol)
    *symbols, recording = trace(trace_lines(program))
    answer = faultctl.json("hypercalls", "--calls", *symbols, recording)
    assert described(answer["rows"]) == described(program.calls)
    assert (answer["protocol"], answer["notes"]) == (protocol, [])
    faultctl.run("snapshot", recording, "-o", run_dir / "guest.faultd")
    assert faultctl.rows("hypercalls", "--calls", *symbols, run_dir / "guest.faultd") == answer["rows"]


@pytest.mark.parametrize("name", ["guest.dat", "guest.report.txt", "both.ctf"])
def test_the_recorded_guest(faultctl, name):
    arguments = ["--calls", "--kernel-symbols", SAMPLES / "guest.kallsyms", "--program-symbols", SAMPLES / "guest.nm",
                 SAMPLES / name]
    rows = faultctl.rows("hypercalls", "--within", "main", *arguments)
    assert collections.Counter((row["function"], row["space"], row["depth"], row["guest_ns"]) for row in rows) == {
        ("main", "user", 0, None): 2, ("parse", "user", 1, None): 50, ("__x64_sys_read", "kernel", 0, 9000): 50,
        ("vfs_read", "kernel", 1, 4000): 50}
    assert len(faultctl.rows("hypercalls", "--within", "__x64_sys_read", *arguments)) == 100
    tracks = checked_tracks(faultctl.text("hypercalls", "--format", "chrome", *arguments))
    assert sorted(map(len, tracks.values())) == [26, 26, 50, 50]
    assert "no guest memory faults" in " ".join(faultctl.json("hypercalls", "--guest-faults", SAMPLES / name)["notes"])


@pytest.mark.parametrize("save", [lambda text: text.encode("utf-16"), lambda text: gzip.compress(text.encode())])
def test_symbol_files_may_be_saved_like_recordings(faultctl, tmp_path, save):
    (tmp_path / "nm").write_bytes(save("guest.o:\n" + (SAMPLES / "guest.nm").read_text()))
    rows = faultctl.rows("hypercalls", "--calls", "--strict", "--program-symbols", tmp_path / "nm",
                         SAMPLES / "guest.dat")
    assert sum(row["function"] == "parse" for row in rows) == 50


def test_guest_symbols_may_come_through_a_pipe(faultctl):
    rows = faultctl.rows("hypercalls", "--calls", "--kernel-symbols", "/dev/stdin", SAMPLES / "guest.dat",
                         input=(SAMPLES / "guest.kallsyms").read_text())
    assert sum(row["function"] == "vfs_read" for row in rows) == 50


@pytest.mark.parametrize("question", [["report"], ["hypercalls", "--calls"]])
def test_a_damaged_symbol_line_is_reported_once(faultctl, tmp_path, question):
    (tmp_path / "kallsyms").write_text("ffffffff81000000 T first\nffffffff8100zzzz T second\n")
    arguments = [*question, "--kernel-symbols", tmp_path / "kallsyms", SAMPLES / "guest.dat"]
    assert faultctl.run(*arguments).stderr.count("1 line could not be read; the first is line 2") == 1
    assert "line 2" in faultctl.error(*arguments, "--strict")


def test_each_vm_has_its_own_numbering_and_tasks(faultctl, trace):
    programs = {4000: scenario("classic"), 5000: scenario("hypergraph"), 6000: scenario("classic")}
    answer = faultctl.json("hypercalls", "--calls", *trace(
        line for pid, program in programs.items() for line in trace_lines(program, pid)))
    assert answer["protocol"] == "mixed"
    for pid, program in programs.items():
        assert described(row for row in answer["rows"] if row["pid"] == pid) == described(program.calls)


def test_protocol_overrides_the_detection(faultctl, trace):
    answer = faultctl.json("hypercalls", "--calls", "--protocol", "classic",
                           *trace(trace_lines(scenario("hypergraph"))))
    assert answer["rows"] == [] and any("other numbering" in note for note in answer["notes"])


def test_durations_in_csv_and_per_function(faultctl, trace):
    program = Program("classic")
    program.fib(0, 2)
    arguments = ["--calls", *trace(trace_lines(program))]
    rows = list(csv.DictReader(io.StringIO(faultctl.text("hypercalls", "--format", "csv", *arguments))))
    assert [(int(row["start_ns"]), int(row["host_ns"]), int(row["guest_ns"]), float(row["overhead_percent"]))
            for row in rows] == [(50_000_000_000, 5000, 1000, 80), (50_000_001_000, 1000, 1001, -0.1),
                                 (50_000_003_000, 1000, 1002, -0.2)]
    assert faultctl.rows("hypercalls", "--per-function", *arguments) == [
        {"function": "fib", "space": "user", "pid": 4000, "count": 3, "host_ns": 7000, "guest_ns": 3003,
         "overhead_percent": 57.1, "max_host_ns": 5000}]
    assert faultctl.text("hypercalls", *arguments).splitlines()[1].split()[::7] == ["3", "fib"]


def test_within_and_the_other_filters(faultctl, trace):
    program = scenario("classic")
    arguments = ["--calls", *trace(trace_lines(program))]

    def kept(*options):
        return described(faultctl.rows("hypercalls", *options, *arguments))

    in_main = described(call for call in program.calls if call["guest_tid"] == 300)
    assert kept("--within", "main") == kept("--under", "main") == in_main
    assert kept("--within", "work*") == described(call for call in program.calls if call["guest_tid"] == 301)
    assert kept("--tid", 4001) == described(call for call in program.calls if call["vcpu"] == 0)
    assert kept("--mode", "kernel", "--function", "!schedule") == described(
        call for call in program.calls if call["space"] == "kernel" and call["function"] != "schedule")
    assert "no entry matches --within" in faultctl.json("hypercalls", "--within", "absent", *arguments)["notes"]


def test_within_keeps_a_task_that_took_the_vcpu_meanwhile(faultctl, trace):
    program, first = Program("classic"), Task(7, 7, "first")
    program.switch(0, first)
    with program.call(0, "main"):
        program.switch(0, Task(8, 8, "second"))
        program.fib(0, 1)
        program.switch(0, first)
    program.fib(0, 1)
    *symbols, recording = trace(trace_lines(program))
    for option, tids in [("--within", [7, 8]), ("--under", [7])]:
        rows = faultctl.rows("hypercalls", "--calls", option, "main", *symbols, recording)
        assert [row["guest_tid"] for row in rows] == tids
    assert len(faultctl.rows("hypercalls", "--calls", "--within", hex(PROGRAM["main"]), recording)) == 2


def test_a_loss_is_reported_and_joins_no_two_calls(faultctl, trace):
    program = Program("classic")
    for _ in range(3):
        program.fib(0, 1)
    lines = trace_lines(program)
    lines[1:3] = ["CPU:0 [LOST 2 EVENTS]\n"]
    answer = faultctl.json("hypercalls", "--calls", *trace(lines))
    assert [(row["guest_ns"], row["host_ns"]) for row in answer["rows"]] == [(1002, 1000)]
    assert (answer["totals"]["lost"], answer["totals"]["across_loss"]) == (2, 1)
    warnings = faultctl.run("hypercalls", "--calls", "--format", "csv", *trace(lines)).stderr
    assert "2 events were lost" in warnings and "lost while they ran: 1" in warnings


def test_the_timeline_has_named_tracks_that_nest(faultctl, trace):
    program = scenario("hypergraph")
    tracks = checked_tracks(faultctl.text("hypercalls", "--format", "chrome", *trace(trace_lines(program))))
    assert set(tracks) == {"vCPU 0 idle kernel", "vCPU 1 idle kernel", "long-task-name1 300 user",
                           "long-task-name1 300 kernel", "helper 301 user"}
    assert sorted((event["name"], event["tdur"] * 1000) for slices in tracks.values() for event in slices) == sorted(
        (call["function"], call["guest_ns"]) for call in program.calls)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_timeline_of_a_shuffled_log_still_nests(faultctl, trace, protocol):
    program, order = scenario(protocol), random.Random(1)
    pool = program.hypercalls(0) + program.hypercalls(1)
    program.phases = [[order.choices(pool, k=5000) for _ in (0, 1)]]
    tracks = checked_tracks(faultctl.text("hypercalls", "--format", "chrome", *trace(trace_lines(program))))
    assert sum(map(len, tracks.values())) > 100


def test_the_nesting_rule_refuses_an_overlap():
    with pytest.raises(AssertionError, match="overlaps"):
        check_nesting([{"ts": 0, "dur": 5}, {"ts": 4, "dur": 2}])


def test_a_guests_task_name_stays_text(faultctl, trace):
    program = Program("hypergraph")
    program.switch(0, Task(9, 9, '=1+"\x1b[2J'))
    program.fib(0, 1)
    program.switch(0, IDLE)
    arguments = ["--calls", *trace(trace_lines(program))]
    text = faultctl.text("hypercalls", "--format", "csv", *arguments)
    assert "\x1b" not in text and not next(csv.DictReader(io.StringIO(text)))["guest_comm"].startswith("=")
    assert list(checked_tracks(faultctl.text("hypercalls", "--format", "chrome", *arguments))) == [
        '=1+"\x1b[2J 9 user']


@pytest.mark.parametrize("arguments, status, words", [
    (["--calls", "--protocol", "x"], 2, "classic or hypergraph"),
    (["--within", "main"], 2, "--calls"),
    (["--calls", "--within", "main"], 2, "--program-symbols"),
    (["--calls", "--vms"], 2, "only one"),
    (["--kind", "read"], 2, "--kind"),
    (["--calls", "--kernel-symbols", "/absent"], 1, "/absent"),
])
def test_wrong_calls(faultctl, arguments, status, words):
    assert words in faultctl.error("hypercalls", *arguments, status=status)
