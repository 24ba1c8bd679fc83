"""Computes what accepting a proposal would do to the home's files, and writes nothing.

A proposal's *targets* are the files and settings that it would change.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from difflib import unified_diff
from hashlib import sha256
from json import detect_encoding
from typing import NamedTuple

from hermit.actions import named_files, settings
from hermit.model.errors import Refusal, Unreadable
from hermit.model.fields.dotted_keys import find_setting
from hermit.model.fields.field_types import keys_of
from hermit.model.flows.flow import Flow
from hermit.model.proposals.proposal import NamedRoutine, NamedWatch, Proposal
from hermit.model.schedules.routine import Routine
from hermit.model.schedules.watch import Watch
from hermit.model.settings.config import Config
from hermit.store import layout
from hermit.store.scan.home_state import HomeState
from hermit.store.transaction.draft import Draft
from hermit.store.yaml import splice
from hermit.store.yaml.proposal_text import render_values, typed_values
from hermit.store.yaml.reading import read_record
from hermit.store.yaml.schemas import editor_hint
from hermit.store.yaml.tree import load

_REMOVALS = {"remove_routine": layout.ROUTINES, "remove_watch": layout.WATCHES}
_FOLDERS = {"routine": layout.ROUTINES, "watch": layout.WATCHES, "flow": layout.FLOWS, **_REMOVALS}
_UNKNOWN = "unknown"
_OPEN_COMMENT = re.compile(r"<!--(?!.*-->)", re.DOTALL)


class FileEdit(NamedTuple):
    """A file's content before and after a proposal's change. None stands for no file."""

    path: str
    old: bytes | None
    new: bytes | None


def target_paths(draft: Draft, proposal: Proposal) -> dict[str, str]:
    """Return the file that each part of a proposal's change goes to, by the part's key."""
    paths = {}
    for key, folder in _FOLDERS.items():
        if named := getattr(proposal, key):
            name = named if key in _REMOVALS else named.name
            paths[key] = named_files.file_named(draft, folder, name) or f"{folder}/{name}.yaml"
    if proposal.skill:
        paths["skill"] = f"{layout.SKILLS}/{proposal.skill.name}/SKILL.md"
    if proposal.heartbeat:
        paths["heartbeat"] = layout.CHECKLIST
    if proposal.guidance:
        paths["guidance"] = layout.OPERATOR_NOTES
    if proposal.config:
        paths["config"] = settings.path_of(draft.state, None)
    if proposal.dashboard:
        paths["dashboard"] = layout.DASHBOARD
    return paths


def current_content(draft: Draft, path: str) -> bytes | None:
    """Return a file's current content, or None if it does not exist.

    Refuse a path that leads through a link, or at which no file could be saved and read.
    """
    location = draft.home.root / path
    folder = location.parent
    if folder.resolve() != folder:
        raise Refusal(f"{path} is reached through a link; make that a real folder")
    if any(each.exists() and not each.is_dir() for each in (folder, folder.parent)):
        raise Refusal(f"a file is in the way of {path}; move it, or choose another name")
    if layout.classify_path(path).role in (layout.FileRole.STRAY, layout.FileRole.IGNORED):
        raise Refusal(f"{path} would not be read; choose another name")
    if (file := draft.on_disk(path)) and file.fault:
        raise Refusal(f"{path}: {file.fault}")
    if location.is_dir():
        raise Refusal(f"{path} is a folder; move it away")
    content = draft.content(path)
    return content.data if content else None


def edits_of(draft: Draft, proposal: Proposal) -> list[FileEdit]:
    """Return the edits that accepting would make. Raise `Refusal` if they cannot be made."""
    edits = []
    for key, path in target_paths(draft, proposal).items():
        draft.state.unapproved.refuse_changing(path)
        old = current_content(draft, path)
        try:
            new = None if key in _REMOVALS else _new_text(draft, proposal, key, path, old)
        except Unreadable as error:
            raise Refusal(f"{path}:{error.line}: {error}") from None
        if new != old:
            edits.append(FileEdit(path, old, new))
    return edits


def _new_text(draft: Draft, proposal: Proposal, key: str, path: str, old: bytes | None) -> bytes:
    if key in ("routine", "watch"):
        return _saved(draft, getattr(proposal, key), key, path, old)
    if key == "flow":
        new = render_values(typed_values(proposal.flow, without=["name"]), editor_hint(key, path))
        read_record(Flow, load(new), draft.board.config.zone)
        return new
    if key in ("skill", "dashboard"):
        whole = proposal.skill.content if key == "skill" and proposal.skill else proposal.dashboard
        return ((whole or "").removesuffix("\n") + "\n").encode(errors="replace")
    data = old or b""
    if key == "config":
        for name, typed in proposal.config.items():
            data = settings.rewrite_text(draft.state, path, data, name, typed).new
        return data
    return _appended(data, getattr(proposal, key))


def _saved(
    draft: Draft, named: NamedRoutine | NamedWatch, noun: str, path: str, old: bytes | None
) -> bytes:
    """Return the new content of a routine's or watch's file.

    An existing file keeps its comments, and the keys that its author added.
    """
    record: type[Routine | Watch] = Routine if noun == "routine" else Watch
    values, zone = typed_values(named, without=["name"]), draft.board.config.zone
    if old is None:
        new = render_values(values, editor_hint(noun, path))
    else:
        document = load(old)
        was = read_record(record, document, zone)
        for name in keys_of(record):
            if getattr(was, name) != getattr(named, name):
                document = splice.set_key(document, name, values.get(name))
        new = document.encode()
    read_record(record, load(new), zone)
    return new


def _appended(old: bytes, lines: str) -> bytes:
    """Return a Markdown file's content with lines added at the end, unless it has them already."""
    encoding = _encoding(old)
    try:
        text = old.decode(encoding)
    except UnicodeDecodeError:
        raise Unreadable("this is not UTF-8 text; save it as UTF-8") from None
    if unclosed := _OPEN_COMMENT.search(text):
        line = text.count("\n", 0, unclosed.start()) + 1
        raise Unreadable("this comment would hide what is added; end it with -->", line)
    end = "\r\n" if "\r\n" in text else "\n"
    added = lines.strip("\r\n").replace("\r\n", "\n").replace("\n", end) + end
    if text.lstrip("\ufeff") and not text.endswith("\n"):
        text += end
    if end + added in end + re.sub(r"(?s)<!--.*?-->", "", text):
        return old
    return (text + added).encode(encoding, errors="replace")


def _encoding(data: bytes) -> str:
    """Return an encoding for the data that keeps any byte order mark, so it is written back."""
    marked = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}
    return marked.get(data[:2]) or detect_encoding(data).removesuffix("-sig")


def target_digests(draft: Draft, proposal: Proposal, since: float | None = None) -> dict[str, str]:
    """Return a hash of the current value of each file or setting that a proposal changes.

    With `since`, return the hashes as of that time. They are "unknown" for a file that was saved
    later.
    """
    digests: dict[str, str] = {}
    for key, path in target_paths(draft, proposal).items():
        names = [f"config.{name}" for name in proposal.config] if key == "config" else [path]
        digests |= dict.fromkeys(names, _UNKNOWN)
        with suppress(Refusal, Unreadable):
            data, file = current_content(draft, path), draft.on_disk(path)
            if since is None or file is None or file.saved_at <= since:
                digests |= {name: _digest(key, name, data) for name in names}
    return digests


def _digest(key: str, name: str, data: bytes | None) -> str:
    if key == "config":
        config = read_record(Config, load(data or b""), None)
        data = repr(find_setting(Config, name.removeprefix("config.")).value_in(config)).encode()
    return "absent" if data is None else sha256(data).hexdigest()[:12]


def changed_targets(draft: Draft, proposal: Proposal) -> list[str]:
    """Return the proposal's files and settings that changed since the operator was asked."""
    seen, present = proposal.seen_targets, target_digests(draft, proposal)
    return [name for name, digest in present.items() if seen.get(name, digest) != digest]


def diff_of(state: HomeState, proposal: Proposal) -> str:
    """Return what accepting would change, as a unified diff. Raise `Refusal` if it cannot."""
    return "".join(line for edit in edits_of(Draft(state), proposal) for line in diff_lines(edit))


def diff_lines(edit: FileEdit) -> Iterator[str]:
    def lines(data: bytes) -> list[str]:
        return re.findall(r"[^\n]*\n|[^\n]+", data.decode(_encoding(data), errors="replace"))

    source = "/dev/null" if edit.old is None else f"a/{edit.path}"
    target = "/dev/null" if edit.new is None else f"b/{edit.path}"
    for line in unified_diff(lines(edit.old or b""), lines(edit.new or b""), source, target):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
