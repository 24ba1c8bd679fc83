"""Generates the files of a new home."""

import json
from collections.abc import Mapping

import hermit
from hermit.agents.base import adapter_for
from hermit.model.board import Board
from hermit.model.fields.field_types import keys_of, to_json
from hermit.model.settings.agents import DEFAULT_AGENT, AgentName
from hermit.model.settings.config import FORMAT, Config, HomeRecord
from hermit.model.settings.profile import Profile, plain_profile
from hermit.model.settings.safety import SafetySettings
from hermit.setup.suggestions.suggestions import Suggestion
from hermit.shipped_files.updates import copy_path
from hermit.store import layout
from hermit.store.secrets.secrets_file import IGNORED_IN_STATE
from hermit.store.yaml.reading import read_record
from hermit.store.yaml.rendering import as_typed, inline, render
from hermit.store.yaml.schemas import editor_hint, schema_files
from hermit.store.yaml.tree import load

CODER = "coder"
CODER_FILE = f"{layout.PROFILES}/{CODER}.yaml"
TASKS_FILE, EDITOR_FILE = "tasks.py", ".vscode/settings.json"
KEEPS = tuple(f"{folder}/{layout.KEEP}" for folder in layout.FOLDERS)
OWNER = "hermit"  # in state/shipped/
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
A cheap model goes through the checklist below this comment. A line that says how often it is due is
checked that often, within the active hours. Any other line is checked only after the board, the
project or this list has changed. While the list is empty no model is called. For example:
- Is https://shop.example.com up? (every 2h)
- Does a card look stuck, or like a repeat of another?
-->
"""
# Each is free and silent unless code finds something. One that is missed runs at the next start.
ROUTINES = {
    "morning-brief": "title: Morning brief\nschedule: 30 8 * * *\nlate: 1d\nreport: brief\n",
    "evening-brief": "title: Evening brief\nschedule: 0 20 * * *\nlate: 1d\nreport: brief\n",
    "weekly-review": "title: Weekly review\nschedule: 0 18 * * 0\nlate: 7d\nreport: weekly\n",
    "weekly-doctor": "title: Check-up\nschedule: 0 9 * * 1\nlate: 7d\nreport: doctor\n",
    "reflection": "schedule: 0 7 * * *\nlate: 1d\nchore: reflect\n",
    "distillation": "schedule: 0 17 * * 0\nlate: 7d\nchore: distil\n",
}
_SHELL = """\
kind: shell
description: Runs the card's `run` with /bin/sh.
"""
_CODER = """\
description: >-
  Changes the project's code, on a branch of its own: features, fixes, refactoring, tests and
  docs. Choose it for any work that reads or edits the repository.
workspace: worktree
# A command that must pass in the worktree before a card is done. `hermit doctor` tries it.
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
        "schemas/reminder.schema.json": ["state/reminders/*.yaml"],
        "schemas/flow.schema.json": ["state/flows/*.yaml"],
        "schemas/proposal.schema.json": ["state/proposals/*/*.yaml"],
        "schemas/pause.schema.json": ["state/pauses/**/*.yaml"],
    }
}


def home_files(
    project: str | None,
    suggestion: Suggestion | None = None,
    *,
    accepted: bool = True,
    agent: AgentName = DEFAULT_AGENT,
) -> dict[str, bytes]:
    """Return everything that a new home has in `board/`, `state/` and `schemas/`, by path.

    With a suggestion for the project, the home also gets the profile `coder`. A suggestion that is
    not accepted is written as comments.
    """
    plain = templates(agent, coder=agent if suggestion else None)
    files = plain | pristine_copies(plain)
    settings = {"project": f"project: {project}"} if project else {}
    if agent is not DEFAULT_AGENT:
        settings["default_profile"] = f"default_profile: {agent}"
    if suggestion:
        settings |= {
            "default_profile": f"default_profile: {CODER}",
            "setup": _setting("setup", suggestion.setup, accepted),
            "copy": _setting("copy", suggestion.copy, accepted),
            "landing": _setting("landing", suggestion.landing.method, accepted),
        }
        files[CODER_FILE] = _coder(agent, _setting("verify", suggestion.verify, accepted))
    files[layout.CONFIG] = _config(settings).encode()
    files[layout.HOME_RECORD] = render(HomeRecord(format=FORMAT, version=hermit.__version__))
    return files | dict.fromkeys(KEEPS, b"") | schema_files()


def templates(agent: AgentName, *, coder: AgentName | None) -> dict[str, bytes]:
    """Return the user-editable files of `board/` and `state/`, with no settings filled in."""
    texts = {
        layout.CONFIG: _config({}),
        layout.OPERATOR_NOTES: _OPERATOR,
        layout.CHECKLIST: _HEARTBEAT,
        "board/.gitignore": _EDITORS_FILES,
        "state/.gitignore": "".join(f"{each}\n" for each in IGNORED_IN_STATE) + _EDITORS_FILES,
        "board/.gitattributes": _ATTRIBUTES,
        "state/.gitattributes": _ATTRIBUTES,
    }
    for name, text in ROUTINES.items():
        path = f"{layout.ROUTINES}/{name}.yaml"
        texts[path] = f"{editor_hint('routine', path)}\n{text}"
    files = {path: text.encode() for path, text in texts.items()}
    profiles = {"shell": _SHELL, **{str(each): _agent(each) for each in (DEFAULT_AGENT, agent)}}
    files |= {_path_of(name): _profile_file(name, text) for name, text in profiles.items()}
    if coder:
        files[CODER_FILE] = _coder(coder, _setting("verify", None, is_active=False))
    return files


def templates_beside() -> dict[str, bytes]:
    """Return the starter files outside `board/` and `state/`: tasks.py and editor settings.

    A home gets them unless the project has its own.
    """
    editor_settings = json.dumps(_COMPLETION, indent=2) + "\n"
    return {TASKS_FILE: TASKS.encode(), EDITOR_FILE: editor_settings.encode()}


def pristine_copies(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Return copies of the files for `state/shipped/`, which an upgrade compares edits with."""
    return {copy_path(OWNER, path): data for path, data in files.items()}


def _coder(agent: AgentName, verify: str) -> bytes:
    settings = adapter_for(agent).starter_settings
    return _profile_file(CODER, f"{_choosing(agent)}{_CODER}{verify}\n{settings}")


def _path_of(profile: str) -> str:
    return f"{layout.PROFILES}/{profile}.yaml"


def _profile_file(name: str, text: str) -> bytes:
    return f"{editor_hint('profile', _path_of(name))}\n{text}".encode()


def _agent(agent: AgentName) -> str:
    adapter = adapter_for(agent)
    return f"{_choosing(agent)}description: {adapter.description}\n{adapter.starter_settings}"


def _choosing(agent: AgentName) -> str:
    """Return the lines of a profile that make it run this agent."""
    return "".join(f"{key}: {value}\n" for key, value in to_json(plain_profile(agent)).items())


def profile_like(other: Profile | None, name: str, agent: AgentName) -> bytes:
    """Return a new profile's file, with the keys of `other` that do not depend on the agent."""
    given = to_json(other) if other else {}
    shared = ("workspace", "instructions", "max_workers", "may_assign", *keys_of(SafetySettings))
    lines = [f"{key}: {inline(given[key])}\n" for key in shared if key in given]
    return _profile_file(name, _agent(agent) + "".join(lines))


def read_profile(data: bytes) -> Profile:
    return read_record(Profile, load(data), None)


def board_of(files: dict[str, bytes]) -> Board:
    """Return a board that has the config and the profiles in a new home's files."""
    board = Board(config=read_record(Config, load(files[layout.CONFIG]), None))
    for path, data in files.items():
        role, name, _ = layout.classify_path(path)
        if role is layout.FileRole.PROFILE:
            board.profiles[name] = read_profile(data)
    return board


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
