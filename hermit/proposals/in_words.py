"""Says in plain words what accepting a proposal would change.

The words cover every key that changes, since they are what the operator approves. A change that
has no shorter form, such as a skill's text, is given as its diff.
"""

from collections.abc import Iterator
from typing import Any

from hermit.model.fields.dotted_keys import find_setting
from hermit.model.proposals.proposal import NamedRoutine, NamedWatch, Proposal
from hermit.model.schedules.in_words import coming_time_in_words, timing_in_words
from hermit.model.schedules.routine import Routine
from hermit.model.schedules.watch import Watch
from hermit.model.settings.config import Config
from hermit.model.text import escape_invisible, quoted
from hermit.proposals.edits import FileEdit, diff_lines, edits_of, target_paths
from hermit.store.scan.home_state import HomeState
from hermit.store.transaction.draft import Draft
from hermit.store.yaml.proposal_text import typed_values
from hermit.store.yaml.reading import read_record
from hermit.store.yaml.rendering import as_typed, inline
from hermit.store.yaml.tree import load

_LABELS = {
    "body": "Its agent's task",
    "run": "It runs the command",
    "precheck": "It goes ahead only if this command succeeds",
    "report": "It sends the report",
    "flow": "It starts the flow",
    "poll": "It compares the output of the command",
    "stream": "It follows the output of the command",
    "path": "It watches the path",
    "match": "Only lines count that match",
    "makes": "A change becomes a",
}
_IN_THE_HEADING = ("name", "schedule", "every", "enabled")


def change_in_words(state: HomeState, proposal: Proposal) -> str:
    """Return what accepting would do. Raise `Refusal` if the change cannot be made."""
    if not proposal.change:
        return "Accepting makes a card of it."
    draft = Draft(state)
    keys = {path: key for key, path in target_paths(draft, proposal).items()}
    parts = [_part(state, proposal, keys[edit.path], edit) for edit in edits_of(draft, proposal)]
    return escape_invisible("\n\n".join(parts)) or "The home already is as it asks."


def _part(state: HomeState, proposal: Proposal, key: str, edit: FileEdit) -> str:
    if key in ("routine", "watch"):
        return "\n".join(_saved_lines(state, key, getattr(proposal, key), edit))
    if key == "config":
        return "\n".join(_setting_lines(proposal, edit))
    if edit.new is None:
        return f"Delete the {key.removeprefix('remove_')} {getattr(proposal, key)}. Git keeps it."
    return f"Accepting makes this change:\n{''.join(diff_lines(edit))}".rstrip("\n")


def _saved_lines(
    state: HomeState, noun: str, new: NamedRoutine | NamedWatch, edit: FileEdit
) -> Iterator[str]:
    """Yield a routine's or a watch's timing, and each of its other keys that is new or changed."""
    record: type[Routine | Watch] = Routine if noun == "routine" else Watch
    zone = state.board.config.zone
    old = None if edit.old is None else read_record(record, load(edit.old), zone)
    timing = timing_of(new)
    if old and timing_of(old) != timing:
        timing += f" (it was {timing_of(old)})"
    has_new_start = old is None or timing_of(old) != timing_of(new)
    if isinstance(new, Routine) and new.enabled and (new.schedule or has_new_start):
        coming = next(new.times(state.now, state.now, zone))
        timing += f"; next {coming_time_in_words(coming, state.now, zone)}"
    yield f"{'Change the' if old else 'Add the'} {noun} {new.name}: {timing}."
    before = typed_values(old, without=_IN_THE_HEADING) if old else {}
    after = typed_values(new, without=_IN_THE_HEADING)
    for name in {**after, **before}:
        if name not in after:
            yield f"It loses its `{name}`."
        elif old is None or getattr(old, name) != getattr(new, name):
            yield _key_line(_LABELS.get(name, name), after[name])
    if old:
        yield "The rest stays as it is."


def timing_of(saved: Routine | Watch) -> str:
    """Return when a routine or a watch acts, in words."""
    schedule = saved.schedule if isinstance(saved, Routine) else None
    timing = timing_in_words(schedule, saved.every) if schedule or saved.every else "all the time"
    return timing if saved.enabled else f"switched off, and otherwise {timing}"


def _key_line(label: str, value: Any) -> str:
    text = value.strip() if isinstance(value, str) else inline(value)
    return f"{label}:\n{quoted(text)}" if "\n" in text else f"{label}: {text}"


def _setting_lines(proposal: Proposal, edit: FileEdit) -> Iterator[str]:
    configs = [read_record(Config, load(data or b""), None) for data in (edit.old, edit.new)]
    for name in proposal.config:
        setting = find_setting(Config, name)
        values = (setting.value_in(config) for config in configs)
        was, now = (
            "unset" if each is None else inline(as_typed(setting.declared.form, each))
            for each in values
        )
        yield f"Set {name} to {now} (it is {was} now)."
