"""What a conversation cost while the operator had taken it over, read from the CLI's transcript."""

import glob
import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime, tzinfo
from pathlib import Path

from hermit.agents.claude import command_line
from hermit.agents.claude.stream import ClaudeStream
from hermit.agents.codex import command_line as codex
from hermit.agents.codex.stream import CodexStream
from hermit.agents.stream import JsonLines
from hermit.model.fields.field_types import Json
from hermit.model.money.usage import Usage
from hermit.model.sessions.session import Session
from hermit.model.settings.profile import WorkerKind


def usage_since(
    since: datetime, session: Session, kind: WorkerKind, env: Mapping[str, str], zone: tzinfo | None
) -> tuple[Usage, ...]:
    """Return the calls in a session's conversation since that moment, at list prices."""
    from hermit.agents.price_list import anthropic_prices, openai_prices  # slow to import

    folder = (codex if kind is WorkerKind.CODEX else command_line).own_folder(env)
    root, name = folder.path / folder.transcripts, glob.escape(session.conversation or "")
    files = [*root.rglob(f"*{name}.jsonl"), *root.glob(f"*/{name}/**/*.jsonl")]
    if kind is WorkerKind.CODEX:
        stream = CodexStream(_say_nothing, openai_prices(session.model), zone)
        stream.catch_up(map(str, files), since)
        return stream.usage
    reader = ClaudeStream(_say_nothing, anthropic_prices(), zone)
    for line in _claudes_replies(files, since):
        reader.feed(line)
    # Its transcript does not say who paid, so that is taken to be as it last was.
    in_plan = bool(session.usage) and session.usage[-1].in_plan
    return tuple(replace(each, in_plan=in_plan) for each in reader.usage)


def _claudes_replies(files: Iterable[Path], since: datetime) -> Iterable[bytes]:
    """Return the last line of each reply since that moment, which has its whole usage."""
    replies: dict[str, bytes] = {}

    def take(event: Json) -> None:
        if event["type"] == "assistant" and datetime.fromisoformat(event["timestamp"]) >= since:
            replies[event["message"]["id"]] = f"{json.dumps(event)}\n".encode()

    for file in files:
        JsonLines(take, _say_nothing).feed(file.read_bytes())
    return replies.values()


def _say_nothing(text: str) -> None:
    """Takes what a worker's log would show."""
