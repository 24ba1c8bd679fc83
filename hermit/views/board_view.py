"""Formats the board for `hermit board.show`.

Whatever needs the operator comes first, and then the folders in order of importance.
"""

from collections.abc import Iterable
from dataclasses import asdict

from hermit.model.board import Board
from hermit.model.cards.card import Entry
from hermit.model.cards.events import FINISHED, Status
from hermit.model.errors import Problem, Refusal
from hermit.model.fields.field_types import Json
from hermit.model.fields.records import record
from hermit.model.fields.time_format import format_time, local_time, rough_duration
from hermit.model.rules.waiting import WaitReason
from hermit.model.rules.why import Why
from hermit.model.text import counted, one_line
from hermit.store.local import sync_state
from hermit.system.terminal import Terminal, cells, fit, shorten
from hermit.views.notice_view import newest_lines
from hermit.views.overview import Overview
from hermit.views.run_view import run_line

_SCREEN_LINES = 24
_INDENT = " " * 6
_ORDER = (
    *(Status.RUNNING, Status.READY, Status.SCHEDULED, Status.TODO, Status.BLOCKED),
    *(Status.REVIEW, Status.TRIAGE, Status.DONE, Status.ARCHIVED),
)
# Reasons that are not repeated under each card, as the heading or the folder already shows them.
SAID_ABOVE = {
    *("no_watcher", "git_busy", "watcher_trouble", "watcher_hung"),
    *("ready", "triage", "completed", "running"),
    *(WaitReason.PAUSED, WaitReason.OTHER_DISPATCHER, WaitReason.AT_CAPACITY),
    *(WaitReason.PROFILE_HALTED, WaitReason.RATE_LIMITED),
}


@record
class CardFilter:
    """The criteria that choose which cards a listing shows."""

    statuses: tuple[Status, ...] = ()
    assignee: str | None = None
    project: str | None = None
    tags: tuple[str, ...] = ()
    search: str | None = None
    archived: bool = False
    chat: bool = False  # also include the cards that are turns of a conversation

    @property
    def covers_archived(self) -> bool:
        """Return whether archived cards count. A search covers them, unless it names folders."""
        searches_all = bool(self.search) and not self.statuses
        return self.archived or Status.ARCHIVED in self.statuses or searches_all

    @property
    def is_narrowed(self) -> bool:
        return bool(self.statuses or self.assignee or self.project or self.tags or self.search)

    def admits(self, board: Board, entry: Entry) -> bool:
        """Return whether a card meets all the criteria."""
        card = entry.card
        if entry.status is Status.ARCHIVED and not self.covers_archived:
            return False
        if not (self.chat or self.archived) and entry.is_chat:
            return False
        if self.statuses and entry.status not in self.statuses:
            return False
        if self.assignee and board.assignee(card) != self.assignee.lower():
            return False
        if self.project and board.project_name(card) != self.project.lower():
            return False
        if self.tags and not {t.lower() for t in self.tags} <= {t.lower() for t in card.tags}:
            return False
        return not self.search or _has_words(entry, self.search)


def _has_words(entry: Entry, search: str) -> bool:
    """Return whether each word is in a card's id, title, body or tags, in any order."""
    card = entry.card
    tags = (f"#{tag}" for tag in card.tags)
    text = "\n".join([entry.id, card.title, card.body or "", *tags]).casefold()
    return all(word in text for word in search.casefold().split())


def selected(board: Board, selection: CardFilter) -> dict[Status, list[Entry]]:
    """Return the cards that match a filter, grouped by status.

    Open cards come in the order in which they start, and finished ones newest first.
    """
    if selection.project and selection.project.lower() not in board.projects:
        raise Refusal(board.projects.unknown(selection.project.lower()))
    groups: dict[Status, list[Entry]] = {status: [] for status in _ORDER}
    for entry in board.cards.values():
        if selection.admits(board, entry):
            groups[entry.status].append(entry)
    for status, entries in groups.items():
        entries.sort(key=_newest_first if status in FINISHED else lambda entry: entry.rank)
    return groups


def _newest_first(entry: Entry) -> tuple[int, float, str]:
    arrival = entry.tally.arrival
    return 0, -arrival.at.timestamp() if arrival else float("-inf"), entry.id


def board_json(overview: Overview, selection: CardFilter) -> Json:
    """Return the matching cards, and the home's problems, holds and sync state, as JSON."""
    board = overview.board
    entries = (entry for group in selected(board, selection).values() for entry in group)
    return {
        "home": board.root,
        "watcher": {"running": None if overview.past else overview.watcher is not None},
        "at": format_time(overview.now),
        "commit": overview.state.snapshot.head.commit,
        "cards": [card_row(board, entry) for entry in entries],
        "problems": [asdict(problem) for problem in overview.problems()],
        "holds": [why_json(hold) for hold in overview.holds()],
        "sync": sync_json(overview),
    }


def sync_json(overview: Overview) -> Json:
    """Return which clone dispatches, and when this clone last synced, as JSON."""
    synced_at = sync_state.stored(overview.state.home).synced_at
    return {
        "other_dispatcher": overview.board.other_dispatcher,
        "awaits_handover": overview.board.awaits_handover,
        "synced_at": synced_at and format_time(synced_at),
    }


def card_row(board: Board, entry: Entry) -> Json:
    """Return the fields of a card that a listing shows, as JSON."""
    card = entry.card
    return {
        "id": entry.id,
        "title": card.title,
        "status": entry.status,
        "assignee": board.assignee(card),
        "project": board.project_name(card),
        "pull_request": entry.tally.pull_request,
        "flow_run": entry.flow_run,
        "priority": card.priority,
        "parents": card.parents,
        "tags": card.tags,
        "path": entry.path,
    }


def why_json(why: Why) -> Json:
    """Return the reason why a card or the home waits, with its fix, as JSON."""
    powers = {"powers": dict(why.powers)} if why.powers else {}
    return {"code": why.code, "cause": why.cause, "fix": why.fix, **powers}


def heading_lines(overview: Overview, terminal: Terminal) -> list[str]:
    """Return the top of the board: the home's path, its watcher, its workers and its holds."""
    board, home = overview.board, overview.board.root
    if home.startswith(board.user_home + "/"):
        home = "~" + home.removeprefix(board.user_home)
    state = "watcher running" if overview.watcher else "no watcher"
    if overview.past:
        commit = overview.state.snapshot.head.commit or ""
        state = f"as it was at {local_time(overview.now, board.config.zone)} ({commit[:7]})"
    busy = sum(not session.is_chat for session in board.live.values())
    workers = f"{busy} of {counted(board.config.max_workers, 'worker')} busy"
    lines = [terminal.paint(x, "bold") for x in terminal.wrap(f"{home} · {state} · {workers}")]
    for hold in overview.holds():
        if hold.code == "no_watcher" and board.other_dispatcher:
            continue  # the other clone's watcher moves the cards
        if hold.code == "no_watcher":
            told = f"No watcher is running, so nothing moves. Start it: {hold.fix}"
            lines += [terminal.paint(line, "yellow") for line in terminal.wrap(told)]
        else:
            lines += [terminal.paint(x, "yellow") for x in terminal.wrap(f"! {hold.cause}", most=4)]
            lines += terminal.fix(hold.fix, "  ")
    return lines


def paragraphs(parts: Iterable[list[str]]) -> list[str]:
    """Join groups of lines with a blank line between them, leaving out empty groups."""
    return [line for part in parts if part for line in ("", *part)][1:]


class BoardText:
    """Renders the board as lines for a terminal.

    `limit` is how many cards each section shows, and 0 shows all.
    """

    def __init__(self, overview: Overview, terminal: Terminal, limit: int) -> None:
        self._overview, self._board = overview, overview.board
        self._terminal, self._limit = terminal, limit or None

    def lines(self, selection: CardFilter) -> list[str]:
        """Return the heading, the problems, the cards that need the operator, and each folder."""
        overview = self._overview
        groups = selected(self._board, selection)
        problems, waiting = overview.problems(), overview.needing_operator(groups)
        parts = [self._problems(problems), self._needs_you(waiting)]
        if not selection.is_narrowed:
            parts += [newest_lines(overview.notices(), self._terminal), self._runs()]
        shown_above = {entry.id for entry, _ in waiting}
        for status, entries in groups.items():
            parts.append(self._folder(status, [e for e in entries if e.id not in shown_above]))

        if selection.is_narrowed and not any(groups.values()):
            parts.append(["No card fits those filters."])
        elif not any(parts):
            parts.append(self._nothing_open())
        lines = paragraphs([heading_lines(overview, self._terminal), *parts])
        if len(lines) < _SCREEN_LINES:
            return lines
        # The top has scrolled away by now, so end with a summary of it.
        told = [counted(sum(map(len, groups.values())), "card")]
        told += [f"{len(waiting):,} for you"] * bool(waiting)
        told += [counted(len(problems), "problem")] * bool(problems)
        told += dict.fromkeys(hold.code.replace("_", " ") for hold in overview.holds())
        ending = self._terminal.wrap(" · ".join(told))
        return [*lines, "", *(self._terminal.paint(line, "bold") for line in ending)]

    def _nothing_open(self) -> list[str]:
        board = self._overview.board
        if board.cards or board.broken_cards or self._overview.state.cards.unread_count:
            return ["Every card is archived; --all shows them."]
        return ['No cards yet. Add one: hermit card.add "Say hello" --run "echo hello"']

    def _part(self, name: str, count: int, style: str, lines: list[str], more: str) -> list[str]:
        paint, left = self._terminal.paint, count - (self._limit or count)
        rest = [paint(f"  … {left:,} more: {more}", "dim")] if left > 0 else []
        return [paint(f"{name} ({count:,})", style), *lines, *rest] if count else []

    def _problems(self, problems: list[Problem]) -> list[str]:
        lines = []
        for problem in problems[: self._limit]:
            lines.append(f"  {one_line(problem.path)}:{problem.line}")
            lines += self._terminal.wrap(problem.message, _INDENT, most=4)
        return self._part("PROBLEMS", len(problems), "red", lines, "hermit board.check")

    def _needs_you(self, waiting: list[tuple[Entry, Why]]) -> list[str]:
        terminal, shown, lines = self._terminal, waiting[: self._limit], []
        rows = self._rows([(entry, entry.status) for entry, _ in shown])
        for row, (_, why) in zip(rows, shown, strict=True):
            lines += [row, *terminal.wrap(why.cause, _INDENT, most=4)]
            lines += terminal.fix(why.fix, _INDENT)
        return self._part("NEEDS YOU", len(waiting), "yellow", lines, "add --limit 0")

    def _runs(self) -> list[str]:
        """Return a line for each run of a flow that is not finished."""
        unfinished = [run for run in self._overview.state.current_runs() if run.unfinished]
        texts = (run_line(run, self._overview.now) for run in unfinished[: self._limit])
        lines = [line for text in texts for line in self._terminal.wrap(text, "  ")]
        return self._part("FLOWS", len(unfinished), "bold", lines, "hermit flow.runs")

    def _folder(self, status: Status, entries: list[Entry]) -> list[str]:
        shown, lines = entries[: self._limit], []
        rows = self._rows([(entry, self._priority_and_assignee(entry)) for entry in shown])
        for row, entry in zip(rows, shown, strict=True):
            lines += [row, *self._remark(entry)]
        return self._part(status.upper(), len(entries), "bold", lines, "add --limit 0")

    def _priority_and_assignee(self, entry: Entry) -> str:
        priority = entry.card.priority if entry.status not in FINISHED else 0
        name = one_line(self._board.assignee(entry.card), 12)
        return f"p{priority} {name}" if priority else name

    def _rows(self, cards: list[tuple[Entry, str]]) -> list[str]:
        """Return a row for each card: its id, its title, a label and its time in the folder."""
        terminal = self._terminal
        ids = [shorten(entry.id, min(terminal.width * 3 // 8, 60)) for entry, _ in cards]
        facts = [f"{word} {self._age(entry):>4}" for entry, word in cards]
        id_width = max(map(cells, ids), default=0)
        rows = []
        for (entry, _), id, fact in zip(cards, ids, facts, strict=True):
            title = entry.card.title + "".join(f" #{tag}" for tag in entry.card.tags)
            title_width = max(terminal.width - id_width - cells(fact) - 6, 1)
            columns = (fit(id, id_width), fit(title, title_width), terminal.paint(fact, "dim"))
            rows.append("  " + "  ".join(columns))
        return rows

    def _age(self, entry: Entry) -> str:
        arrival = entry.tally.arrival
        return rough_duration(self._overview.now - arrival.at) if arrival else "new"

    def _remark(self, entry: Entry) -> list[str]:
        """Return the lines under a card's row, which give its progress or why it waits."""
        why, now = self._overview.why(entry.id), self._overview.now
        session = self._board.live.get(entry.session or "")
        edit = self._board.card_edits.get(entry.id)
        texts = []
        if why.code == WaitReason.PROBLEM:
            texts.append("held by a problem, above")
        elif session and session.outcome:
            texts.append(f"its worker has ended: {session.outcome}")
        elif session and session.progress:
            texts.append(session.progress[-1])
        elif why.code not in SAID_ABOVE:
            texts.append(why.cause)
        if why.code != WaitReason.SETTLING and edit and edit.takes_at and edit.takes_at > now:
            texts.append(f"just saved; settles in {rough_duration(edit.takes_at - now)}")
        lines = (line for text in texts for line in self._terminal.wrap(text, _INDENT, most=2))
        return [self._terminal.paint(line, "dim") for line in lines]
