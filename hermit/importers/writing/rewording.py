"""Rewrites every string in an import's batch, to remove secrets or to update ids."""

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

_SURROGATE = re.compile("[\ud800-\udfff]")


def map_strings(value: T, change: Callable[[str], str]) -> T:
    """Return a copy of nested records, lists and dicts with `change` applied to each string."""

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
    """Return the secrets to redact: those of the home, the environment and the other tool."""
    own, problems = read_secrets(home)
    if problems:
        raise Refusal(str(problems[0]))  # its values could not be kept out of the history
    return [*values_to_hide(Profile(kind=WorkerKind.SHELL), own), *batch.secrets]


def without_secrets(batch: ImportBatch, secrets: list[str]) -> ImportBatch:
    """Return a copy of a batch with its secrets redacted, and a warning if it had any."""
    removed = 0

    @cache
    def clean(text: str) -> str:
        nonlocal removed
        cleaned = without_keys(_SURROGATE.sub("\ufffd", text), secrets)
        removed += cleaned.count(MARK) > text.count(MARK)
        return cleaned

    batch.secrets = []
    cleaned = map_strings(batch, clean)
    if removed:
        cleaned.warn("secrets", f"{MARK} stands for a key in {counted(removed, 'text')}")
    return cleaned
