"""Asks questions on a terminal. Ctrl-C and the end of input both raise `KeyboardInterrupt`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from getpass import getpass
from typing import TypeVar

from rich.console import Console
from rich.prompt import Confirm, Prompt
from rich.text import Text

from hermit.model.errors import Refusal
from hermit.model.text import one_line

T = TypeVar("T")


@contextmanager
def _console() -> Iterator[Console]:
    try:
        yield Console(highlight=False, soft_wrap=True)
    except EOFError:
        raise KeyboardInterrupt from None


def agrees(question: str, *, default: bool = True) -> bool:
    """Ask a yes-or-no question, and return whether the answer is yes."""

    class YesOrNo(Confirm):
        def process_response(self, value: str) -> bool:
            word = value.strip().lower()
            return super().process_response({"yes": "y", "no": "n"}.get(word, word))

    with _console() as console:
        return YesOrNo.ask(Text(question), default=default, console=console)


def choose(question: str, choices: Sequence[str], default: str) -> str:
    def one_of(typed: str) -> str:
        fitting = [each for each in choices if each.startswith(typed.strip().lower())]
        if len(fitting) != 1:
            raise Refusal(f"type one of {', '.join(choices)}")
        return fitting[0]

    return ask(f"{question} [{'/'.join(choices)}]", default, one_of)


def ask(question: str, default: str, read: Callable[[str], T], *, secret: bool = False) -> T:
    """Ask a question until `read` accepts the answer, and return what `read` makes of it."""
    with _console() as console:
        while True:
            try:
                typed = _secret(question) if secret else _text(question, default, console)
                return read(typed.strip() or default)
            except (Refusal, UnicodeDecodeError) as refusal:
                console.print(Text(one_line(str(refusal)), "red"))


def _text(question: str, default: str, console: Console) -> str:
    return Prompt.ask(Text(question), default=default, show_default=bool(default), console=console)


def _secret(question: str) -> str:
    """Ask for a secret without echo. rich would show the question before it turns echo off."""
    return getpass(f"{question}: ")
