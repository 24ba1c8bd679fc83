"""The keys that an approval shows and binds."""

from dataclasses import replace

from hermit.model.cards.card import Card
from hermit.model.cards.powers import power_lines
from hermit.model.cards.workspace_settings import LandingMethod
from hermit.model.schedules.routine import Routine

RELEASED = {
    "run": "make",
    "verify": "make test",
    "setup": "make deps",
    "copy": (".env", ".npmrc"),
    "assignee": "shell",
    "review": "claude",
    "workspace": "worktree",
    "base": "production",
    "land": True,
}
EVERY = RELEASED | {"landing": LandingMethod.SQUASH, "hooks": False}


def test_a_stored_approval_keeps_its_hash():
    assert Card(title="x").powers_digest == "8794d4698a96"
    assert Card(title="x", **RELEASED).powers_digest == "37c2c4289062"


def test_what_is_shown_is_what_is_hashed():
    card, plain = Card(title="x", model="opus", priority=1, **EVERY), Card(title="x")
    assert card.powers.keys() == EVERY.keys()
    for name in card.powers:
        assert replace(plain, **{name: EVERY[name]}).powers_digest != plain.powers_digest
    assert Routine(precheck="true", every=60.0).powers == {"precheck": "true"}


def test_a_value_can_neither_hide_nor_pass_for_another_key():
    card = Card(title="x", run="true\nbase: main\nrm x\x1b[2K")
    assert power_lines(card.powers) == ["run: true", "  base: main", "  'rm x\\x1b[2K'"]
