"""Builds the part of a brief that asks for a structured answer, such as a verdict or a plan."""

from hermit.model.board import Board
from hermit.model.cards.card import WORKTREE, Card
from hermit.model.cards.events import HUMAN
from hermit.model.cards.workspace_settings import LandingMethod
from hermit.model.sessions.answers import AnswerType, ExpectedAnswer
from hermit.model.text import one_line

REVIEW = """\
Another worker has completed the card below, and you are its reviewer. Judge what is in your
directory against what the card asks, and against its goal if it has one. Do not take the worker's
word for anything that you can check. Change nothing: say what must change."""

_PROJECTS = """\
A card works on one project, and this card's is {own}. The projects are:

{projects}

For work on another project, add its name to that piece as `"project"`. You cannot see the others
from here, so say in the piece's body what it must achieve, and not how. Such a piece lands by
itself. If it comes after a piece of another project, it reads that piece's summary and diff."""

_EXAMPLES = {
    AnswerType.VERDICT: '{"passed": false, "reasons": "what you checked, and what must change"}',
    AnswerType.SPEC: '{"goal": "...", "acceptance": ["...", "..."], "exclusions": ["..."]}',
    AnswerType.ALERTS: '{"alerts": [{"name": "disk-full", "text": "..."}]}',
    AnswerType.SUGGESTIONS: '{"suggestions": [{"title": "...", "body": "..."}]}',
    AnswerType.WATCH: (
        '{"name": "disk", "title": "...", "poll": "COMMAND", "every": "5m", "match": "REGEX",\n'
        ' "makes": "notice"}'
    ),
    AnswerType.CANDIDATES: (
        '{"candidates": [{"title": "...", "category": "bug", "problem": "...",\n'
        '  "evidence": [{"session": "ID", "quote": "..."}], "guidance": "...",\n'
        '  "signal": {"measure": "error", "error": "WORDS", "sessions": 5}}]}'
    ),
    AnswerType.RULING: '{"shows_pattern": false, "reasons": "..."}',
    AnswerType.TRIAGE: (
        '{"recurs": true, "has_consequence": true, "is_concrete": true, "is_new": false,\n'
        ' "loses_nothing": true, "reasons": "..."}'
    ),
    AnswerType.PIECES: (
        '{"pieces": [{"name": "a", "title": "...", "body": "...", "assignee": "PROFILE"},\n'
        '            {"name": "b", "title": "...", "body": "...", "after": ["a"]}]}'
    ),
    AnswerType.SWARM: (
        '{"workers": [{"title": "...", "body": "...", "assignee": "PROFILE"}],\n'
        ' "verifier": {"title": "...", "body": "what to check", "assignee": "PROFILE"}}'
    ),
}


def answer_text(board: Board, card: Card, asked: ExpectedAnswer, *, is_agent: bool) -> str:
    """Return the brief's request for an answer in JSON, with an example of its form."""
    how = "Give `complete` an `answer`" if is_agent else "Give `worker.complete` an `--answer`"
    parts = [f"{how} in JSON, of this form:", _EXAMPLES[asked.shape]]
    if asked.assignees:
        parts.append(
            f"Code makes the cards from it, at most {asked.most_cards}, so create none yourself. "
            "Give each to the profile whose description fits it best:"
        )
        parts.append("\n".join(_assignee(board, name) for name in asked.assignees[:60]))
    if len(asked.projects) > 1:
        projects = "\n".join(_project(board, name) for name in asked.projects[:60])
        parts.append(_PROJECTS.format(own=board.project_key(card) or "none", projects=projects))
    return "\n\n".join(parts)


def _assignee(board: Board, name: str) -> str:
    if name == HUMAN:
        return f"- {name}: the operator. Whatever comes after it waits until they have time."
    return f"- {name}: {one_line(board.profiles[name].description or 'no description', 200)}"


def _project(board: Board, name: str) -> str:
    """Return a line on what a project holds, and on how its work is checked and landed."""
    description = board.projects[name].settings.description or "no description"
    settings = board.workspace_settings(Card(title="", project=name, workspace=WORKTREE))
    facts = [one_line(description, 200).rstrip(".")]
    if settings.verify:
        facts.append(f"Its check is `{one_line(settings.verify, 100)}`")
    if settings.landing is LandingMethod.PULL_REQUEST:
        facts.append("Its work lands by pull request")
    return f"- {name}: {'. '.join(facts)}."
