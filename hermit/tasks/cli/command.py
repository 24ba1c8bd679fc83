"""Provides what every command shares: its decorator, error handling, the home, and printing."""

import gc
import inspect
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, TypeVar

from invoke.context import Context
from invoke.exceptions import Exit
from invoke.tasks import Task

from hermit.model.errors import Refusal, did_you_mean
from hermit.model.text import flag_of, one_line
from hermit.system.display import shown, shown_data

if TYPE_CHECKING:
    from hermit.store.scan.home_state import HomeState
    from hermit.store.transaction.draft import Draft

T = TypeVar("T")
E = TypeVar("E", bound=StrEnum)

_SHARED_HELP = {
    "id": "The card's id, any unambiguous part of it, or words of its title.",
    "json": "Print JSON.",
    "dry_run": "Say what would happen, and change nothing.",
}
_INTERRUPTED, _PIPE_CLOSED = 130, 141


class Command(Task[Any]):
    """An Invoke task that has no short flags, and that keeps the help for its arguments."""

    def __init__(self, body: Callable[..., None], help: dict[str, str], **options: Any) -> None:
        super().__init__(body, help=help, auto_shortflags=False, **options)
        self.meanings = dict(help)  # invoke empties `help` as it builds a parser


def command(
    called: str | None = None, /, repeated: Iterable[str] = (), **help: str
) -> Callable[[Callable[..., None]], Command]:
    """Return a decorator that makes a function a command.

    Each keyword is the help for the argument of that name. `called` replaces the function's name,
    and `repeated` lists the flags that can be given more than once.
    """

    def decorate(body: Callable[..., None]) -> Command:
        code = inspect.unwrap(body).__code__
        parameters = code.co_varnames[1 : code.co_argcount]
        shared = {key: text for key, text in _SHARED_HELP.items() if key in parameters}
        refusing = _refusing_in_one_line(body)
        return Command(refusing, shared | help, name=called, iterable=list(repeated))

    return decorate


def _refusing_in_one_line(body: Callable[..., None]) -> Callable[..., None]:
    @wraps(body)
    def run(context: Context, *arguments: Any, **values: Any) -> None:
        sys.dont_write_bytecode = False  # invoke has turned it on again since the import
        with errors_as_exits():
            _refuse_flags_as_text(body, values)
            _refuse_dry(body, context)
            body(context, *arguments, **values)

    return run


@contextmanager
def errors_as_exits() -> Iterator[None]:
    """Turn a refusal, an interrupt or an OS error into an `Exit`, instead of a traceback."""
    _open_closed_streams()
    try:
        try:
            yield
        finally:
            _flush_or_discard()
    except BrokenPipeError:
        raise Exit(code=_PIPE_CLOSED) from None
    except Refusal as refusal:
        raise Exit(f"hermit: {one_line(shown(str(refusal)))}", code=1) from None
    except OSError as error:
        raise Exit(f"hermit: {one_line(str(error))}; mend that, and try again", code=1) from None
    except KeyboardInterrupt:
        raise Exit(code=_INTERRUPTED) from None


def _open_closed_streams() -> None:
    """Open /dev/null for any standard stream that is closed.

    Opened in this order, each gets its usual file descriptor, which the next file to be opened
    would otherwise take.
    """
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            nothing = open(os.devnull, mode)  # noqa: SIM115
            os.set_inheritable(nothing.fileno(), True)
            setattr(sys, name, nothing)


def _flush_or_discard() -> None:
    try:
        sys.stdout.flush()
    except OSError:
        # Discard the output, or Python would try again as it exits and print an error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


def _refuse_flags_as_text(body: Callable[..., None], values: dict[str, Any]) -> None:
    """Refuse a required argument whose value looks like a flag.

    invoke takes an unknown flag for a missing argument, so `card.add --help` would add a card.
    """
    _, *parameters = inspect.signature(body).parameters.values()
    for parameter in parameters:
        value = str(values.get(parameter.name))
        if parameter.default is parameter.empty and re.fullmatch(r"-h|--[a-z-]+", value):
            near = did_you_mean(value, (flag_of(each.name) for each in parameters))
            cause = f"expected the {parameter.name}, not {value}{near}"
            raise Refusal(f"{cause}; see `hermit --help COMMAND`")


def _refuse_dry(body: Callable[..., None], context: Context) -> None:
    """Refuse invoke's own --dry, which it accepts after any task while the task acts for real."""
    if context.config.run.dry:
        has_own = "dry_run" in inspect.signature(body).parameters
        fix = "write --dry-run" if has_own else "this command has no dry run"
        raise Refusal(f"--dry is a flag of invoke's that Hermit does not heed; {fix}")


@contextmanager
def reading(*, cold: bool = False) -> Iterator["HomeState"]:
    """Yield the current state of the home, for a command that only reads it."""
    from hermit.store.home import find_home
    from hermit.store.scan.index import Index
    from hermit.store.transaction.transaction import read_home

    # A large board is many objects and no garbage. A reference cycle even skips freeing them.
    gc.set_threshold(1_000_000)
    with Index(find_home()) as index:
        state = read_home(index, cold=cold)
        cycle: list[object] = [state]
        cycle.append(cycle)
        yield state


def changing(work: Callable[["Draft"], T], *, dry_run: bool = False) -> T:
    """Run `work` in a transaction as the operator, and return its result.

    With `dry_run`, the transaction is drafted and then dropped.
    """
    from hermit.actions.commands import as_operator, rehearse_as_operator
    from hermit.store.home import find_home

    if dry_run:
        return rehearse_as_operator(find_home(), work)
    result, draft = as_operator(find_home(), lambda draft: (work(draft), draft))
    if draft.has_redacted:
        print("hermit: that held a secret, which was saved as [redacted]", file=sys.stderr)
    return result


def print_json(data: object) -> None:
    """Print data as JSON, without the home's secrets."""
    dump = partial(json.dumps, indent=2 if sys.stdout.isatty() else None, check_circular=False)
    text = dump(data)
    print(text if shown(text) == text else dump(shown_data(data)))


def print_lines(lines: Iterable[str]) -> None:
    """Print lines without the home's secrets. A character that the terminal lacks becomes `?`."""
    sys.stdout.flush()
    text = shown("".join(line + "\n" for line in lines))
    sys.stdout.buffer.write(text.encode(sys.stdout.encoding, errors="replace"))
    sys.stdout.buffer.flush()


def whole_number(flag: str, typed: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", typed):
        raise Refusal(f"{flag} must be a whole number, not {typed!r}")
    return int(typed)


def named_values(flag: str, typed: list[str] | None) -> dict[str, str]:
    """Return the values of a flag that is repeated as NAME=VALUE."""
    pairs = [each.partition("=") for each in typed or ()]
    if bare := [name for name, equals, _ in pairs if not equals]:
        raise Refusal(f"write {flag} NAME=VALUE, not {bare[0][:60]!r}")
    return {name.strip(): value for name, _, value in pairs}


def choice(flag: str, typed: str, options: type[E]) -> E:
    try:
        return options(typed.strip().lower())
    except ValueError:
        raise Refusal(f"{flag} must be one of {', '.join(options)}, not {typed!r}") from None
