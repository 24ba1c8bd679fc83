"""The tools with which a worker reads and changes the board.

A supervisor runs this module as a program for each such tool call.
"""

import json
import sys
from importlib import import_module
from pathlib import Path

from hermit.actions import pack_calls
from hermit.actions.cards import attachments, cards, holds
from hermit.actions.commands import change
from hermit.actions.intake.intake import take_card
from hermit.model.board import Board
from hermit.model.cards.card import Card, Entry
from hermit.model.cards.events import FINISHED, OPERATOR, WAITING, Event, EventType, Status
from hermit.model.cards.graph import link_obstacle
from hermit.model.errors import Refusal
from hermit.model.notice import Notice, Topic
from hermit.model.rules.permissions import inheriting, lineage_under, may_delay, needs_approval
from hermit.model.rules.why import Explainer
from hermit.model.sessions import tools
from hermit.model.sessions.expected_answer import cards_left_under
from hermit.model.sessions.knowledge_tools import Recall, Writing
from hermit.model.settings.profile import WorkerKind
from hermit.model.text import head, one_line, quoted
from hermit.store.attachment_paths import attachments_of
from hermit.store.home import Home
from hermit.store.local import outbox
from hermit.store.scan.home_state import HomeState
from hermit.store.scan.index import Index
from hermit.store.transaction.draft import Draft
from hermit.store.transaction.transaction import read_home
from hermit.supervisor.client import reply
from hermit.system.display import shown
from hermit.workers.briefs.brief import comments_text
from hermit.workers.briefs.card_content import card_text, result_of

# This leaves room in a card's file for its log, however much workers comment.
_MAX_COMMENT_CHARACTERS = 100_000
_MAX_ATTACHMENTS = 20  # by workers, on one card
_MAX_LISTED = 100
_MAX_NOTICES, _LONGEST_NOTICE = 3, 1000
# The features that answer some tools. They build on this package, so they are imported on use.
_KNOWLEDGE, _SCHEDULES = "hermit.knowledge.worker_tools", "hermit.reports.schedule_lists"
_CHAT_CHANGES = {
    tools.Draft: ("hermit.proposals.drafting", "propose"),
    tools.Flow: ("hermit.flows.offers", "offer"),
    tools.Remind: ("hermit.reminders.worker_tool", "remind"),
}
_CODE_GATE = "hermit.reflection.code_gate"


def main() -> None:
    """Read one tool call as JSON from standard input, perform it, and print the reply."""
    request = json.load(sys.stdin.buffer)
    try:
        call = tools.read_call(request["tool"], request["arguments"])
        ok, text = True, perform(Home.at(Path(sys.argv[1])), request["session"], call)
    except (Refusal, OSError) as error:
        ok, text = False, str(error)
    sys.stdout.buffer.write(reply(ok, shown(text)))


def perform(home: Home, session_id: str, call: tools.Call) -> str:
    """Carry out a tool call of a session's worker, and return the text of the answer."""
    match call:
        case tools.Show():
            with Index(home) as index:
                return _show(read_home(index), session_id, call)
        case tools.Board():
            with Index(home) as index:
                return list_cards(read_home(index), call)
        case tools.Notify():
            with Index(home) as index:
                return _notify(read_home(index), session_id, call)
        case Recall():
            with Index(home) as index:
                state = read_home(index)
            caller, _ = _caller(state, session_id)
            return str(import_module(_KNOWLEDGE).recall(state, caller, call))
        case tools.Complete(answer=str(answer)):  # only to check a reflection's candidates
            with Index(home) as index:
                state = read_home(index)
                caller, _ = _caller(state, session_id)
                return str(import_module(_CODE_GATE).faults_to_mend(state, caller, answer))
        case tools.Relay():
            return _relay(home, session_id, call)
        case tools.Schedules():
            with Index(home) as index:
                state = read_home(index)
                caller, _ = _caller(state, session_id)
                return str(import_module(_SCHEDULES).answer(state, caller, call))
        case tools.Draft() | tools.Flow() | tools.Remind():
            return change(home, lambda draft: _change_for_chat(draft, session_id, call))
        case tools.Comment():
            return change(home, lambda draft: _comment(draft, session_id, call))
        case tools.Create():
            return change(home, lambda draft: _create(draft, session_id, call))
        case tools.Link():
            return change(home, lambda draft: _link(draft, session_id, call))
        case tools.Attach():
            attachment = _read_attachment(home, session_id, call)
            return change(home, lambda draft: _attach(draft, session_id, call, attachment))
    if isinstance(call, Writing):
        return change(home, lambda draft: _write_knowledge(draft, session_id, call))
    raise Refusal("the supervisor answers that tool itself")


def _caller(state: HomeState, session_id: str) -> tuple[Entry, str]:
    """Return the calling session's card and profile name, or refuse if it has lost its card."""
    session = state.board.live.get(session_id)
    entry = state.board.card_of(session) if session else None
    if session is None or entry is None or entry.session != session_id:
        raise Refusal(
            "your card is not running under this session now: it was moved, or is unreadable"
        )
    return entry, session.profile


def _show(state: HomeState, session_id: str, call: tools.Show) -> str:
    entry = state.entry(call.card) if call.card else _caller(state, session_id)[0]
    heading = f"{entry.id} is in {entry.status}/, for {state.board.assignee(entry.card)}."
    parts = [heading, head(card_text(entry), tools.MAX_TEXT), comments_text(entry)]
    if entry.card.parents:
        parts.append(f"Parents: {', '.join(entry.card.parents)}")
    attached = attachments_of(state.board.root, entry)
    parts.append("\n".join(f"Attachment: {state.home.root}/{path}" for path in attached))
    if entry.satisfies_children:
        summary, artifacts = result_of(state, entry)
        parts.append(f"Its summary:\n{quoted(summary)}")
        parts.append("\n".join(f"File: {state.home.root}/{path}" for path in artifacts[:200]))
    return "\n\n".join(filter(None, parts))


def list_cards(state: HomeState, call: tools.Board) -> str:
    """Return the answer of the `board` tool."""
    board, wanted = state.board, (call.search or "").casefold()
    explainer = Explainer(board, state.now, None)
    listed = [
        entry
        for entry in sorted(board.cards.values(), key=lambda e: (e.status in FINISHED, e.rank))
        if entry.status is not Status.ARCHIVED and not entry.is_chat
        if wanted in f"{entry.id} {entry.card.title} {entry.card.body or ''}".casefold()
    ]
    done = [] if wanted else [each for each in listed if each.status is Status.DONE]
    listed = listed[: len(listed) - len(done)]
    rows = [
        f"{each.status}/{each.id}: {one_line(shown(each.card.title), 100)}"
        f" ({one_line(shown(explainer.why(each.id).cause), 200)})"
        for each in listed[:_MAX_LISTED]
    ]
    if len(listed) > _MAX_LISTED:
        rows.append(f"and {len(listed) - _MAX_LISTED:,} more; narrow it with `search`")
    if done:
        rows.append(f"{len(done):,} done, which `search` finds")
    return quoted("\n".join(rows)) or "There is no such card."


def _notify(state: HomeState, session_id: str, call: tools.Notify) -> str:
    """Post a worker's message to the operator, up to a limit for each card.

    Each message has a numbered key in the outbox, which is how they are counted.
    """
    entry, profile = _caller(state, session_id)
    if len(call.text) > _LONGEST_NOTICE:
        raise Refusal(f"that is over {_LONGEST_NOTICE:,} characters; put the rest in your summary")
    text = f"{profile}, on {entry.id}:\n{call.text}"
    for number in range(_MAX_NOTICES):
        key = f"notify {entry.first_id} {number}"
        notice = Notice(at=state.now, topic=Topic.AGENT, text=text, card=entry.id, key=key)
        if not outbox.is_known(state.home, notice):
            outbox.post(state.home, notice)
            return "It goes to the operator within their active hours."
    raise Refusal(f"a card may send {_MAX_NOTICES} messages; put the rest in your summary")


def _relay(home: Home, session_id: str, call: tools.Relay) -> str:
    """Run a pack's command for the worker, and return its output."""
    try:
        values = dict(json.loads(call.values))
    except (ValueError, TypeError):
        raise Refusal("`values` must be a JSON object") from None
    passed, output = pack_calls.run_task(
        home, call.command, values, session_id, pack_calls.WORKER_TIMEOUT
    )
    if not passed:
        raise Refusal(output.strip().removeprefix("hermit: "))
    return output


def _change_for_chat(
    draft: Draft, session_id: str, call: tools.Draft | tools.Flow | tools.Remind
) -> str:
    module, function = _CHAT_CHANGES[type(call)]
    return str(
        getattr(import_module(module), function)(draft, *_caller(draft.state, session_id), call)
    )


def _write_knowledge(draft: Draft, session_id: str, call: Writing) -> str:
    caller, profile = _caller(draft.state, session_id)
    return str(import_module(_KNOWLEDGE).write(draft, session_id, caller, profile, call))


def _comment(draft: Draft, session_id: str, call: tools.Comment) -> str:
    own, profile = _caller(draft.state, session_id)
    entry = take_card(draft, call.card or own.id, at_once=False)
    if sum(len(each.text or "") + 100 for each in entry.card.comments) > _MAX_COMMENT_CHARACTERS:
        raise Refusal(f"{entry.id} has no room for more comments; use a note or a file")
    cards.comment(draft, entry, call.text, profile, notify_worker=entry.id != own.id)
    return f"Commented on {entry.id}."


def _link(draft: Draft, session_id: str, call: tools.Link) -> str:
    own, profile = _caller(draft.state, session_id)
    entry = take_card(draft, call.card, at_once=False)
    parent = draft.state.entry(call.parent)
    if parent.id not in entry.card.parents:
        if obstacle := _link_obstacle_for_worker(draft.board, entry, parent, own):
            raise Refusal(f"{entry.id} cannot wait for {parent.id}: {obstacle}")
        event = Event(
            at=draft.now, event=EventType.LINKED, by=profile, text=f"waits for {parent.id}"
        )
        draft.log(entry, event, parents=(*entry.card.parents, parent.id))
    return f"{entry.id} waits for {parent.id}."


def _link_obstacle_for_worker(board: Board, entry: Entry, parent: Entry, own: Entry) -> str | None:
    if entry.id == own.id:
        return "it is your own card; block, and name the card to wait for"
    if entry.status not in (*WAITING, Status.TRIAGE):
        return f"it is in {entry.status}/, and only a card that has not started can be linked"
    if not may_delay(board, entry, own):
        root = lineage_under(own)[0]
        return f"it is not part of {root}, and does not wait for your card; comment on it instead"
    if parent.status in FINISHED and not parent.satisfies_children:
        return "that card was cancelled, and will never be done"
    return link_obstacle(board, entry.id, parent.id)


def _read_attachment(home: Home, session_id: str, call: tools.Attach) -> attachments.Attachment:
    with Index(home) as index:
        state = read_home(index)
    entry, name = _caller(state, session_id)
    workspace, profile = state.board.live[session_id].workspace, state.board.profiles.get(name)
    if workspace is None or profile is None:
        raise Refusal(f"the profile {name} is gone or unreadable; try again later")
    return attachments.read_for_worker(state, entry, call.path, workspace, profile)


def _attach(
    draft: Draft, session_id: str, call: tools.Attach, attachment: attachments.Attachment
) -> str:
    own, profile = _caller(draft.state, session_id)
    entry = take_card(draft, call.card or own.id, at_once=False)
    if entry.is_chat:
        raise Refusal("a conversation keeps no files; give the `card` that is to get this one")
    entry, path = attachments.attach(
        draft, entry, attachment, profile, notify_worker=entry.id != own.id
    )
    # Counted afterwards, since the same file again adds nothing.
    made = sum(each.event is EventType.ATTACHED and each.by != OPERATOR for each in entry.card.log)
    if made > _MAX_ATTACHMENTS:
        cause = f"workers have attached {_MAX_ATTACHMENTS} files to {entry.id}"
        raise Refusal(f"{cause}, which is the limit; name the file in your summary instead")
    return f"Attached to {entry.id} as {draft.home.root}/{path}"


def _create(draft: Draft, session_id: str, call: tools.Create) -> str:
    """Create a card for a worker, and hold it in triage/ if it needs the operator's approval."""
    origin, creator = _caller(draft.state, session_id)
    if existing := cards.find_by_key(draft, call.key):
        return _creation_reply(existing)
    ancestry = lineage_under(origin)
    _check_creation_limits(draft, origin)
    profile = draft.board.profiles.get(creator)
    passes_on = not call.run and profile is not None and profile.kind is not WorkerKind.SHELL
    card = Card(
        title=call.title,
        body=call.body,
        assignee=call.assignee or (creator if passes_on else None),
        run=call.run,
        parents=cards.find_parents(draft, call.parents),
        priority=call.priority,
        project=call.project,
        workspace=call.workspace,
        verify=call.verify,
        key=call.key,
    )
    cards.require_project(draft, card.project)
    card = inheriting(draft.board, card, origin)
    reason = needs_approval(draft.board, card, origin, creator)
    status = Status.TRIAGE if reason else Status.TODO
    entry = cards.create(draft, card, status, creator, "/".join(ancestry))
    return _creation_reply(holds.hold(draft, entry, reason) if reason else entry)


def _creation_reply(entry: Entry) -> str:
    """Return the new card's id, and on a second line why it is held, if it is."""
    arrival = entry.tally.arrival
    if arrival is None or arrival.event is not EventType.NEEDS_APPROVAL:
        return entry.id
    return f"{entry.id}\nIt waits in triage/ for the operator's approval: {arrival.text}."


def _check_creation_limits(draft: Draft, origin: Entry) -> None:
    config, ancestry = draft.board.config, lineage_under(origin)
    draft.state.cards.load(draft.state.cards.ids)
    if cards_left_under(draft.board, origin):
        return
    most = config.max_created_cards
    cause = f"workers have created {most} cards under {ancestry[0]} (max_created_cards)"
    if len(ancestry) > config.max_created_depth:
        cause = f"cards by workers may be {config.max_created_depth} deep (max_created_depth)"
    raise Refusal(f"{cause}; do the work in this card, or block")
