"""Reads hermitd's task records, each of which is a piece of work, a proposal, or both."""

import re
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from hermit.importers.batch import (
    Fingerprint,
    ImportBatch,
    ImportedCard,
    ImportedComment,
    ImportedProposal,
    Progress,
    fingerprint,
    with_progress,
)
from hermit.importers.sources.claude_hermit.proposals import category_of
from hermit.importers.sources.source_files import files_under, read_text, saved_at
from hermit.importers.sources.values import (
    facts_of,
    json_object,
    moment,
    parsed_json,
    prose,
    text_of,
    word,
    words,
)
from hermit.model.cards.card import Card
from hermit.model.cards.events import Status
from hermit.model.errors import Unreadable
from hermit.model.proposals.proposal import ProposalStatus
from hermit.store.yaml.page_text import split

_KEY = re.compile(r"^(\w+):[ \t]*(.*?)[ \t]*$", re.MULTILINE)
# An actor may hold a colon, as in `discord:42`, but no space follows that one.
_ENTRY = re.compile(r"- (\d{4}-\d\d-\d\dT\S+) (.+?): (.*)")
_EMPTY_SECTION = re.compile(r"^## .*\s*(?=^## |\Z)", re.MULTILINE)
_OLD_PROPOSAL = re.compile(r"proposal:PROP-(\d{1,9})")
_PROPOSAL_HEADING = re.compile(r"^(?=## Proposal$)", re.MULTILINE)
# These have a place of their own here, or are only hermitd's bookkeeping.
_MAPPED_KEYS = "id type title summary status created opened_at muted delegated result_rev"


def read(folder: Path, batch: ImportBatch, progress: Progress) -> None:
    """Add the tasks to the batch, which must already have the proposals of the old files."""
    ids: set[str] = set()
    for file in with_progress(files_under(folder), "reading tasks", progress):
        where = str(file.relative_to(folder.parent))
        if file.suffix != ".md":
            batch.warn(where, "it is not a task's record, and is left out")
            continue
        with batch.reading(where, card=file.stem):
            task = Task(file)
            if task.id in ids:
                raise Unreadable("an earlier task has the same id")
            ids.add(task.id)
            _add(task, batch)


def _add(task: "Task", batch: ImportBatch) -> None:
    if task.is_proposal:
        _add_proposal(task, batch)
    # An accepted proposal stays open until its work is done, and a card does that work here.
    if not task.is_proposal or task.proposal_status is ProposalStatus.ACCEPTED:
        batch.cards.append(task.card())
        if task.is_open and task.keys.get("check"):
            batch.warn(task.id, "its check is kept as text, and is never run")


def _add_proposal(task: "Task", batch: ImportBatch) -> None:
    """Add a task's proposal, in the place of the old proposal file that hermitd made it from."""
    proposal = task.proposal()
    old_files = [each for each in batch.proposals if each.number == (proposal.number or -1)]
    if old_files:
        old = min(old_files, key=lambda each: abs(each.created_at - proposal.created_at))
        batch.proposals.remove(old)
        fingerprints = (*old.fingerprints, *proposal.fingerprints)
        proposal = replace(proposal, fingerprints=fingerprints, id=old.id)
    batch.proposals.append(proposal)


class Task:
    """One file of `tasks/`. Reading it raises `Unreadable` if it is not a task's record."""

    def __init__(self, file: Path) -> None:
        parts = split(read_text(file))
        self.keys = {name: _value(typed) for name, typed in _KEY.findall(parts.front)}
        self.id, self.title = word(self.keys.get("id")) or file.stem, word(self.keys.get("title"))
        status = word(self.keys.get("status"))
        if not self.title:
            raise Unreadable("it has no title")
        if status not in ("open", "closed"):
            raise Unreadable(f"its status must be open or closed, not {status!r}")
        self.is_open, self.is_proposal = status == "open", self.keys.get("kind") == "proposal"
        self._is_cancelled = not self.is_open and self.keys.get("closed_by") == "cancelled"
        self._body, self._decision = parts.body, json_object(self.keys.get("decision"))
        self._created_at = self._time("created", "opened_at") or saved_at(file)
        self._own: Fingerprint = fingerprint("task", self.id, self.keys.get("created"))

    def _time(self, *names: str) -> datetime | None:
        return next(filter(None, (moment(self.keys.get(name)) for name in names)), None)

    def card(self) -> ImportedCard:
        source_status, target_status = self._statuses()
        comments, rest = self._history()
        summary, result = prose(self.keys.get("summary")), prose(self.keys.get("result"))
        is_done = target_status is Status.DONE
        if result and not is_done:
            at = self._time("result_at") or self._created_at
            comments.append(self._comment(at, word(self.keys.get("owner")), f"Result: {result}"))
        done_when = f"Done when: {summary}" if summary and summary != self.title else ""
        body = "\n\n".join(filter(None, (done_when, rest)))
        tags = self.keys.get("tags")  # a list, or the JSON of one
        return ImportedCard(
            fingerprints=(self._own,),
            id=self.id,
            card=Card(
                title=text_of(self.keys["title"]),
                body=f"{body}\n" if body else None,
                tags=words(parsed_json(tags) if isinstance(tags, str) else tags),
            ),
            source_status=source_status,
            target_status=target_status,
            created_at=self._created_at,
            done_at=(self._time("closed_at") or self._created_at) if is_done else None,
            note=(is_done and result) or self._reason(),
            comments=tuple(comments),
            facts=facts_of(self.keys, without=f"{_MAPPED_KEYS} tags result"),
        )

    def _statuses(self) -> tuple[str, Status]:
        """Return what the task's status is called there, and the card's status here."""
        if not self.is_open:
            return ("cancelled", Status.ARCHIVED) if self._is_cancelled else ("done", Status.DONE)
        is_waiting = bool(self.keys.get("waiting_on"))
        if is_waiting and self._decision and self._decision.get("purpose") != "result":
            return "waiting for an answer", Status.BLOCKED
        if self.keys.get("result") or (is_waiting and self._decision):
            return "unconfirmed", Status.REVIEW
        return ("blocked", Status.BLOCKED) if is_waiting else ("open", Status.TODO)

    def _reason(self) -> str | None:
        """Return why the task was closed, or what it waits for."""
        if not self.is_open:
            return prose(self.keys.get("closed_reason"))
        if not self.keys.get("waiting_on"):
            return None
        options = " / ".join(words(self._decision.get("options")))
        said = (self.keys.get("stall_status"), self.keys.get("stall_next"), options)
        return "; ".join(filter(None, map(word, said))) or f"on {word(self.keys['waiting_on'])}"

    def _history(self) -> tuple[list[ImportedComment], str]:
        """Return the dated entries of the body as comments, and the rest of its text."""
        own, *old_proposal = _PROPOSAL_HEADING.split(self._body, maxsplit=1)
        comments, rest, section = {}, [], ""
        for line in own.split("\n"):
            section = line[3:].strip() if line.startswith("## ") else section
            if (entry := _ENTRY.fullmatch(line)) and (at := moment(entry[1])):
                label = "" if section in ("", "Progress") else f"{section.removesuffix('s')}: "
                comment = self._comment(at, word(entry[2]), f"{label}{entry[3]}")
                comments[comment.fingerprint] = comment
            else:
                rest.append(line)
        return list(comments.values()), _tidy("\n".join(rest), *old_proposal)

    def _comment(self, at: datetime, author: str, text: str) -> ImportedComment:
        own = fingerprint(self._own, at.isoformat(), text)
        return ImportedComment(fingerprint=own, at=at, author=author, text=text)

    @property
    def proposal_status(self) -> ProposalStatus:
        if not self.is_open:
            return ProposalStatus.DISMISSED if self._is_cancelled else ProposalStatus.RESOLVED
        return ProposalStatus.ACCEPTED if self.keys.get("approved_by") else ProposalStatus.PROPOSED

    def proposal(self) -> ImportedProposal:
        numbered = _OLD_PROPOSAL.fullmatch(word(self.keys.get("dedupe_key")))
        summary = text_of(self.keys.get("summary"))
        body = _tidy(*_PROPOSAL_HEADING.split(self._body, maxsplit=1))
        text = "\n\n".join(filter(None, (summary if summary != self.title else "", body)))
        return ImportedProposal(
            fingerprints=(fingerprint(self._own, "proposal"),),
            id=self.id,
            number=int(numbered[1]) if numbered else None,
            title=self.title,
            category=category_of(self.keys.get("category")),
            text=f"{text or self.title}\n",
            status=self.proposal_status,
            created_at=self._created_at,
            decided_at=self._time("closed_at") or self._created_at,
            facts=facts_of(self.keys, without=_MAPPED_KEYS),
        )


def _tidy(own: str, old_proposal: str = "") -> str:
    """Join a task's own sections, without the empty ones, and the old proposal that it quotes."""
    return "\n\n".join(filter(None, (_EMPTY_SECTION.sub("", own).strip(), old_proposal.strip())))


def _value(typed: str) -> str | tuple[str, ...] | None:
    """Parse a value as hermitd does: a JSON string, a list in brackets, `null`, or plain text."""
    if typed.startswith('"') and isinstance(text := parsed_json(typed), str):
        return text
    if typed.startswith("[") and typed.endswith("]"):
        return words([each.strip(" \"'") for each in typed[1:-1].split(",")])
    return None if typed in ("", "null") else typed
