"""Each output format, and diff and merge, on snapshots of a real run."""
import csv
import io
import json
import re
import subprocess
from xml.etree import ElementTree

import pytest

from support import paths
from support.daemon import UNSAMPLED
from support.gallery import MARKUP_NAME, gallery_snapshot

SVG = "{http://www.w3.org/2000/svg}"


def folded(faultctl, *arguments):
    lines = faultctl.text("report", "--format", "folded", *arguments).splitlines()
    return {stack: int(weight) for stack, weight in (line.rsplit(" ", 1) for line in lines)}


def pprof(*arguments):
    return subprocess.run(paths.words(["go", "tool", "pprof", "-nodefraction=0", *arguments]), check=True,
                          capture_output=True, text=True, timeout=paths.TIMEOUT).stdout


def boxes(svg):
    return [(group.findtext(f"{SVG}title"), group.find(f"{SVG}rect").attrib)
            for group in ElementTree.fromstring(svg).iter(f"{SVG}g")]


def test_folded_adds_up_by_count_and_by_time(faultctl):
    snapshot = gallery_snapshot()
    stacks, totals = folded(faultctl, snapshot), faultctl.json("report", snapshot)["totals"]
    assert [count for stack, count in stacks.items() if stack.endswith(";main;fill_large;touch")] == [600]
    assert sum(stacks.values()) == totals["faults"]
    assert sum(folded(faultctl, snapshot, "--weight", "time").values()) == totals["time_ns"]
    assert folded(faultctl, snapshot, "--sort", "time") == folded(faultctl, snapshot, "--weight", "time")


def test_faults_without_stacks_or_times(faultctl):
    snapshot = gallery_snapshot(capture="sites")
    assert folded(faultctl, snapshot, "--function", "touch") == {"gallery;[incomplete];touch": 900}
    assert "not timed" in faultctl.error("report", snapshot, "--format", "svg", "--weight", "time")
    assert "not timed" in faultctl.error("slow", snapshot)
    assert "not timed" in faultctl.run("report", snapshot, "--sort", "time").stderr


def test_the_real_pprof_reads_counts_times_lines_and_labels(faultctl, tmp_path):
    snapshot, output = gallery_snapshot(), tmp_path / "faults.pb.gz"
    faultctl.run("report", snapshot, "--format", "pprof", "-o", output)
    totals = faultctl.json("report", snapshot)["totals"]
    top = pprof("-top", output)
    assert f"of {totals['faults']} total" in top
    assert re.search(r"^ +900 .* touch$", top, re.MULTILINE)
    assert re.search(r" 600 +\S+ +fill_large$", top, re.MULTILINE)
    assert re.search(r"^ +900 .* touch \S*gallery.c:\d+$", pprof("-top", "-lines", output), re.MULTILINE)
    assert "zero-fill" in pprof("-tags", output)
    faultctl.run("report", snapshot, "--format", "pprof", "--weight", "time", "-o", output)
    assert f"of {totals['time_ns']}ns total" in pprof("-top", "-unit=ns", output)


def test_svg_widths_follow_counts_and_names_stay_text(faultctl):
    drawn = boxes(faultctl.text("report", gallery_snapshot(name=MARKUP_NAME), "--format", "svg", "--function", "touch"))
    widths = {title.partition(" (")[0]: float(box["width"]) for title, box in drawn}
    assert widths["fill_large"] / widths["fill_small"] == pytest.approx(3, rel=0.01)
    assert widths[MARKUP_NAME] == widths["all"]


def test_chrome_has_slow_faults_on_their_threads_and_rates_that_add_up(faultctl):
    snapshot = gallery_snapshot()
    events = json.loads(faultctl.text("report", snapshot, "--format", "chrome"))["traceEvents"]
    slices = sorted((event["tid"], round(event["dur"] * 1000)) for event in events if event["ph"] == "X")
    assert slices and slices == sorted((row["tid"], row["time_ns"]) for row in faultctl.rows("slow", snapshot))
    counters = [event for event in events if event["ph"] == "C"]
    faults = sum(sum(a["args"].values()) * (b["ts"] - a["ts"]) / 1e6 for a, b in zip(counters, counters[1:]))
    assert faults == pytest.approx(faultctl.json("report", snapshot)["totals"]["faults"], abs=0.5)
    assert {"name": "gallery"} in [event["args"] for event in events if event["name"] == "process_name"]


def test_row_formats_agree_and_a_hostile_name_stays_text(faultctl):
    call = ["report", gallery_snapshot(), "--by", "tid", "--function", "touch"]
    answer = faultctl.json(*call)
    table = list(csv.DictReader(io.StringIO(faultctl.text(*call, "--format", "csv"))))
    assert [json.loads(line) for line in faultctl.text(*call, "--format", "jsonl").splitlines()] == answer["rows"]
    assert list(table[0]) == answer["columns"]
    assert [int(row["count"]) for row in table] == [row["count"] for row in answer["rows"]] == [800, 50, 50]
    assert answer["rows"][1]["thread"] == '=1+1\x1b[31m\\xff,"'
    assert table[1]["thread"] == '\'=1+1\\x1b[31m\\xff,"'
    assert "=1+1\\x1b[31m\\xff" in faultctl.text(*call)


@pytest.mark.parametrize("call", ["report", "report --by stack", "report --per tid --by caller", "maps --stacks",
                                  "pages", "slow --stacks"])
def test_tables_fit_80_columns(faultctl, call):
    lines = faultctl.text(*call.split(), gallery_snapshot(), env={"COLUMNS": "80"}).splitlines()
    assert len(lines) > 3 and max(map(len, lines)) <= 80


def test_every_format_shows_a_loss(watch, tmp_path):
    workload, daemon = watch("touch", 20000, options=["--ring-size", "4K", *UNSAMPLED])
    with daemon.paused():
        workload.step()
    lost = daemon.status()["lost"]
    assert lost > 0
    for call in (["report"], ["maps"], ["pages"], ["slow"], ["top", "--iterations", 1]):
        assert f"{lost:,} lost" in daemon.ctl.text(*call)
    for name in ("jsonl", "csv", "folded", "pprof", "svg", "html", "chrome"):
        assert f"{lost} events were lost" in daemon.ctl.run("report", "--format", name, "-o", tmp_path / name).stderr
    for name in ("svg", "html", "chrome"):
        assert f"{lost} events were lost" in (tmp_path / name).read_text()


@pytest.mark.parametrize("call", ["report -n 0 --by stack", "report --format html", "snapshot"])
def test_a_full_disk_leaves_the_old_file(faultctl, tmp_path, call):
    script = 'mount -t tmpfs -o size=8k none "$0" && cd "$0" && echo old > out && "$@"; ls -A; cat out'
    result = faultctl.run(*call.split(), gallery_snapshot(), "-o", "out",
                          prefix=["unshare", "--mount", "sh", "-c", script, tmp_path])
    assert result.stdout == "out\nold\n"
    assert len(result.stderr.splitlines()) == 1 and re.search("space|full", result.stderr)


def test_a_truncated_snapshot(faultctl, tmp_path):
    whole = gallery_snapshot().read_bytes()
    (tmp_path / "cut").write_bytes(whole[:len(whole) // 2])
    assert "cut" in faultctl.error("report", tmp_path / "cut")


@pytest.mark.parametrize("by", ["stack", "function", "source"])
def test_diff_matches_rows_across_runs(faultctl, by):
    rows = faultctl.rows("diff", gallery_snapshot(), gallery_snapshot(500), "--by", by, "--function", "touch")
    assert [row["delta"] for row in rows] == ([400, 0, 0] if by == "stack" else [400])


def test_diff_as_a_gate_and_as_a_flame_graph(faultctl):
    call = ["diff", gallery_snapshot(), gallery_snapshot(500), "--function", "touch"]
    assert "900 faults before, 1,300 after (+44.4%)" in faultctl.text(*call, "--fail-above", 44.5)
    assert "--fail-above 44%" in faultctl.error(*call, "--fail-above", 44)
    assert ";fill_large;touch 600 1000\n" in faultctl.text(*call, "--format", "folded")
    fills = {title.partition(" (")[0]: box["fill"] for title, box in boxes(faultctl.text(*call, "--format", "svg"))}
    assert (fills["fill_large"], fills["fill_small"]) == ("rgb(240,100,100)", "rgb(235,235,240)")


def test_merge_keeps_hosts_apart(faultctl, tmp_path):
    for host, pages in (("east", 10), ("west", 20)):
        faultctl.run("run", "--save", tmp_path / host, "--", paths.program("touch"), pages,
                     prefix=["unshare", "--uts", "sh", "-c", 'hostname "$0" && exec "$@"', host])
    faultctl.run("merge", tmp_path / "east", tmp_path / "west", "-o", tmp_path / "both")
    assert faultctl.counts("host", tmp_path / "both", "--function", "touch_pages") == {"east": 10, "west": 20}
    assert faultctl.counts("host", tmp_path / "both", tmp_path / "east", "--function", "touch_pages") == {
        "east": 10, "west": 20}


def test_overlapping_snapshots_count_each_fault_once_or_are_refused(start_daemon, cgroup, tmp_path):
    ctl = start_daemon(cgroup=cgroup).ctl
    earlier, later, reads, writes = (tmp_path / name for name in ("earlier", "later", "reads", "writes"))
    for snapshot in earlier, later:
        cgroup.run("touch", 100)
        ctl.run("snapshot", "-o", snapshot)
    for files in (earlier, later), (later, earlier), (later, later):
        assert ctl.counts("pid,function", *files) == ctl.counts("pid,function", later)

    ctl.run("snapshot", "--kind", "read", "-o", reads)
    ctl.run("snapshot", "--kind", "write", "-o", writes)
    assert "writes overlaps an earlier file" in ctl.error("report", reads, writes)
