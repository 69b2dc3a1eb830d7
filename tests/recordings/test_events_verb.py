"""`events` on text: typed fields, columns, filters and streaming."""
import csv
import io
import json
import subprocess

import pandas
import pytest

from recorded import SAMPLES, column, event, write
from support.paths import FAULTCTL
from support.waiting import read_line

pytestmark = pytest.mark.quick
COMMON = {"event", "Time", "__comm", "__pid", "__tgid", "__cpu"}


@pytest.mark.parametrize("body, name, fields", [
    ("e: a=007 b=-03 c=0x1F d=1.50 f= g=1=2", "e", {"a": 7, "b": -3, "c": "0x1F", "d": 1.5, "f": "", "g": "1=2"}),
    ("e: comm=io worker 1 runtime=262875 [ns] state=S ==> next=a", "e",
     {"comm": "io worker 1", "runtime": 262875, "state": "S", "next": "a"}),
    ("e: cpus=0002 cpumask=10 big=18446744073709551615", "e", {"cpus": "0002", "cpumask": "10", "big": 2**64 - 1}),
    ("e: some words a=1, b={3 2} c={x y}", "e", {"text": "some words", "a": 1, "b0": 3, "b1": 2, "c": "{x y}"}),
    ("e: a=1 a=2 Time=3", "e", {"a": 1, "a_2": 2, "Time_3": 3}),
    ("e: [FAILED TO PARSE] load=ARRAY[0f, 00] n=2", "e", {"load": "ARRAY[0f, 00]", "n": 2}),
    ("bputs: 0xffff0000080feeb8s: mine: a=1", "mine", {"a": 1}),
    ("print: tracing_mark_write: mine: a=1", "mine", {"a": 1}),
    ("tracing_mark_write: mine: a=1", "mine", {"a": 1}),
    ("tracing_mark_write: B|12|draw x=1", "tracing_mark_write", {"text": "B|12|draw x=1"}),
    ("bprint: caller: just words", "bprint", {"text": "caller: just words"}),
    ("kvm_hypercall: nr 0x64 a0 0x1", "kvm_hypercall", {"nr": 100, "a0": "0x1"}),
    ("sys_ioctl(fd: ff, arg: 0x10)", "sys_ioctl", {"fd": "0xff", "arg": "0x10"}),
    ("sys_read -> 0x24", "sys_read", {"ret": "0x24"}),
    ("empty:", "empty", {}),
])
def test_payloads(faultctl, body, name, fields):
    [row] = faultctl.rows("events", "--strict", "-", input=event("1.5", body))
    assert (row["event"], {key: row[key] for key in row.keys() - COMMON}) == (name, fields)


@pytest.mark.parametrize("header, expected", [
    ("  a b-c:[1]/d-12 [003] 1.5:", ("a b-c:[1]/d", 12, None, 3)),
    ("x-1 [2] y-34 (   30) [001] dNh.. 1.5:", ("x-1 [2] y", 34, 30, 1)),
    ("\t<...>-5 (-------) [000] .... 1500000000:", (None, 5, None, 0)),
    ("mine:             a: b-5 [000] 1.5:", ("a: b", 5, None, 0)),
    ("   #1-5 [000] 1,5:", ("#1", 5, None, 0)),
])
def test_headers(faultctl, header, expected):
    [row] = faultctl.rows("events", "-", input=f"{header} e: a=1\n")
    assert (row["__comm"], row["__pid"], row["__tgid"], row["__cpu"]) == expected
    assert row["Time"] == 1.5


def test_arrays_are_padded_from_anywhere_in_a_pipe_but_not_in_json_lines(faultctl):
    trace = event("1.0", "e: load={3} z=1") + event("2.0", "e: load={} z=2") + event("3.0", "e: load={1 2 4} z=3")
    assert faultctl.text("events", "-e", "e", "--until", 2, "--format", "csv", "-", input=trace).splitlines() == [
        "Time,__comm,__pid,__tgid,__cpu,load0,load1,load2,z",
        "1.000000,demo,7,,0,3,0,0,1",
        "2.000000,demo,7,,0,0,0,0,2"]
    first = json.loads(faultctl.text("events", "--format", "jsonl", "-", input=trace).splitlines()[0])
    assert first.keys() - COMMON == {"load0", "z"}


def test_time_keeps_nine_decimals_and_may_be_relative(faultctl):
    trace = event("1798176000.000000007", "a: x=1") + event("1798176000.000000001", "b: x=1")
    assert "1798176000.000000007" in faultctl.text("events", "--format", "jsonl", "-", input=trace)
    text = faultctl.text("events", "-e", "a", "--relative", "--format", "csv", "-", input=trace)
    assert text.splitlines()[1].startswith("0.000000006,")


def test_pandas_reads_the_right_types(faultctl):
    trace = event("1.25", "e: n=007 neg=-4 name=a,b x=0x10 load={1}")
    trace += event("2.5", "e: n=1 neg=2 name=c x=0x1 load={}")
    frame = pandas.read_csv(io.StringIO(faultctl.text("events", "-e", "e", "--format", "csv", "-", input=trace)))
    assert {name: frame[name].dtype.kind for name in ("Time", "__pid", "n", "neg", "load0", "name", "x")} == {
        "Time": "f", "__pid": "i", "n": "i", "neg": "i", "load0": "i", "name": "O", "x": "O"}
    assert list(frame["name"]) == ["a,b", "c"]


def test_text_stays_text(faultctl):
    trace = event("1.0", "e: a==1+1 b=@x c=-2+3 d=+1 n=-5 t=\x1b[2J", task="=cmd|' /C-7").encode()
    trace += b"\xff-8 [0] 2.0: e:"
    answers = {name: faultctl.text("events", "--format", name, "-", input=trace, encoding=None).decode()
               for name in ("csv", "table", "json", "jsonl")}
    row = next(csv.DictReader(io.StringIO(answers["csv"])))
    assert [row[name] for name in ("__comm", "a", "b", "c", "d", "n")] == [
        "'=cmd|' /C", "'=1+1", "'@x", "'-2+3", "'+1", "-5"]
    assert not any("\x1b" in text for text in answers.values())
    assert json.loads(answers["json"])["rows"][1]["__comm"] == "\\xff"


def test_filters_limit_and_empty_results(faultctl):
    trace = SAMPLES / "tables.tracefs.txt"
    assert len(faultctl.rows("events", "-e", "exceptions:page_fault_k*", "-p", 158, trace)) == 55
    assert set(column(faultctl.rows("events", "--comm", "io *", trace), "__pid")) == {159}
    assert len(faultctl.rows("events", "--until", "+0s", trace)) == 1
    assert len(faultctl.text("events", "-n", 3, "--format", "jsonl", trace).splitlines()) == 3
    assert faultctl.rows("events", "--since", 99, trace) == []
    assert "--list" in faultctl.text("events", "-e", "absent", trace)
    assert len(faultctl.rows("events", "-e", "kvm_hypercall", SAMPLES / "both.ctf")) == 354


def test_wrong_calls(faultctl, tmp_path):
    assert "--kind" in faultctl.error("events", "--kind", "read", SAMPLES / "tables.dat", status=2)
    assert "pipe" in faultctl.error("events", "--follow", SAMPLES / "tables.dat", status=2)
    assert "no trace events" in faultctl.error("events", write(tmp_path, "pin", "0x1: R 0x2\n"))


def test_too_many_fields_are_refused(faultctl):
    assert "limit" in faultctl.error("events", "-", input=event("1.0", "e: a={" + "1 " * 20000 + "}"))


def test_json_lines_arrive_before_the_input_ends():
    with subprocess.Popen([FAULTCTL, "events", "--format", "jsonl", "-"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, bufsize=0) as process:
        for number in range(3):
            process.stdin.write(event("1.0", f"e: n={number}").encode())
            assert json.loads(read_line(process.stdout))["n"] == number
    assert process.returncode == 0


def test_systrace_pages_may_have_long_scripts_other_data_and_string_syntax(faultctl):
    line = event("1.0", "e: a=1")
    page = (f"<!DOCTYPE html>\n<script>{'x' * 3_000_000}</script>\n"
            f'<script class="trace-data" type="application/text">\nUSER PID NAME\nroot 1 init\n</script>\n'
            f'<script class="trace-data" type="application/text">\n# tracer: nop\n{line}  </script>\n'
            f'<script>\n var linuxPerfData = "\\\n{line[:-1]}\\n\\\n{line[:-1]}\\n";\n</script>\n')
    assert column(faultctl.rows("events", "--strict", "-", input=page), "a") == [1, 1, 1]
