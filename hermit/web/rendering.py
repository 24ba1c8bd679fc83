"""Renders the dashboard's templates, and defines the filters and functions that they can call.

Everything that a template prints is redacted and escaped.
"""

import re
from datetime import datetime
from hashlib import sha256

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from hermit.budget.view import price_text
from hermit.model.cards.card import Entry
from hermit.model.cards.events import Status
from hermit.model.fields.time_format import dollars, format_duration, local_time, rough_duration
from hermit.model.rules.drafted_plans import drafted_pieces
from hermit.model.rules.why import EXTEND, NOTHING
from hermit.model.text import counted, escape_invisible, one_line, printable, share
from hermit.store.action_tokens import BUDGET
from hermit.system.display import shown
from hermit.views.diffs.files import split_plain_patch
from hermit.web import stale
from hermit.web.changes import YOUR_PAUSE
from hermit.web.links import link
from hermit.web.markdown import markdown
from hermit.web.mentions import Mentions
from hermit.web.page_context import Context, PageContext
from hermit.web.pages import graph
from hermit.web.pages.diffs import diff_lines

# A command is in backticks, or runs from `hermit` to the end of its clause.
_COMMAND = re.compile(r"`([^`\n]+)`|\b(hermit [a-z][^;(\n]*[^;(\s])")


def _key(text: object) -> str:
    """Return a short hash to use as an HTML id, which a card's id is not always valid as."""
    return sha256(str(text).encode(errors="replace")).hexdigest()[:10]


def _with_commands(text: str, mentions: Mentions | None = None) -> Markup:
    """Return a text with its commands as code, and with links to what it names if `mentions`."""
    parts = [
        _with_links(part, mentions) if part and mentions else part
        for part in _COMMAND.split(shown(text) if mentions else text)
    ]
    forms = (Markup("{}"), Markup("<code>{}</code>"), Markup("<code>{}</code>"))
    return Markup().join(forms[place % 3].format(part) for place, part in enumerate(parts) if part)


def _with_links(text: str, mentions: Mentions) -> Markup:
    anchor = Markup('<a href="{}">{}</a>')
    pieces = mentions.split(text)
    return Markup().join(anchor.format(to, piece) if to else piece for piece, to in pieces)


def _without_secrets(value: object) -> object:
    cleaned = shown(value) if isinstance(value, str) else value
    return Markup(cleaned) if isinstance(value, Markup) else cleaned


_TEMPLATES = Environment(
    loader=PackageLoader("hermit.web"),
    autoescape=True,
    finalize=_without_secrets,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters |= {
    "markdown": markdown,
    "commands": _with_commands,
    "key": _key,
    "dollars": dollars,
    "price": price_text,
    "share": share,
    "roughly": rough_duration,
    "duration": format_duration,
    "counted": counted,
    "one_line": one_line,
    "printable": printable,
    "visible": escape_invisible,
    "diff_lines": diff_lines,
    "split_plain_patch": split_plain_patch,
    "thousands": "{:,}".format,
}
_TEMPLATES.globals |= {
    "link": link,
    "drafted_pieces": drafted_pieces,
    "statuses": list(Status),
    "node_size": (graph.WIDTH, graph.HEIGHT),
    "NOTHING": NOTHING,
    "EXTEND": EXTEND,
    "BUDGET": BUDGET,
    "YOUR_PAUSE": YOUR_PAUSE,
}


def fragment(name: str, /, **context: object) -> bytes:
    """Render a template that needs no reading of the home."""
    # A file's name need not be UTF-8.
    return _TEMPLATES.get_template(f"{name}.html").render(context).encode(errors="replace")


def page(name: str, page_context: PageContext, context: Context) -> bytes:
    """Render a whole page, with the helpers that format times and stamp forms."""
    state, zone = page_context.state, page_context.board.config.zone

    def when(moment: datetime) -> Markup:
        span = page_context.now - moment
        relative = (
            f"{rough_duration(span)} ago"
            if moment <= page_context.now
            else f"in {rough_duration(-span)}"
        )
        element = Markup('<time datetime="{}" title="{}">{}</time>')
        return element.format(moment.isoformat(), local_time(moment, zone), relative)

    def card_with_id(id: str) -> Entry | None:
        state.cards.load([id])  # it may be archived
        return state.board.cards.get(id)

    return fragment(
        name,
        card_with_id=card_with_id,
        mentions=Mentions(state),
        page_context=page_context,
        when=when,
        clock=lambda moment: f"{moment.astimezone(zone):%a %-d %b, %H:%M}",
        card_stamp=lambda entry: stale.card_stamp(state, entry),
        file_stamp=lambda entry: stale.file_stamp(state, entry),
        path_stamp=lambda subject: stale.path_stamp(state, subject),
        **context,
    )
