"""Runs `hermit chat`: reads messages from a terminal or a pipe, and prints the answers."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress

from hermit.channels.chat.terminal import TerminalChat
from hermit.model.errors import Refusal
from hermit.model.text import one_line, printable
from hermit.tasks.cli.command import print_lines

_LEAVING = ("exit", "quit", "/exit", "/quit")


def converse(talk: TerminalChat, name: str, message: str | None) -> None:
    """Send `message`, or else each line of input, and print the answers.

    A refusal ends the conversation, except on a terminal.
    """
    is_live = message is None and sys.stdin.isatty()
    if is_live:
        print_lines([f"{one_line(name)} is listening. `help` lists the commands; Ctrl-D leaves."])
    _show(talk.unread(), is_live)
    for text in _typed() if is_live else [message] if message else sys.stdin:
        if text.strip().lower() in _LEAVING:
            return
        try:
            _show(talk.send(text.strip()) if text.strip() else [], is_live)
        except Refusal as refusal:
            if not is_live:
                raise
            _show([one_line(str(refusal))], is_live)


def _typed() -> Iterator[str]:
    import readline  # noqa: F401  (gives `input` its editing keys)

    with suppress(EOFError):
        while True:
            yield input("> ")
    print()


def _show(answers: Iterable[str], is_live: bool) -> None:
    for answer in answers:
        print_lines([printable(answer).rstrip(), *[""] * is_live])
