"""Redraws a view in the terminal at intervals, for the `--watch` flag."""

import sys
import time
from collections.abc import Callable

from rich.console import Console
from rich.live import Live
from rich.text import Text

from hermit.model.errors import Refusal
from hermit.model.text import one_line

_INTERVAL = 1.0
_SLEEP_PER_CPU_SECOND = 5  # so that watching a large board leaves the CPU to the workers


def watch(draw: Callable[[], list[str]]) -> None:
    """Fill the screen with the lines from `draw`, and refresh them until Ctrl-C."""
    console = Console()
    if not sys.stdout.isatty() or console.is_dumb_terminal:
        raise Refusal("--watch needs a terminal; for a stream, use `hermit board.tail --follow`")
    lines = draw()
    with Live(console=console, screen=True, auto_refresh=False) as live:
        while True:
            height = max(console.height - 1, 1)
            hidden = f"{len(lines) - height} more lines; " if len(lines) > height else ""
            screen = Text.from_ansi("\n".join(lines[:height]), no_wrap=True, overflow="ellipsis")
            screen.append(f"\n{hidden}Ctrl-C ends this", "dim")
            live.update(screen, refresh=True)
            time.sleep(_INTERVAL)
            began = time.process_time()
            try:
                lines = draw()
            except Refusal as refusal:
                lines = [one_line(str(refusal))]
            time.sleep(max((time.process_time() - began) * _SLEEP_PER_CPU_SECOND - _INTERVAL, 0))
