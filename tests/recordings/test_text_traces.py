"""ftrace text and perf script in a report: kinds, times, losses, and files as people save them."""
import gzip
import lzma
import os
import pty
import select
import subprocess

import pytest

from recorded import SAMPLES, column, event, fault, write
from support.paths import FAULTCTL
from support.waiting import wait_until

pytestmark = pytest.mark.quick


def zstd(data):
    return subprocess.run(["zstd", "-c"], input=data, stdout=subprocess.PIPE, check=True).stdout


SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf16be without a mark": lambda text: text.encode("utf-16-be"),
    "blank lines": lambda text: text.replace("\n", " \n\n").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "title": lambda text: ("Faults on Monday\n\n" + text).encode(),
    "gzip in two members": lambda text: gzip.compress(text[:999].encode()) + gzip.compress(text[999:].encode()),
    "xz in two streams": lambda text: lzma.compress(text[:999].encode()) + lzma.compress(text[999:].encode()),
    "zstd of utf16": lambda text: zstd(text.encode("utf-16")),
}


@pytest.mark.parametrize("name", ["tables.tracefs.txt", "tables.perf-script.txt"])
def test_every_way_of_saving_gives_the_same_rows(faultctl, name):
    expected = faultctl.rows("report", "--by", "tid,stack,kind", SAMPLES / name)
    for way, save in SAVED_AS.items():
        saved = save((SAMPLES / name).read_text())
        assert faultctl.rows("report", "--by", "tid,stack,kind", "-", input=saved, encoding=None) == expected, way


@pytest.mark.parametrize("code, kind", [
    (0x4, "read"), (0x5, "read"), (0x6, "write"), (0x7, "wrprotect"), (0x14, "exec"), (0x15, "exec"),
    (0x92000007, "read"), (0x92000047, "write"), (0x9200004f, "wrprotect"), (0x82000007, "exec"), (0x12345600, None),
])
def test_kinds_from_x86_and_arm64(faultctl, code, kind):
    assert faultctl.counts("kind", "-", input=fault("1.0", code=code)) == {kind: 1}


def test_windows_are_exact_and_include_both_ends(faultctl):
    trace = "".join(fault(time) for time in ("5.000000002", "5.000000001", "7.0", "5.000000003", "6.0"))

    def count(*window):
        return faultctl.json("report", *window, "-", input=trace)["totals"]["faults"]
    assert count("--since", "5.000000002", "--until", "6") == 3
    assert count("--since", "+0.000000001", "--until", "+1s") == 3
    assert count("--since", 8) == 0
    assert faultctl.counts("time", "--interval", "1s", "-", input=trace) == {5: 3, 6: 1, 7: 1}


def test_a_snapshot_of_a_long_recording_has_few_buckets(faultctl, tmp_path):
    faultctl.run("snapshot", "-", "-o", tmp_path / "long", input="".join(fault(f"{n}.5") for n in range(30000)))
    assert set(faultctl.counts("time", "--interval", "1s", tmp_path / "long").values()) == {100}


def test_losses_are_counted(faultctl):
    trace = ("# entries-in-buffer/entries-written: 2/102   #P:2\nCPU:1 [LOST 20 EVENTS]\n" + fault("1.0")
             + "CPU:0 [3 EVENTS DROPPED]\n" + fault("2.0") + "CPU:0 [LOST EVENTS]\n")
    answer = faultctl.json("report", "--strict", "-", input=trace)
    assert (answer["totals"]["faults"], answer["totals"]["lost"]) == (2, 124)
    assert any("unknown size" in note for note in answer["notes"])


def test_unreadable_lines_are_counted_and_strict_fails(faultctl):
    trace = fault("1.0") + "nonsense\n" + fault("2.0") + "\0\0\0\n" + fault("3.0")[:-20]
    result = faultctl.run("report", "-", input=trace)
    assert "2 faults" in result.stdout
    assert "3 lines could not be read; the first is line 2" in result.stderr
    assert "line 2" in faultctl.error("report", "--strict", "-", input=trace)
    assert faultctl.run("events", "-", input=trace).stderr.count("could not be read") == 1


@pytest.mark.parametrize("content, cause", [
    (b"", "empty"),
    (b"Dear reader,\n", "not a snapshot or a recording"),
    (b"PERFILE2" + bytes(99), "`perf script` failed"),
    (lzma.compress(fault("1.0").encode() * 99)[:-9], "cut short"),
    (gzip.compress(fault("1.0").encode(), compresslevel=0).replace(b"0x6", b"0x4"), "damaged"),
    (fault("1.0").encode("utf-16") + b"\0\xdc", "not valid UTF-16"),
    (b"0000000000401000 T main\nffffffff81000000 T _text\n                 U malloc\n", "not a snapshot or a"),
    (b"Run 3 results:\n", "not a snapshot or a recording"),
    (b"400000-401000 r-xp 00000000 00:00 0\n", "--maps"),
    (gzip.compress(fault("1.0").encode() * 99)[:-9], "cut short"),
    (b"x" * 3_000_000, "1 MiB"),
    (fault("1.0").encode() + b"x" * 3_000_000, "line 2: it is longer"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_bad_input_names_its_cause(faultctl, tmp_path, content, cause):
    assert cause in faultctl.error("report", write(tmp_path, "input", content))


def test_deep_compression_is_refused(faultctl, tmp_path):
    content = fault("1.0").encode()
    for _ in range(20):
        content = gzip.compress(content)
    assert "levels" in faultctl.error("report", write(tmp_path, "input", content))


def test_a_trace_without_faults_says_so(faultctl):
    assert "no page faults" in faultctl.text("report", "-", input=event("1.0", "sched_wakeup: pid=1"))
    assert "no page faults" not in faultctl.text("report", "--since", 2, "-", input=fault("1.0"))


def test_input_format_skips_detection(faultctl):
    assert faultctl.rows("report", "--input-format", "ftrace", "-", input="") == []
    assert "yaml" in faultctl.error("report", "--input-format", "yaml", "-", status=2)


def test_maps_apply_only_to_the_process_that_ran_in_them(faultctl, tmp_path):
    maps = write(tmp_path, "maps", "400000-402000 r-xp 0 00:00 1 /bin/demo\n500000-501000 rw-p 0 00:00 0 [heap]\n")
    trace = (fault("1.0", address=0x500000) + fault("1.1", address=0x501000, task="helper-8")
             + fault("1.2", ip=0x7000, address=0x500000, task="other-9"))
    assert faultctl.counts("pid,object,mapping", "--maps", maps, "-", input=trace) == {
        (7, "/bin/demo", "[heap]"): 1, (7, "/bin/demo", "[unmapped]"): 1, (9, None, None): 1}


def test_a_vcpu_is_known_from_its_entries_or_its_name(faultctl):
    call = "kvm_hypercall: nr 0x1 a0 0x0 a1 0x0 a2 0x0 a3 0x0"
    trace = event("1.0", "kvm_entry: vcpu 2, rip 0x1") + event("1.1", call) + event("1.2", call, task="CPU 5/KVM-8")
    assert sorted(column(faultctl.rows("hypercalls", "-", input=trace), "vcpu")) == [2, 5]


def test_other_hypervisors_calls_and_guest_faults(faultctl):
    trace = (event("1.0", "kvm_hv_hypercall: code 0x8 fast var_cnt 0x0 rep_cnt 0x5 idx 0x0 in 0x1 out 0x2")
             + event("1.1", "kvm_xen_hypercall: cpl 0 nr 0x9 a0 0x1 a1 0x2 a2 0x3 a3 0x4 a4 0x0 a5 0")
             + event("1.2", "kvm_page_fault: vcpu 1 rip 0x8038 address 0x0000000004001000 error_code 0x6")
             + event("1.3", "kvm_page_fault: address 4002000 error_code 6"))
    rows = faultctl.rows("hypercalls", "--strict", "-", input=trace)
    assert {(row["abi"], row["nr"], row["vcpu"]) for row in rows} == {("hyperv", 8, 1), ("xen", 9, 1)}
    [row] = faultctl.rows("hypercalls", "--guest-faults", "-", input=trace)
    assert (row["region"], row["count"]) == ("0x4000000", 2)


def test_progress_shows_on_a_terminal_and_is_erased():
    ours, theirs = pty.openpty()
    shown = bytearray()

    def feed_and_look():
        process.stdin.write(fault("1.0").encode())
        shown.extend(os.read(ours, 4096) if select.select([ours], [], [], 0)[0] else b"")
        return b"bytes read" in shown
    with subprocess.Popen([FAULTCTL, "report", "-"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=theirs,
                          bufsize=0) as process:
        wait_until(feed_and_look, "the progress line")
    assert os.read(ours, 4096).endswith(b"\r\x1b[K")
    os.close(ours)
    os.close(theirs)
