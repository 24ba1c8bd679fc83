"""The command that shows what a card's worker did."""

import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from invoke.context import Context

from hermit.tasks.cli.command import command, print_json, print_lines, reading

if TYPE_CHECKING:
    from hermit.model.fields.field_types import Json
    from hermit.views.worker_output import SessionOutput


class _Text(NamedTuple):
    """A piece of a session as it is printed, with the steps of a transcript that it shows."""

    session: str
    output: str
    steps: list["Json"]

    def to_json(self) -> "Json":
        steps = {"steps": self.steps} if self.steps else {}
        return {"session": self.session, "output": self.output} | steps


@command(
    follow="Go on printing, also through a retry, until the card stops running.",
    session="One of its sessions, or a part of that id. Default: the latest.",
    full="Show the whole of each call, result and diff, and not only their first lines.",
)
def log(
    c: Context,
    id: str,
    follow: bool = False,
    session: str | None = None,
    full: bool = False,
    json: bool = False,
) -> None:
    """Show what a card's agent said and did, or what its command printed."""
    from json import dumps

    from hermit.store.transaction.transaction import read_home
    from hermit.views import worker_output as output

    with reading() as state:
        entry, index = state.entry(id), state.index
        chosen = output.chosen_session(entry, session)
        if not follow or (session and chosen not in state.board.live):
            pieces = output.output_of(state, chosen) if chosen else iter(())
        elif chosen and session:
            pieces = output.follow_session(index, chosen)
        else:
            pieces = output.follow_card(index, entry)

        texts = _as_text(pieces, full=full, for_json=json)
        if json and follow:
            for text in texts:
                print_lines([dumps(text.to_json())])
        elif json:
            every = list(texts)
            steps = [step for text in every for step in text.steps]
            whole = _Text("", "".join(text.output for text in every), steps)
            print_json(whole.to_json() | {"session": chosen})
        else:
            printed = _print_output(texts)
            if follow and not session:
                print(f"[hermit] {output.status_line(read_home(index), entry)}", file=sys.stderr)
            elif not printed:
                said = "has printed nothing" if chosen else entry.why_no_session
                print(f"[hermit] {chosen or entry.id} {said}", file=sys.stderr)


def _as_text(pieces: Iterable["SessionOutput"], *, full: bool, for_json: bool) -> Iterator[_Text]:
    """Format the steps of a transcript. A command's output stays as it was printed."""
    from hermit.system.terminal import Terminal
    from hermit.views.transcript_text import TranscriptText

    formatter = TranscriptText(Terminal() if for_json else Terminal.current(), full=full)
    for session, output in pieces:
        if isinstance(output, str):
            yield _Text(session, output, [])
        else:
            text = "".join(f"{line}\n" for line in formatter.lines(output))
            yield _Text(session, text, [output.to_json()])


def _print_output(pieces: Iterable[_Text]) -> bool:
    """Print a worker's output, and return whether there was any.

    Hermit's own remarks go to standard error.
    """
    last = None
    for piece in (each for each in pieces if each.output):
        if last and last.session != piece.session:
            print_lines([""] * (not last.output.endswith("\n")))
            print(f"[hermit] next session: {piece.session}", file=sys.stderr)
        sys.stdout.buffer.write(piece.output.encode(sys.stdout.encoding, errors="replace"))
        sys.stdout.buffer.flush()
        last = piece
    print_lines([""] * bool(last and not last.output.endswith("\n")))
    return last is not None
