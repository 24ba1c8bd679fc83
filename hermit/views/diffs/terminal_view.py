"""Draws the files of a diff for a person at a terminal: numbered, coloured and folded."""

from collections.abc import Iterator, Sequence

from hermit.model.cards.line_comments import LineComment
from hermit.system.terminal import Terminal
from hermit.views.diffs.files import FileDiff
from hermit.views.diffs.syntax import coloured

_SIGNS = {"added": ("+", "green"), "removed": ("-", "red"), "same": (" ", "dim")}
_COLOURS = {"comment": "dim", "keyword": "magenta", "string": "yellow"}
_COLOURS |= {"constant": "cyan", "name": "blue"}


def file_lines(
    file: FileDiff, comments: Sequence[LineComment], terminal: Terminal, *, unfold: bool
) -> Iterator[str]:
    """Yield one file's heading, the last review's comments on it, and its lines."""
    yield ""
    yield terminal.paint("  ".join(filter(None, (file.label, file.how, file.counts))), "bold")
    for each in comments:
        yield from terminal.wrap(f"You wrote at {each.place}: {each.text}", "  ")
    if file.folded and not unfold:
        yield terminal.paint(f"  Folded, as {file.folded}. --full shows it.", "dim")
        return
    for line, pieces in coloured(file):
        if line.kind not in _SIGNS:
            yield terminal.paint(f"{'':12}{line.text}", "dim")
            continue
        sign, colour = _SIGNS[line.kind]
        numbers = terminal.paint(f"{line.old or '':>5} {line.new or '':>5} {sign}", colour)
        if line.kind == "removed":
            yield f"{numbers} {terminal.paint(line.text, colour)}"
        else:
            code = (
                terminal.paint(text, _COLOURS[style]) if style else text for style, text in pieces
            )
            yield f"{numbers} {''.join(code)}"
