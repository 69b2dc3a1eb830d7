"""The one screen that faultctl run prints by default."""
import json
import re
import shutil
import subprocess

import pytest

from support import guides
from support.paths import FAULTCTL, ROOT, program
from support.terminal import Terminal

TEMPLATES = """
#include <map>
#include <string>
#include <vector>
namespace app {
template <class Table> struct Index {
    __attribute__((noinline)) static void fill(Table &table, const std::vector<std::string> &keys)
    {
        for (int i = 0; i < 4000; i++) table[keys[0] + std::to_string(i)].resize(1000);
    }
};
}
int main()
{
    std::map<std::string, std::vector<long>> table;
    app::Index<decltype(table)>::fill(table, {"key"});
}
"""


def assert_fits(screen, columns=120):
    lines = screen.splitlines()
    assert len(lines) <= 40 and max(map(len, lines)) <= columns, screen


def screen_of(faultctl, *arguments, **options):
    screen = faultctl.run("run", *arguments, **options).stderr
    assert_fits(screen)
    return screen


def test_the_verdict_then_the_line_the_fix_and_its_saving_then_a_table(run_dir):
    subprocess.run(["cc", "-O2", "-g", ROOT / "docs/examples/frames.c", "-o", run_dir / "frames"], check=True)
    screen = guides.run_step("env -u COLUMNS faultctl run --save saved -- ./frames >/dev/null", run_dir)
    finding = json.loads(guides.run_step("faultctl explain saved --format json", run_dir))["rows"][0]
    assert_fits(screen)
    in_order = [r"\AFaults matter here: they take \d+% of the time", r"1\. allocator-churn in frames",
                r"at: +(blur  frames\.c:32|decode  frames\.c:24)", re.escape(finding["settings"]), r"saving: ~\d",
                r"COUNT .* CALLER SOURCE", r"faultctl try -- \./frames\n", r"faultctl explain saved\n\Z"]
    assert re.search("(?s:.*)".join(in_order), screen), screen


def test_negligible_faults_take_a_line(faultctl):
    subprocess.run(["true"], check=True)
    verdict, cost = screen_of(faultctl, "--", "true").splitlines()
    assert verdict.startswith("Faults are negligible here: ") and cost.startswith("note: own cost")
    assert screen_of(faultctl, "--comm", "ture", "--", "true").startswith("No faults match the filters: 0 faults")


@pytest.mark.parametrize("options, reason", [(["--comm", "audio"], "untraced faults have no time"),
                                             (["--capture", "sites"], "they were not timed")])
def test_faults_without_a_time_are_not_called_negligible(faultctl, options, reason):
    script = 'for i in 1 2 3 4 5; do "$0" populate; done'
    screen = screen_of(faultctl, *options, "--", "sh", "-c", script, program("gated_thread"))
    assert screen.startswith(f"Cannot tell whether faults matter here: {reason}.")


def test_many_findings_and_a_failed_gate_fit_a_small_terminal(faultctl, run_dir):
    for number in range(6):
        shutil.copy(program("touch"), run_dir / f"touch\x1b[31m{number}")
    call = ("run", "--max-faults", 0, "--", "sh", "-c", 'for touch in touch*; do ./"$touch" 6000 <&- >&-; done')
    with Terminal(run_dir, FAULTCTL, *call, size=(80, 50)) as terminal:
        screen = terminal.wait_for("status 1").split("restored")[0]
    assert_fits(screen, 80)
    assert screen.startswith("Faults matter") and r"in touch\x1b[31m" in screen, screen
    assert re.search(r"\(\d of \d findings", screen) and "-- CMD\n" in screen and "--max-faults 0 allows" in screen


def test_long_names_are_short_in_tables_and_whole_in_data(faultctl, tmp_path):
    subprocess.run(["g++", "-O1", "-g", "-x", "c++", "-", "-o", tmp_path / "index"], input=TEMPLATES, text=True,
                   check=True)
    saved = tmp_path / "saved"
    assert "Index<>::fill" in screen_of(faultctl, "--save", saved, "--", tmp_path / "index")
    whole = max((row["caller"] or "" for row in faultctl.rows("report", saved, "--by", "caller")), key=len)
    assert len(whole) > 500 and whole in faultctl.text("report", saved, "--by", "caller", "--format", "csv")
    table = faultctl.text("report", saved, "--by", "caller")
    assert "app::Index<>::fill()" in table and max(map(len, table.splitlines())) < 160


@pytest.mark.parametrize("options", [["--by", "caller"], ["--format", "table"]])
def test_a_grouping_or_a_format_gets_just_the_rows(faultctl, options):
    rows = faultctl.run("run", *options, "--", program("touch"), 6000).stderr
    assert re.match(r"6,\d+ faults", rows) and "P99" in rows and "first-touch" not in rows
