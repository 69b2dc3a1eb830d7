"""Under the budget, every output says which of its figures come from samples."""
import gzip
import re

from support.browser import Browser

PAGES, ROUNDS = 2000, 50
NOTE = "estimated from samples"


def test_every_output_marks_what_was_sampled(watch, tmp_path):
    workload, daemon = watch("touch", PAGES, ROUNDS, options=["--budget", "0.1"])
    for _ in range(ROUNDS):
        workload.step()
    ctl, site = daemon.ctl, ("--function", "touch_pages")
    assert re.search(r"^budget +0.1% of.*\n(.*\n)?sampled faults +[1-9].*\n(.*\n){,2}whole cost +[\d.]+% of",
                     ctl.text("status"), re.MULTILINE)
    header = ctl.text("top", "--iterations", 1, *site)
    assert re.search(r"detail for [\d.]+% of faults", header) and "100,000 faults in ~" in header
    assert "~ marks an estimate" in header and NOTE in header

    [exact] = ctl.rows("report", "--by", "function,caller", *site)
    assert exact["count"] == PAGES * ROUNDS and "time_ns" in exact["estimated"] and "count" not in exact["estimated"]
    assert all("count" in row["estimated"] for row in ctl.rows("report", "--by", "stack", *site))
    assert "faults" in ctl.json("report", "--under", "main")["totals"]["estimated"]
    assert all("time_ns" in row["estimated"] for row in ctl.rows("explain")[:1] + ctl.rows("maps")[:1])
    for verb in ("report", "maps", "slow", "explain"):
        text = " ".join(ctl.text(verb).split())
        assert re.search(r"major, ~\S+ in faults", text) and NOTE in text and "~ marks an estimate" in text

    for name in ("jsonl", "csv", "folded", "pprof", "svg", "html", "chrome"):
        assert NOTE in ctl.run("report", *site, "--format", name, "-o", tmp_path / f"out.{name}").stderr
    assert NOTE.encode() in gzip.decompress((tmp_path / "out.pprof").read_bytes())
    drawing = (tmp_path / "out.svg").read_text()
    assert "<title>all (100,000 faults" in drawing and "<title>touch_pages (~" in drawing
    with Browser(tmp_path) as page:
        page.open(tmp_path / "out.html")
        assert NOTE in page.texts("#caveats")[0] and [text[0] for text in page.texts("#totals dd")[:2]] == ["1", "~"]
        page.click("#flame div", "touch_pages")
        assert page.texts("#frame")[0].startswith("~") and not page.errors

    ctl.run("snapshot", *site, "-o", tmp_path / "storm")
    change = ["diff", tmp_path / "storm", tmp_path / "storm"]
    assert [row["estimated"] for row in ctl.rows(*change)] == [[]]
    assert re.search(r"^ *~\S+ +~\S+ +~0 ", ctl.text(*change, "--sort", "time"), re.MULTILINE)
