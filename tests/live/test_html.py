"""The HTML report, in headless Chromium."""
import pytest

from support.browser import Browser
from support.gallery import MARKUP_NAME, churn_snapshot, gallery_snapshot


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with Browser(tmp_path_factory.mktemp("browser")) as started:
        yield started


@pytest.fixture
def open_report(browser, faultctl, tmp_path):
    """The page may log nothing and ask for nothing but itself."""
    page = tmp_path / "report.html"

    def open_it(*arguments):
        faultctl.run("report", *arguments, "-o", page)
        browser.open(page)
        return browser
    yield open_it
    browser.evaluate("new Promise(requestAnimationFrame)")
    assert browser.errors == []
    assert browser.requests == [page.as_uri()]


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
    assert "zero-fill" in page.texts("#legend span")
    assert all(page.texts(f"#{chart} rect") for chart in ("timeline", "latency", "heat"))
    assert page.texts("#sites tbody td:first-child")[0] == "900"
    for table in ("sites", "mappings"):
        for descending in (True, False):
            page.click(f"#{table} th button")
            counts = [int(text.replace(",", "")) for text in page.texts(f"#{table} tbody td:first-child")]
            assert len(counts) > 3 and counts == sorted(counts, reverse=descending)


def test_findings_are_those_of_explain(open_report, faultctl):
    finding = faultctl.rows("explain", churn_snapshot())[0]
    card = open_report(churn_snapshot()).texts(".finding")[0]
    assert card.startswith("allocator-churn") and finding["advice"] in card and "Released by" in card


def test_names_stay_text(open_report):
    page = open_report(gallery_snapshot(name=MARKUP_NAME))
    assert page.texts("h1") == [f"Page faults of {MARKUP_NAME}"]
    assert MARKUP_NAME in page.texts("#flame div")
    assert page.texts("img") == []


@pytest.mark.parametrize("capture, options", [("sites", []), ("stacks", ["--function", "nothing"])])
def test_a_profile_without_times_or_without_faults(open_report, capture, options):
    page = open_report(gallery_snapshot(capture=capture), *options)
    assert page.texts("#latency") == ["These faults were not timed."]
