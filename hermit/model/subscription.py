"""Keeping a part of a subscription for the operator's own use."""

from datetime import datetime

from hermit.model.board import Board
from hermit.model.profile import Profile
from hermit.model.usage import Window

# With one of these, the CLI pays by the token and not by its login.
_METERED = frozenset(
    {
        *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CODEX_API_KEY", "OPENAI_API_KEY"),
        *("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"),
    }
)


def uses_login(profile: Profile) -> bool:
    return profile.kind.is_agent and _METERED.isdisjoint({*profile.pass_env, *profile.env})


def full_window(board: Board, name: str, now: datetime) -> Window | None:
    """The limit that keeps a profile from starting cards, and is the last to reset."""
    most, profile = board.config.budget.max_utilization, board.profiles.get(name)
    if most is None or profile is None or not uses_login(profile):
        return None
    windows = board.windows.get(profile.kind, ())
    full = (each for each in windows if each.used >= most and now < each.resets_at)
    return max(full, key=lambda window: window.resets_at, default=None)
