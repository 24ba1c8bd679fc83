"""A record's powers: the keys that decide what runs, where, and what lands.

Each is marked with `power=True` where it is declared. Every approval shows and binds these.
"""

from collections.abc import Mapping

from hermit.model.fields.field_types import keys_of


def powers_of(record: object) -> dict[str, str]:
    """Return the powers that a card, a routine or a watch sets, as text."""
    powers = {}
    for name, declared in keys_of(type(record)).items():
        value = getattr(record, name)
        if not declared.is_power or value == declared.default:
            continue
        if isinstance(value, bool):
            powers[name] = str(value).lower()
        elif isinstance(value, dict):
            powers[name] = "\n".join(f"{each}={text}" for each, text in value.items())
        elif value:
            powers[name] = ", ".join(value) if isinstance(value, tuple) else str(value)
    return powers


def power_lines(powers: Mapping[str, str]) -> list[str]:
    """Return powers as lines to show: in full, and with what cannot be seen spelled out.

    A value's further lines are indented, so that none can pass for another key.
    """
    lines = []
    for name, value in powers.items():
        shown = (line if line.isprintable() else repr(line) for line in value.rstrip().split("\n"))
        lines += [f"{name}: {next(shown)}", *(f"  {line}" for line in shown)]
    return lines
