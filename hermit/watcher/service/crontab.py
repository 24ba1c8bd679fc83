"""A home's line in the user's crontab. Every other line is kept, byte for byte."""

import os
import shlex
import subprocess

from hermit.model.errors import Refusal
from hermit.model.text import one_line
from hermit.store.local.installation import Installation


def add(installation: Installation) -> bool:
    """False if the line was there already."""
    wanted = os.fsencode(f"* * * * * /bin/sh {_quoted(installation.script)}") + _mark(installation)
    lines = _read()
    if [line for line in lines if _is_own(line, installation)] == [wanted]:
        return False
    _write([*(line for line in lines if not _is_own(line, installation)), wanted])
    return True


def remove(installation: Installation) -> bool:
    """False if there was no such line."""
    lines = _read()
    others = [line for line in lines if not _is_own(line, installation)]
    if others != lines:
        _write(others)
    return others != lines


def _mark(installation: Installation) -> bytes:
    return os.fsencode(f" # hermit, with the saved PATH, for {_quoted(installation.root)}")


def _is_own(line: bytes, installation: Installation) -> bool:
    return line.rstrip().endswith(_mark(installation)) and not line.lstrip().startswith(b"#")


def _quoted(path: str) -> str:
    """cron ends a command at a bare `%`, and some crons halve a pair of backslashes."""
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
    said = one_line(os.fsdecode(result.stderr), 200) or f"exit {result.returncode}"
    cause = f"your crontab could not be {verb} ({said}), so nothing was changed"
    return Refusal(f"{cause}; mend that, or install with --systemd or --launchd")
