"""The rules for a card with `adds_failing_test`, whose work is a test that shows a bug.

Its check must fail, so its work lands only as a part of a later card that makes the test pass.
"""

import shlex

from hermit.model.board import Board
from hermit.model.cards.card import WORKTREE, Card, Entry
from hermit.model.errors import Refusal


def failing_command(board: Board, card: Card) -> str | None:
    """Return the command that the card's test must fail, or None if it adds no such test.

    Raises `Refusal` if the card has no command or no worktree, so that nothing could be proved.
    """
    if not card.adds_failing_test:
        return None
    parameter = card.adds_failing_test if isinstance(card.adds_failing_test, str) else ""
    command = card.params.get(parameter, "").strip() or board.workspace_settings(card).verify
    if not command:
        other = f", or give the command as the parameter {parameter}" if parameter else ""
        raise Refusal(f"there is no command that runs the tests; set `verify`{other}")
    if board.workspace(card) != WORKTREE or card.delivers:
        raise Refusal("`adds_failing_test` needs `workspace: worktree`, and no `delivers`")
    return command


def refuse_landing_alone(entry: Entry) -> None:
    """Raise `Refusal` if the card's work is a failing test."""
    if entry.card.adds_failing_test:
        fix = f"land the child that has the fix; see `hermit card.show {shlex.quote(entry.id)}`"
        raise Refusal(f"{entry.id} adds a failing test, which never lands alone; {fix}")
