"""Lets the operator take over an agent's conversation, with `hermit session.attach`."""

import os
import shlex
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from hermit.actions.cards import moves
from hermit.actions.commands import change
from hermit.actions.intake.intake import take_card
from hermit.agents.base import adapter_for
from hermit.dispatch import opening
from hermit.model.board import Board
from hermit.model.cards.branches import branch_of
from hermit.model.cards.card import Entry
from hermit.model.cards.events import FINISHED, OPERATOR, QUEUED, Event, EventType, Stage, Status
from hermit.model.errors import Refusal
from hermit.model.ids import new_session_id
from hermit.model.money.prices import StatedPrices
from hermit.model.sessions.session import Session
from hermit.model.settings.agents import AgentName
from hermit.projects.worktrees.own_work import UnlandedWork
from hermit.projects.worktrees.saving import latest_tip
from hermit.projects.worktrees.worktree import lock_of
from hermit.store.home import Home
from hermit.store.local import attached_sessions
from hermit.store.scan.home_state import HomeState
from hermit.store.scan.index import Index
from hermit.store.transaction.draft import Draft
from hermit.store.transaction.transaction import clock, read_home
from hermit.supervisor import processes
from hermit.supervisor.run_folder import Run
from hermit.system.locks import locked
from hermit.views.session_view import find_session, session_ids
from hermit.workers import environment, invocation
from hermit.workers.secrets import code_redactor
from hermit.workers.worktrees import repository_of, worktree_of

_POLL = 0.05


class AttachCommand(NamedTuple):
    """The command that opens an agent's conversation, with its environment and directory."""

    command: list[str]
    env: dict[str, str]
    workspace: str
    agent: AgentName
    prices: StatedPrices | None


def session_named(state: HomeState, typed: str) -> Session:
    """Return the session that `typed` names, or for a card, the last with a conversation."""
    if not state.cards.has(typed) and any(typed.lower() in id for id in session_ids(state)):
        return find_session(state, typed)
    entry = state.entry(typed)
    sessions = [each for each in state.sessions_of(entry) if each.stage is Stage.WORK]
    if not sessions:
        fix = f"see `hermit card.why {shlex.quote(entry.id)}`"
        raise Refusal(f"{entry.id} {entry.why_no_session}; {fix}")
    usable = (each for each in reversed(sessions) if each.conversation or not each.outcome)
    return next(usable, sessions[-1])


def restore_workspace(state: HomeState, session: Session) -> None:
    """Make a finished card's workspace again, so that the CLI finds its conversation there."""
    state.cards.load([session.card])
    entry = _card_of(state.board, session)
    is_gone = session.conversation and session.workspace and not os.path.isdir(session.workspace)
    if is_gone and entry and entry.status in FINISHED and not session.is_chat:
        with opening.opened(state, entry):
            pass


def attach_command_for(
    state: HomeState, session: Session, *, remote: bool = False
) -> AttachCommand:
    """Return the command that opens a session's conversation in the operator's terminal.

    With `remote`, the CLI also offers the conversation to the user's other devices.

    Raises `Refusal` if the conversation cannot be opened, so call this before stopping the worker.
    """
    profile = state.board.profiles.get(session.profile)
    if profile is None:
        cause = f"the profile {session.profile} is gone, or cannot be read"
        raise Refusal(f"{cause}; restore it, or see `hermit board.check`")
    log = f"`hermit card.log {shlex.quote(session.card)}` shows its output"
    if not profile.agent_name:
        raise Refusal(f"{session.id} is not an agent's: its kind is {profile.kind}; {log}")
    adapter = adapter_for(profile.agent_name)
    if remote and not adapter.remote_arguments:
        raise Refusal(f"{adapter.title} has no remote control; leave out --remote")
    if not adapter.attach_arguments:
        fix = f"`hermit card.block {shlex.quote(session.card)}` stops it, and {log}"
        raise Refusal(f"an ACP agent's conversation cannot be opened in a terminal; {fix}")
    if session.id in state.board.live and not state.home.runs.of(session.id).folder.exists():
        raise Refusal(f"{session.id} runs in another clone; attach to it there")
    if session.node or profile.cluster:
        fix = f"`hermit card.block {shlex.quote(session.card)}` stops it and brings its work here"
        raise Refusal(f"a conversation on a cluster's node cannot be opened here; {fix}")
    if session.conversation is None:
        if session.outcome is None:
            raise Refusal(f"{session.id} has no conversation yet; try again in a moment")
        raise Refusal(f"{session.id} ended before it had a conversation; {log}")
    if not (session.workspace and os.path.isdir(session.workspace)):
        cause = f"the workspace of {session.id}, {session.workspace}, is gone"
        raise Refusal(f"{cause}; `hermit session.show {session.id}` says what it left")
    _refuse_if_in_use(state.board, session)

    secrets, _ = environment.read_secrets(state.home)
    env = {**os.environ, **environment.worker_environment(state.home, profile, secrets)}
    try:
        invocation.check_program(session.profile, profile, env["PATH"])
    except Refusal as refusal:
        raise Refusal(str(refusal).replace("the watcher's PATH", "this shell's PATH")) from None
    command = invocation.interactive_command(profile, session.conversation)
    command += adapter.remote_arguments if remote else ()
    return AttachCommand(command, env, session.workspace, profile.agent_name, profile.prices)


def _refuse_if_in_use(board: Board, session: Session) -> None:
    entry = _card_of(board, session)
    for other in board.live.values():
        if other.id == session.id or other.outcome:
            continue
        if entry and other.id in entry.card.sessions:
            cause = f"{entry.id} is running again"
            raise Refusal(f"{cause}; take that over with `hermit session.attach {other.id}`")
        if other.workspace == session.workspace:
            fix = f"wait for it, or `hermit card.block {shlex.quote(other.card)}`"
            raise Refusal(f"{other.card} is working in {session.workspace}; {fix}")


def _card_of(board: Board, session: Session) -> Entry | None:
    return next((each for each in board.cards.values() if session.id in each.card.sessions), None)


def hold(draft: Draft, session: Session) -> Entry | None:
    """Block the session's card, which ends its worker, and return the card.

    A card that would not start by itself stays where it is.
    """
    _refuse_if_in_use(draft.board, session)  # again, now that nothing can be claimed
    entry = _card_of(draft.board, session)
    if entry is None or entry.status not in QUEUED:
        return entry
    reason = f"you took over its session; {_next_commands(entry.id)}"
    return moves.block(draft, entry.id, reason)


def _next_commands(card: str) -> str:
    id = shlex.quote(card)
    return f"`hermit card.unblock {id}` gives it back, and `hermit card.complete {id}` ends it"


def wait_until_gone(run: Run) -> None:
    """Stop a session's supervisor, and wait until all of the session's processes have ended.

    Leftover processes are killed here, since there may be no watcher to clean up after a supervisor
    that died.
    """
    run.ask_to_stop("the operator took it over")
    while run.is_alive:
        time.sleep(_POLL)
    while left := processes.marked(run):
        processes.send(left, signal.SIGKILL)
        time.sleep(_POLL)


def run_attached(conversation: AttachCommand) -> int:
    """Run the agent's CLI in this terminal, and return its exit status."""
    return opening.run_in_terminal(conversation.command, conversation.workspace, conversation.env)


@contextmanager
def cost_counted(home: Home, session: Session, conversation: AttachCommand) -> Iterator[None]:
    """Count what the conversation costs during the block towards the home's caps.

    The cost is counted however the block is left.
    """
    with Index(home) as index:
        state = read_home(index)
    zone, since = state.board.config.zone, clock()
    attached_sessions.settle(home, zone, own=session.id)  # or an earlier one would count this too
    folder = adapter_for(conversation.agent).own_folder(conversation.env)
    assert folder
    env = {folder.variable: os.path.join(conversation.workspace, folder.path)}
    session = replace(state.session(session.id) or session, started_at=since)
    attached_sessions.note_start(
        home, new_session_id(since), session, conversation.agent, conversation.prices, env
    )
    try:
        yield
    finally:
        attached_sessions.settle(home, zone, own=session.id)


@contextmanager
def worktree_held(home: Home, session: Session) -> Iterator[None]:
    """Lock the session's worktree during the block, and then save its work to the branch.

    While the worktree is locked, nothing lands from it or removes it.
    """
    with Index(home) as index:
        state = read_home(index)
    state.cards.load([session.card])
    entry = _card_of(state.board, session)
    if entry is None or session.branch is None:
        yield
        return
    folder, branch = worktree_of(home, entry), branch_of(entry)
    busy = Refusal(f"the worktree {folder} is in use; see `hermit card.why {entry.id}`")
    with locked(lock_of(folder), 10.0, busy=busy, waiting_for="whatever uses the worktree"):
        yield
        project = repository_of(state, entry)[0]
        base = session.base or "HEAD"
        tip = latest_tip(project, branch, folder, code_redactor(state, entry), base)
    if tip and UnlandedWork(project, branch, base, tip).commits:
        change(home, partial(_note_branch, session, branch.name))


def _note_branch(session: Session, name: str, draft: Draft) -> None:
    """Log the branch on the card, so that it can land even if its worker changed nothing."""
    entry = _card_of(draft.board, session)
    if entry and not entry.is_unlanded:
        entry, text = take_card(draft, entry.id), f"its branch, in {session.id}"
        draft.log(
            entry, Event(at=draft.now, event=EventType.EDITED, by=OPERATOR, branch=name, text=text)
        )


def next_steps(board: Board, session: Session) -> list[str]:
    """Return the lines that tell the operator what to do with the card after a takeover."""
    entry = _card_of(board, session)
    lines = [f"The work is in {session.workspace}."]
    if entry is None or entry.status in FINISHED:
        return lines
    id = shlex.quote(entry.id)
    if entry.status is not Status.BLOCKED:
        return [*lines, f"{entry.id} is in {entry.status}/; see `hermit card.why {id}`."]
    return [
        *lines,
        f"{entry.id} stays in blocked/ until you say how to go on:",
        f'  hermit card.unblock {id} --reply "WHAT IS LEFT"     a new worker goes on',
        f'  hermit card.complete {id} --summary "WHAT YOU DID"  it is done',
    ]
