"""What perf users bring: perf.data, and the text of `perf script` in any layout."""
import functools
import lzma
import subprocess

import pytest

from recorded import column, write
from support.paths import TIMEOUT, WORKLOADS, words

SUBJECT = WORKLOADS / "perf_subject"
PAGES = 30
EVERY_FAULT = "-e page-faults -c 1 -d --sample-cpu --phys-data --data-page-size -W -I"
TRACEPOINT = "-e exceptions:page_fault_user"


def perf(*arguments):
    return subprocess.run(words(["perf", *arguments]), stdout=subprocess.PIPE, check=True, timeout=TIMEOUT).stdout


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    @functools.cache
    def run(options):
        data = tmp_path_factory.mktemp("perf") / "perf.data"
        perf("record", "-q", "--no-buildid", "--no-buildid-cache", "--no-bpf-event", "-m", "8M", *options.split(),
             "-o", data, SUBJECT)
        return data
    return run


@pytest.mark.parametrize("chains", ["", "-g"])
@pytest.mark.parametrize("fields, key, value", [
    ("+misc,+insn,+insnlen,+pid", "function,mode", ("mark_pages", "user")),
    ("+addr,+data_src,+weight,+phys_addr,+data_page_size,+iregs", "function,mapping", ("mark_pages", "[anon]")),
    ("comm,tid,event,ip,sym,dso", "function,object", ("mark_pages", str(SUBJECT))),
    ("comm,pid,tid,cpu,period,ip,sym", "function", "mark_pages"),
    ("comm,ip,sym,insn", "function", "mark_pages"),
    ("time,ip,sym,symoff", "function", "mark_pages"),
    ("ip,sym", "function", "mark_pages"),
])
def test_any_layout_gives_the_same_counts(faultctl, tmp_path, record, chains, fields, key, value):
    data = record(f"{EVERY_FAULT} {chains}")
    text = write(tmp_path, "text", perf("script", "-i", data, "-F", fields))
    counts = faultctl.counts(key, "--strict", text)
    assert counts[value] == PAGES
    assert sum(counts.values()) == len(perf("script", "-i", data, "-F", "tid").splitlines())


@pytest.mark.parametrize("fields", ["comm,tid,event", "comm,event", "comm,period,event", "comm,tid,misc,time"])
def test_a_name_that_ends_in_a_number_is_not_an_id(faultctl, tmp_path, record, fields):
    text = write(tmp_path, "text", perf("script", "-i", record(f"{EVERY_FAULT} "), "-F", fields))
    assert faultctl.counts("comm", "--strict", text)["marker: 7"] >= PAGES


@pytest.mark.parametrize("fields, has_ip", [("addr,flags", False), ("ip,flags", True), ("addr", False)])
def test_a_lone_address_is_told_from_an_instruction(faultctl, tmp_path, record, fields, has_ip):
    text = write(tmp_path, "text", perf("script", "-i", record(f"{EVERY_FAULT} "), "-F", f"comm,tid,event,{fields}"))
    assert (None not in faultctl.counts("ip", "--strict", text)) == has_ip
    assert has_ip or faultctl.counts("ip", text).keys() == {None}


def test_source_lines_are_kept(faultctl, tmp_path, record):
    text = write(tmp_path, "text", perf("script", "-i", record("-e page-faults:u -c 1"), "-F", "+srcline,+insn"))
    assert faultctl.counts("function,source", "--strict", text)["mark_pages", "perf_subject.c:10"] == PAGES


@pytest.mark.parametrize("options", [f"{EVERY_FAULT} ", f"{EVERY_FAULT} -g", TRACEPOINT, f"{TRACEPOINT} -g"])
def test_perf_data_is_read_and_its_code_can_be_named(faultctl, record, options):
    counts = faultctl.counts("object,source", "--strict", "--binary", SUBJECT, record(options))
    assert counts[str(SUBJECT), "perf_subject.c:10"] == PAGES


def test_perf_data_may_be_compressed_and_piped(faultctl, record):
    packed = lzma.compress(record(f"{EVERY_FAULT} ").read_bytes())
    assert faultctl.counts("function,mapping", "-", input=packed, encoding=None)["mark_pages", "[anon]"] == PAGES


def test_without_perf_the_message_says_what_to_do(faultctl, tmp_path, record):
    assert "perf is not installed" in faultctl.error("report", record(TRACEPOINT), env={"PATH": str(tmp_path)})


def test_a_fault_that_several_events_saw_counts_once(faultctl, record):
    data = record(f"-e page-faults -e minor-faults {TRACEPOINT} -c 1")
    assert faultctl.counts("source", "--binary", SUBJECT, data)["perf_subject.c:10"] == PAGES


def test_a_tracepoints_text_is_enough(faultctl, tmp_path, record):
    text = write(tmp_path, "text", perf("script", "-i", record(TRACEPOINT), "-F", "trace"))
    assert faultctl.counts("kind", "--strict", text) == faultctl.counts("kind", record(TRACEPOINT))


def test_samples_have_weight_severity_and_inlined_frames(faultctl):
    script = ("  io 1 70/71 5.1:  30 minor-faults:u:  401310 std::f(int, char)+0x10 (/bin/demo (deleted))\n"
              "  io 1 70/71 [002] 5.2:  2 major-faults:  ffffffff81000010 copy+0x10 ([kernel.kallsyms])\n"
              "demo 70/70 5.3: 1 minor-faults:\n\t1b7c9 inner+0x59 (inlined)\n\t1b7c9 outer+0x59 (/bin/demo)\n\n"
              "demo 70/70 5.4: 9 cycles:\n\t1000 main+0x1 (/bin/demo)\n")
    rows = faultctl.rows("report", "--strict", "--by", "pid,stack,mode,kind", "-", input=script)
    assert [(row["pid"], column(row["stack"], "function"), row["mode"], row["kind"], row["count"], row["major"])
            for row in rows] == [(70, ["std::f(int, char)"], "user", None, 30, 0),
                                 (70, ["copy"], "kernel", None, 2, 2), (70, ["inner", "outer"], "user", None, 1, 0)]


def test_source_lines_mark_inlined_frames(faultctl):
    script = ("demo 70 5.3: 1 page-faults:\n\t1160 inner+0x7\n  /src/a.h:4 (inlined)\n\t1160 outer+0x7 (/bin/demo)\n"
              "  a.c:5\n\t1090 _start+0x20 (/bin/demo)\n  ??:0\n insn: 53\n")
    [row] = faultctl.rows("report", "--strict", "--by", "stack", "-", input=script)
    assert [(frame["function"], frame["source"]) for frame in row["stack"]] == [
        ("inner", "a.h:4"), ("outer", "a.c:5"), ("_start", None)]


OLD_PERF = """
app 4711 page-faults:
5b0415 clear_pages (/lib/modules/4.4.0/build/vmlinux)
7f0000001000 Lapp/Main;::run (/tmp/perf-4711.map)

app 4711 page-faults:
           409598 RegExp: a:b (/tmp/perf-4711.map)

app 4712 cycles:
\t401000 main (/bin/app)
"""


def test_old_text_has_no_times_and_may_have_lost_its_indent(faultctl):
    rows = faultctl.rows("report", "--strict", "--by", "tid,mode,stack", "-", input=OLD_PERF)
    assert sorted((row["tid"], row["mode"], column(row["stack"], "function")) for row in rows) == [
        (4711, "kernel", ["clear_pages", "Lapp/Main;::run"]), (4711, "user", ["RegExp: a:b"])]
    assert column(faultctl.rows("events", "--strict", "-", input=OLD_PERF), "Time") == [None] * 3
    assert "no time" in faultctl.error("report", "--since", 1, "-", input=OLD_PERF)


CHAIN = """
app 7/7 1.0: PERF_RECORD_MMAP2 7/7: [0x401000(0x1000) @ 0x1000 00:00 0 0]: r-xp /bin/app
app 7/7 1.0: PERF_RECORD_MMAP2 7/7: [0x7f0000002000(0x1000) @ 0x2000 00:00 0 0]: r-xp /lib/libc.so
app 7/7 2.0: 1 page-faults:
\t{} [unknown] (/bin/app)
\t{} [unknown] (/lib/libc.so)
"""


@pytest.mark.parametrize("numbers", [("1010", "2020"), ("401010", "7f0000002020")], ids=["offsets", "addresses"])
def test_a_chain_may_hold_offsets_or_addresses(faultctl, numbers):
    (row,) = faultctl.rows("report", "--strict", "--by", "stack", "-", input=CHAIN.format(*numbers))
    assert column(row["stack"], "function") == ["app+0x1010", "libc.so+0x2020"]


def test_the_header_names_the_event_where_the_samples_do_not(faultctl):
    def report(*events):
        text = "".join(f"# event : name = {name}, type = 1\n" for name in events) + "app\n\t401000 main (/bin/app)\n"
        return faultctl.run("report", "-", input=text, check=False)
    assert "1 fault" in report("page-faults:u").stdout
    assert "no page faults" in report("cycles").stdout
    assert "taken for a page fault" in report().stdout
    assert "+event" in report("cycles", "page-faults").stderr
