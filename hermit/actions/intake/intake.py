"""Commits the changes that were made by hand as the operator's, and logs what each one means.

To *take* a change is to add it to the draft with its events, such as `created` for a new card.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace
from importlib import import_module

from hermit.actions.cards import worker_news
from hermit.actions.cards.approvals import UNSEEN_POWERS, approves_unseen_powers, with_revision
from hermit.actions.cards.holds import PullJudge
from hermit.actions.cards.replies import is_stale_reply, reply_events
from hermit.actions.cards.unused_command import note_unused_command
from hermit.actions.intake import duplicates
from hermit.actions.intake.stale_fields import fields_to_restore
from hermit.model.cards.card import Card, Entry
from hermit.model.cards.events import OPERATOR, QUEUED, Event, EventType, Status
from hermit.model.cards.transitions import hold_event, lost_session_event, operator_move
from hermit.model.errors import Refusal
from hermit.store.layout import FOLDERS, HOME_RECORD, KEEP, FileRole, classify_path
from hermit.store.scan.card_changes import CardChange
from hermit.store.scan.debounce import is_settled
from hermit.store.scan.files import Content, Raced
from hermit.store.scan.home_state import FileChange, HomeState
from hermit.store.scan.proposal_changes import ProposalChange
from hermit.store.transaction.draft import Draft

# The files that Hermit puts back if they are deleted.
_RESTORED = {HOME_RECORD, *(f"{folder}/{KEEP}" for folder in FOLDERS)}
_MAX_COMMITS = 50  # changes that would need more commits than this share one


Change = CardChange | FileChange | ProposalChange
# By kind of change, the module whose `take` commits it. Features build on this package, so they are
# imported on use. They come last, since accepting a proposal applies to its target's latest save.
_TAKEN_BY_FEATURES = {ProposalChange: "hermit.proposals.intake"}


def pending(state: HomeState) -> list[Change]:
    """Return every change to a card, file or proposal that the intake has yet to commit."""
    proposals = state.proposals.changes.values()
    return [*state.cards.changes.values(), *state.file_changes, *proposals]


def take_settled(draft: Draft) -> None:
    """Commit the changes by hand whose debounce time has passed."""
    _take(draft, (each for each in pending(draft.state) if is_settled(each.takes_at, draft.now)))


def take_from_git(draft: Draft) -> None:
    """Act on the changes that other commits, such as pulled ones, made to cards and proposals.

    This must happen before Hermit's next commit, after which they could not be told from its own.
    """
    _take(draft, (each for each in draft.state.cards.changes.values() if each.from_git))
    proposals = draft.state.proposals.changes.values()
    _take(draft, (each for each in proposals if each.from_git and each.takes_at))


def take_card(draft: Draft, typed: str, *, at_once: bool = True) -> Entry:
    """Return the card that `typed` names, after committing any pending save of it.

    With `at_once` false, a save whose debounce time has not passed causes a refusal instead.
    """
    card_id = draft.state.find(typed)
    if change := draft.state.cards.changes.get(card_id):
        if change.takes_at is None:
            raise Raced(draft.board.card_edits[card_id].path)
        if not (at_once or is_settled(change.takes_at, draft.now)):
            raise Refusal(f"the operator is editing {card_id}; try again in a minute")
        take_cards(draft, [card_id])
    if problem := draft.board.broken_cards.get(card_id):
        raise Refusal(str(problem))
    if card_id not in draft.board.cards:
        raise Refusal(f"{card_id} was deleted, and an id is not used twice; add a new card")
    return draft.board.cards[card_id]


def take_cards(draft: Draft, card_ids: Collection[str]) -> None:
    """Commit any pending saves of these cards at once, with the rest of their `mv` or `rm`."""
    changes = draft.state.cards.changes
    named = {id: changes[id] for id in card_ids if id in changes}
    for change in named.values():
        if change.takes_at is None:
            raise Raced(draft.board.card_edits[change.id].path)
    bulk = {each.bulk_change for each in named.values() if each.bulk_change}
    _take(draft, [c for c in changes.values() if c.id in named or c.bulk_change in bulk])


def take_file(draft: Draft, path: str) -> None:
    """Commit a save of this file before Hermit replaces it."""
    _take(draft, (each for each in draft.state.file_changes if each.path == path))


def _take(draft: Draft, changes: Iterable[Change]) -> None:
    """Commit these changes: first those of cards and plain files, then each feature's."""
    chosen = list(changes)
    _take_cards_and_files(draft, [c for c in chosen if isinstance(c, CardChange | FileChange)])
    for kind, module in _TAKEN_BY_FEATURES.items():
        if of_kind := [each for each in chosen if isinstance(each, kind)]:
            import_module(module).take(draft, of_kind)


def _take_cards_and_files(draft: Draft, chosen: list[CardChange | FileChange]) -> None:
    cards = [each for each in chosen if isinstance(each, CardChange)]
    if chosen:
        draft.seal()
    for change in cards:
        del draft.state.cards.changes[change.id]
        for card_id in (change.id, change.old_id):
            draft.board.card_edits.pop(card_id or "", None)
    reused = _reused_ids(draft, cards)
    renames = [change for change in cards if change.old_id]
    commits = _grouped_by_commit(chosen)
    for group in commits:
        for each in group:
            if isinstance(each, FileChange):
                _take_file(draft, each)
            elif each.id not in reused and not each.old_id:
                _take_card(draft, each)
        if len(commits) <= _MAX_COMMITS:
            # A card that is held instead of moved must not make the whole `mv` the watcher's.
            draft.seal(author=OPERATOR if len(group) > 1 else None)
    # Last, and together: their children must have been taken, and may be renamed themselves.
    for change in renames:
        _take_card(draft, change)
    for change in renames:
        assert change.old_id
        _relink_children(draft, change.old_id, change.id)
    if chosen:
        draft.seal()
    pulls = PullJudge(draft)
    for change in cards:
        before_duplicates = dict(draft.board.cards) if change.pulled and change.duplicates else {}
        duplicates.take_duplicates(draft, change, id_is_reused=change.id in reused)
        pulls.judge(change, before_duplicates)
        _keep_pulled_comments(draft, change)
    pulls.finish()


def _grouped_by_commit(
    changes: list[CardChange | FileChange],
) -> list[list[CardChange | FileChange]]:
    """Return each change in a group of its own. The cards of one `mv` or `rm` share one."""
    groups: dict[str | int, list[CardChange | FileChange]] = {}
    for number, change in enumerate(changes):
        bulk = change.bulk_change if isinstance(change, CardChange) else None
        groups.setdefault(bulk or number, []).append(change)
    return list(groups.values())


def _reused_ids(draft: Draft, changes: list[CardChange]) -> set[str]:
    """Return the ids of the newly saved cards that have the id of a deleted or renamed card."""
    state = draft.state
    by_hand = [each for each in changes if each.saved and not each.from_git]
    new = {each.id for each in by_hand if not each.before}
    reused = new & state.index.retired_ids(state.snapshot) if new else set()
    return reused | {each.id for each in by_hand if _came_back_unreadable(state, each)}


def _came_back_unreadable(state: HomeState, change: CardChange) -> bool:
    """Return whether a save repairs an unreadable file that appeared after its card was deleted."""
    file, committed, git = change.file, state.snapshot.committed, state.home.git
    if change.old_id or not (file and change.before and file.path in committed):
        return False
    zone = state.board.config.zone
    if state.index.read_past(Card, committed[file.path], zone):
        return False
    found = state.index.history.latest_change("HEAD", file.path, "A")
    if len(found) < 2:
        return False
    arrived = git.tree(found[0], [file.path])[file.path]
    if state.index.read_past(Card, arrived, zone):
        return False
    places = map(classify_path, git.tree(found[1], ["board"]))
    return not any(role is FileRole.CARD and id == change.id for role, id, _ in places)


def _take_file(draft: Draft, change: FileChange) -> None:
    state, path, file = draft.state, change.path, change.file
    state.file_changes.remove(change)
    role, name, _ = classify_path(path)
    if role is FileRole.CONFIG:
        draft.board.config_edit = None
    elif role is FileRole.PROFILE:
        draft.board.profile_edits.pop(name, None)

    version = state.snapshot.committed.get(path)
    if file is None and version and path in _RESTORED:
        draft.write(path, Content(draft.home.git.blob(version)))
        return
    if file and file != state.snapshot.files.get(path):
        # It was saved while Hermit replaced it. The save wins, unless there is a later one.
        draft.consume(file)
        current = draft.on_disk(path)
        if current is None or current.version == version:
            draft.write(path, state.index.content(file))
    draft.keep(path)
    event = (
        EventType.DELETED if file is None else EventType.EDITED if version else EventType.CREATED
    )
    draft.note(event, path, OPERATOR)


def _take_card(draft: Draft, change: CardChange) -> None:
    for path in change.gone:
        draft.keep(path)
    if change.file is None:
        if change.gone:
            draft.note(EventType.DELETED, change.id, OPERATOR)
    elif not (change.touched or change.gone):
        return
    elif change.saved is None:
        draft.keep(change.file.path)
        event = EventType.EDITED if change.before or change.gone else "saved"
        why = "it looks like a conflict copy" if change.is_copy else "it cannot be read"
        draft.note(event, change.id, OPERATOR, f"but {why}")
    else:
        _take_saved(draft, change, change.saved)


def _take_saved(draft: Draft, change: CardChange, saved: Card) -> None:
    """Log the events for a readable save of a card, and tell its worker what changed."""
    entry, before = draft.board.cards[change.id], change.before
    restored = fields_to_restore(draft.state, entry.id, saved, before) if before else {}
    entry = replace(entry, card=replace(entry.card, **restored))
    events = _events_for(draft, change, entry)
    reply = None if saved.reply and is_stale_reply(saved, entry.card.log) else saved.reply
    if reply:
        # A card that is being sent to triage/ stays there.
        held = replace(entry, status=Status.TRIAGE) if change.rewound else entry
        events += reply_events(draft, held, reply)
    edited = before is not None and replace(entry.card, reply=None) != before
    if edited or not events:
        draft.note(EventType.EDITED, entry.id, OPERATOR)
    if edited and reply and events[-1].to and not change.old_id:
        # The next save at this path is compared with the last one that was committed there.
        entry = draft.log(entry, reply=None, **restored)
        draft.seal()
    entry = note_unused_command(draft, draft.log(entry, *events, reply=None, **restored))
    if edited:
        worker_news.report_edit(draft, entry)
    elif change.from_git and change.local_before and before:
        worker_news.report_pull(draft, entry, change.local_before, before)
    if reply:
        worker_news.report_comment(draft, entry, OPERATOR, reply)


def _events_for(draft: Draft, change: CardChange, entry: Entry) -> list[Event]:
    """Return the events that say how a card was created, renamed or moved by hand."""
    now = draft.now
    if change.before is None:
        created = Event(at=now, event=EventType.CREATED, by=OPERATOR, to=entry.status, id=entry.id)
        return [replace(created, text="in another clone") if change.pulled else created]
    events = []
    if change.old_id:
        text = f"from {change.old_id}"
        events.append(Event(at=now, event=EventType.RENAMED, by=OPERATOR, id=entry.id, text=text))
    if change.rewound:
        events.append(lost_session_event(now))
    elif entry.status is not entry.tally.folder and not _is_pulled_out_of_triage(change, entry):
        move = operator_move(entry, entry.status, now)
        if approves_unseen_powers(draft, entry, move):
            events.append(hold_event(f"{UNSEEN_POWERS} since you were shown it", now))
        else:
            events.append(with_revision(draft, entry, move))
    return events


def _is_pulled_out_of_triage(change: CardChange, entry: Entry) -> bool:
    """Return whether a pull moved a card that waits for approval into the queue.

    Such a move is not an approval. `PullJudge` sends the card back.
    """
    return bool(change.pulled) and entry.tally.awaits_approval and entry.status in QUEUED


def _keep_pulled_comments(draft: Draft, change: CardChange) -> None:
    """Add to a card's log the comments that only its pulled version has.

    This clone's log replaces the pulled one, so they would otherwise be lost.
    """
    state = draft.state
    entry = draft.board.cards.get(change.id)
    if not (change.from_git and change.before and entry) or change.id in draft.board.broken_cards:
        return
    for file in filter(None, (change.file, *change.duplicates)):
        if state.snapshot.committed.get(file.path) != file.version:
            continue
        pulled = state.index.read_past(Card, file.version, draft.board.config.zone)
        for comment in pulled.comments if pulled else ():
            if not any((c.at, c.text) == (comment.at, comment.text) for c in entry.card.comments):
                # Not as a reply: it answered the card as that clone had it.
                entry = draft.log(entry, replace(comment, reply=False))
                worker_news.report_comment(draft, entry, comment.by, comment.text or "")
    draft.seal()


def _relink_children(draft: Draft, old_id: str, new_id: str) -> None:
    """Replace a renamed card's old id in its children's `parents`."""
    board = draft.board
    for child in list(board.cards.values()):
        if old_id in child.card.parents and child.id not in board.card_edits:
            parents = tuple(new_id if each == old_id else each for each in child.card.parents)
            text = f"{old_id} is now {new_id}"
            event = Event(at=draft.now, event=EventType.LINKED, by=OPERATOR, text=text)
            draft.log(child, event, parents=parents)
