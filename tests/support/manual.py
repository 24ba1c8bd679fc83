"""Helpers that find the links, anchors and code in the README and the pages under docs/."""

import re
from collections import Counter
from functools import cache

from markdown_it import MarkdownIt

from tests.support.rig import CHECKOUT

README = CHECKOUT / "README.md"
PAGES = [README, *sorted(CHECKOUT.glob("docs/**/*.md"))]


@cache
def _blocks(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def _inline(page, *kinds):
    return [each for block in _blocks(page) for each in block.children or [] if each.type in kinds]


def links_in(page):
    """Those within the checkout, each as a file and an anchor, which may be empty."""
    for each in _inline(page, "link_open", "image"):
        target = each.attrs.get("href") or each.attrs["src"]
        if not re.match("https?:", target):
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


@cache
def anchors_of(page):
    """As GitHub makes them from the headings."""
    blocks, seen, anchors = _blocks(page), Counter(), set()
    for at, block in enumerate(blocks):
        if block.type == "heading_open":
            title = "".join(each.content for each in blocks[at + 1].children)
            slug = re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
            anchors.add(f"{slug}-{seen[slug]}" if seen[slug] else slug)
            seen[slug] += 1
    return anchors


def fences_in(page):
    """Each block of code, as its language and its text."""
    return [(each.info, each.content) for each in _blocks(page) if each.type == "fence"]


def spans_in(page):
    """Each piece of code within a line."""
    return [each.content for each in _inline(page, "code_inline")]
