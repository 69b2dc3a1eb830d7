"""The README's example and docs/guides/walkthrough.md: their commands run, and print what they show."""
import re
import shutil

from support import guides
from support.paths import ROOT


def without_verdict(line):
    """The verdict of `try`, and whether it gives a line to paste, depend on speeds."""
    return re.sub(r"better:|To use the best setting:|(?<=33554432) \./frames", "...", line)


def test_the_readme(run_dir):
    shutil.copy(ROOT / "docs/examples/scores.py", run_dir)
    # The thresholds follow from the sizes that were seen.
    guides.follow("README.md", run_dir, lambda line: re.sub(r"_=\d+", "_...", without_verdict(line)))


def test_the_walkthrough(run_dir, faultctl):
    shutil.copy(ROOT / "docs/examples/frames.c", run_dir)
    # The two stacks cost about the same, so either may be the costliest.
    guides.follow("docs/guides/walkthrough.md", run_dir, lambda line: re.sub(r"( at:).*", r"\1", without_verdict(line)))
    before, after = (faultctl.json("report", run_dir / name)["totals"]["faults"]
                     for name in ("before.faultd", "after.faultd"))
    assert after * 50 < before
    assert "allocator-churn" in (run_dir / "frames.html").read_text() and "blur" in (run_dir / "change.svg").read_text()
