"""Formats settings with their values, defaults and meanings, without showing any secret."""

from typing import Any

from hermit.actions.settings import profile_named, setting_named
from hermit.model.errors import Refusal
from hermit.model.fields.dotted_keys import Setting, settings_of
from hermit.model.fields.field_types import Json, keys_of
from hermit.model.secrets.redaction import Redactor
from hermit.model.settings.config import Config
from hermit.model.settings.profile import Profile
from hermit.store.layout import FileRole, classify_path
from hermit.store.scan.home_state import HomeState
from hermit.store.yaml.rendering import as_typed, inline
from hermit.system.terminal import Terminal
from hermit.workers import environment


def as_written(setting: Setting, value: Any) -> Any:
    """Return a setting's value in the form in which it is written in a YAML file."""
    return None if value is None else as_typed(setting.declared.form, value)


def format_setting(written: Any) -> str:
    """Return a value from `as_written` as the text that `hermit config.set` accepts."""
    if written is None:
        return ""
    return written if isinstance(written, str) else inline(written)


def setting_rows(state: HomeState, profile: str | None, key: str | None = None) -> list[Json]:
    """Return the settings of the config or of a profile as JSON, or only the one for `key`."""
    board, name = state.board, profile_named(state, profile)
    if name in board.broken_profiles:
        raise Refusal(str(board.broken_profiles[name]))
    record = board.config if name is None else board.profiles[name]
    secrets, _ = environment.read_secrets(state.home)
    hidden = environment.values_to_hide(record, secrets) if isinstance(record, Profile) else ()
    redactor = Redactor([*state.secrets.without_exempt(hidden), *state.secrets.values])
    chosen = settings_of(type(record)) if key is None else [setting_named(key, name)]
    return [_row(each, record, redactor) for each in chosen]


def _row(setting: Setting, record: Config | Profile, redactor: Redactor) -> Json:
    meaning = setting.declared.meaning
    is_shared = keys_of(Config).get(setting.path[0]) is keys_of(Profile).get(setting.path[0])
    if is_shared and isinstance(record, Profile):
        meaning += " If it is not set here, the config's value applies."
    return {
        "key": setting.name,
        "value": _clean(as_written(setting, setting.value_in(record)), redactor),
        "default": as_written(setting, setting.default),
        "meaning": meaning,
    }


def _clean(value: Any, redactor: Redactor) -> Any:
    if isinstance(value, dict):
        return {name: _clean(each, redactor) for name, each in value.items()}
    if isinstance(value, list):
        return [_clean(each, redactor) for each in value]
    is_secret = isinstance(value, str) and redactor.clean(value) != value
    return redactor.clean(value) if is_secret else value


def config_problems(state: HomeState) -> list[str]:
    """Return the problems in the config file.

    While there is one, the values that are shown are not those in the file.
    """
    problems = state.board.other_problems
    return [str(each) for each in problems if classify_path(each.path).role is FileRole.CONFIG]


def list_lines(rows: list[Json], terminal: Terminal) -> list[str]:
    """Return the rows from `setting_rows` as text, with changed settings in bold."""
    lines = []
    for row in rows:
        value, default = (format_setting(row[each]) or "not set" for each in ("value", "default"))
        is_default = row["value"] == row["default"]
        note = "(default)" if is_default else f"(default: {default})"
        said = f"{row['key']}: {value} {'' if is_default and row['value'] is None else note}"
        first, *rest = terminal.wrap(said, "    ", most=3)
        lines += [first.lstrip() if is_default else terminal.paint(first.lstrip(), "bold"), *rest]
        lines += [terminal.paint(each, "dim") for each in terminal.wrap(row["meaning"], "    ")]
    return lines
