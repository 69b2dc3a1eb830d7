"""The HTML report, in headless Chromium."""
import contextlib
import shutil
import sqlite3
import sys
import time

import pytest

from support.browser import Browser
from support.faultctl import Faultctl
from support.gallery import MARKUP_NAME, churn_snapshot, gallery_snapshot, new_folder
from support.paths import program

# The least contrast of any visible text with what is behind it, by the formula of WCAG 2.
LEAST_CONTRAST = """{
    const numbers = (colour) => colour.match(/[\\d.]+/g).map(Number);
    const light = (rgb) => rgb.slice(0, 3).map((part) => part / 255)
        .map((part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4))
        .reduce((sum, part, at) => sum + part * [0.2126, 0.7152, 0.0722][at], 0.05);
    const behind = (node) => {
        const [red, green, blue, alpha = 1] = numbers(getComputedStyle(node).backgroundColor);
        const below = alpha < 1 ? behind(node.parentElement) : [0, 0, 0];
        return [red, green, blue].map((part, at) => alpha * part + (1 - alpha) * below[at]);
    };
    [...document.querySelectorAll("body *:not(script, title, option, :disabled)")]
        .filter((node) => node.checkVisibility() && [...node.childNodes].some((child) => child.data?.trim()))
        .map((node) => {
            const ink = getComputedStyle(node)[node instanceof SVGElement ? "fill" : "color"];
            const pair = [light(numbers(ink)), light(behind(node))];
            return [Math.max(...pair) / Math.min(...pair), node.outerHTML.slice(0, 80)];
        }).sort((a, b) => a[0] - b[0])[0];
}"""
# What reaches beyond the window, its chart or its own box. A frame's box is as wide as its share.
CUT_OFF = """[...document.querySelectorAll("body *:not(#flame *, svg rect, svg line)")].filter((node) => {
    const box = node.getBoundingClientRect();
    const around = (node.closest("svg") ?? document.body).getBoundingClientRect();
    const overflows = !(node instanceof SVGElement) && node.clientWidth && node.scrollWidth > node.clientWidth + 1;
    return box.width && (overflows || box.left < around.left - 1 || box.right > around.right + 1);
}).map((node) => node.outerHTML.slice(0, 80))"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with Browser(tmp_path_factory.mktemp("browser")) as started:
        yield started


@pytest.fixture
def open_report(browser, faultctl, tmp_path):
    """The page may log nothing and ask for nothing but itself."""
    page = tmp_path / "report.html"

    def open_it(*arguments, fragment="", **screen):
        faultctl.run("report", *arguments, "-o", page)
        browser.emulate(**screen)
        browser.open(page, fragment)
        return browser
    yield open_it
    browser.evaluate("new Promise(requestAnimationFrame)")
    assert browser.errors == []
    assert browser.requests == [page.as_uri()]


def profile_story(*options):
    """Programs that run one after another, for more than one time bucket."""
    folder = new_folder()
    churn = "import ctypes; ctypes.CDLL(None).prctl(41, 1, 0, 0, 0)\nfor _ in range(3): bytearray(40 << 20)"
    script = '"$0"; "$1" 5000; sleep 1; "$2" -c "$3"; "$0" 500'
    return Faultctl(folder / "absent.sock").profile(
        folder, "sh", "-c", script, program("gallery"), program("touch"), sys.executable, churn, options=options)


@pytest.fixture(scope="module")
def story():
    return profile_story()


def number(text):
    return int(text.strip("~").replace(",", ""))


def column(page, table, field):
    """The exact values, which are the cells' titles."""
    return page.evaluate(f"[...document.querySelectorAll('#{table} td[data-field={field}]')].map(cell => cell.title)")


def heat_map_total(page):
    return page.evaluate("[...document.querySelectorAll('#heat .heat')].reduce((sum, r) => sum + +r.dataset.faults, 0)")


def assert_shows(page, faultctl, *call):
    """Every part of the page has the figures that the verbs give for these arguments."""
    by_pid = faultctl.json("report", "--by", "pid", *call)
    totals = by_pid["totals"]
    assert totals["faults"] > 0
    for field in ("faults", "major", "untraced", "lost"):
        assert number(page.texts(f"#total-{field}")[0]) == totals[field], field
    assert number(page.texts("#frame")[0].split()[0]) == totals["faults"]
    assert sum(number(text.split()[-1]) for text in page.texts("#legend span")) == totals["faults"]
    tables = {"processes": by_pid["rows"], "mappings": faultctl.rows("maps", *call)}
    if not totals["sampled"]:
        tables["sites"] = faultctl.rows("report", "--by", "comm,function,source,caller,cause", *call)
        assert sum(number(text.split(": ")[1].split()[0]) for text in page.texts("#latency title")) == totals["faults"]
        assert heat_map_total(page) == pytest.approx(tables["mappings"][0]["count"])
    for table, rows in tables.items():
        for field in ("count",) if totals["sampled"] else ("count", "time_ns", "major"):
            shown = [float(value) for value in column(page, table, field) if value != "not known"]
            assert sorted(filter(None, shown)) == sorted(filter(None, (row[field] for row in rows))), (table, field)


def test_a_process_narrows_every_part_and_there_is_a_way_back(open_report, faultctl, story):
    page = open_report(story, "-n", 5000)
    assert_shows(page, faultctl, story)
    everything = page.texts("#total-faults")
    touch, = faultctl.rows("report", story, "--by", "pid", "--comm", "touch")
    page.evaluate("document.querySelector('#processes [title=touch]').parentElement.id = 'it'")
    page.click("#it [data-field=pid] button")
    assert page.texts(".chip") == [f"touch ({touch['pid']}) ×"] and page.texts("h1") == ["Page faults of touch"]
    assert_shows(page, faultctl, story, "--comm", "touch")
    assert not any("python" in card for card in page.texts(".finding h3"))
    page.click(".chip")
    assert page.texts("#total-faults") == everything and any("python" in card for card in page.texts(".finding h3"))
    page.click("#processes button", "gallery")
    assert_shows(page, faultctl, story, "--comm", "gallery")
    page.evaluate("history.back(); new Promise(done => addEventListener('hashchange', () => state.program || done()))")
    assert page.texts("#total-faults") == everything


def test_a_dragged_span_narrows_every_part_and_a_link_keeps_it(open_report, faultctl, story):
    page = open_report(story, "-n", 5000)
    everything = page.texts("#total-faults")
    first_faults = faultctl.json("report", story, "--comm", "touch")["window"]["until"]
    start = page.evaluate(f"(stepAt({first_faults}) + 3) / steps")
    page.drag("#timeline svg", 0.995, 0.1 + 0.9 * start)
    window = page.texts("#window")[0].split()
    assert page.texts("#total-faults") != everything and "touch" not in page.texts("#processes button")
    assert_shows(page, faultctl, story, *window)
    page.click("#processes button", "gallery")
    page = open_report(story, "-n", 5000, fragment=page.evaluate("location.hash"))
    assert len(page.texts(".chip")) == 2
    assert_shows(page, faultctl, story, *window, "--comm", "gallery")
    page.click("#show-all")
    assert page.texts("#total-faults") == everything and page.texts("#filter") == ["All faults"]


def test_a_link_that_makes_no_sense_shows_everything(open_report, story):
    page = open_report(story, fragment="#process=99999&program=<b>&from=5&to=2&zoom=-1&map=x&weight=%")
    assert page.texts("#filter") == ["All faults"] and page.texts("#flame div")[0] == "all"


def test_sampled_faults_keep_their_counts_and_mark_the_rest(open_report, faultctl):
    sampled = profile_story("--budget", "0.1")
    page = open_report(sampled, "-n", 5000)
    assert_shows(page, faultctl, sampled)
    busiest = page.texts("#processes td button")[0]
    page.click("#processes button", busiest)
    assert_shows(page, faultctl, sampled, "--comm", busiest)
    assert page.texts("#sites td[data-field=count]")[0].startswith("~")
    page.drag("#timeline svg", 0.3, 0.995)
    assert_shows(page, faultctl, sampled, "--comm", busiest, *page.texts("#window")[0].split())


@pytest.mark.parametrize("options", [["--function", "touch"], ["--cause", "cow"], ["--until", "+0.01"],
                                     ["--comm", "python*", "--since", "+0.02"]])
def test_the_reports_own_filter_is_stated_and_holds_in_every_part(open_report, faultctl, story, options):
    page = open_report(story, "-n", 5000, *options)
    assert options[0] in page.texts("#filter")[0]
    assert_shows(page, faultctl, story, *options)


def test_a_heat_map_does_not_show_the_pages_of_other_code(open_report, faultctl, tmp_path):
    script = "import mmap\nm = mmap.mmap(-1, 8 << 20, mmap.MAP_PRIVATE); m.madvise(mmap.MADV_NOHUGEPAGE)\n" \
             "for at in range(0, len(m), 8192): m[at] = m[at + 4096]"
    page = open_report(faultctl.profile(tmp_path, sys.executable, "-c", script), "--kind", "read")
    assert heat_map_total(page) == pytest.approx(float(column(page, "mappings", "count")[0]))
    assert "Only the times are known" in page.texts("#heat")[0]


def test_sorting_sees_every_row_and_addresses_are_numbers(open_report, faultctl, story):
    page = open_report(story, "-n", 2)
    page.click("#sites th button", "p99")
    rows = faultctl.rows("report", story, "--by", "comm,function,source,caller,cause")
    slowest = sorted((row["p99_ns"] for row in rows), reverse=True)[:2]
    assert [float(value) for value in column(page, "sites", "p99_ns")] == pytest.approx(slowest, abs=1)
    page.click("#mappings th button", "Start")
    starts = sorted(int(row["start"], 16) for row in faultctl.rows("maps", story) if row["start"])
    assert [int(value, 16) for value in column(page, "mappings", "start")] == starts[:2]


def test_the_flame_graph_from_the_keyboard(open_report):
    page = open_report(gallery_snapshot(), "--function", "touch", "--under", "main", fragment="#search=touch")
    page.click("#search")
    page.press("Tab")
    assert page.evaluate("document.activeElement.textContent") == "all"
    page.press(*["ArrowDown"] * 12)
    page.press("ArrowUp", "ArrowRight")
    assert page.texts("#frame")[0].startswith("200 faults") and page.texts("#frame")[0].endswith("fill_small")
    page.press("Enter")
    assert page.evaluate("document.activeElement.textContent") == "fill_small"
    assert page.texts("#matched") == ["200 faults (100.0% of the zoomed frame) under matches"]
    page.press("Escape")
    assert page.texts("#matched") == ["800 faults (100.0%) under matches"]


def stretched_to_a_week(snapshot, folder):
    week = shutil.copy(snapshot, folder / "week.faultd")
    with contextlib.closing(sqlite3.connect(week)) as database, database:
        first, last = database.execute("SELECT min(first_ns), max(last_ns) FROM faults").fetchone()
        factor = 7 * 86400 * 10**9 // (last - first)
        for table in ("faults", "pages"):
            database.execute(f"UPDATE {table} SET first_ns = ?1 + (first_ns - ?1) * ?2,"
                             " last_ns = ?1 + (last_ns - ?1) * ?2", [first, factor])
        database.execute("UPDATE faultd_checksum SET xxh3 = 'edited'")
    return week


@pytest.mark.parametrize("width, scheme", [(360, "dark"), (1400, "light")])
def test_a_week_is_readable_on_any_screen(open_report, story, tmp_path, width, scheme):
    page = open_report(stretched_to_a_week(story, tmp_path), "-n", 50, width=width, scheme=scheme,
                       fragment="#from=1&to=160&zoom=1&search=main")
    labels = page.evaluate("[...document.querySelectorAll('#timeline .below')]"
                           ".map(node => [node.textContent, node.getBoundingClientRect().toJSON()])")
    assert len(labels) >= 2 and all(time.strptime(f"2024 {text}", "%Y %b %d") for text, _ in labels)
    assert all(left["right"] < right["left"] for (_, left), (_, right) in zip(labels, labels[1:]))
    assert page.evaluate(CUT_OFF) == []
    contrast, where = page.evaluate(LEAST_CONTRAST)
    assert contrast >= 4.5, where


def test_zoom_search_and_weight(open_report):
    page = open_report(gallery_snapshot(), "--function", "touch")

    def share(name):
        return page.locate("#flame div", name)["width"] / page.locate("#flame")["width"]
    assert share("fill_large") == pytest.approx(600 / 900, abs=0.005)
    page.click("#flame div", "fill_small")
    assert share("fill_small") == pytest.approx(1) and "fill_large" not in page.texts("#flame div")
    page.click("#reset")
    page.click("#search")
    page.type("FILL_")
    assert sorted(page.texts("#flame .match")) == ["fill_large", "fill_small"]
    assert page.texts("#matched") == ["800 faults (88.9%) under matches"]
    page.click("#by-time")
    assert "s (" in page.texts("#matched")[0] and "faults" not in page.texts("#matched")[0]


def test_sections_charts_and_sorting(open_report):
    page = open_report(gallery_snapshot())
    assert page.texts("h2")[0] == "Findings" and page.texts("#findings")[0]
    assert page.texts("#legend span")[0].startswith("zero-fill")
    assert all(page.texts(f"#{chart} rect") for chart in ("timeline", "latency", "heat"))
    assert page.texts("#sites tbody td:first-child")[0] == "900"
    for table in ("sites", "mappings"):
        for descending in (False, True):
            page.click(f"#{table} th button")
            counts = [int(text.replace(",", "")) for text in page.texts(f"#{table} tbody td:first-child")]
            assert len(counts) > 3 and counts == sorted(counts, reverse=descending)


def test_findings_are_those_of_explain(open_report, faultctl):
    finding = faultctl.rows("explain", churn_snapshot())[0]
    card = open_report(churn_snapshot()).texts(".finding")[0]
    assert card.startswith("allocator-churn") and finding["advice"] in card and "Released by" in card
    assert "Saves: about" in card


def test_names_stay_text(open_report):
    page = open_report(gallery_snapshot(name=MARKUP_NAME))
    assert page.texts("h1") == [f"Page faults of {MARKUP_NAME}"]
    assert MARKUP_NAME in page.texts("#flame div")
    assert page.texts("img") == []


@pytest.mark.parametrize("capture, options", [("sites", []), ("stacks", ["--function", "nothing"])])
def test_a_profile_without_times_or_without_faults(open_report, capture, options):
    page = open_report(gallery_snapshot(capture=capture), *options)
    assert page.texts("#latency") == ["These faults were not timed."]
