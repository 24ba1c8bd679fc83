"""Writes a worker's raw notes, and its changes to topic pages."""

import re
from collections.abc import Sequence
from json import detect_encoding
from typing import Any

from hermit.model.cards.events import OPERATOR, EventType
from hermit.model.errors import Refusal, Unreadable
from hermit.model.fields.time_format import format_time
from hermit.model.knowledge.page import PageFolder
from hermit.model.knowledge.search_words import fold, words_of
from hermit.model.secrets.screening import without_keys
from hermit.model.text import one_line
from hermit.store.pages import read_pages
from hermit.store.scan.files import Content
from hermit.store.transaction.draft import Draft
from hermit.store.yaml import page_text
from hermit.store.yaml.page_text import KNOWLEDGE, PageParts

LONGEST_PAGE = 20_000
MOST_PAGES = {PageFolder.COMPILED: 200, PageFolder.RAW: 1000}
_LONGEST_NAME, _MOST_TAGS = 50, 10
_TOPIC = re.compile(rf"\w[\w .-]{{0,{_LONGEST_NAME - 1}}}")


def write_note(
    draft: Draft, title: str, text: str, tags: Sequence[str], *, by: str, card: str
) -> str:
    """Write a raw note and return its path. Repeating a note on the same day adds nothing."""
    title, text = one_line(_clean(draft, title), 120), _clean(draft, text).strip()
    day = draft.now.astimezone(draft.board.config.zone).date()
    name = f"{day}-{_slug(title) or 'note'}"
    taken = read_pages(draft.state, [PageFolder.RAW]).paths(PageFolder.RAW)
    chosen, number = name, 1
    while chosen in taken:
        content = draft.content(taken[chosen]) if _is_file(draft, taken[chosen]) else None
        if content and content.data.endswith(f"\n{text}\n".encode()):
            return taken[chosen]
        number += 1
        chosen = f"{name}-{number}"
    _check_page_limit(PageFolder.RAW, len(taken))
    front = {"title": title, "created": format_time(draft.now), "by": by, "card": card}
    path = f"{KNOWLEDGE}/{PageFolder.RAW}/{chosen}.md"
    _create(draft, path, front, _tags(draft, tags), text, by)
    return path


def write_topic(
    draft: Draft, topic: str, text: str, tags: Sequence[str], replaces: str | None, *, by: str
) -> str:
    """Create a topic page or add text to it, and return its path.

    With `replaces`, the text replaces that exact passage. Nothing else is ever replaced, so a
    worker cannot overwrite text that it has not read.
    """
    taken = read_pages(draft.state, [PageFolder.COMPILED]).paths(PageFolder.COMPILED)
    topic, text = topic.strip().removesuffix(".md"), _clean(draft, text).strip()
    if topic not in taken and (not _TOPIC.fullmatch(topic) or _clean(draft, topic) != topic):
        fix = f"use up to {_LONGEST_NAME} letters, digits and dashes"
        raise Refusal(f"{one_line(_clean(draft, topic), 60)!r} cannot name a topic; {fix}")
    alike = (path for name, path in taken.items() if _key(name) == _key(topic))
    if path := taken.get(topic) or next(alike, None):
        try:
            _update(draft, path, text, _tags(draft, tags), replaces, by)
        except Unreadable as error:
            raise Refusal(f"{path}:{error.line}: {error} (only the operator can)") from None
        return path
    if replaces:
        raise Refusal(f"there is no page {topic}; leave out `replaces` to start it")
    _check_page_limit(PageFolder.COMPILED, len(taken))
    path = f"{KNOWLEDGE}/{PageFolder.COMPILED}/{_slug(topic) or 'topic'}.md"
    front = {"title": one_line(page_text.first_heading(text) or topic, 120)}
    _create(draft, path, front | {"updated": format_time(draft.now)}, _tags(draft, tags), text, by)
    return path


def _clean(draft: Draft, text: str) -> str:
    return without_keys(text, draft.state.secrets.values)


def _key(name: str) -> list[str]:
    return words_of(fold(name))


def _slug(text: str) -> str:
    return "-".join(words_of(text))[:_LONGEST_NAME].rstrip("-")


def _tags(draft: Draft, typed: Sequence[str]) -> tuple[str, ...]:
    tags = page_text.tags_of(tuple(_clean(draft, tag) for tag in typed))
    if len(tags) > _MOST_TAGS or any(len(tag) > _LONGEST_NAME for tag in tags):
        raise Refusal(f"give up to {_MOST_TAGS} tags, of one word each")
    return tags


def _is_file(draft: Draft, path: str) -> bool:
    file = draft.on_disk(path)
    return file is not None and not file.fault


def _check_page_limit(page_folder: PageFolder, count: int) -> None:
    if count >= MOST_PAGES[page_folder]:
        raise Refusal(f"{page_folder}/ is full at {count:,} pages; add to a topic page that exists")


def _create(
    draft: Draft, path: str, front: dict[str, Any], tags: Sequence[str], text: str, by: str
) -> None:
    folder = draft.home.root / path.rpartition("/")[0]
    if draft.on_disk(path) or folder.resolve() != folder:
        raise Refusal(f"a file or a link is in the way of {path}; use another name, or block")
    front = front | {"tags": list(tags)} if tags else front
    page = "".join(page_text.with_front(PageParts("", "", "", f"{text}\n"), front, "\n"))
    _save(draft, path, Content(b""), page)
    draft.note(EventType.CREATED, path, by)


def _update(
    draft: Draft, path: str, text: str, tags: Sequence[str], replaces: str | None, by: str
) -> None:
    content = draft.content(path) if _is_file(draft, path) else None
    if content is None or (draft.home.root / path).resolve() != draft.home.root / path:
        raise Unreadable("it is a link, or cannot be opened; mend that")
    zone = draft.board.config.zone
    page = page_text.read_page(path, content.data, 0.0, zone)
    old = page_text.decoded(content.data)
    line_end = "\r\n" if "\r\n" in old else "\n"
    parts = page_text.split(old)
    body = _edited(parts.body, text, replaces, line_end)
    values: dict[str, Any] = {"updated": format_time(draft.now)}
    if added := [tag for tag in tags if tag not in page.tags]:
        values["tags"] = [*page_text.read_front(parts, zone).tags, *added]
    elif body == parts.body:
        return
    new = "".join(page_text.with_front(parts._replace(body=body), values, line_end))
    _take_save(draft, path, content)
    _save(draft, path, content, new)
    draft.note(EventType.EDITED, path, by)


def _edited(body: str, text: str, replaces: str | None, line_end: str) -> str:
    """Return a page's body with the text appended, or put in place of the passage `replaces`."""
    text = text.replace("\n", line_end)
    if replaces is None:
        if f"{line_end}{text}{line_end}" in f"{line_end}{body}{line_end}":
            return body
        start = body if body.endswith("\n") or not body else body + line_end
        return f"{start}{line_end}{text}{line_end}"
    passage = replaces.strip().replace("\n", line_end)
    if passage not in body:
        raise Refusal(
            "the page does not have that passage now; read it again, and quote it exactly"
        )
    if body.count(passage) > 1:
        raise Refusal("the page has that passage more than once; quote more of it")
    return body.replace(passage, text)


def _take_save(draft: Draft, path: str, content: Content) -> None:
    """Commit any uncommitted save of the page first, as the operator's."""
    git, head = draft.home.git, draft.state.snapshot.head.commit
    committed = git.tree(head, [path]).get(path) if head else None
    if committed != content.version(git.hash_name):
        draft.seal()
        draft.keep(path)
        draft.note(EventType.EDITED if committed else EventType.CREATED, path, OPERATOR)
        draft.seal()


def _save(draft: Draft, path: str, old: Content, page: str) -> None:
    encoding = detect_encoding(old.data)
    if len(page) > max(LONGEST_PAGE, len(old.data.decode(encoding))):
        fix = "shorten it, replace a passage, or start another topic"
        raise Refusal(f"the page would have over {LONGEST_PAGE:,} characters; {fix}")
    data = page.encode(encoding)
    try:
        page_text.read_page(path, data, 0.0, draft.board.config.zone)
    except Unreadable as error:
        raise Refusal(f"the page could not be read with that text: {error}") from None
    draft.write(path, old._replace(data=data))
