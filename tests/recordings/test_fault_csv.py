"""Kona, Eden and fltrace CSV, and the report that their users' scripts read."""
import re
import subprocess

import pytest

from recorded import FILL, REWRITE, SAMPLES, SCAN, TABLES, TABLES_MAPS, column, write

pytestmark = pytest.mark.quick

HEADER = ["tstamp", "ip", "addr", "pages", "flags", "tid", "trace"]
SAMPLER = "0x7f01|0x7f02|"
ROWS = [
    ["1700000003.000000", "0", "7f0000001000", "3", "33", "42", f"{SAMPLER}{FILL:#x}|0x1234|"],
    ["1700000001.500000", "0", "7f0000002000", "2", "0", "43", f"{SAMPLER}{SCAN:#x}|0x1234|"],
    ["1700000002.250000", "0", "7f0000003000", "1", "3", "42", f"{SAMPLER}{REWRITE:#x}|0x1234|"],
]
COUNTS = {(hex(FILL), "write"): 3, (hex(SCAN), "read"): 2, (hex(REWRITE), "wrprotect"): 1}


def table(rows=(HEADER, *ROWS), separator=",", cell=str):
    return "".join(separator.join(map(cell, row)) + "\n" for row in rows)


def test_rows_are_weighted_and_lose_the_samplers_frames(faultctl):
    assert faultctl.counts("ip,kind", "-", input=table()) == COUNTS
    answer = faultctl.json("report", "--by", "pid,tid,stack", "-", input=table())
    assert (answer["rows"][0]["pid"], answer["rows"][0]["tid"]) == (None, 42)
    assert column(answer["rows"][0]["stack"], "ip") == [hex(FILL), "0x1234"]
    assert any("sampler" in note for note in answer["notes"])


def test_a_rows_own_ip_wins_over_its_backtrace(faultctl):
    assert faultctl.counts("ip", "-", input=table().replace(",0,7f", ",abc,7f")) == {"0xabc": 6}


def test_frames_stay_without_the_samplers_pattern(faultctl):
    varied = table().replace("0x7f02", "0x7f03", 1)
    assert faultctl.counts("ip", "-", input=varied) == {"0x7f01": 6}
    assert faultctl.counts("ip", "-", input=table().replace(",0,7f", ",7f01,7f")) == {"0x7f01": 6}


def test_the_files_of_a_run_share_the_pattern_and_the_process(faultctl, tmp_path):
    files = [write(tmp_path, "0.out", table([HEADER, ROWS[0]])), write(tmp_path, "1.out", table([HEADER, *ROWS[1:]]))]
    assert faultctl.counts("ip,kind", *files) == COUNTS
    assert faultctl.counts("pid", "--since", "+0.5s", *files) == {None: 4}


@pytest.mark.parametrize("text", [
    table(separator=";", cell=lambda cell: cell.replace(".", ",")),
    table(cell=lambda cell: f'"{cell.replace(".", ",")}"'),
    table(separator="\t"),
    table(separator=", "),
    table(row[::-1] for row in (HEADER, *ROWS)),
    table([["Run 7"], [], [name.upper() for name in HEADER], *ROWS, [""] * 7]),
    table([*row, ""] for row in (HEADER, *ROWS)),
    table().replace(".000000", "").replace("1700000001.500000", "1.7000000015E+09").replace(",33,", ",33.0,"),
    table(separator=";").replace("1700000002.250000", "1.700.000.002,25"),
    table([HEADER, ROWS[0], HEADER, *ROWS[1:]]),
], ids=["decimal commas", "quoted", "tabs", "blanks", "reversed", "title", "trailing separator", "numbers",
        "thousands", "joined with cat"])
def test_spreadsheet_forms(faultctl, text):
    assert faultctl.counts("ip,kind", "--strict", "-", input=text) == COUNTS
    assert faultctl.counts("time", "--interval", "250ms", "-", input=text) == {
        1700000003: 3, 1700000001.5: 2, 1700000002.25: 1}


@pytest.mark.parametrize("text, cause", [
    (table(separator=";").replace(";3;33;", ";1,000;33;"), "line 2: pages '1,000' may hold a decimal mark"),
    ("time,ip,IP\n1,0x1,0x2\n", "two columns named ip"),
    ("kind,ip\n1,0x1\n", "no column named time"),
    ("time,ip,btrace\n1,0x1," + "0x1|" * 3000, "limit of 2048"),
], ids=["ambiguous", "repeated", "missing", "deep"])
def test_what_cannot_be_decided_is_named(faultctl, text, cause):
    assert cause in faultctl.error("report", "-", input=text)


def test_bad_rows_are_reported(faultctl):
    text = table().replace("1700000001.5", "1700000001,5").replace(",1,3,", ",x,3,")
    result = faultctl.run("report", "-", input=text)
    assert "2 lines could not be read; the first is line 3" in result.stderr and "decimal comma" in result.stderr


def test_thousands_separators_in_whole_numbers_and_unix_milliseconds(faultctl):
    text = 'time,ip,pages,tid\n1700000000500,"401,340",2,4.200\n'
    assert faultctl.counts("time,ip,tid", "--interval", "1ms", "-", input=text) == {(1700000000.5, "0x401340", 4200): 2}


def test_older_files_have_microseconds_and_kind(faultctl):
    text = "tstamp,ip,addr,kind,tid\n1500000,401000,1000,1,5\n20,401000,1000,0,5\n"
    assert faultctl.counts("kind", "--since", 1.5, "-", input=text) == {"write": 1}
    assert faultctl.counts("ip", "--kind", "read", "-", input=text) == {"0x401000": 1}


def test_the_kona_report_repeats_backtraces_and_adds_lines(faultctl, tmp_path):
    maps = write(tmp_path, "maps", TABLES_MAPS)
    assert faultctl.text("report", "--format", "kona", "--binary", TABLES, "--maps", maps, "-",
                         input=table()).splitlines() == [
        "ips,kind,count,percent,code",
        f"{ROWS[0][6]},write,3,50,??:0<//>??:0<//>tables.c:22<//>??:0<//>",
        f"{ROWS[1][6]},read,2,33,??:0<//>??:0<//>tables.c:28<//>??:0<//>",
        f"{ROWS[2][6]},wrprotect,1,16,??:0<//>??:0<//>tables.c:34<//>??:0<//>"]


def test_the_kona_report_comes_from_any_source(faultctl):
    assert faultctl.text("report", "--format", "kona", "-n", 1, SAMPLES / "tables.dat").splitlines() == [
        "ips,kind,count,percent", "0x557fe3b8c310,write,420,45"]


def test_a_fixed_address_program_needs_no_maps_and_callers_are_named_by_their_call(faultctl, tmp_path):
    write(tmp_path, "p.c", "void touch(char *p) { *p = 1; }\nint main(int n, char **a) {\n touch(*a);\n return 0; }\n")
    subprocess.run(["cc", "-g", "-no-pie", "-o", "p", "p.c"], cwd=tmp_path, check=True)
    code = subprocess.check_output(["objdump", "-d", tmp_path / "p"], text=True)
    site = "0x" + re.search(r"(\w+):.*movb +\$0x1,\(%rax\)", code)[1]
    caller = "0x" + re.search(r"call.*<touch>\n +(\w+):", code)[1]
    [row] = faultctl.rows("report", "--by", "stack", "--binary", tmp_path / "p", "-",
                          input=f"time,kind,ip,btrace\n1700000000,1,{site},{site}|{caller}|\n")
    assert [(frame["function"], frame["source"]) for frame in row["stack"]] == [("touch", "p.c:1"), ("main", "p.c:3")]
