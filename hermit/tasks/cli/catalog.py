"""Lists which modules of `hermit.tasks` hold which commands."""

# The first module's docstring describes the group.
GROUPS = {
    "board": ["board", "board_export", "board_import", "board_sync"],
    "budget": ["budget"],
    "card": ["card", "card_attach", "card_log", "card_plans", "card_review"],
    "channel": ["channel"],
    "config": ["config"],
    "cost": ["cost"],
    "docker": ["docker"],
    "extra": ["extra"],
    "flow": ["flow"],
    "home": ["home"],
    "knowledge": ["knowledge"],
    "pack": ["pack"],
    "profile": ["profile"],
    "project": ["project"],
    "proposal": ["proposal"],
    "reminder": ["reminder"],
    "report": ["report"],
    "routine": ["routine"],
    "session": ["session"],
    "watch": ["watch"],
    "watcher": ["watcher"],
    "worker": ["worker"],
}
# The commands of no group, each with its module.
SINGLES = {
    "demo": "demo",
    "hatch": "hatch",
    "status": "top",
    "doctor": "top",
    "chat": "top",
    "serve": "serve",
    "recall": "recall",
    "pause": "top",
    "resume": "top",
    "upgrade": "upgrade",
    "mcp": "mcp",
}
# The order of `hermit --help`. What is in no section comes last.
SECTIONS = {
    "Start": ["demo", "hatch", "status", "doctor"],
    "Work": ["board", "card", "flow", "session", "profile", "project", "worker"],
    "Leave it running": ["watcher", "routine", "watch", "pause", "resume", "budget", "cost"],
    "Keep in touch": ["chat", "reminder", "serve", "channel", "report", "mcp"],
    "Learn": ["recall", "knowledge", "proposal"],
    "Set up": ["config", "pack", "extra", "home", "docker", "upgrade"],
}
