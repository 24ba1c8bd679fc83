"""The files of a new home."""

import json

from hermit.model.config import FORMAT, Config, HomeRecord
from hermit.model.forms import Duration, keys_of
from hermit.model.spelling import spell_duration
from hermit.store import layout
from hermit.store.rendering import Typed, inline, render
from hermit.store.schemas import editor_hint, schema_files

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
<!-- Kept for a standing checklist. This version of Hermit does not read it. -->
"""
_SHELL = """\
kind: shell
description: Runs the card's `run` with /bin/sh.
"""
_CLAUDE = """\
kind: claude
description: Claude Code. It can run commands, edit files, search the web and delegate.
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
        "schemas/pause.schema.json": ["state/pauses/**/*.yaml"],
    }
}


def home_files(project: str | None) -> dict[str, bytes]:
    """Everything in `board/`, `state/` and `schemas/`."""
    texts = {
        **{f"{folder}/{layout.KEEP}": "" for folder in layout.FOLDERS},
        layout.CONFIG: _config(project),
        layout.OPERATOR_NOTES: _OPERATOR,
        "state/HEARTBEAT.md": _HEARTBEAT,
        "board/.gitignore": _EDITORS_FILES,
        "state/.gitignore": "secrets.env*\n" + _EDITORS_FILES,
        "board/.gitattributes": _ATTRIBUTES,
        "state/.gitattributes": _ATTRIBUTES,
    }
    for name, text in (("shell", _SHELL), ("claude", _CLAUDE)):
        path = f"{layout.PROFILES}/{name}.yaml"
        texts[path] = f"{editor_hint('profile', path)}\n{text}"
    files = {path: text.encode() for path, text in texts.items()}
    return files | {layout.HOME_RECORD: render(HomeRecord(format=FORMAT))} | schema_files()


def editor_settings() -> dict[str, bytes]:
    return {".vscode/settings.json": (json.dumps(_COMPLETION, indent=2) + "\n").encode()}


def _config(project: str | None) -> str:
    lines = [
        editor_hint("config", layout.CONFIG),
        "# Every key is optional. These are the defaults.",
    ]
    for name, declared in keys_of(Config).items():
        value = declared.default
        if isinstance(declared.form, Duration):
            value = Typed(spell_duration(value))
        setting = f"# {name}:" if value is None else f"# {name}: {inline(value)}"
        if name == "project" and project:
            setting = f"{name}: {project}"
        lines += ["", f"# {declared.meaning}", setting]
    return "\n".join(lines) + "\n"
