"""Adds and removes a home's line in the user's crontab, keeping every other line byte for byte."""

import os
import shlex
import subprocess

from hermit.model.errors import Refusal
from hermit.model.text import one_line
from hermit.store.local.installation import Installation


def add(installation: Installation) -> bool:
    """Add the line that checks the watcher each minute. Return False if it was there already."""
    wanted = os.fsencode(f"* * * * * /bin/sh {_quoted(installation.script)}") + _marker(
        installation
    )
    lines = _read()
    if [line for line in lines if _is_own(line, installation)] == [wanted]:
        return False
    _write([*(line for line in lines if not _is_own(line, installation)), wanted])
    return True


def remove(installation: Installation) -> bool:
    """Remove the home's line from the crontab. Return False if there was none."""
    lines = _read()
    others = [line for line in lines if not _is_own(line, installation)]
    if others != lines:
        _write(others)
    return others != lines


def _marker(installation: Installation) -> bytes:
    """Return the trailing comment that identifies a home's line in the crontab."""
    return os.fsencode(f" # hermit, with the saved PATH, for {_quoted(installation.root)}")


def _is_own(line: bytes, installation: Installation) -> bool:
    return line.rstrip().endswith(_marker(installation)) and not line.lstrip().startswith(b"#")


def _quoted(path: str) -> str:
    """Quote a path for both cron and the shell.

    Cron ends a command at a bare `%`, and some crons turn a pair of backslashes into one.
    """
    quoted = shlex.quote(path)
    if "%" in path and quoted == path:
        quoted = f"'{path}'"
    # Outside the quotes, `\%` means the same whether cron or the shell drops the backslash.
    return quoted.replace("\\", "\\''").replace("%", "'\\%'")


def _read() -> list[bytes]:
    result = _crontab("-l")
    if result.returncode == 0:
        return result.stdout.removesuffix(b"\n").split(b"\n") if result.stdout else []
    if b"no crontab" in result.stderr:
        return []
    raise _refusal("read", result)


def _write(lines: list[bytes]) -> None:
    result = _crontab("-", b"".join(line + b"\n" for line in lines))
    if result.returncode:
        raise _refusal("written", result)


def _crontab(argument: str, data: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(
            ["crontab", argument], input=data, capture_output=True, env=os.environ | {"LC_ALL": "C"}
        )
    except FileNotFoundError:
        fix = "install cron, or use `hermit watcher.install --systemd` (on macOS, --launchd)"
        raise Refusal(f"crontab is not on the PATH; {fix}") from None


def _refusal(verb: str, result: subprocess.CompletedProcess[bytes]) -> Refusal:
    error = one_line(os.fsdecode(result.stderr), 200) or f"exit {result.returncode}"
    cause = f"your crontab could not be {verb} ({error}), so nothing was changed"
    return Refusal(f"{cause}; mend that, or install with --systemd or --launchd")
