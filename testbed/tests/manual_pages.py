"""The manual's pages, taken apart as a Markdown renderer would."""

import re
from functools import cache

from markdown_it import MarkdownIt

from harness import CHECKOUT

PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]


@cache
def _tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def _inline(page):
    return [child for token in _tokens(page) for child in token.children or ()]


def blocks(page):
    """Each block's language and text. An indented one has no language."""
    return [(t.info, t.content) for t in _tokens(page) if t.type in ("fence", "code_block")]


def spans(page):
    return [token.content for token in _inline(page) if token.type == "code_inline"]


def links(page):
    found = (token.attrs.get("href") or token.attrs.get("src") for token in _inline(page))
    return [target for target in found if target]


def anchors(page):
    """As GitHub makes them."""
    tokens = _tokens(page)
    headings = (tokens[n + 1].content for n, t in enumerate(tokens) if t.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
