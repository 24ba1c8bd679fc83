"""What every task shares: how it refuses, how it opens the home, and how it prints."""

import inspect
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar

from invoke.exceptions import Exit
from invoke.tasks import Task

from hermit.model.errors import Refusal
from hermit.model.text import one_line

if TYPE_CHECKING:
    from hermit.store.draft import Draft
    from hermit.store.survey import Survey

T = TypeVar("T")
E = TypeVar("E", bound=StrEnum)

_SHARED_HELP = {
    "id": "The card's id, or any unambiguous part of it.",
    "json": "Print JSON.",
}
_INTERRUPTED, _PIPE_CLOSED = 130, 141


class Command(Task[Any]):
    def __init__(self, body: Callable[..., None], help: dict[str, str], **options: Any) -> None:
        super().__init__(body, help=help, auto_shortflags=False, **options)
        self.meanings = dict(help)  # invoke empties `help` as it builds a parser


def command(
    called: str | None = None, /, repeated: Iterable[str] = (), **help: str
) -> Callable[[Callable[..., None]], Command]:
    """Make a task. Each keyword is the help for the argument of that name."""

    def decorate(body: Callable[..., None]) -> Command:
        code = inspect.unwrap(body).__code__
        parameters = code.co_varnames[1 : code.co_argcount]
        shared = {key: text for key, text in _SHARED_HELP.items() if key in parameters}
        refusing = _refusing_in_one_line(body)
        return Command(refusing, shared | help, name=called, iterable=list(repeated))

    return decorate


def _refusing_in_one_line(body: Callable[..., None]) -> Callable[..., None]:
    @wraps(body)
    def run(*arguments: Any, **values: Any) -> None:
        sys.dont_write_bytecode = False  # invoke has turned it on again since the import
        try:
            _refuse_flags_as_text(body, values)
            body(*arguments, **values)
            sys.stdout.flush()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise Exit(code=_PIPE_CLOSED) from None
        except Refusal as refusal:
            raise Exit(f"hermit: {one_line(str(refusal))}", code=1) from None
        except OSError as error:
            raise Exit(
                f"hermit: {one_line(str(error))}; mend that, and try again", code=1
            ) from None
        except KeyboardInterrupt:
            raise Exit(code=_INTERRUPTED) from None

    return run


def _refuse_flags_as_text(body: Callable[..., None], values: dict[str, Any]) -> None:
    """invoke takes an unknown flag for a missing argument: `card.add --help` would add a card."""
    for name, parameter in inspect.signature(body).parameters.items():
        value = values.get(name)
        if parameter.default is parameter.empty and re.fullmatch(r"-h|--[a-z-]+", str(value)):
            raise Refusal(f"expected the {name}, not {value}; see `hermit --help COMMAND`")


@contextmanager
def reading(*, cold: bool = False) -> Iterator["Survey"]:
    from hermit.store.home import find_home
    from hermit.store.index import Index
    from hermit.store.transaction import look

    with Index(find_home()) as index:
        yield look(index, cold=cold)


def changing(work: Callable[["Draft"], T]) -> T:
    from hermit.actions.commands import as_operator
    from hermit.store.home import find_home

    return as_operator(find_home(), work)


def print_json(data: object) -> None:
    print(json.dumps(data, indent=2 if sys.stdout.isatty() else None))


def print_lines(lines: Iterable[str]) -> None:
    """A character that the terminal's encoding lacks is shown as `?`."""
    sys.stdout.flush()
    text = "".join(line + "\n" for line in lines)
    sys.stdout.buffer.write(text.encode(sys.stdout.encoding, errors="replace"))
    sys.stdout.buffer.flush()


def whole_number(flag: str, typed: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", typed):
        raise Refusal(f"{flag} must be a whole number, not {typed!r}")
    return int(typed)


def choice(flag: str, typed: str, options: type[E]) -> E:
    try:
        return options(typed.strip().lower())
    except ValueError:
        raise Refusal(f"{flag} must be one of {', '.join(options)}, not {typed!r}") from None


def require_extra(extra: str, *modules: str) -> None:
    from importlib.util import find_spec

    if not all(map(find_spec, modules)):
        raise Refusal(f"this needs the extra `{extra}`; pip install 'hermit-board[{extra}]'")
