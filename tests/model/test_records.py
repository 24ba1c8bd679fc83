"""A record behaves as the frozen dataclass that it stands for."""

import ast
import pickle
from dataclasses import FrozenInstanceError, asdict, field, replace

import pytest

from hermit.model.fields.records import record
from tests.support.rig import CHECKOUT


@record
class Thing:
    name: str
    size: int = 1
    lines: dict = field(default_factory=dict, compare=False)


@record
class Other(Thing):
    pass


def test_it_is_compared_copied_and_shown_by_its_fields():
    one, same = Thing(name="a"), Thing(name="a", lines={"x": 1})
    assert one == same == pickle.loads(pickle.dumps(one)) and hash(one) == hash(same)
    assert one != replace(one, size=2) and one != Other(name="a")
    assert one.lines is not Thing(name="a").lines
    assert asdict(same) == {"name": "a", "size": 1, "lines": {"x": 1}}
    assert repr(one) == "Thing(name='a', size=1, lines={})"


def test_it_is_frozen_and_takes_only_its_own_keywords():
    with pytest.raises(FrozenInstanceError):
        Thing(name="a").size = 2
    for given in ({}, {"name": "a", "colour": "red"}):
        with pytest.raises(TypeError):
            Thing(**given)


def test_outside_the_packs_a_value_that_never_changes_is_no_dataclass():
    files = (file for file in CHECKOUT.glob("hermit/**/*.py") if "builtin_packs" not in file.parts)
    candidates = (file for file in files if "@dataclass(frozen" in file.read_text())
    nodes = (node for file in candidates for node in ast.walk(ast.parse(file.read_text())))
    classes = (node for node in nodes if isinstance(node, ast.ClassDef))
    assert [each.name for each in classes if "@dataclass(frozen" in ast.unparse(each)] == []
