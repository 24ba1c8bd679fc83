"""Reading Claude Code's `stream-json` output: what it did, what it cost, and why it stopped."""

import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from hermit.model.events import Kind
from hermit.model.forms import Json
from hermit.model.session import Ending, Tokens
from hermit.model.text import head, one_line
from hermit.model.tools import BOARD_SERVER
from hermit.supervisor.agent_stream import HALTING_STATUSES, OVER_BUDGET, JsonLines, is_outage

_HALTING_ERRORS = ("authentication_failed", "billing_error")


class ClaudeStream:
    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._lines = JsonLines(self._event, say)
        self._unbilled: dict[str, Tokens] = {}  # by message, since the last total
        self._billed = Tokens()
        self._api_error: str | None = None
        self._result: Json | None = None
        self.began = False
        self.signs_of_life = 0
        self.conversation: str | None = None
        self.model: str | None = None
        self.cost_usd: float | None = None
        self.retry_at: datetime | None = None
        self.last_words = ""
        self.fatal: Ending | None = None

    @property
    def tokens(self) -> Tokens | None:
        total = sum(self._unbilled.values(), self._billed)
        return None if total == Tokens() else total

    def starting(self, budget: float) -> list[str]:
        self._result = self._api_error = None
        self._lines = JsonLines(self._event, self._say)
        left = max(budget - (self.cost_usd or 0.0), 0.0001)
        return ["--max-budget-usd", f"{left:.4f}"]

    def feed(self, data: bytes) -> None:
        self._lines.feed(data)

    def catch_up(self, transcripts: Iterable[str]) -> None:
        """Its output tells everything."""

    def _event(self, event: Json) -> None:
        if event.get("type") == "tool_progress":
            return  # printed every 30 seconds, also for a tool that hangs
        self.signs_of_life += 1
        match event.get("type"), event.get("subtype"):
            case "system", "init":
                self._began(event)
            case "system", "api_retry":
                self._retrying(event)
            case "assistant", _:
                self._assistant(event)
            case "stream_event", _ if event["event"]["type"] == "message_delta":
                self._written(event.get("api_message_id"), event["event"]["usage"])
            case "user", _:
                for block in _blocks(event, "tool_result"):
                    self._say("  ← " + one_line(_text_of(block.get("content"))[:2000], 300))
            case "rate_limit_event", _:
                limit = event["rate_limit_info"]
                if limit.get("status") == "rejected" and limit.get("resetsAt"):
                    self.retry_at = datetime.fromtimestamp(limit["resetsAt"], UTC)
            case "result", _:
                self._totals(event)

    def _began(self, event: Json) -> None:
        self.began = True
        self.conversation, self.model = str(event["session_id"]), str(event["model"])
        states = {server["name"]: server["status"] for server in event.get("mcp_servers", [])}
        if (state := states.pop(BOARD_SERVER, "missing")) != "connected":
            self.fatal = Ending(Kind.SPAWN_FAILED, f"the board's tools did not load ({state})")
        for name, state in states.items():
            if state != "connected":
                self._say(f"[hermit] the MCP server {name} is {state}")

    def _retrying(self, event: Json) -> None:
        status, error = event.get("error_status"), event.get("error")
        self._say(f"[claude] retry {event.get('attempt')} after {status or ''} {error}")
        # One retry may renew a login. The CLI would go on for minutes.
        if error in _HALTING_ERRORS and event["attempt"] > 1:
            self.fatal = Ending(Kind.PROFILE_HALTED, _halted(f"{status} {error}", error))

    def _assistant(self, event: Json) -> None:
        message = event["message"]
        self._api_error = event.get("error")
        # There is an event for each block of a message, and each repeats the message's usage.
        if usage := message.get("usage"):
            tokens = Tokens(
                input=int(usage.get("input_tokens") or 0),
                output=int(usage.get("output_tokens") or 0),
                cache_read=int(usage.get("cache_read_input_tokens") or 0),
                cache_write=int(usage.get("cache_creation_input_tokens") or 0),
            )
            self._unbilled.setdefault(message["id"], tokens)
        for block in _blocks(event, "text"):
            self._say(block["text"])
            if not event.get("parent_tool_use_id"):
                self.last_words = block["text"]
        for block in _blocks(event, "tool_use"):
            self._say(
                f"→ {block['name']} {head(json.dumps(block['input'], ensure_ascii=False), 500)}"
            )

    def _written(self, message_id: str | None, usage: Json) -> None:
        """A message's true length comes only at its end. A killed run has no other total."""
        if message_id and (tokens := self._unbilled.get(message_id)):
            self._unbilled[message_id] = replace(tokens, output=int(usage["output_tokens"]))

    def _totals(self, result: Json) -> None:
        """These cover subagents and every earlier part of the conversation: they are not added."""
        self._result = result
        cost = float(result.get("total_cost_usd") or 0.0)
        if cost < (self.cost_usd or 0.0):
            return
        self.cost_usd = round(cost, 6)
        by_model = [
            Tokens(
                input=int(usage.get("inputTokens", 0)),
                output=int(usage.get("outputTokens", 0)),
                cache_read=int(usage.get("cacheReadInputTokens", 0)),
                cache_write=int(usage.get("cacheCreationInputTokens", 0)),
            )
            for usage in (result.get("modelUsage") or {}).values()
        ]
        if by_model:
            self._billed = sum(by_model, Tokens())
            self._unbilled.clear()

    def failure(self) -> Ending | None:
        """What went wrong, by the CLI's own fields. The words of a message decide nothing."""
        result = self._result
        if result is None or not result.get("is_error"):
            return None
        if result.get("subtype") == "error_max_budget_usd":
            return OVER_BUDGET
        said = str(result.get("result") or "; ".join(map(str, result.get("errors") or [])))
        said = said or str(result.get("terminal_reason") or result.get("subtype"))
        if result.get("terminal_reason") != "api_error":
            return Ending(Kind.FAILED, said)
        status = result.get("api_error_status")
        if self._api_error in _HALTING_ERRORS or status in HALTING_STATUSES:
            return Ending(Kind.PROFILE_HALTED, _halted(said, self._api_error))
        unreachable = status is None and self._api_error in (None, "unknown", "server_error")
        if unreachable or is_outage(status):
            return Ending(Kind.RATE_LIMITED, said)
        return Ending(Kind.RATE_LIMITED if self._api_error == "rate_limit" else Kind.FAILED, said)


def _halted(said: str, error: str | None) -> str:
    if error == "billing_error":
        return f"billing failed ({said}); add credit to the account"
    return f"login failed ({said}); run `claude` and log in, or check the key in pass_env"


def _blocks(event: Json, kind: str) -> list[Json]:
    content = event["message"].get("content")
    return (
        [block for block in content if block["type"] == kind] if isinstance(content, list) else []
    )


def _text_of(content: Any) -> str:
    if isinstance(content, list):
        return " ".join(str(block.get("text", "")) for block in content)
    return str(content or "")
