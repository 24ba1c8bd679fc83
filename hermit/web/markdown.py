"""Renders untrusted Markdown as HTML that runs no script and loads nothing."""

import re
from collections.abc import Iterator
from functools import partial

import nh3
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from hermit.model.text import printable
from hermit.system.display import shown
from hermit.web.mentions import Mentions

_LONGEST = 200_000  # a longer text would hold up the page, so it is shown as it is
_OUTSIDE = re.compile(r"https?://|mailto:", re.IGNORECASE)
_TAGS = {
    *("p", "br", "hr", "a", "em", "strong", "s", "code", "pre", "blockquote", "ul", "ol", "li"),
    *("h1", "h2", "h3", "h4", "h5", "h6", "table", "thead", "tbody", "tr", "th", "td"),
}
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


def markdown(
    text: str, top_heading: int = 3, *, breaks: bool = False, mentions: Mentions | None = None
) -> Markup:
    """Render Markdown as safe HTML, without secrets.

    `top_heading` is the level that `#` gets, so that the text fits under the page's own headings.
    HTML is shown as text, an image becomes a link to it, and a relative link leads nowhere.
    `breaks` keeps every line break, as a message needs. With `mentions`, whatever the text names in
    the home becomes a link, and so does a relative link to a knowledge page.
    """
    text = shown(printable(text))  # before Markdown takes a `*` out of a secret
    if len(text) > _LONGEST:
        return Markup("<pre>{}</pre>").format(text)
    tokens, inside = _PARSER.parse(text), set[str]()
    for token in tokens:
        if token.type in ("heading_open", "heading_close"):
            token.tag = f"h{min(int(token.tag[1]) + top_heading - 1, 6)}"
        if token.children:
            token.children = [part for child in token.children for part in _without_image(child)]
        if token.children and mentions:
            token.children = list(_with_mentions(token.children, mentions, inside))
        for child in token.children or ():
            if breaks and child.type == "softbreak":
                child.type = "hardbreak"
    html = _PARSER.renderer.render(tokens, _PARSER.options, {})
    allowed = {"a": {"href"}, "ol": {"start"}}
    safe_links = partial(_only_safe_links, inside)
    return Markup(nh3.clean(html, tags=_TAGS, attributes=allowed, attribute_filter=safe_links))


def _without_image(token: Token) -> list[Token]:
    if token.type != "image":
        return [token]
    return [
        Token("link_open", "a", 1, attrs={"href": token.attrs["src"]}),
        Token("text", "", 0, content=f"[image: {token.content}]" if token.content else "[image]"),
        Token("link_close", "a", -1),
    ]


def _with_mentions(tokens: list[Token], mentions: Mentions, inside: set[str]) -> Iterator[Token]:
    """Yield a paragraph's tokens with links to what it names, and add those links to `inside`."""
    is_in_link = False
    for token in tokens:
        if token.type in ("link_open", "link_close"):
            is_in_link = token.type == "link_open"
            if is_in_link and (page := mentions.page_address(str(token.attrs["href"]))):
                token.attrs["href"] = page
                inside.add(page)
        for piece, address in [(token, None)] if is_in_link else _pieces(token, mentions):
            if address:
                inside.add(address)
                opening = Token("link_open", "a", 1, attrs={"href": address})
                yield from (opening, piece, Token("link_close", "a", -1))
            else:
                yield piece


def _pieces(token: Token, mentions: Mentions) -> list[tuple[Token, str | None]]:
    """Return a token's pieces, each with the address that it names. Code is never split."""
    if token.type not in ("text", "code_inline"):
        return [(token, None)]
    pieces = [(text, address) for text, address in mentions.split(token.content) if text]
    if token.type == "code_inline":
        return [(token, pieces[0][1] if len(pieces) == 1 else None)]
    return [(Token("text", "", 0, content=text), address) for text, address in pieces]


def _only_safe_links(inside: set[str], tag: str, attribute: str, value: str) -> str | None:
    is_safe = attribute != "href" or value in inside or _OUTSIDE.match(value)
    return value if is_safe else None
