"""Decides which of a home's projects use a forge."""

from dataclasses import replace
from itertools import takewhile

from hermit.model.board import Board
from hermit.model.cards.card import WORKTREE, Card
from hermit.model.cards.workspace_settings import LandingMethod
from hermit.model.settings.forge import ProjectForge
from hermit.model.settings.projects import Project


def uses_forge(board: Board, project: Project) -> bool:
    """Return whether a project takes its issues from a forge, or lands its work there."""
    issues = project.settings.issues
    takes_issues = issues is not None and issues.enabled and not issues.command
    return takes_issues or lands_by_pull_request(board, project)


def lands_by_pull_request(board: Board, project: Project) -> bool:
    """Return whether any profile's work on a project lands by pull request."""
    card = Card(title="", project=project.name, workspace=WORKTREE)
    cards = (replace(card, assignee=name) for name in board.profiles)
    return any(board.workspace_settings(c).landing is LandingMethod.PULL_REQUEST for c in cards)


def earlier_forges(board: Board, project: Project) -> list[ProjectForge]:
    """Return the forges that have a claim on a token before this project's does.

    Projects have that claim in the config's order. One that uses its forge only for single cards
    comes after all the others.
    """
    users = (each for each in board.projects.values() if uses_forge(board, each))
    return [each.forge for each in takewhile(lambda each: each is not project, users)]
