"""The text that is sent for a proposal, and where it goes."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from hermit.pack_api import Refusal

from .settings import Settings

_LONGEST_TITLE, _LONGEST_BODY = 256, 65_536  # GitHub's limits
_CHANGES = ("routine", "watch", "skill", "heartbeat", "guidance", "config", "dashboard")


@dataclass(frozen=True, kw_only=True)
class Letter:
    proposal: str
    repository: str
    issue: int | None  # the one to comment on
    bot: str
    title: str
    body: str
    mark: str  # ends the body, unseen, so that it can be found again

    @property
    def text(self) -> str:
        what = f"A comment on issue {self.issue}" if self.issue else "A new issue"
        title = [] if self.issue else [self.title]
        return "\n\n".join([f"{what} in {self.repository}, by {self.bot}:", *title, self.body])

    @property
    def digest(self) -> str:
        return sha256(self.text.encode(errors="replace")).hexdigest()[:16]


def compose(
    proposal: dict[str, Any],
    issue: int | None,
    settings: Settings,
    home_id: str,
    clean: Callable[[str], str],
) -> Letter:
    """`proposal` is what `proposal.show` prints. Every home has a PROP-001, hence `home_id`."""
    id = proposal["id"]
    mark = f"<!-- hermit-scribe {sha256(f'{home_id} {id}'.encode()).hexdigest()[:24]} -->"
    title = _unheard(" ".join(clean(proposal["title"]).split()))[:_LONGEST_TITLE]
    parts = [f"**{title}**"] if issue else []
    parts.append(_unheard(clean(proposal["problem"]).strip()))
    if quotes := [clean(each["quote"]) for each in proposal["evidence"]]:
        parts += ["### Evidence", *map(_fenced, quotes)]
    if change := [line for name in _CHANGES for line in _settings_in(name, proposal[name])]:
        parts += ["### Proposed change", _fenced(clean("\n".join(change)))]
    body = "\n\n".join([*parts, f"Proposed through Hermit ({proposal['category']}).", mark])
    if len(body) > _LONGEST_BODY:
        raise Refusal(f"{id} is longer than GitHub's {_LONGEST_BODY:,} characters; shorten it")
    place = {"repository": settings.repository, "bot": settings.bot}
    return Letter(proposal=id, issue=issue, title=title, body=body, mark=mark, **place)


def _settings_in(name: str, value: Any) -> Iterator[str]:
    """As plain lines, since JSON's escapes would hide a secret from what removes it."""
    if isinstance(value, dict):
        for inner, each in value.items():
            yield from _settings_in(f"{name}.{inner}", each)
    elif isinstance(value, list):
        for each in value:
            yield from _settings_in(name, each)
    elif value is not None:
        yield f"{name}: {value}"


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text.strip()}\n{fence}"


def _unheard(text: str) -> str:
    """GitHub would notify whoever has that name."""
    return re.sub(r"(?<![\w`\]])@\w[\w/-]*", r"`\g<0>`", text)
