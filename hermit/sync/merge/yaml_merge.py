"""Merges two versions of a YAML file key by key, and keeps the comments of both."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from hermit.store.yaml import splice
from hermit.store.yaml.deep_splice import set_path
from hermit.store.yaml.tree import LINE_END, Document, load, parse

_Path = tuple[str, ...]


class Merged(NamedTuple):
    """A merged YAML file, and the keys that were in conflict."""

    data: bytes
    conflicts: list[str]  # the keys that both changed, which have our value


def merge_keys(base: bytes, ours: bytes, theirs: bytes, skip: Collection[str] = ()) -> Merged:
    """Merge two YAML texts that both come from `base`. In a conflict, our value wins.

    The keys in `skip` are left for the caller to merge. Raises `Unreadable` if a text is invalid.
    """
    old, own, other = load(base), load(ours), load(theirs)
    comments = splice.comments_of(old)
    only_they_commented = splice.comments_of(own) == comments != splice.comments_of(other)
    document = other if ours == base or only_they_commented else own
    start, conflicts = document, []
    values = (_values(each, skip) for each in (old, own, other))
    for path, is_ours, is_conflict in _decisions((), *values):
        if is_conflict:
            conflicts.append(".".join(path))
        if (source := own if is_ours else other) is not start:
            document = _copied(document, source, path)
    added = (each for side in (own, other) for each in splice.comments_of(side))
    kept = {*comments, *splice.comments_of(document)}
    missing = [each for each in dict.fromkeys(added) if each not in kept]
    return Merged(_with_comments(document, missing).encode(), conflicts)


def _values(document: Document, skip: Collection[str] = ()) -> dict[str, Any]:
    pairs = document.pairs.items()
    return {name: splice.value_of(value) for name, (_, value) in pairs if name not in skip}


def _decisions(
    path: _Path, base: Any, ours: Any, theirs: Any
) -> Iterator[tuple[_Path, bool, bool]]:
    """Yield the path of each key that differs, whether ours wins, and whether both changed it."""
    if ours == theirs:
        return
    is_conflict = base not in (ours, theirs)
    are_groups = isinstance(ours, dict) and isinstance(theirs, dict)
    if path and not (is_conflict and are_groups):
        yield path, ours != base, is_conflict
        return
    base = base if isinstance(base, dict) else {}
    for name in ours | theirs:
        yield from _decisions((*path, name), base.get(name), ours.get(name), theirs.get(name))


def _copied(document: Document, source: Document, path: _Path) -> Document:
    if len(path) == 1 and path[0] in source.pairs:
        return splice.copy_key(document, source, path[0])
    value: Any = _values(source)
    for name in path:
        value = value.get(name)
    return set_path(document, path, value, cased=True)


def _with_comments(document: Document, comments: list[str]) -> Document:
    """Add comments at the top of a document, since their original place may be gone."""
    if not comments:
        return document
    text = document.text.removeprefix("\ufeff")
    mark = document.text[: len(document.text) - len(text)]
    newline = found[0] if (found := LINE_END.search(text)) else "\n"
    return parse(mark + "".join(each + newline for each in comments) + text, document.encoding)
