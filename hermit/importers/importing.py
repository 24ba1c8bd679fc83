"""Writes everything that was read from another tool into a home, in one commit."""

from copy import deepcopy

from hermit.actions.commands import as_operator
from hermit.actions.intake.intake import take_file
from hermit.importers.batch import ImportBatch, Progress
from hermit.importers.holding import is_held
from hermit.importers.ledger import LEDGER, Ledger
from hermit.importers.releasing import waiting_cards, waiting_routines
from hermit.importers.writing import state
from hermit.importers.writing.cards import CardWriter
from hermit.importers.writing.context import ImportContext, ImportResult
from hermit.importers.writing.rewording import map_strings, secrets_of, without_secrets
from hermit.importers.writing.sessions import write_costs, write_run
from hermit.model.cards.events import OPERATOR
from hermit.model.errors import Refusal
from hermit.store.git.commits import CommitNote
from hermit.store.home import Home
from hermit.store.layout import MEMORY
from hermit.store.scan.index import Index
from hermit.store.transaction.draft import Draft
from hermit.store.transaction.transaction import read_home


def require_private_home(home: Home, batch: ImportBatch) -> None:
    """Refuse to commit another tool's records to the very repository that ignores them."""
    file = batch.private_file
    if file is None or not file.is_relative_to(home.git.top):
        return
    ignored = ("ls-files", "--others", "--ignored", "--exclude-standard", "--", str(file))
    if home.git.run(*ignored):
        cause = (
            f"this home would commit {batch.tool}'s records to {home.git.top}, which ignores them"
        )
        raise Refusal(f"{cause}; use a home with its own repository, or add --commit-ignored")


def import_into(
    home: Home, batch: ImportBatch, progress: Progress, *, dry_run: bool
) -> ImportResult:
    """Remove the secrets from a batch and write it into the home. A dry run writes nothing."""
    secrets = secrets_of(home, batch)
    clean = without_secrets(batch, secrets)

    def work(draft: Draft) -> ImportResult:
        result = ImportResult(tool=clean.tool, warnings=list(clean.warnings))
        ledger = Ledger.read(draft)
        context = ImportContext(
            draft=draft, ledger=ledger, result=result, secrets=secrets, progress=progress
        )
        _write_batch(context, clean)
        return result

    if dry_run:
        with Index(home) as index:
            return work(Draft(read_home(index)))  # a draft that is never applied
    return as_operator(home, work)


def _write_batch(context: ImportContext, batch: ImportBatch) -> None:
    """Write each kind of record in the batch to the draft, and update the ledger of imports."""
    draft, ledger, result = context.draft, context.ledger, context.result
    before = deepcopy(ledger)
    if batch.memory:
        take_file(draft, MEMORY)  # a save by hand is a commit of its own, and must come first
    ids = state.proposal_ids(context, batch.proposals)
    old_ids = [each.id for each in batch.proposals]
    if ids:
        batch = map_strings(batch, state.id_replacer(batch.proposals, ids))
    writer = CardWriter(context, batch.cards)
    writer.write_all()
    withhold_vanished(context, batch, writer.source_ids)
    for work, run in batch.runs_without_card:
        if ledger.is_new(run.fingerprint):
            write_run(context, work, run)
    write_costs(context, batch.costs)
    for old_id, proposal in zip(old_ids, batch.proposals, strict=True):
        if ledger.name_of(proposal.fingerprints):
            result.known += 1
        else:
            state.write_proposal(context, proposal, old_id, ids[old_id])
    state.write_pages(context, batch.pages)
    state.write_routines(context, batch)
    state.write_memory(context, batch.memory)
    result.added = +result.added
    result.to_release = len(waiting_cards(draft, ledger)) + len(waiting_routines(draft, ledger))
    if ledger != before or result.added:
        ledger.write(draft)
        draft.lead(CommitNote("imported", LEDGER, OPERATOR, f"from {batch.tool}"))


def withhold_vanished(
    context: ImportContext, batch: ImportBatch, source_ids: dict[str, str]
) -> None:
    """Stop waiting cards from being released if the other tool no longer has them.

    `source_ids` maps the first id of each card in this batch to its id in the other tool. A card
    that reappears in a later import waits for release again.
    """
    ledger, board = context.ledger, context.draft.board
    for first_id, old_id in source_ids.items():
        ledger.origins.setdefault(first_id, f"{batch.place.hex()} {old_id}")
    # A source that was moved or copied is recognised by the cards that it still has.
    places = {batch.place.hex(), *(ledger.origins[id].partition(" ")[0] for id in source_ids)}
    damaged = {id.lower() for id in batch.damaged_cards}
    entries = {each.first_id: each for each in board.cards.values()}
    cause = f"it is no longer in {batch.tool}"
    if any(each.damaged for each in batch.warnings):
        cause += ", or cannot be read there"
    for first_id in sorted(ledger.cards.keys() - source_ids.keys()):
        place, _, old_id = ledger.origins.get(first_id, "").partition(" ")
        if place not in places or old_id.lower() in damaged:
            continue
        del ledger.cards[first_id]
        entry = entries.get(first_id)
        if (entry and is_held(entry)) or first_id in board.broken_cards:
            id = entry.id if entry else first_id
            context.warn(id, f"{cause}, so it stays in triage/ and is not released")
