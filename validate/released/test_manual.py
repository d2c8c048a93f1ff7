"""The manual's links lead somewhere, and it names every option of the programs."""

import re

import pytest

from harness import BUILD, ROOT, launch

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
OWN_PAGE = {"lqcd": "lqcd.md", "scf": "scf.md", "md": "md-keywords.md", "probe": "scaling.md"}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_to_a_file_and_a_heading():
    links = [
        (page, page.parent / name if name else page, anchor)
        for page in PAGES
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
    ]
    assert {target for _, target, _ in links} >= set(PAGES[1:])
    assert [link for link in links if not link[1].exists()] == []
    assert [link for link in links if link[2] and link[2] not in anchors(link[1])] == []


@pytest.mark.parametrize("app", OWN_PAGE)
def test_every_option_is_described(app):
    usage = launch([BUILD / f"bin/tercet-{app}", "--help"]).stdout
    options = set(re.findall(r"^  --([\w-]+)", usage, re.MULTILINE))
    text = "".join((ROOT / "docs" / page).read_text() for page in (OWN_PAGE[app], "running.md"))
    assert "json" in options
    assert options - set(re.findall(r"(?:--|`)(\w[\w-]*)", text)) == set()
