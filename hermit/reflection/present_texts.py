"""Shows a reflection the present text of what it may propose to change.

A change to a routine or a skill replaces text, so it is allowed only if the reflection read that
text. Each text's heading has a hash of it, by which the code gate tells that it did.
"""

from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

from hermit.model.errors import Refusal
from hermit.model.proposals.proposal import Proposal
from hermit.model.sessions.session import Session
from hermit.model.text import head, quoted
from hermit.store.layout import CHECKLIST
from hermit.store.operator_notes import operator_notes
from hermit.store.scan.home_state import HomeState
from hermit.store.yaml.proposal_text import render_values, typed_values
from hermit.views.settings_view import format_setting, setting_rows
from hermit.workers.skills import skills_of

_TEXTS, _NAMES, _CHECKLIST, _SETTINGS = 18_000, 1_500, 3_000, 4_000  # in characters
_NOT_SHOWN = "These exist too. Their text did not fit here, so give no exact change for them:"


class _Text(NamedTuple):
    kind: str  # routine or skill, which is its key in a proposal
    name: str
    text: str

    @property
    def heading(self) -> str:
        return f"The {self.kind} {self.name}, as it is now (version {version_of(self.text)}):"


def version_of(text: str) -> str:
    """Return a short hash of a text that a card shows. The card's own copy may be redacted."""
    return sha256(text.encode(errors="replace")).hexdigest()[:8]


def present_texts(state: HomeState, sessions: Sequence[Session]) -> list[str]:
    """Return a card's sections with the routines, the skills, the checklist and the settings.

    The routines and skills of these sessions come first. One that does not fit is only named.
    """
    used = {source for each in sessions for source in each.source.split("/")}
    used |= {f"skill:{name}" for each in sessions for name in each.skills}
    sections, left_out, room = [], [], _TEXTS
    for each in sorted(_texts(state), key=lambda each: f"{each.kind}:{each.name}" not in used):
        section = f"{each.heading}\n{quoted(each.text)}"
        if len(section) <= room:
            sections.append(section)
            room -= len(section)
        else:
            left_out.append(f"{each.kind} {each.name}")
    rest = {
        _NOT_SHOWN: head(", ".join(left_out), _NAMES),
        "The heartbeat's checklist:": head(operator_notes(state, CHECKLIST).strip(), _CHECKLIST),
        "The settings that have a value:": head(_settings_text(state), _SETTINGS),
    }
    return sections + [f"{heading}\n{quoted(text)}" for heading, text in rest.items() if text]


def refuse_unread_change(state: HomeState, proposal: Proposal, card_body: str) -> None:
    """Raise `Refusal` if a proposal changes a routine or skill whose text the card lacks."""
    for each in _texts(state) if proposal.routine or proposal.skill else ():
        changed = getattr(proposal, each.kind)
        if changed and changed.name == each.name.lower() and each.heading not in card_body:
            cause = f"it changes the {each.kind} {each.name} without having read its present text"
            raise Refusal(f"{cause}; leave `{each.kind}` out, and say in `problem` what to change")


def _texts(state: HomeState) -> list[_Text]:
    routines = [
        _Text("routine", name, render_values(typed_values(saved.record), "").decode())
        for name, saved in state.routines.items()
        if saved.record
    ]
    return routines + [_Text("skill", each.name, each.text) for each in skills_of(state)]


def _settings_text(state: HomeState) -> str:
    rows = (row for row in setting_rows(state, None) if row["value"] not in (None, [], {}))
    return "; ".join(f"{row['key']}: {format_setting(row['value'])}" for row in rows)
