"""Brings a tracker's issues to the board: new ones, their comments, and their withdrawal."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from hermit.actions.cards.cards import create
from hermit.actions.cards.holds import hold
from hermit.actions.commands import change
from hermit.flows.runs import other_steps
from hermit.flows.starting import NotStarted, is_being_edited
from hermit.forges import comments
from hermit.forges.base import Comment, Issue, Labelling, Unavailable
from hermit.forges.issues import cards
from hermit.forges.issues.ledger import Ledger
from hermit.forges.issues.reporting import question_subject
from hermit.forges.issues.trackers import tracker_for
from hermit.forges.poll import Poll, current
from hermit.model.cards.card import Entry
from hermit.model.cards.events import FINISHED, WATCHER, Event, EventType, Stage, Status
from hermit.model.errors import Refusal
from hermit.model.settings.projects import IssueSettings
from hermit.store.transaction.draft import Draft

_IN_ONE_COMMIT = 25
_EDITED = "its issue may have been edited since it was labelled, so read the card first"
_STILL_HELD = "it was waiting for your approval when its issue was withdrawn"


class _NewIssue(NamedTuple):
    """An issue that is to get a card, or whose cancelled card is to come back."""

    issue: Issue
    labelling: Labelling
    comments: list[Comment]


class Intake:
    """One poll's look at a project's issues."""

    def __init__(self, poll: Poll, settings: IssueSettings, ledger: Ledger) -> None:
        self._poll, self._settings, self._ledger = poll, settings, ledger
        self._tracker = tracker_for(poll, settings)
        self._withdrawn: list[tuple[Entry, str]] = []
        self._new: list[_NewIssue] = []

    def take_in(self) -> None:
        """Make the new cards, pass on new comments, and find the issues that were withdrawn."""
        poll, listed = self._poll, self._tracker.issues()
        changed = [each for each in listed if self._has_changed(each)]
        known = cards.cards_by_issue(poll.board, poll.project)
        if any(each.id not in known for each in changed):
            poll.state.cards.load(poll.state.cards.ids)
            known = cards.cards_by_issue(poll.board, poll.project)
        try:
            for issue in changed:
                try:
                    self._read(issue, known.get(issue.id))
                except Unavailable:
                    raise
                except Refusal as refusal:
                    poll.troubles.append(f"issue {issue.id}: {refusal}")
                if len(self._new) >= _IN_ONE_COMMIT:
                    self._create_cards()
        finally:
            self._create_cards()
        for id in known.keys() - {each.id for each in listed}:
            self._ledger.update(id, updated=None, is_settled=False)
            is_open = not (cards.is_finished(known[id]) or cards.was_withdrawn(known[id]))
            if is_open and (why := self._tracker.why_withdrawn(id, cards.label_of(known[id]))):
                self._withdrawn += [(each, why) for each in self._open_cards(known[id])]

    def cancel_withdrawn(self) -> None:
        """Cancel the cards whose issues were withdrawn, unless they have landed meanwhile.

        A merge closes its issue, so call this after the pull requests have been followed.
        """
        for seen, why in self._withdrawn:
            self._poll.log(seen, partial(_cancelled, why))

    def _open_cards(self, entry: Entry) -> list[Entry]:
        """Return the unfinished steps of an issue's flow, if any, and then the issue's card."""
        steps = other_steps(self._poll.state, entry)
        return [*(each for each in steps if each.status not in FINISHED), entry]

    def _has_changed(self, issue: Issue) -> bool:
        """Return whether an issue must be read. A version is a second, so each is read twice."""
        seen = self._ledger[issue.id]
        return seen.updated != issue.updated or not seen.is_settled

    def _mark_read(self, issue: Issue, card: str | None) -> None:
        is_settled = self._ledger[issue.id].updated == issue.updated
        self._ledger.update(issue.id, updated=issue.updated, is_settled=is_settled, card=card)

    def _read(self, issue: Issue, entry: Entry | None) -> None:
        tracker, card = self._tracker, entry.id if entry else self._ledger[issue.id].card
        comes_back = entry and entry.status is Status.ARCHIVED and cards.was_withdrawn(entry)
        if (card is None or comes_back) and (labelling := tracker.labelling(issue)):
            new = comments.new_comments(entry, tracker.comments(issue.id), tracker.is_trusted)
            self._new.append(_NewIssue(issue, labelling, new))
        elif entry is None or cards.is_finished(entry) or self._pass_on_comments(issue, entry):
            self._mark_read(issue, card)

    def _pass_on_comments(self, issue: Issue, entry: Entry) -> bool:
        """Add an issue's new comments to its cards. Returns False if one cannot take them now."""
        written = self._tracker.comments(issue.id)
        taken = [self._pass_on(written, each) for each in self._open_cards(entry)]
        return all(taken)

    def _pass_on(self, written: list[Comment], seen: Entry) -> bool:
        """Add new comments to one card. The first one after its worker's question is the answer."""
        if not (new := comments.new_comments(seen, written, self._tracker.is_trusted)):
            return True
        subject = None if self._settings.command else question_subject(seen)
        asked = subject and comments.own_comment(self._poll.forge, written, subject)
        later = written[written.index(asked) + 1 :] if asked else []
        answer = next((each for each in new if each in later), None)

        def events(draft: Draft, entry: Entry) -> list[Event]:
            reply = answer if question_subject(entry) == subject else None
            said = [comments.comment_event(draft, entry, c, reply=c is reply) for c in new]
            if reply is None:
                return said
            by = comments.actor(reply.author)
            return [*said, Event(at=draft.now, event=EventType.UNBLOCKED, by=by, to=Status.TODO)]

        return self._poll.log(seen, events) is not None

    def _create_cards(self) -> None:
        new, self._new = self._new, []
        for issue, card in change(self._poll.home, partial(self._create_all, new)) if new else ():
            self._mark_read(issue, card)
            self._ledger.update(issue.id, is_over=False)
        self._ledger.save()

    def _create_all(self, new: list[_NewIssue], draft: Draft) -> list[tuple[Issue, str]]:
        board = draft.board
        draft.state.cards.load(draft.state.cards.ids)
        if board.other_dispatcher or board.config_edit:
            return []
        known, made = cards.cards_by_issue(board, self._poll.project), []
        for each in new:
            earlier = known.get(each.issue.id)
            # A card that cannot be read may be this issue's.
            if cards.id_for(self._poll.project, each.issue) in board.broken_cards:
                continue
            if earlier and not (earlier.status is Status.ARCHIVED and current(draft, earlier)):
                continue
            if is_being_edited(draft.state, self._settings.flow):
                continue
            try:
                entries = (
                    self._reopen(draft, earlier, each) if earlier else self._create(draft, each)
                )
            except NotStarted as refusal:
                self._poll.troubles.append(f"issue {each.issue.id}: {refusal}")
                continue
            for entry in entries:
                if said := [comments.comment_event(draft, entry, c) for c in each.comments]:
                    entry = draft.log(entry, *said)
                if not each.labelling.is_certain:
                    hold(draft, entry, _EDITED)
                elif entry.tally.awaits_approval:  # a label does not stand in for the operator
                    hold(draft, entry, _STILL_HELD)
            made.append((each.issue, entries[-1].id))
        return made

    def _create(self, draft: Draft, new: _NewIssue) -> list[Entry]:
        """Create an issue's card, and return it after the other steps of its flow, if any."""
        project, details = self._poll.project, self._details(new)
        if self._settings.flow:
            last = cards.start_flow(
                draft, project, self._settings, new.issue, new.labelling, details
            )
            return [*other_steps(draft.state, last), last]
        card = cards.card_for(project, self._settings, new.labelling)
        source, id = cards.source_for(project, new.issue), cards.id_for(project, new.issue)
        return [create(draft, card, Status.TODO, WATCHER, source, id, **details)]

    def _reopen(self, draft: Draft, entry: Entry, new: _NewIssue) -> list[Entry]:
        """Bring back the cards that were cancelled with an issue, and return them, its own last."""
        others = other_steps(draft.state, entry)
        steps = [each for each in others if each.status is Status.ARCHIVED and current(draft, each)]
        withdrawn = [*filter(cards.was_withdrawn, steps), entry]
        return [self._reopen_card(draft, each, new) for each in withdrawn]

    def _reopen_card(self, draft: Draft, entry: Entry, new: _NewIssue) -> Entry:
        card = cards.card_for(self._poll.project, self._settings, new.labelling)
        if entry.flow_run:
            title = card.title if entry.issue else entry.card.title
            card = replace(card, title=title, body=cards.body_with_issue(entry.card, new.labelling))
        event = Event(at=draft.now, event=EventType.REOPENED, by=WATCHER, to=Status.TODO)
        moves = [each.event for each in entry.card.log if each.to]
        if moves[-2] is EventType.CHECKED and card.body == entry.card.body:
            event = replace(event, stage=Stage.LAND)  # its work is done, and only goes on waiting
        return draft.log(
            entry, replace(event, **self._details(new)), title=card.title, body=card.body
        )

    def _details(self, new: _NewIssue) -> dict[str, Any]:
        """Return what the event that gives an issue to its card says about the issue."""
        link = new.issue.url if new.issue.url.startswith(("http://", "https://")) else None
        label = None if self._settings.command else self._settings.label
        return {"link": link and "".join(link.split())[:500], "label": label}


def _cancelled(why: str, draft: Draft, entry: Entry) -> list[Event]:
    event = Event(at=draft.now, event=EventType.CANCELLED, by=WATCHER, to=Status.ARCHIVED, text=why)
    return [] if cards.is_finished(entry) else [event]
