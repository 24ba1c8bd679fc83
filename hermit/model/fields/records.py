"""`@record`: a frozen, keyword-only dataclass that is quick to define.

The rule for a class that only holds data is:

- `@record` if it never changes. Declare its fields with `key` if it is also read from a file.
- `NamedTuple` instead, if it is small, and is built by position or unpacked.
- `@dataclass` only if it changes. (A pack, which has no `@record`, also uses frozen ones.)

`dataclass` compiles six methods for each class, and with this many classes that took longer than
the rest of a command. Records share one of each.
"""

from collections.abc import Callable
from dataclasses import MISSING, FrozenInstanceError, dataclass, field, fields
from typing import Any, NamedTuple, TypeVar, dataclass_transform

T = TypeVar("T")


class _Shape(NamedTuple):
    """The facts about a record's fields that the shared methods need, computed once."""

    names: frozenset[str]
    required: frozenset[str]
    defaults: dict[str, Any]
    factories: dict[str, Callable[[], Any]]
    compared: tuple[str, ...]


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
def record(kind: type[T]) -> type[T]:
    """Make a class a frozen, keyword-only dataclass that uses the shared methods below."""
    made: Any = kind
    # For a class with no docstring, `dataclass` builds one from the signature, which is slow.
    described, made.__doc__ = made.__doc__, made.__doc__ or made.__name__
    dataclass(made, kw_only=True, init=False, repr=False, eq=False, match_args=False)
    declared = fields(made)
    made._shape = _Shape(
        names=frozenset(each.name for each in declared),
        required=frozenset(
            each.name for each in declared if each.default is each.default_factory is MISSING
        ),
        defaults={each.name: each.default for each in declared if each.default is not MISSING},
        factories={
            each.name: each.default_factory
            for each in declared
            if each.default_factory is not MISSING
        },
        compared=tuple(each.name for each in declared if each.compare),
    )
    made.__init__, made.__eq__, made.__hash__, made.__repr__ = _init, _equals, _hash, _repr
    made.__setattr__ = made.__delattr__ = _refuse_change
    made.__doc__ = described
    return kind


def _init(self: Any, /, **given: Any) -> None:
    """Initialise a record, storing only the values that differ from the class's defaults.

    That keeps a large board small, and quick to unpickle.
    """
    shape, values = self._shape, self.__dict__
    if not shape.required <= given.keys() <= shape.names:
        wrong = ", ".join(sorted(shape.required - given.keys() | given.keys() - shape.names))
        raise TypeError(f"{type(self).__name__} got missing or unknown arguments: {wrong}")
    defaults = shape.defaults
    for name, value in given.items():
        if value is not defaults.get(name, MISSING):
            values[name] = value
    for name, make in shape.factories.items():
        if name not in given:
            values[name] = make()
    if hasattr(self, "__post_init__"):
        self.__post_init__()


def _refuse_change(self: Any, name: str, *value: Any) -> None:
    raise FrozenInstanceError(f"{type(self).__name__}.{name} cannot be changed")


def _compared(self: Any) -> tuple[Any, ...]:
    return tuple(map(self.__getattribute__, self._shape.compared))


def _equals(self: Any, other: object) -> Any:
    return _compared(self) == _compared(other) if type(other) is type(self) else NotImplemented


def _hash(self: Any) -> int:
    return hash(_compared(self))


def _repr(self: Any) -> str:
    values = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self))
    return f"{type(self).__qualname__}({', '.join(values)})"
