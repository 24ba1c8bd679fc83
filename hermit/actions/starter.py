"""The files of a new home."""

import json

from hermit.actions.suggestions import Suggestion
from hermit.model.config import FORMAT, Config, HomeRecord
from hermit.model.forms import keys_of
from hermit.store import layout
from hermit.store.rendering import as_typed, inline, render
from hermit.store.schemas import editor_hint, schema_files

CODER = "coder"
CODER_FILE = f"{layout.PROFILES}/{CODER}.yaml"
# For the end of a tasks.py that is the user's own.
TASKS_LINE = "from hermit.tasks.joining import with_hermit; ns = with_hermit(globals())"
TASKS = '''"""Hermit's commands. `invoke --list` shows them."""

from hermit.tasks import namespace

__all__ = ["namespace"]
'''

_OPERATOR = """\
<!--
What you write below this comment goes into every worker's brief: who you are, what you are
working towards, and what a worker must never do without asking. Keep it short.
-->
"""
_HEARTBEAT = """\
<!--
A checklist below this comment is gone through by a cheap model, every two hours of the day, and
only if the board, the project or the list has changed. While it is empty no model is called.
For example:
- Does a card look stuck, or like a repeat of another?
- Is there a branch in the project that nobody has touched for a week?
-->
"""
_SHELL = """\
kind: shell
description: Runs the card's `run` with /bin/sh.
"""
_CLAUDE = """\
kind: claude
description: Claude Code. It can run commands, edit files, search the web and delegate.
"""
_CODER = """\
kind: claude
description: >-
  Changes the project's code, on a branch of its own: features, fixes, refactoring, tests and
  docs. Choose it for any work that reads or edits the repository.
workspace: worktree
# A command that must pass in the worktree before a card is done. `hermit doctor` tries it.
"""
_CLAUDE_SETTINGS = """\
model: sonnet
thinking_tokens: 10000
compact_at: 65
# It uses Claude Code's own login. To use a key from state/secrets.env instead:
# pass_env: [ANTHROPIC_API_KEY]
# To let it use your own Claude Code set-up:
# inherit: [skills, subagents, mcp_servers]
"""
_EDITORS_FILES = "*~\n.*.sw?\n.#*\n\\#*#\n*.bak\n*.orig\n*.save\n*.tmp\n.DS_Store\n"
# Git must store what Hermit reads, byte for byte.
_ATTRIBUTES = "* -text -filter -ident -working-tree-encoding\n"
_COMPLETION = {
    "yaml.schemas": {
        "schemas/card.schema.json": ["board/**/*.yaml", "board/**/*.yml"],
        "schemas/profile.schema.json": ["state/profiles/*.yaml"],
        "schemas/routine.schema.json": ["state/routines/*.yaml"],
        "schemas/watch.schema.json": ["state/watches/*.yaml"],
        "schemas/pause.schema.json": ["state/pauses/**/*.yaml"],
    }
}


def home_files(
    project: str | None, suggestion: Suggestion | None = None, *, accepted: bool = True
) -> dict[str, bytes]:
    """Everything in `board/`, `state/` and `schemas/`.

    A suggestion brings the coder. One that is not accepted is written as comments.
    """
    settings = {"project": f"project: {project}"} if project else {}
    profiles = {"shell": _SHELL, "claude": _CLAUDE + _CLAUDE_SETTINGS}
    if suggestion:
        settings |= {
            "default_profile": f"default_profile: {CODER}",
            "setup": _setting("setup", suggestion.setup, accepted),
            "copy": _setting("copy", suggestion.copy, accepted),
        }
        verify = _setting("verify", suggestion.verify, accepted)
        profiles[CODER] = f"{_CODER}{verify}\n{_CLAUDE_SETTINGS}"
    texts = {
        **{f"{folder}/{layout.KEEP}": "" for folder in layout.FOLDERS},
        layout.CONFIG: _config(settings),
        layout.OPERATOR_NOTES: _OPERATOR,
        "state/HEARTBEAT.md": _HEARTBEAT,
        "board/.gitignore": _EDITORS_FILES,
        "state/.gitignore": "secrets.env*\n" + _EDITORS_FILES,
        "board/.gitattributes": _ATTRIBUTES,
        "state/.gitattributes": _ATTRIBUTES,
    }
    for name, text in profiles.items():
        path = f"{layout.PROFILES}/{name}.yaml"
        texts[path] = f"{editor_hint('profile', path)}\n{text}"
    files = {path: text.encode() for path, text in texts.items()}
    return files | {layout.HOME_RECORD: render(HomeRecord(format=FORMAT))} | schema_files()


def editor_settings() -> dict[str, bytes]:
    return {".vscode/settings.json": (json.dumps(_COMPLETION, indent=2) + "\n").encode()}


def _setting(name: str, value: object, is_active: bool) -> str:
    if not value:
        return f"# {name}:"
    return f"{'' if is_active else '# '}{name}: {inline(value)}"


def _config(settings: dict[str, str]) -> str:
    lines = [
        editor_hint("config", layout.CONFIG),
        "# Every key is optional. These are the defaults.",
    ]
    for name, declared in keys_of(Config).items():
        value = declared.default
        setting = (
            f"# {name}:" if value is None else f"# {name}: {inline(as_typed(declared.form, value))}"
        )
        lines += ["", f"# {declared.meaning}", settings.get(name, setting)]
    return "\n".join(lines) + "\n"
