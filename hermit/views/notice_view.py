"""Formats the notices that wait in the outbox."""

from collections.abc import Sequence
from datetime import tzinfo

from hermit.model.fields.time_format import local_time
from hermit.model.notice import Notice
from hermit.system.terminal import Terminal

_NEWEST = 3


def notice_lines(notices: Sequence[Notice], zone: tzinfo | None, terminal: Terminal) -> list[str]:
    """Return each notice in full, with its time, topic and fix."""
    lines = []
    for notice in notices:
        lines.append(terminal.paint(f"{local_time(notice.at, zone)}  {notice.topic}", "bold"))
        lines += terminal.block(notice.text)
        lines += terminal.fix(notice.fix, "  ") if notice.fix else []
    return lines or ["No notice is waiting."]


def newest_lines(notices: Sequence[Notice], terminal: Terminal) -> list[str]:
    """Return the short NOTICES section of the board and the status, with the newest few."""
    if not notices:
        return []
    title = terminal.paint(f"NOTICES ({len(notices):,})", "yellow")
    lines = [title + terminal.paint("  read and clear: hermit channel.outbox --clear", "dim")]
    for notice in notices[-_NEWEST:]:
        lines += terminal.wrap(notice.text, "  ", most=1)
    return lines
