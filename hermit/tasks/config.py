"""Commands that show and change the settings of the home and of its profiles."""

import sys

from invoke.context import Context

from hermit.model.text import one_line, printable
from hermit.tasks.cli.command import changing, command, print_json, print_lines, reading

_KEY_HELP = "The key, with dots for one inside another: budget.daily_usd."
_PROFILE_HELP = "This profile's keys, instead of the config's."


def _warn(lines: list[str]) -> None:
    for line in lines:
        print(f"hermit: {one_line(line)}", file=sys.stderr)


@command("list", profile=_PROFILE_HELP)
def list_settings(c: Context, profile: str | None = None, json: bool = False) -> None:
    """List every setting, with its value, default and meaning."""
    from hermit.system.terminal import Terminal
    from hermit.views.settings_view import config_problems, list_lines, setting_rows

    with reading() as state:
        rows = setting_rows(state, profile)
        _warn(config_problems(state))
    if json:
        print_json(rows)
    else:
        print_lines(list_lines(rows, Terminal.current()))


@command(key=_KEY_HELP, profile=_PROFILE_HELP)
def get(c: Context, key: str, profile: str | None = None, json: bool = False) -> None:
    """Print one setting's value."""
    from hermit.views.settings_view import config_problems, format_setting, setting_rows

    with reading() as state:
        (row,) = setting_rows(state, profile, key)
        _warn(config_problems(state))
    if json:
        print_json(row)
    elif row["value"] is None:
        _warn([f"{row['key']} is not set. {row['meaning']}"])
    else:
        print_lines([printable(format_setting(row["value"])).rstrip("\n")])


@command(
    "set",
    key=_KEY_HELP,
    value="Text is taken as it is. A list is a,b or '[a, b]', and a group is '{key: value}'.",
    profile=_PROFILE_HELP,
)
def set_setting(
    c: Context, key: str, value: str, profile: str | None = None, json: bool = False
) -> None:
    """Change one setting. The file keeps its comments and its layout."""
    _change(key, value, profile, json)


@command(key=_KEY_HELP, profile=_PROFILE_HELP)
def unset(c: Context, key: str, profile: str | None = None, json: bool = False) -> None:
    """Remove one setting, so that its default holds."""
    _change(key, None, profile, json)


def _change(key: str, value: str | None, profile: str | None, json: bool) -> None:
    from hermit.actions import settings
    from hermit.views.settings_view import format_setting, setting_rows

    done, state = changing(lambda draft: (settings.change(draft, key, value, profile), draft.state))
    (row,) = setting_rows(state, profile, key)
    if row["key"] == "default_profile" and row["value"] not in state.board.profiles:
        path = f"state/profiles/{row['value']}.yaml"
        _warn([f"its cards will wait for {path}; for an agent, `hermit hatch --agent` writes one"])
    if json:
        print_json(row | {"path": done.path, "changed": done.changes})
        return
    shown = one_line(format_setting(row["value"]), 200) or "not set"
    print_lines([f"{row['key']} is {'now' if done.changes else 'already'} {shown} ({done.path})"])


@command()
def reference(c: Context) -> None:
    """Print every key of the config, profiles, cards, routines and watches, as Markdown."""
    from hermit.views.reference import reference_lines

    print_lines(reference_lines())
