"""Renders untrusted Markdown as HTML that runs no script and loads nothing."""

import re

import nh3
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from hermit.model.text import printable
from hermit.system.display import shown

_LONGEST = 200_000  # a longer text would hold up the page, so it is shown as it is
_OUTSIDE = re.compile(r"https?://|mailto:", re.IGNORECASE)
_TAGS = {
    *("p", "br", "hr", "a", "em", "strong", "s", "code", "pre", "blockquote", "ul", "ol", "li"),
    *("h1", "h2", "h3", "h4", "h5", "h6", "table", "thead", "tbody", "tr", "th", "td"),
}
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


def markdown(text: str, top_heading: int = 3) -> Markup:
    """Render Markdown as safe HTML, without secrets.

    `top_heading` is the level that `#` gets, so that the text fits under the page's own headings.
    HTML is shown as text, an image becomes a link to it, and a relative link leads nowhere.
    """
    text = shown(printable(text))  # before Markdown takes a `*` out of a secret
    if len(text) > _LONGEST:
        return Markup("<pre>{}</pre>").format(text)
    tokens = _PARSER.parse(text)
    for token in tokens:
        if token.type in ("heading_open", "heading_close"):
            token.tag = f"h{min(int(token.tag[1]) + top_heading - 1, 6)}"
        if token.children:
            token.children = [part for child in token.children for part in _without_image(child)]
    html = _PARSER.renderer.render(tokens, _PARSER.options, {})
    allowed = {"a": {"href"}, "ol": {"start"}}
    return Markup(nh3.clean(html, tags=_TAGS, attributes=allowed, attribute_filter=_only_outside))


def _without_image(token: Token) -> list[Token]:
    if token.type != "image":
        return [token]
    return [
        Token("link_open", "a", 1, attrs={"href": token.attrs["src"]}),
        Token("text", "", 0, content=f"[image: {token.content}]" if token.content else "[image]"),
        Token("link_close", "a", -1),
    ]


def _only_outside(tag: str, attribute: str, value: str) -> str | None:
    return None if attribute == "href" and not _OUTSIDE.match(value) else value
