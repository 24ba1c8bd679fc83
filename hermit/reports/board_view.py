"""The board: whatever needs the operator first, then the rest in the order in which it matters."""

from dataclasses import asdict, dataclass

from hermit.model.board import Board
from hermit.model.card import Entry
from hermit.model.errors import Problem
from hermit.model.events import FINISHED, Status
from hermit.model.forms import Json
from hermit.model.spelling import roughly
from hermit.model.text import counted, one_line
from hermit.model.waiting import Reason
from hermit.model.why import NOTHING, Why
from hermit.reports.overview import Overview
from hermit.reports.terminal import Terminal

_ORDER = (
    *(Status.RUNNING, Status.READY, Status.SCHEDULED, Status.TODO, Status.BLOCKED),
    *(Status.REVIEW, Status.TRIAGE, Status.DONE, Status.ARCHIVED),
)
# The top of the board says these once, for every card.
_SAID_ABOVE = {
    *("no_watcher", "git_busy", "watcher_trouble", "ready", "triage", "completed", "running"),
    *(Reason.PAUSED, Reason.OTHER_DISPATCHER, Reason.AT_CAPACITY),
}


@dataclass(frozen=True, kw_only=True)
class Selection:
    statuses: tuple[Status, ...] = ()
    assignee: str | None = None
    tags: tuple[str, ...] = ()
    search: str | None = None
    archived: bool = False

    @property
    def covers_archived(self) -> bool:
        return self.archived or Status.ARCHIVED in self.statuses

    @property
    def is_narrowed(self) -> bool:
        return bool(self.statuses or self.assignee or self.tags or self.search)

    def admits(self, board: Board, entry: Entry) -> bool:
        card = entry.card
        if entry.status is Status.ARCHIVED and not self.covers_archived:
            return False
        if self.statuses and entry.status not in self.statuses:
            return False
        if self.assignee and board.assignee(card) != self.assignee.lower():
            return False
        if self.tags and not {t.lower() for t in self.tags} <= {t.lower() for t in card.tags}:
            return False
        text = f"{entry.id}\n{card.title}\n{card.body or ''}" if self.search else ""
        return (self.search or "").casefold() in text.casefold()


def selected(board: Board, selection: Selection) -> dict[Status, list[Entry]]:
    """By folder. Open cards come in the order in which they start, finished ones newest first."""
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


def board_json(overview: Overview, selection: Selection) -> Json:
    board = overview.board
    entries = (entry for group in selected(board, selection).values() for entry in group)
    return {
        "home": board.root,
        "watcher": {"running": overview.watcher is not None},
        "cards": [card_row(board, entry) for entry in entries],
        "problems": [asdict(problem) for problem in overview.problems()],
        "holds": [why_json(hold) for hold in overview.holds()],
    }


def card_row(board: Board, entry: Entry) -> Json:
    card = entry.card
    return {
        "id": entry.id,
        "title": card.title,
        "status": entry.status,
        "assignee": board.assignee(card),
        "priority": card.priority,
        "parents": card.parents,
        "tags": card.tags,
        "path": entry.path,
    }


def why_json(why: Why) -> Json:
    return {"code": why.code, "cause": why.cause, "fix": why.fix}


class BoardText:
    """`limit` is how many cards each part shows, and 0 shows all."""

    def __init__(self, overview: Overview, terminal: Terminal, limit: int) -> None:
        self._overview, self._board = overview, overview.board
        self._terminal, self._limit = terminal, limit or None

    def lines(self, selection: Selection) -> list[str]:
        groups = selected(self._board, selection)
        problems = self._overview.problems()
        parts = [self._heading(), self._problems(problems), self._needs_you(groups)]
        parts += self._folders(groups)
        if len(list(filter(None, parts))) == 1:
            empty = 'No cards yet. Add one: hermit card.add "Say hello" --run "echo hello"'
            parts.append(["No card fits those filters." if selection.is_narrowed else empty])
        return [line for part in parts if part for line in ("", *part)][1:]

    def _heading(self) -> list[str]:
        board, terminal = self._board, self._terminal
        state = "watcher running" if self._overview.watcher else "no watcher"
        workers = f"{len(board.live)} of {counted(board.config.max_workers, 'worker')} busy"
        home = board.root
        if home.startswith(board.user_home + "/"):
            home = "~" + home.removeprefix(board.user_home)
        lines = [terminal.paint(x, "bold") for x in terminal.wrap(f"{home} · {state} · {workers}")]
        for hold in self._overview.holds():
            if hold.code == "no_watcher":
                told = [f"No watcher is running, so nothing moves. Start it: {hold.fix}"]
            else:
                told = [*terminal.wrap(f"! {hold.cause}", most=4), f"  → {hold.fix}"]
            lines += [terminal.paint(line, "yellow") for line in told]
        return lines

    def _title(self, name: str, count: int, style: str = "bold") -> str:
        return self._terminal.paint(f"{name} ({count:,})", style)

    def _more(self, count: int, command: str) -> list[str]:
        left = count - (self._limit or count)
        return [self._terminal.paint(f"  … {left:,} more: hermit {command}", "dim")] * (left > 0)

    def _problems(self, problems: list[Problem]) -> list[str]:
        if not problems:
            return []
        lines = [self._title("PROBLEMS", len(problems), "red")]
        for problem in problems[: self._limit]:
            lines.append(f"  {one_line(problem.path)}:{problem.line}")
            lines += self._terminal.wrap(problem.message, "      ", most=4)
        return lines + self._more(len(problems), "board.check")

    def _needs_you(self, groups: dict[Status, list[Entry]]) -> list[str]:
        """Takes its cards out of their folders' lists, so that each is shown once."""
        overview, terminal = self._overview, self._terminal
        waiting = [
            (entry, why)
            for status in (Status.BLOCKED, Status.REVIEW, Status.TRIAGE, Status.TODO, Status.READY)
            for entry in groups[status]
            if entry.id not in overview.card_problems
            and (why := overview.why(entry.id)).needs_operator
        ]
        if not waiting:
            return []
        taken = {entry.id for entry, _ in waiting}
        for entries in groups.values():
            entries[:] = [entry for entry in entries if entry.id not in taken]
        shown = waiting[: self._limit]
        rows = terminal.table([(e.id, e.status, e.card.title) for e, _ in shown], "  ")
        lines = [self._title("NEEDS YOU", len(waiting), "yellow")]
        for row, (_, why) in zip(rows, shown, strict=True):
            lines += [row, *terminal.wrap(why.cause, "      ", most=4)]
            lines += [terminal.paint(x, "cyan") for x in terminal.wrap(f"→ {why.fix}", "      ")]
        return lines + self._more(len(waiting), "board.show --limit 0")

    def _folders(self, groups: dict[Status, list[Entry]]) -> list[list[str]]:
        shown = [entry for entries in groups.values() for entry in entries[: self._limit]]
        table = self._terminal.table([self._row(entry) for entry in shown], "  ")
        rows = dict(zip((entry.id for entry in shown), table, strict=True))
        parts = []
        for status, entries in groups.items():
            lines = [self._title(status.upper(), len(entries))] if entries else []
            for entry in entries[: self._limit]:
                lines += [rows[entry.id], *self._remark(entry)]
            parts.append(
                lines + self._more(len(entries), f"board.show --status {status} --limit 0")
            )
        return parts

    def _row(self, entry: Entry) -> tuple[str, ...]:
        card, arrival = entry.card, entry.tally.arrival
        age = roughly(self._overview.now - arrival.at) if arrival else "new"
        priority = f"p{card.priority}" if card.priority else ""
        tags = "".join(f" #{tag}" for tag in card.tags)
        return entry.id, one_line(self._board.assignee(card), 12), age, priority, card.title + tags

    def _remark(self, entry: Entry) -> list[str]:
        why = self._overview.why(entry.id)
        session = self._board.live.get(entry.session or "")
        edit = self._board.card_edits.get(entry.id)
        text = None if why.code in _SAID_ABOVE else why.cause
        if why.code == Reason.PROBLEM:
            text = "held by a problem, above"
        elif text is None and edit and edit.takes_at and edit.takes_at > self._overview.now:
            text = f"just saved; taken in {roughly(edit.takes_at - self._overview.now)}"
        elif session and session.progress and why.fix != NOTHING:
            text = session.progress[-1]
        lines = self._terminal.wrap(text, "      ", most=2) if text else []
        return [self._terminal.paint(line, "dim") for line in lines]
