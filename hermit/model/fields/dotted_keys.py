"""Finds a record's keys by their dotted names, such as `budget.daily_usd`."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from hermit.model.errors import Refusal, did_you_mean
from hermit.model.fields.field_types import Key, MapOf, Nested, keys_of


class Setting(NamedTuple):
    """One key of a record, at any depth, with its path and its declaration."""

    path: tuple[str, ...]
    declared: Key
    record: type | None = None  # the record that declares the key
    # A part of the path is a name that the user chose, so its letter case matters.
    is_in_map: bool = False

    @property
    def name(self) -> str:
        return ".".join(self.path)

    @property
    def default(self) -> Any:
        return None if self.declared.required else self.declared.default

    def value_in(self, record: object) -> Any:
        """Return this key's value in a record, or its default if a group above it is unset."""
        value: Any = record
        for step in self.path:
            if value is None:
                return self.default
            value = value.get(step) if isinstance(value, dict) else getattr(value, step)
        return value


def settings_of(record: type, above: tuple[str, ...] = ()) -> Iterator[Setting]:
    """Yield every key of a record, with each nested record replaced by its own keys."""
    for name, declared in keys_of(record).items():
        if isinstance(declared.form, Nested):
            yield from settings_of(declared.form.record, (*above, name))
        else:
            yield Setting((*above, name), declared, record)


def find_setting(record: type, dotted: str, listing: str = "config.list") -> Setting:
    """Return the key with this dotted name.

    If there is none, raises `Refusal`, which points to the command `listing`.
    """
    setting = Setting((), Key(Nested(record), "", None, {}))
    steps = dotted.strip().split(".")
    while steps:
        form, name = setting.declared.form, steps.pop(0)
        known = name.lower().replace("-", "_")
        if isinstance(form, Nested) and known in keys_of(form.record):
            declared = keys_of(form.record)[known]
            setting = Setting((*setting.path, known), declared, form.record, setting.is_in_map)
        elif isinstance(form, MapOf) and name:
            declared = Key(form.item, setting.declared.meaning, None, {})
            setting = Setting((*setting.path, name), declared, is_in_map=True)
        else:
            hint = did_you_mean(dotted.lower(), (each.name for each in settings_of(record)))
            raise Refusal(f"{dotted[:80]!r} is not a key{hint}; `hermit {listing}` shows them")
    return setting
