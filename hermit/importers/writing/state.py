"""Filing proposals, pages, routines and memory. They are few, so each is read back first."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

from hermit.importers.batch import (
    ImportBatch,
    ImportedPage,
    ImportedProposal,
    ImportedRoutine,
    distinct_marks,
    mark,
)
from hermit.importers.writing.context import ImportContext
from hermit.importers.writing.naming import Names, slug
from hermit.importers.writing.record_files import facts_text
from hermit.knowledge.memory import remember
from hermit.model.cards.events import IMPORT, OPERATOR
from hermit.model.errors import Refusal, Unreadable
from hermit.model.proposals.proposal import (
    Proposal,
    ProposalEvent,
    ProposalEventType,
    ProposalStatus,
    proposal_id,
)
from hermit.model.schedules.routine import Routine
from hermit.model.text import one_line
from hermit.proposals.numbers import next_number
from hermit.store.layout import MAX_RECORD_BYTES, PROPOSALS, ROUTINES, TOO_LARGE, FileRole, place_of
from hermit.store.scan.files import Content
from hermit.store.yaml.page_text import KNOWLEDGE, read_page
from hermit.store.yaml.proposal_text import read_proposal
from hermit.store.yaml.reading import read_record
from hermit.store.yaml.rendering import render
from hermit.store.yaml.schemas import editor_hint
from hermit.store.yaml.tree import load

Old = TypeVar("Old", ImportedProposal, ImportedPage, ImportedRoutine)

_MENTION = re.compile(r"\bPROP-(\d{1,9})\b(?:-\w+)*")


def _new_ones(filing: ImportContext, records: list[Old]) -> Iterator[Old]:
    for old, marks in zip(records, distinct_marks(each.marks for each in records), strict=True):
        if (name := filing.ledger.name_of(marks)) is None:
            yield replace(old, marks=marks)
        else:
            filing.ledger.enter(marks, name)
            filing.result.known += 1


def proposal_ids(filing: ImportContext, proposals: list[ImportedProposal]) -> dict[str, str]:
    """By their old ids. A number is kept unless the home has got that far already."""
    known = {old.id: filing.ledger.name_of(old.marks) for old in proposals}
    ids = {old_id: id for old_id, id in known.items() if id}
    new = sorted((old for old in proposals if old.id not in ids), key=lambda old: old.created_at)
    first_free = next_number(filing.draft.state) if new else 1
    numbers: set[int] = set()
    for old in new:
        if old.number and old.number >= first_free and old.number not in numbers:
            numbers.add(old.number)
            ids[old.id] = proposal_id(old.number)
    others = [old for old in new if old.id not in ids]
    for number, old in enumerate(others, max(numbers, default=first_free - 1) + 1):
        ids[old.id] = proposal_id(number)
        filing.result.renamed.append((old.id, ids[old.id]))
    return ids


def following(proposals: list[ImportedProposal], ids: dict[str, str]) -> Callable[[str], str]:
    """Makes a text name each proposal by its id here. A bare number means its oldest."""
    newest_first = sorted(proposals, key=lambda old: old.created_at, reverse=True)
    by_number = {old.number: ids[old.id] for old in newest_first}

    def renamed(found: re.Match[str]) -> str:
        if id := ids.get(found[0]):
            return id
        start = found[0][: found.end(1) - found.start()]
        return by_number.get(int(found[1]), start) + found[0][len(start) :]

    return lambda text: _MENTION.sub(renamed, text)


def file_proposal(filing: ImportContext, old: ImportedProposal, old_id: str, id: str) -> None:
    """It has no exact change and no signal, so an old yes has nothing to apply or to measure."""
    draft, origin = filing.draft, f"imported from {filing.result.tool}"
    log = [
        ProposalEvent(
            at=old.created_at,
            event=ProposalEventType.PROPOSED,
            by=IMPORT,
            to=ProposalStatus.PROPOSED,
        )
    ]
    if old.status is ProposalStatus.PROPOSED:
        # The operator's own doing, so that it is not announced as news.
        log.append(
            ProposalEvent(
                at=draft.now, event=ProposalEventType.MOVED, by=OPERATOR, to=old.status, text=origin
            )
        )
    else:
        step = ProposalEventType(old.status)
        log.append(
            ProposalEvent(at=old.decided_at, event=step, by=IMPORT, to=old.status, text=origin)
        )
    proposal = Proposal(title=old.title, category=old.category, problem=old.text, log=tuple(log))
    path = f"{PROPOSALS}/{old.status}/{id}.yaml"
    facts = facts_text({"from": filing.result.tool, "id": old_id} | old.facts)
    data = render(proposal, editor_hint("proposal", path)) + f"{facts}\n".encode()
    if _write(filing, old_id, path, data, read_proposal):
        filing.ledger.enter(old.marks, id)
        filing.note("proposal", id)


def _write(
    filing: ImportContext, where: str, path: str, data: bytes, read: Callable[[bytes], object]
) -> bool:
    try:
        if len(data) > MAX_RECORD_BYTES:
            raise Unreadable(TOO_LARGE)
        read(data)
    except Unreadable as error:
        filing.gap(where, str(error), damaged=True)
        return False
    filing.draft.write(path, Content(data))
    return True


def file_pages(filing: ImportContext, pages: list[ImportedPage]) -> None:
    draft = filing.draft
    taken = {
        str(file.relative_to(draft.home.root).with_suffix("")).casefold()
        for file in (draft.home.root / KNOWLEDGE).rglob("*.*")
    }
    for old in _new_ones(filing, pages):
        name, start = old.name, f"{KNOWLEDGE}/{old.shelf}"
        if place_of(f"{start}/{name}.md").role is not FileRole.PLAIN or "/." in f"/{name}":
            name = slug(name)
        while f"{start}/{name}".casefold() in taken:
            name = f"{name[:200]}-{old.marks[0].hex()[:5]}"
        path = f"{start}/{name}.md"

        def read(data: bytes, path: str = path) -> object:
            return read_page(path, data, 0, draft.board.config.zone)

        if _write(filing, old.name, path, old.text.encode(), read):
            taken.add(f"{start}/{name}".casefold())
            filing.result.renamed += [(old.name, name)] if name != old.name else []
            filing.ledger.enter(old.marks, name)
            filing.note("page", path)


def file_routines(filing: ImportContext, batch: ImportBatch) -> None:
    state, config = filing.draft.state, filing.draft.board.config
    names = Names(state.routines)
    own = (each.record for each in state.routines.values())
    jobs = {each.report or each.chore for each in own if each and each.enabled} - {None}
    for old in _new_ones(filing, batch.routines):
        name = names.take(old.name.lower(), old.marks[0])
        path = f"{ROUTINES}/{name}.yaml"
        facts = facts_text({"from": batch.tool, "id": old.name} | old.facts)
        data = render(replace(old.routine, enabled=False), editor_hint("routine", path))
        data += f"{facts}\n".encode()
        if not _write(filing, old.name, path, data, lambda d: read_record(Routine, load(d), None)):
            continue
        filing.result.renamed += [(old.name, name)] if name != old.name.lower() else []
        filing.ledger.enter(old.marks, name)
        filing.note("routine", path)
        if (old.routine.report or old.routine.chore) in jobs:
            filing.gap(f"routine {name}", "one of this home's does that job, so it stays disabled")
        elif old.routine.enabled:
            filing.ledger.routines.append(name)
    if filing.result.added["routine"] and batch.timezone not in (None, config.timezone):
        fix = f"to keep their hours: hermit config.set timezone {batch.timezone}"
        filing.gap("routines", f"they follow this home's time zone; {fix}")


def file_memory(filing: ImportContext, facts: list[str]) -> None:
    """The whole of it is a page as well, so a fact that is refused here is not lost."""
    for fact in (each for each in facts if filing.ledger.is_new(mark("fact", each))):
        try:
            filing.result.added["fact"] += remember(filing.draft, fact, IMPORT).startswith("Rem")
        except Refusal as refusal:
            filing.gap("memory", f"“{one_line(fact, 40)}” is only on its page: {refusal}")
