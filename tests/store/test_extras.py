"""A missing extra names its command. tools/installs.py runs that command for real."""

import re
import shlex
import sys
import tomllib
from types import SimpleNamespace

import pytest

from hermit.model.errors import Refusal
from hermit.store import extras
from tests.support.rig import CHECKOUT, run_here

PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]


def test_the_table_has_every_extra():
    assert extras.MODULES.keys() == PROJECT["optional-dependencies"].keys() - {
        "all",
        "test",
        "lint",
    }


@pytest.mark.parametrize("extra", extras.MODULES)
def test_a_missing_extra_names_a_command_that_installs_its_libraries(extra, monkeypatch):
    monkeypatch.setitem(sys.modules, extras.MODULES[extra][-1], None)
    with pytest.raises(Refusal) as refusal:
        extras.require_extra(extra)
    _, *words = re.search("run `(.*)`", str(refusal.value))[1].split()
    installer = run_here(*words, "--dry-run").out
    assert sys.executable in installer and "hermit-board" not in installer
    assert len(extras.requirements_of([extra])) == len(PROJECT["optional-dependencies"][extra])


def test_pairing_names_its_extra_before_it_asks_for_a_token(home, monkeypatch):
    monkeypatch.setitem(sys.modules, extras.MODULES["telegram"][-1], None)
    assert "hermit extra.add telegram" in home.refusal("channel.setup", "telegram")


def test_all_is_spelled_out_and_an_unknown_extra_is_refused():
    assert extras.requirements_of(["all"]) == extras.requirements_of({*extras.MODULES} - {"ray"})
    assert "did you mean web?" in run_here("extra.add", "mcp,wbe").err


@pytest.mark.parametrize(
    ("installer", "command"),
    [("pip\n", "{} -P -m pip install 'x>1'"), ("uv", "uv pip install --python {} 'x>1'")],
)
def test_what_a_pack_needs_goes_into_hermits_own_environment(installer, command, monkeypatch):
    installed = SimpleNamespace(read_text={"INSTALLER": installer}.get)
    monkeypatch.setattr(extras, "own_distribution", lambda: installed)
    assert extras.how_to_install("x>1") == command.format(shlex.quote(sys.executable))
    assert extras.how_to_install("hermit-board[feed]") == "hermit extra.add feed"


def test_no_page_or_message_asks_an_index_for_hermit():
    files = [
        *CHECKOUT.glob("*.md"),
        *CHECKOUT.glob("docs/**/*.md"),
        *CHECKOUT.glob("hermit/**/*.py"),
    ]
    asking = re.compile(r"""install ['"]?hermit-board(?![\w\[\],]* @)""")
    assert [str(file) for file in files if asking.search(file.read_text())] == []
