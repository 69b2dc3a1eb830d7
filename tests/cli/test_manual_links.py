"""Every relative link in the project's Markdown leads to a file, and to a heading where it names one."""
import re

import pytest

from support.paths import ROOT

pytestmark = pytest.mark.quick

PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md"), *(ROOT / "tests").rglob("*.md")])


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each relative link as the file that it leads to and its anchor, which may be empty."""
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        if "://" not in link:
            path, _, anchor = link.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_resolves():
    broken = [f"{page.relative_to(ROOT)}: {target}#{anchor}" for page in PAGES for target, anchor in links(page)
              if not target.exists() or (anchor and anchor not in anchors(target))]
    assert broken == []


def test_the_readme_links_to_every_page_of_the_manual():
    assert {*(ROOT / "docs").rglob("*.md")} - {target for target, _ in links(ROOT / "README.md")} == set()
