"""Delivers a published page to its backend: a folder, a command or an MCP tool."""

import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from hermit.model.errors import Refusal
from hermit.model.settings.publishing import Backend
from hermit.model.text import last_line, one_line
from hermit.store.home import Home
from hermit.system.atomic_writes import replace_synced
from hermit.web.published.pages import Rendered

TIMEOUT = 60.0
_OURS = b'<meta name="generator" content="Hermit">'
_USUAL_ARGUMENTS = {"name": "{name}", "title": "{title}", "content": "{html}"}


def directory_of(home: Home, typed: str) -> Path:
    return home.root / os.path.expanduser(typed)


def write_page(home: Home, folder: Path, page: Rendered) -> Path:
    """Write a page to a folder and return its path. Never replace a file that is not Hermit's."""
    if any(folder.resolve().is_relative_to(home.root / each) for each in ("board", "state")):
        raise Refusal(f"{folder} is among the home's records; choose a folder outside them")
    file, data = folder / f"{page.name}.html", page.html.encode(errors="replace")
    old = file.read_bytes() if file.exists() else None
    if old is not None and _OURS not in old:
        raise Refusal(f"{file} is not a page of Hermit's; move it, or choose another folder")
    if old != data:
        folder.mkdir(parents=True, exist_ok=True)
        replace_synced(file, data)
    return file


def remove_page(folder: Path, name: str) -> None:
    """Delete a page from a folder, if Hermit wrote it."""
    file = folder / f"{name}.html"
    if file.exists() and _OURS in file.read_bytes():
        file.unlink()


def send(home: Home, backend: Backend, page: Rendered, env: Mapping[str, str]) -> None:
    if backend.directory:
        write_page(home, directory_of(home, backend.directory), page)
        return
    with tempfile.TemporaryDirectory() as folder:
        file = write_page(home, Path(folder), page)
        if backend.command:
            _run(home, backend.command, page, file, env)
        else:
            from hermit.web.published.mcp_backend import call_tool

            values = {"name": page.name, "title": page.title, "html": page.html, "file": str(file)}
            arguments = {
                name: re.sub(r"\{(name|title|html|file)\}", lambda found: values[found[1]], typed)
                for name, typed in (backend.arguments or _USUAL_ARGUMENTS).items()
            }
            call_tool(backend, arguments, env, TIMEOUT)


def _run(home: Home, command: str, page: Rendered, file: Path, env: Mapping[str, str]) -> None:
    """Run the backend's command with the page on its standard input, and refuse if it fails.

    The page's name and title are passed as variables, so they are never part of the command.
    """
    named = {"HERMIT_PAGE": page.name, "HERMIT_PAGE_FILE": str(file)}
    named["HERMIT_PAGE_TITLE"] = one_line(page.title)
    with open(file, "rb") as html, tempfile.TemporaryFile() as output:
        child = subprocess.Popen(
            ["/bin/sh", "-c", command],
            stdin=html,
            stdout=output,
            stderr=output,
            cwd=home.root,
            env={**env, **named},
            start_new_session=True,
        )
        try:
            status = child.wait(TIMEOUT)
        except subprocess.TimeoutExpired:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()
            raise Refusal(f"the command ran past {TIMEOUT:.0f}s") from None
        output.seek(max(output.tell() - 2000, 0))
        last_output = last_line(output.read().decode(errors="replace"))
    if status:
        raise Refusal(f"the command exited {status}" + (f": {last_output}" if last_output else ""))
