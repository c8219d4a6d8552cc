"""The manual's generated page is current, and its links lead somewhere."""

import re
import sys

import pytest
from harness import ROOT

PAGES = sorted(
    path
    for folder in [".", "docs", "experiments", "results"]
    for path in ROOT.glob(f"{folder}/*.md")
)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    texts = (re.sub(r"\]\(.*?\)", "", heading).lower() for heading in headings)
    return {re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in texts}


def links(page):
    return re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page))


def test_the_page_of_options_is_what_dxrun_list_prints(shell):
    shell(f"{sys.executable} {ROOT}/scripts/options_page.py --check")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_each_link_leads_to_a_file_and_to_its_heading(page):
    for name, anchor in links(page):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_readme_lists_each_page():
    listed = {ROOT / name for name, _ in links(ROOT / "README.md")}
    assert set(ROOT.glob("docs/*.md")) <= listed
