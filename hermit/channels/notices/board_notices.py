"""Posts a notice for everything on the board that waits for the operator.

The notices are computed from the board each time, so a crash cannot lose one.
"""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from hermit.model.cards.card import Entry
from hermit.model.cards.events import OPERATOR, QUEUED, Event, EventType, Status
from hermit.model.cards.line_comments import is_follow_up
from hermit.model.cards.powers import power_lines
from hermit.model.errors import Problem
from hermit.model.fields.time_format import format_time
from hermit.model.notice import Notice, NoticeAction, Topic, id_of
from hermit.model.proposals.proposal import ProposalEntry, ProposalEventType
from hermit.model.rules import why
from hermit.model.rules.why import Why
from hermit.model.text import head, one_line
from hermit.proposals.notices import key_of, notice_of
from hermit.store import action_tokens
from hermit.store.layout import PROFILE_PAUSES
from hermit.store.local import outbox
from hermit.store.scan.debounce import is_settled
from hermit.store.scan.home_state import HomeState
from hermit.views.board_view import CardFilter, selected
from hermit.views.overview import Overview
from hermit.workers.briefs.card_content import is_reported, result_of

_MAX_AGE = timedelta(seconds=outbox.REMEMBERED_FOR / 2)
_MAX_RESULT_AGE = timedelta(days=1)
_MOST_OPTIONS = 8


def announce(state: HomeState) -> None:
    """Post the notices that the board calls for, and withdraw unsent ones whose cause is gone."""
    home, overview = state.home, Overview(state)
    current = [*_of_cards(overview), *_of_halts(state), *_of_problems(overview)]
    current += _of_pulled_files(overview)
    open_ones = [each for each in state.proposals.open if _is_settled(state, each)]
    current += _of_proposals(state, open_ones)
    keys = {notice.key for notice in current} | set(map(key_of, state.proposals.open))
    for notice in outbox.notices(home):
        if notice.topic.is_about_board_state and notice.key not in keys:
            outbox.withdraw(home, notice)
    for notice in current:
        outbox.post(home, notice)
    if state.snapshot.cold:  # only a full scan sees every problem
        _forget_fixed_problems(overview)
    announce_results(state, has_channel=True)


def announce_results(state: HomeState, *, has_channel: bool) -> None:
    """Post the answers to follow-ups, and the summaries of routines' cards, that are new.

    With no channel the board shows them, and nothing takes them away. A routine's result then
    replaces one with the same text, and has a topic of which the outbox keeps only so many.
    """
    for entry in _recently_done(state):
        # An answer that waited in review/ has been read there.
        marks = (e for e in reversed(entry.card.log) if is_follow_up(e) or e.to is Status.REVIEW)
        if (last := next(marks, None)) and is_follow_up(last):
            notice = _of_result(state, entry)
        elif is_reported(state, entry):
            notice = _of_result(state, entry)
            if notice and not has_channel:
                notice, waiting = replace(notice, topic=Topic.ROUTINE), outbox.notices(state.home)
                outbox.remove(state.home, [each for each in waiting if each.text == notice.text])
        else:
            continue
        if notice:
            outbox.post(state.home, notice)


def _of_cards(overview: Overview) -> Iterator[Notice]:
    state = overview.state
    groups = selected(overview.board, CardFilter(chat=True))
    for entry, reason in overview.needing_operator(groups):
        arrival = entry.tally.arrival
        if arrival is None or not entry.taken:
            continue
        # A card in the queue, or in a pull request, can come to need the operator without moving.
        if (
            not (entry.status in QUEUED or entry.waits_on_forge)
            and state.now - arrival.at > _MAX_AGE
        ):
            continue
        is_by_operator = arrival.by == OPERATOR and entry.status is not Status.TODO
        if not (is_by_operator or (entry.is_chat and not entry.is_asking)):
            yield action_tokens.with_token(state, _of_card(state, entry, arrival, reason), entry.id)


def _of_card(state: HomeState, entry: Entry, arrival: Event, reason: Why) -> Notice:
    """Return the notice for a card that needs the operator, with the buttons that fit it."""
    id, title = entry.id, one_line(entry.card.title, 200)
    notice = Notice(
        at=state.now,
        topic=Topic.STUCK,
        text=f"{title} ({id})\n{reason.cause}",
        fix=reason.fix,
        card=id,
        key=f"card {entry.first_id} {format_time(arrival.at)} {reason.code}",
    )
    if entry.is_asking:
        session = state.ended_session(arrival.session or "")
        options = session.options[:_MOST_OPTIONS] if session else ()
        question = (session and session.question) or arrival.text
        return replace(
            notice,
            topic=Topic.QUESTION,
            text=f"{title} ({id})\n{arrival.by} asks: {question}",
            offers=tuple(
                NoticeAction(label=each, command=f"answer {id} {each}") for each in options
            ),
            on_reply=f"answer {id}",
        )
    verdicts = (
        NoticeAction(label=word.title(), command=f"{word} {id}") for word in ("approve", "reject")
    )
    if entry.status is Status.REVIEW:
        summary = head(result_of(state, entry)[0], 1000)
        text = f"{notice.text}\n\n{summary}".strip()
        return replace(notice, topic=Topic.REVIEW, text=text, offers=(*verdicts,), with_diff=True)
    if entry.tally.awaits_approval:
        text = f"{notice.text}\n\n{_powers(entry)}".strip()
        return replace(notice, topic=Topic.APPROVAL, text=text, offers=(*verdicts,))
    if entry.status is Status.BLOCKED:
        retry = NoticeAction(label="Try again", command=f"retry {id}")
        return replace(notice, offers=(retry,), on_reply=f"answer {id}")
    return notice


def _powers(entry: Entry) -> str:
    """Return the card's body, and in full the powers that the operator approves."""
    card = entry.card
    powers = "\n".join(power_lines(card.powers))
    return f"{head(card.body or '', 3000)}\n\n{powers}".strip()


def _is_settled(state: HomeState, filed: ProposalEntry) -> bool:
    return filed.is_taken and filed.id not in state.proposals.changes


def _of_proposals(state: HomeState, proposals: list[ProposalEntry]) -> Iterator[Notice]:
    """Yield each open proposal's notice. A conversation that is running shows its own drafts."""
    drafting = {each.profile for each in state.board.live.values() if each.is_chat}
    for filed in proposals:
        last = filed.proposal.log[-1]
        is_by_operator = last.by == OPERATOR and last.event in (
            ProposalEventType.MOVED,
            ProposalEventType.REVERTED,
        )
        if not (is_by_operator or last.by in drafting) and state.now - last.at < _MAX_AGE:
            yield notice_of(state, filed)


def _of_halts(state: HomeState) -> Iterator[Notice]:
    """Yield a notice for each halted profile. Its key changes daily, so it is sent each day."""
    for name, pause in state.board.profile_pauses.items():
        path = f"{PROFILE_PAUSES}/{name}.yaml"
        file = state.snapshot.files.get(path)
        if file and pause.event is EventType.PROFILE_HALTED:
            reason = why.profile_paused(state.board, name, state.now)
            began = pause.since.timestamp() if pause.since else file.placed_at
            days = timedelta(seconds=max(state.now.timestamp() - began, 0)).days
            notice = Notice(
                at=state.now,
                topic=Topic.HALT,
                text=reason.cause,
                fix=reason.fix,
                offers=(NoticeAction(label="Try again", command=f"retry {name}"),),
                key=f"halt {name} {began} {days}",
            )
            yield action_tokens.with_token(state, notice, path)


def _of_pulled_files(overview: Overview) -> Iterator[Notice]:
    if reason := overview.unapproved():
        unapproved = overview.state.unapproved
        key = f"pulled {[(path, unapproved.pulled(path)) for path in sorted(unapproved.waiting)]}"
        yield Notice(
            at=overview.now, topic=Topic.APPROVAL, text=reason.cause, fix=reason.fix, key=key
        )


def _of_problems(overview: Overview) -> Iterator[Notice]:
    """Yield a notice for each problem in a file that is not still being edited.

    A problem that is fixed and then comes back is reported again.
    """
    state = overview.state
    edits = [(each.path, each.takes_at) for each in state.board.card_edits.values()]
    edits += [(each.path, each.takes_at) for each in state.file_changes]
    being_edited = {path for path, takes_at in edits if not is_settled(takes_at, state.now)}
    for problem in overview.problems():
        if problem.path not in being_edited:
            _problem_mark(state, problem).touch()
            yield Notice(
                at=state.now,
                topic=Topic.PROBLEM,
                text=str(problem),
                fix="mend the file, then: hermit board.check",
                key=_problem_key(problem),
            )


def _problem_key(problem: Problem) -> str:
    """Return the key of a problem's notice. It omits the line, which another edit may shift."""
    return f"problem {problem.path} {problem.message}"


def _problem_marks(state: HomeState) -> Path:
    """Return the folder that has an empty file, named by notice id, for each posted problem."""
    folder = state.home.private / "channels" / "problems"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _problem_mark(state: HomeState, problem: Problem) -> Path:
    return _problem_marks(state) / id_of(_problem_key(problem))


def _forget_fixed_problems(overview: Overview) -> None:
    state = overview.state
    current = {_problem_mark(state, problem) for problem in overview.problems()}
    for mark in set(_problem_marks(state).iterdir()) - current:
        outbox.forget(state.home, mark.name)
        mark.unlink()


def _recently_done(state: HomeState) -> Iterator[Entry]:
    """Yield the cards that a worker or a landing has put in done/ within the last day."""
    for entry in state.board.cards.values():
        arrival = entry.tally.arrival if entry.status is Status.DONE else None
        is_recent = arrival is not None and state.now - arrival.at <= _MAX_RESULT_AGE
        if arrival and is_recent and arrival.by != OPERATOR and not entry.is_up_to_date:
            yield entry


def _of_result(state: HomeState, entry: Entry) -> Notice | None:
    """Return the notice with the summary of a card's last work, unless it has been posted."""
    key = f"result {entry.first_id} {entry.card.work_sessions[-1:]}"
    notice = Notice(at=state.now, topic=Topic.RESULT, text="", card=entry.id, key=key)
    if not outbox.is_known(state.home, notice) and (summary := result_of(state, entry)[0]):
        text = f"{one_line(entry.card.title, 200)}\n\n{summary}"
        return replace(notice, text=text)
    return None
