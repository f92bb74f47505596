"""Every link to the manual, and from it, leads somewhere."""

import re
import subprocess

import pytest

from harness import CHECKOUT
from manual_pages import PAGES, anchors, links

MOST_WORDS = 32_600
#: How code, messages, charts and the dashboard name a page.
MENTION = r"\bdocs/[A-Za-z0-9_/-]+\.(md|json|svg|png)(#[a-z0-9-]+)?"


def resolves(target, folder, own=None):
    path, _, anchor = target.partition("#")
    file = folder / path if path else own
    return file.exists() and (not anchor or anchor in anchors(file))


@pytest.mark.parametrize("page", [*PAGES, CHECKOUT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_a_pages_links_resolve(page):
    local = [target for target in links(page) if not re.match(r"https?://", target)]
    assert [target for target in local if not resolves(target, page.parent, page)] == []


def test_the_pages_that_other_files_name_exist():
    argv = ["git", "grep", "--untracked", "-IohE", MENTION]
    named = subprocess.run(argv, cwd=CHECKOUT, capture_output=True, text=True, check=True).stdout
    assert "docs/python.md" in named
    assert [target for target in named.split() if not resolves(target, CHECKOUT)] == []


def test_a_missing_page_or_heading_is_noticed():
    assert resolves("method.md#self-checks", CHECKOUT / "docs")
    assert not resolves("method.md#self-check", CHECKOUT / "docs")
    assert not resolves("methods.md", CHECKOUT / "docs")


def test_the_readme_leads_to_every_page_and_some_page_shows_every_figure():
    def reached(pages):
        return {(p.parent / link.partition("#")[0]).resolve() for p in pages for link in links(p)}

    readme, *others = PAGES
    assert {page.resolve() for page in others} - reached([readme]) == set()
    assert {plot.resolve() for plot in CHECKOUT.glob("docs/plots/*")} - reached(PAGES) == set()


def test_the_manual_stays_short():
    assert sum(len(page.read_text().split()) for page in PAGES) <= MOST_WORDS
