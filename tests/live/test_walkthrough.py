"""docs/guides/walkthrough.md: its commands run, and print what it shows."""
import re
import shutil

from support import guides
from support.paths import ROOT


def test_the_walkthrough(run_dir, faultctl):
    shutil.copy(ROOT / "docs/examples/frames.c", run_dir)
    # The two stacks cost about the same, so either may be the costliest.
    guides.follow("docs/guides/walkthrough.md", run_dir, lambda line: re.sub(r"(faults at:).*", r"\1", line))
    before, after = (faultctl.json("report", run_dir / name)["totals"]["faults"]
                     for name in ("before.faultd", "after.faultd"))
    assert after * 50 < before
    assert "allocator-churn" in (run_dir / "frames.html").read_text() and "blur" in (run_dir / "change.svg").read_text()
