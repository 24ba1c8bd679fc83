"""Changing every text of a haul, wherever it stands."""

import re
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import cache
from typing import Any, TypeVar

from hermit.importers.batch import ImportBatch
from hermit.model.errors import Refusal
from hermit.model.secrets.redaction import MARK
from hermit.model.secrets.screening import without_keys
from hermit.model.settings.profile import Profile, WorkerKind
from hermit.model.text import counted
from hermit.store.home import Home
from hermit.workers.environment import read_secrets, values_to_hide

T = TypeVar("T")

_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")


def reworded(value: T, change: Callable[[str], str]) -> T:
    def of(each: Any) -> Any:
        kind = type(each)
        if kind is str:
            return change(each)
        if isinstance(each, dict):
            return {change(name): of(inner) for name, inner in each.items()}
        if isinstance(each, tuple | list) and each:
            items = list(map(of, each))
            return kind(items) if kind in (tuple, list) else kind(*items)
        if is_dataclass(kind):
            return kind(**{name: inner and of(inner) for name, inner in vars(each).items()})
        return each

    result: T = of(value)
    return result


def secrets_of(home: Home, batch: ImportBatch) -> list[str]:
    """The home's, the environment's and the source's."""
    own, problems = read_secrets(home)
    if problems:
        raise Refusal(str(problems[0]))  # its values could not be kept out of the history
    return [*values_to_hide(Profile(kind=WorkerKind.SHELL), own), *batch.secrets]


def without_secrets(batch: ImportBatch, secrets: list[str]) -> ImportBatch:
    removed = 0

    @cache
    def clean(text: str) -> str:
        nonlocal removed
        cleaned = without_keys(_HALF_A_CHARACTER.sub("\ufffd", text), secrets)
        removed += cleaned.count(MARK) > text.count(MARK)
        return cleaned

    batch.secrets = []
    cleaned = reworded(batch, clean)
    if removed:
        cleaned.gap("secrets", f"{MARK} stands for a key in {counted(removed, 'text')}")
    return cleaned
