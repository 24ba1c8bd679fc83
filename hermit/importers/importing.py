"""Bringing a haul into a home, in one commit."""

from copy import deepcopy

from hermit.actions.commands import as_operator
from hermit.actions.intake import take_file
from hermit.importers import filing_state
from hermit.importers.filing import Filing, Result
from hermit.importers.filing_cards import CardFiler
from hermit.importers.filing_sessions import file_run, file_spends
from hermit.importers.haul import Haul, Progress
from hermit.importers.ledger import LEDGER, Ledger
from hermit.importers.releasing import waiting_cards, waiting_routines
from hermit.importers.rewording import reworded, secrets_of, without_secrets
from hermit.importers.vanished import keep_back_vanished
from hermit.model.events import OPERATOR
from hermit.store.commits import Note
from hermit.store.draft import Draft
from hermit.store.home import Home
from hermit.store.index import Index
from hermit.store.layout import MEMORY
from hermit.store.transaction import look


def import_into(home: Home, haul: Haul, progress: Progress, *, dry_run: bool) -> Result:
    secrets = secrets_of(home, haul)
    clean = without_secrets(haul, secrets)

    def work(draft: Draft) -> Result:
        result = Result(tool=clean.tool, gaps=list(clean.gaps))
        ledger = Ledger.read(draft)
        filing = Filing(
            draft=draft, ledger=ledger, result=result, secrets=secrets, progress=progress
        )
        _file(filing, clean)
        return result

    if dry_run:
        with Index(home) as index:
            return work(Draft(look(index)))  # a draft that is never applied
    return as_operator(home, work)


def _file(filing: Filing, haul: Haul) -> None:
    draft, ledger, result = filing.draft, filing.ledger, filing.result
    before = deepcopy(ledger)
    if haul.memory:
        take_file(draft, MEMORY)  # a save by hand is a commit of its own, and must come first
    ids = filing_state.proposal_ids(filing, haul.proposals)
    old_ids = [each.id for each in haul.proposals]
    if ids:
        haul = reworded(haul, filing_state.following(haul.proposals, ids))
    filer = CardFiler(filing, haul.cards)
    filer.file()
    keep_back_vanished(filing, haul, filer.met)
    for work, run in haul.loose_runs:
        if ledger.is_new(run.mark):
            file_run(filing, work, run)
    file_spends(filing, haul.spends)
    for old_id, proposal in zip(old_ids, haul.proposals, strict=True):
        if ledger.name_of(proposal.marks):
            result.known += 1
        else:
            filing_state.file_proposal(filing, proposal, old_id, ids[old_id])
    filing_state.file_pages(filing, haul.pages)
    filing_state.file_routines(filing, haul)
    filing_state.file_memory(filing, haul.memory)
    result.added = +result.added
    result.to_release = len(waiting_cards(draft, ledger)) + len(waiting_routines(draft, ledger))
    if ledger != before or result.added:
        ledger.write(draft)
        draft.lead(Note("imported", LEDGER, OPERATOR, f"from {haul.tool}"))
