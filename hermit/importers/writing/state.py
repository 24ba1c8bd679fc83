"""Writes imported proposals, pages, routines and memory into the home's `state/` folder.

There are few of these, so each file is parsed before it is written, to be sure that it is valid.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

from hermit.importers.batch import (
    ImportBatch,
    ImportedPage,
    ImportedProposal,
    ImportedRoutine,
    distinct_fingerprints,
    fingerprint,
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
from hermit.store.layout import (
    MAX_RECORD_BYTES,
    PROPOSALS,
    ROUTINES,
    TOO_LARGE,
    FileRole,
    classify_path,
)
from hermit.store.scan.files import Content
from hermit.store.yaml.page_text import KNOWLEDGE, read_page
from hermit.store.yaml.proposal_text import read_proposal
from hermit.store.yaml.reading import read_record
from hermit.store.yaml.rendering import render
from hermit.store.yaml.schemas import editor_hint
from hermit.store.yaml.tree import load

Old = TypeVar("Old", ImportedProposal, ImportedPage, ImportedRoutine)

_MENTION = re.compile(r"\bPROP-(\d{1,9})\b(?:-\w+)*")


def _new_ones(context: ImportContext, records: list[Old]) -> Iterator[Old]:
    """Yield the records that no earlier import brought, and count the others."""
    for old, fingerprints in zip(
        records, distinct_fingerprints(each.fingerprints for each in records), strict=True
    ):
        if (name := context.ledger.name_of(fingerprints)) is None:
            yield replace(old, fingerprints=fingerprints)
        else:
            context.ledger.enter(fingerprints, name)
            context.result.known += 1


def proposal_ids(context: ImportContext, proposals: list[ImportedProposal]) -> dict[str, str]:
    """Return each proposal's id in this home, by its id in the other tool.

    A proposal keeps its number unless the home's own proposals have already reached it.
    """
    known = {old.id: context.ledger.name_of(old.fingerprints) for old in proposals}
    ids = {old_id: id for old_id, id in known.items() if id}
    new = sorted((old for old in proposals if old.id not in ids), key=lambda old: old.created_at)
    first_free = next_number(context.draft.state) if new else 1
    numbers: set[int] = set()
    for old in new:
        if old.number and old.number >= first_free and old.number not in numbers:
            numbers.add(old.number)
            ids[old.id] = proposal_id(old.number)
    others = [old for old in new if old.id not in ids]
    for number, old in enumerate(others, max(numbers, default=first_free - 1) + 1):
        ids[old.id] = proposal_id(number)
        context.result.renamed.append((old.id, ids[old.id]))
    return ids


def id_replacer(proposals: list[ImportedProposal], ids: dict[str, str]) -> Callable[[str], str]:
    """Return a function that replaces the old proposal ids in a text with the new ones.

    A bare number that several proposals share means the oldest of them.
    """
    newest_first = sorted(proposals, key=lambda old: old.created_at, reverse=True)
    by_number = {old.number: ids[old.id] for old in newest_first}

    def renamed(found: re.Match[str]) -> str:
        if id := ids.get(found[0]):
            return id
        start = found[0][: found.end(1) - found.start()]
        return by_number.get(int(found[1]), start) + found[0][len(start) :]

    return lambda text: _MENTION.sub(renamed, text)


def write_proposal(context: ImportContext, old: ImportedProposal, old_id: str, id: str) -> None:
    """Write an imported proposal to the folder of its status.

    It has no exact change and no signal, so nothing is applied or measured for one that was
    accepted in the other tool.
    """
    draft, origin = context.draft, f"imported from {context.result.tool}"
    log = [
        ProposalEvent(
            at=old.created_at,
            event=ProposalEventType.PROPOSED,
            by=IMPORT,
            to=ProposalStatus.PROPOSED,
        )
    ]
    if old.status is ProposalStatus.PROPOSED:
        # Logged as the operator's event, so that no notice announces the proposal.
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
    facts = facts_text({"from": context.result.tool, "id": old_id} | old.facts)
    data = render(proposal, editor_hint("proposal", path)) + f"{facts}\n".encode()
    if _write(context, old_id, path, data, read_proposal):
        context.ledger.enter(old.fingerprints, id)
        context.note("proposal", id)


def _write(
    context: ImportContext, where: str, path: str, data: bytes, read: Callable[[bytes], object]
) -> bool:
    """Write a file if `read` can parse it, and warn otherwise. Return whether it was written."""
    try:
        if len(data) > MAX_RECORD_BYTES:
            raise Unreadable(TOO_LARGE)
        read(data)
    except Unreadable as error:
        context.warn(where, str(error), damaged=True)
        return False
    context.draft.write(path, Content(data))
    return True


def write_pages(context: ImportContext, pages: list[ImportedPage]) -> None:
    """Write the knowledge pages that are new, each under a name that is valid and free."""
    draft = context.draft
    taken = {
        str(file.relative_to(draft.home.root).with_suffix("")).casefold()
        for file in (draft.home.root / KNOWLEDGE).rglob("*.*")
    }
    for old in _new_ones(context, pages):
        name, start = old.name, f"{KNOWLEDGE}/{old.page_folder}"
        if classify_path(f"{start}/{name}.md").role is not FileRole.PLAIN or "/." in f"/{name}":
            name = slug(name)
        while f"{start}/{name}".casefold() in taken:
            name = f"{name[:200]}-{old.fingerprints[0].hex()[:5]}"
        path = f"{start}/{name}.md"

        def read(data: bytes, path: str = path) -> object:
            return read_page(path, data, 0, draft.board.config.zone)

        if _write(context, old.name, path, old.text.encode(), read):
            taken.add(f"{start}/{name}".casefold())
            context.result.renamed += [(old.name, name)] if name != old.name else []
            context.ledger.enter(old.fingerprints, name)
            context.note("page", path)


def write_routines(context: ImportContext, batch: ImportBatch) -> None:
    """Write the new routines as disabled, and enter those that were enabled for release."""
    state, config = context.draft.state, context.draft.board.config
    names = Names(state.routines)
    own = (each.record for each in state.routines.values())
    jobs = {each.report or each.chore for each in own if each and each.enabled} - {None}
    for old in _new_ones(context, batch.routines):
        name = names.take(old.name.lower(), old.fingerprints[0])
        path = f"{ROUTINES}/{name}.yaml"
        facts = facts_text({"from": batch.tool, "id": old.name} | old.facts)
        data = render(replace(old.routine, enabled=False), editor_hint("routine", path))
        data += f"{facts}\n".encode()
        if not _write(context, old.name, path, data, lambda d: read_record(Routine, load(d), None)):
            continue
        context.result.renamed += [(old.name, name)] if name != old.name.lower() else []
        context.ledger.enter(old.fingerprints, name)
        context.note("routine", path)
        if (old.routine.report or old.routine.chore) in jobs:
            context.warn(
                f"routine {name}", "one of this home's does that job, so it stays disabled"
            )
        elif old.routine.enabled:
            context.ledger.routines.append(name)
    if context.result.added["routine"] and batch.timezone not in (None, config.timezone):
        fix = f"to keep their hours: hermit config.set timezone {batch.timezone}"
        context.warn("routines", f"they follow this home's time zone; {fix}")


def write_memory(context: ImportContext, facts: list[str]) -> None:
    """Add the new facts to the home's memory.

    The other tool's whole memory is also imported as a page, so a fact that is refused here is not
    lost.
    """
    for fact in (each for each in facts if context.ledger.is_new(fingerprint("fact", each))):
        try:
            context.result.added["fact"] += remember(context.draft, fact, IMPORT).startswith("Rem")
        except Refusal as refusal:
            context.warn("memory", f"“{one_line(fact, 40)}” is only on its page: {refusal}")
