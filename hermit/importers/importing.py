"""Bringing a haul into a home, in one commit."""

from copy import deepcopy

from hermit.actions.commands import as_operator
from hermit.actions.intake.intake import take_file
from hermit.importers.batch import ImportBatch, Progress
from hermit.importers.ledger import LEDGER, Ledger
from hermit.importers.releasing import waiting_cards, waiting_routines
from hermit.importers.vanished import keep_back_vanished
from hermit.importers.writing import state
from hermit.importers.writing.cards import CardWriter
from hermit.importers.writing.context import ImportContext, ImportResult
from hermit.importers.writing.rewording import reworded, secrets_of, without_secrets
from hermit.importers.writing.sessions import file_run, file_spends
from hermit.model.cards.events import OPERATOR
from hermit.store.git.commits import CommitNote
from hermit.store.home import Home
from hermit.store.layout import MEMORY
from hermit.store.scan.index import Index
from hermit.store.transaction.draft import Draft
from hermit.store.transaction.transaction import look


def import_into(
    home: Home, batch: ImportBatch, progress: Progress, *, dry_run: bool
) -> ImportResult:
    secrets = secrets_of(home, batch)
    clean = without_secrets(batch, secrets)

    def work(draft: Draft) -> ImportResult:
        result = ImportResult(tool=clean.tool, gaps=list(clean.gaps))
        ledger = Ledger.read(draft)
        filing = ImportContext(
            draft=draft, ledger=ledger, result=result, secrets=secrets, progress=progress
        )
        _file(filing, clean)
        return result

    if dry_run:
        with Index(home) as index:
            return work(Draft(look(index)))  # a draft that is never applied
    return as_operator(home, work)


def _file(filing: ImportContext, batch: ImportBatch) -> None:
    draft, ledger, result = filing.draft, filing.ledger, filing.result
    before = deepcopy(ledger)
    if batch.memory:
        take_file(draft, MEMORY)  # a save by hand is a commit of its own, and must come first
    ids = state.proposal_ids(filing, batch.proposals)
    old_ids = [each.id for each in batch.proposals]
    if ids:
        batch = reworded(batch, state.following(batch.proposals, ids))
    filer = CardWriter(filing, batch.cards)
    filer.file()
    keep_back_vanished(filing, batch, filer.met)
    for work, run in batch.loose_runs:
        if ledger.is_new(run.mark):
            file_run(filing, work, run)
    file_spends(filing, batch.spends)
    for old_id, proposal in zip(old_ids, batch.proposals, strict=True):
        if ledger.name_of(proposal.marks):
            result.known += 1
        else:
            state.file_proposal(filing, proposal, old_id, ids[old_id])
    state.file_pages(filing, batch.pages)
    state.file_routines(filing, batch)
    state.file_memory(filing, batch.memory)
    result.added = +result.added
    result.to_release = len(waiting_cards(draft, ledger)) + len(waiting_routines(draft, ledger))
    if ledger != before or result.added:
        ledger.write(draft)
        draft.lead(CommitNote("imported", LEDGER, OPERATOR, f"from {batch.tool}"))
