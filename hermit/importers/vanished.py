"""Cards that wait to be released, but that their source no longer has."""

from hermit.importers.batch import ImportBatch
from hermit.importers.holding import is_held
from hermit.importers.writing.context import ImportContext


def keep_back_vanished(filing: ImportContext, batch: ImportBatch, met: dict[str, str]) -> None:
    """`met` has the source's id for each first id. A card that is met again waits again."""
    ledger, board = filing.ledger, filing.draft.board
    for first_id, old_id in met.items():
        ledger.origins.setdefault(first_id, f"{batch.place.hex()} {old_id}")
    # A source that was moved or copied is known by the cards that it still has.
    places = {batch.place.hex(), *(ledger.origins[id].partition(" ")[0] for id in met)}
    damaged = {id.lower() for id in batch.damaged_cards}
    entries = {each.first_id: each for each in board.cards.values()}
    cause = f"it is no longer in {batch.tool}"
    if any(each.damaged for each in batch.gaps):
        cause += ", or cannot be read there"
    for first_id in sorted(ledger.cards.keys() - met.keys()):
        place, _, old_id = ledger.origins.get(first_id, "").partition(" ")
        if place not in places or old_id.lower() in damaged:
            continue
        del ledger.cards[first_id]
        entry = entries.get(first_id)
        if (entry and is_held(entry)) or first_id in board.broken_cards:
            id = entry.id if entry else first_id
            filing.gap(id, f"{cause}, so it stays in triage/ and is not released")
