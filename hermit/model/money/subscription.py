"""Keeping a part of a subscription for the operator's own use."""

from datetime import datetime

from hermit.model.board import Board
from hermit.model.money.usage import UsageWindow
from hermit.model.settings.profile import Profile, WorkerKind

# With one of its own, a CLI pays by the token and not by its login. They rank in this order.
PAYERS_BY_USE = {
    WorkerKind.CLAUDE: {
        "CLAUDE_CODE_USE_BEDROCK": "your AWS account",
        "CLAUDE_CODE_USE_VERTEX": "your Google Cloud account",
        "CLAUDE_CODE_USE_FOUNDRY": "your Azure account",
        "ANTHROPIC_AUTH_TOKEN": "the owner of ANTHROPIC_AUTH_TOKEN",
        "ANTHROPIC_API_KEY": "the API key in ANTHROPIC_API_KEY",
    },
    WorkerKind.CODEX: {"CODEX_API_KEY": "the API key in CODEX_API_KEY"},
}


def is_switched_on(value: str) -> bool:
    return value.lower() not in ("", "0", "false")


def uses_login(profile: Profile) -> bool:
    """A key that is passed on for the work's sake, and that this CLI ignores, changes nothing."""
    given = dict.fromkeys(profile.pass_env, "1") | profile.env
    names = PAYERS_BY_USE.get(profile.kind, {})
    return profile.kind.is_agent and not any(is_switched_on(given.get(name, "")) for name in names)


def full_window(board: Board, name: str, now: datetime) -> UsageWindow | None:
    """The limit that keeps a profile from starting cards, and is the last to reset."""
    most, profile = board.config.budget.max_utilization, board.profiles.get(name)
    if most is None or profile is None or not uses_login(profile):
        return None
    windows = board.windows.get(profile.kind, ())
    full = (each for each in windows if each.used >= most and now < each.resets_at)
    return max(full, key=lambda window: window.resets_at, default=None)
