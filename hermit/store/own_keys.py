"""Any key is the user's to add, unless ignoring it would pass for obeying it."""

import re

from hermit.model.card import Card
from hermit.model.config import Config
from hermit.model.errors import Unreadable, nearest
from hermit.model.forms import Flag, keys_of
from hermit.model.profile import Profile
from hermit.store.yaml_tree import Node

_PROTECTIONS = ("sandbox", "guard")
# Keys that people expect and that nothing acts on. The survey reports `budget`.
_ABSENT: dict[type, tuple[str, ...]] = {
    Card: _PROTECTIONS,
    Profile: _PROTECTIONS,
    Config: (*_PROTECTIONS, "budget"),
}

# Other tools' names for Hermit's keys.
_SYNONYMS: dict[type, dict[str, str]] = {
    Card: {
        "parents": "depends_on depends dependencies deps blocked_by after parent_id parent_ids",
        "assignee": "assigned_to assign profile",
        "run": "command cmd",
        "workspace": "cwd workdir working_dir working_directory",
        "max_runtime": "timeout",
        "priority": "prio",
    },
    Profile: {
        "command": "run cmd args",
        "env": "environment",
        "instructions": "prompt system_prompt",
        "tools": "allowed_tools disallowed_tools",
        "workspace": "cwd workdir working_dir working_directory",
    },
    Config: {"max_workers": "workers concurrency", "timezone": "tz", "max_runtime": "timeout"},
}
# Ordinary words that are close to a key, and are not meant as it.
_OWN_WORDS = {
    *("blog", "logo", "long", "loc", "lot", "mode", "modal", "goat", "fun", "tabs", "titles"),
    *("preview", "reviewer", "reviewers", "reviewed", "kids", "projects"),
    *("lang", "lane", "hand", "band", "case", "bash", "delivery", "deliverable", "deliverables"),
}


def check_own_key(record: type, name: str, value: Node, line: int) -> None:
    """`name` is in lower case, and is not one of the record's."""
    if name.startswith("x-") or name in _OWN_WORDS:
        return
    if record is Card and name == "status":
        raise Unreadable("the folder is the status; remove `status:` and move the file", line)
    if name in _PROTECTIONS and record in _ABSENT:
        if not _is_off(value):
            message = f"this version has no {name}, so the work would run without one"
            raise Unreadable(f"{message}; remove `{name}:` to accept that", line)
        return
    if name in _ABSENT.get(record, ()):
        return
    start, colon, _ = name.partition(":")
    if colon and start in keys_of(record):
        raise Unreadable(f"put a space after `{start}:`, and quotes around its value", line)
    if meant := _key_meant(record, name):
        fix = f"did you mean `{meant}`? If the key is your own, name it `x-{name}`"
        raise Unreadable(f"`{name}` is not a key; {fix}", line)


def _is_off(value: Node) -> bool:
    if value.is_null or (value.text or "").lower() == "none":
        return True
    try:
        return not Flag().parse(value.text or "", None)
    except Unreadable:
        return False


def _key_meant(record: type, name: str) -> str | None:
    word = re.sub(r"[\s-]+", "_", name.strip()[:200])
    for meant, others in _SYNONYMS.get(record, {}).items():
        if word.replace("_", "") in others.replace("_", "").split():
            return meant
    known = [*keys_of(record), *_ABSENT.get(record, ())]
    slips = (each for each in known if _is_slip(word, each))
    # The second test is slow, and a file may hold thousands of keys.
    alike = [each for each in known if len(set(each) - set(word)) <= len(each) // 3]
    return next(slips, None) or nearest(word, alike, cutoff=0.8)


def _is_slip(word: str, key: str) -> bool:
    """One wrong letter, or letters in the wrong order. In a short word that is a large share."""
    if len(word) != len(key):
        return False
    return sorted(word) == sorted(key) or sum(a != b for a, b in zip(word, key, strict=True)) == 1
