"""Defines the findings of `hermit doctor`, and formats them."""

from enum import StrEnum, auto
from pathlib import Path
from typing import NamedTuple

from hermit.model.text import counted, one_line
from hermit.system.terminal import Terminal


class Level(StrEnum):
    """How serious a finding is."""

    OK = auto()
    WARNING = auto()
    FAULT = auto()  # work is kept from being done, or something can be lost or leaked


class Finding(NamedTuple):
    """The result of one of doctor's checks, with a fix if something is wrong."""

    check: str
    level: Level
    message: str
    fix: str | None = None
    output: str | None = None  # the end of what a failed command printed


def ok(check: str, message: str) -> Finding:
    """Return a finding that a check has passed."""
    return Finding(check, Level.OK, message)


def warning(check: str, message: str, fix: str) -> Finding:
    """Return a finding of something that should be fixed, but does not stop work."""
    return Finding(check, Level.WARNING, message, fix)


def fault(check: str, message: str, fix: str) -> Finding:
    """Return a finding of something that stops work, or could lose or leak data."""
    return Finding(check, Level.FAULT, message, fix)


_STYLES = {Level.OK: "green", Level.WARNING: "yellow", Level.FAULT: "red"}
_INDENT = " " * 9


def finding_lines(root: Path, findings: list[Finding], terminal: Terminal) -> list[str]:
    """Return doctor's findings as text, with the worst last, nearest to the prompt."""
    lines = [terminal.paint(one_line(str(root)), "bold"), ""]
    for level in Level:
        for finding in (each for each in findings if each.level is level):
            first, *rest = terminal.wrap(finding.message, _INDENT)
            lines += [terminal.paint(level.ljust(len(_INDENT)), _STYLES[level]) + first.lstrip()]
            lines += rest
            lines += terminal.block(finding.output, _INDENT + "| ") if finding.output else []
            lines += terminal.fix(finding.fix, _INDENT) if finding.fix else []
    levels = [finding.level for finding in findings]
    counts = (counted(levels.count(level), level) for level in (Level.FAULT, Level.WARNING))
    return [*lines, "", ", ".join(counts) + "."]
