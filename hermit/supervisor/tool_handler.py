"""Answers a worker's tool calls and hooks, and keeps the session's record up to date."""

import json
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from hermit.agents.base import adapter_for
from hermit.model.errors import Refusal
from hermit.model.fields.field_types import Json, to_json
from hermit.model.fields.time_format import to_millisecond
from hermit.model.notice import Notice, Topic
from hermit.model.rules import access
from hermit.model.secrets.redaction import Redactor
from hermit.model.sessions import tools
from hermit.model.sessions.answers import RECORDS, AnswerType, read_answer
from hermit.model.sessions.chat_privacy import without_workers_words
from hermit.model.sessions.launch import Launch
from hermit.model.sessions.permission_prompts import (
    QUESTION_TOOL,
    ToolCall,
    models_question,
    permission_question,
)
from hermit.model.sessions.session import NOTE_KEYS
from hermit.model.sessions.transcript import Step
from hermit.model.settings.profile import PermissionMode
from hermit.model.text import head, one_line, printable
from hermit.supervisor import hook
from hermit.supervisor.agent_login import AgentLogin
from hermit.supervisor.candidate_check import CandidateCheck
from hermit.supervisor.client import LONGEST_REQUEST, reply
from hermit.supervisor.guard.verdict import Judge
from hermit.supervisor.launcher import Launcher
from hermit.supervisor.permission_gate import PermissionGate
from hermit.supervisor.processes import ChildProcesses
from hermit.supervisor.run_folder import Run
from hermit.supervisor.steering import Steering
from hermit.system.atomic_writes import replace_synced

_NOTES_KEPT, _NOTE_LENGTH = 40, 1000
_MOST_BOARD_CALLS = 8
_ASKED = "The operator has been asked. You are stopped now, and resumed with the answer."
_NOT_APPROVED = (
    "Codex wants this call approved, and Hermit approves only commands in its own sandbox. "
    "Do it in a safer way, such as `rm` without `-f`, or block."
)
_ANSWER_REFUSED = "its answer was refused; `hermit card.log` shows why"
_DENIALS_KEPT, _DENIAL_PART = 20, 300


class ToolHandler:
    """Answers one session's tool calls, and holds and saves the session's record.

    `launcher` is a function that returns the launcher, because that is made after this object.
    `record` adds a step to the transcript.
    """

    def __init__(
        self,
        launch: Launch,
        run: Run,
        children: ChildProcesses,
        launcher: Callable[[], Launcher],
        record: Callable[[Step], None],
    ) -> None:
        self._launch, self._run, self._children, self._launcher = launch, run, children, launcher
        self.gate = PermissionGate(launch)
        self.redactor = Redactor(launch.secrets)
        self.login = AgentLogin(launch, self.redactor)
        self.session = launch.session
        self.answer: tools.Complete | tools.Block | None = None
        self.closed: str | None = None  # why no more calls are taken
        self.is_verifying = False  # during the check, a pack's command runs despite `closed`
        self.is_asking = False  # the agent waits at a prompt of its CLI
        self.malformed: str | None = None  # what was wrong with the last structured answer
        self.steering = Steering(
            launch, run, self.update, self._record_denial, record, lambda: launcher().seen_directory
        )
        self._check_candidates = CandidateCheck(launch)
        self._alerted = False
        self.recent_refusals: list[str] = []  # by the sandbox; a check empties it as it starts
        self._board_calls: list[subprocess.Popen[bytes]] = []

    @property
    def helper_pids(self) -> list[int]:
        """Return the ids of the processes that change the board for the worker. They may finish."""
        self._board_calls = [call for call in self._board_calls if call.returncode is None]
        return [call.pid for call in self._board_calls]

    def clean(self, text: str) -> str:
        """Return the text without secrets and unprintable characters."""
        return self.redactor.clean(printable(self.redactor.clean(text)))

    def update(self, **values: Any) -> None:
        """Set keys of the session, and save it to the run folder if it changed."""
        session = replace(self.session, **values)
        if self._launch.hides_words:
            session = without_workers_words(session)
        if session != self.session:
            self.session = session
            # On a full disk it is saved with the outcome, which is tried until it works.
            with suppress(OSError):
                self._run.save(session)

    def remark(self, texts: Iterable[str]) -> None:
        """Add remarks to the session, without secrets and without repeating any."""
        remarks = (*self.session.remarks, *map(self.clean, texts))
        self.update(remarks=tuple(dict.fromkeys(remarks)))

    def record_refused(self, refused: Iterable[str]) -> None:
        """Record the paths and hosts that the sandbox refused, and queue them for the agent."""
        for each in (one_line(self.clean(each), _DENIAL_PART) for each in refused):
            if each not in self.recent_refusals and len(self.recent_refusals) < _DENIALS_KEPT:
                self.recent_refusals.append(each)
            if each not in self.session.refused and len(self.session.refused) < _DENIALS_KEPT:
                self.update(refused=(*self.session.refused, each))
                self.steering.unreported_refusals.append(each)

    def serve(self, connection: socket.socket, judge: Judge) -> None:
        """Read one tool call or hook event from a connection, and answer it."""
        connection.settimeout(2.0)
        with connection, suppress(OSError):
            try:
                text = self._handle(request_from(connection), connection, judge)
            except Refusal as refusal:
                connection.sendall(reply(False, str(refusal)))
            else:
                if text is not None:
                    connection.sendall(reply(True, text))

    def _handle(self, request: Json, connection: socket.socket, judge: Judge) -> str | None:
        """Return the reply to a request, or None if a helper process will send the reply."""
        if isinstance(request.get("hook"), dict):
            if request["hook"].get("hook_event_name") == "PermissionRequest":
                return json.dumps(self._answer_codex(request["hook"]))
            answered = self.answer is not None or self._launch.reply is not None
            return json.dumps(self.steering.reply_to(request["hook"], self.closed, answered, judge))
        if request.get("cloud_keys"):
            return self.login.cloud_keys()
        if request.get("list"):
            return json.dumps(self._tools())
        arguments = request.get("arguments") or {}
        if not isinstance(arguments, dict):
            raise Refusal("the arguments must be a JSON object")
        name = str(request.get("tool"))
        if name == tools.PERMISSION_TOOL and request.get("mcp"):
            answer = self._answer_prompt(arguments)
            if refusal := answer.get("message"):
                tool, given = arguments.get("tool_name"), arguments.get("input")
                self.steering.record_denial(tool, given, refusal)
            return json.dumps(answer)
        call = tools.read_call(name, {k: self._cleaned(v) for k, v in arguments.items()})
        is_harmless = isinstance(call, tools.Show | tools.Note | tools.Heartbeat)
        is_a_check = self.is_verifying and isinstance(call, tools.Relay)
        if self.closed and not (is_harmless or is_a_check):
            raise Refusal(f"the session is ending: {self.closed}")
        match call:
            case tools.Complete() | tools.Block():
                if self._launch.kind.is_agent and not request.get("mcp"):
                    # Anything that the agent starts inherits its environment, another agent too.
                    raise Refusal(
                        f"only the card's own agent can {name} it, with its `{name}` tool"
                    )
                return self._take_answer(call)
            case tools.Heartbeat():
                return self._note("progress", call.note) if call.note else "ok"
            case tools.Note():
                return self._note(NOTE_KEYS[call.kind], call.text)
        if self._only_answers:
            raise Refusal("this card changes nothing, and goes by its brief alone; `complete` it")
        self._pass_to_board(name, call, connection)
        return None

    @property
    def _only_answers(self) -> bool:
        """Return whether the worker may only answer, and not change the board.

        A reflection could otherwise create cards and pages without passing its gates.
        """
        return self._launch.asked is not None and self._launch.asked.shape.needs_no_tools

    def _tools(self) -> list[Json]:
        """Return the descriptions of the tools that this worker is offered."""
        launch = self._launch
        answer = RECORDS[launch.asked.shape] if launch.asked else None
        listed = tools.described(
            answer,
            in_chat=launch.reply is not None,
            may_remember=launch.may_remember,
            commits=launch.worktree is not None and not launch.worktree.reads_only,
        )
        if self._only_answers:
            listed = [each for each in listed if each["name"] in ("complete", "block")]
        if launch.agent and adapter_for(launch.agent.name).limits_tools:
            listed.append({"name": tools.PERMISSION_TOOL, "inputSchema": {"type": "object"}})
        return listed

    def _answer_codex(self, event: Json) -> Json:
        """Answer Codex's request to approve a command, such as `rm -f`, that the guard allowed."""
        goes_ahead = event.get("tool_name") == "Bash" and self._launcher().is_confined
        if refusal := self.closed or (None if goes_ahead else _NOT_APPROVED):
            self.steering.record_denial(event.get("tool_name"), event.get("tool_input"), refusal)
        return hook.approval(refusal)

    def _answer_prompt(self, request: Json) -> Json:
        """Answer a prompt of Claude Code's, at which the CLI would wait for a person."""
        try:
            call = ToolCall(str(request["tool_name"]), dict(request["input"]))
            if call.tool != QUESTION_TOOL:
                return self._decide(call)
            if self._launch.reply:
                return _denied("This is a chat: ask that in your answer.")
            return self._ask_operator(models_question(call.given["questions"]))
        except (KeyError, TypeError, ValueError, AttributeError, RecursionError):
            return _denied("Hermit could not read that; ask with `block`.")

    def _decide(self, call: ToolCall) -> Json:
        """Allow a call that Claude Code prompts for, deny it, or ask the operator about it."""
        if self.closed:
            return _denied(self.closed)
        launcher = self._launcher()
        why = self.gate.reason_to_ask(call, launcher.directory, is_confined=launcher.is_confined)
        if why is None:
            return {"behavior": "allow", "updatedInput": call.given}
        if self._launch.permission_mode is PermissionMode.DONT_ASK:
            return _denied(f"This call is denied, because {why}.")
        question = permission_question(call, why, self.clean)
        return self._ask_operator(question, permission=call.digest, permission_tool=call.family)

    def _ask_operator(self, block: tools.Block, **about_the_call: str) -> Json:
        """End the session with a question. The operator's answer resumes the conversation."""
        if not (self.answer or self.closed):
            self.answer, self.closed, self.is_asking = block, _ASKED, True
            options = tuple(map(self.clean, block.options))
            self.update(question=self.clean(block.reason), options=options, **about_the_call)
        return _denied(self.closed or "You have already ended the card.")

    def keep_reply(self, text: str) -> None:
        """Write a chat's answer to its own file, and not to the session, which is committed."""
        assert self._launch.reply
        replace_synced(Path(self._launch.reply), text.encode(errors="replace"))
        self.answer = tools.Complete(summary=text)

    def _cleaned(self, value: object) -> object:
        if isinstance(value, list):
            return [self.clean(item) if isinstance(item, str) else item for item in value]
        return self.clean(value) if isinstance(value, str) else value

    def _take_answer(self, answer: tools.Complete | tools.Block) -> str:
        """Record the worker's call of `complete` or `block`, and return the reply to it."""
        if self.answer and self.answer != answer:
            raise Refusal(f"this session has already called {type(self.answer).__name__.lower()}")
        if self._launch.reply:
            self.keep_reply(answer.summary if isinstance(answer, tools.Complete) else answer.reason)
        elif isinstance(answer, tools.Complete):
            self.update(answer=self._checked(answer.answer), summary=answer.summary)
            self.update(commit_message=answer.commit_message or self.session.commit_message)
            self.answer = answer
        else:
            launcher = self._launcher()
            given = answer.access if launcher.is_confined else ()
            asked = launcher.to_open(access.asked_for(given, answer.reason, self.session.refused))
            self.update(question=answer.reason, options=answer.options)
            if asked:
                question = access.question_with(answer.reason, asked)
                self.update(question=question, options=access.OPTIONS, access=asked)
            self.update(waits_for=answer.wait_for, repeat=answer.repeat)
            self.answer = answer
        return "Recorded. It takes effect when you exit, so stop now."

    def _checked(self, structured: str | None) -> str | None:
        """Return a structured answer, cleaned. Refuse an invalid one, so the worker can fix it."""
        if self._launch.asked is None:
            return None
        structured = structured and self.clean(structured)
        try:
            read_answer(self._launch.asked, structured)
            if structured and self._launch.asked.shape is AnswerType.CANDIDATES:
                self._check_candidates(structured)
        except Refusal as refusal:
            self.malformed = _ANSWER_REFUSED if self._launch.hides_words else str(refusal)
            raise
        return structured

    def reopen(self) -> None:
        """Accept tool calls again from a worker that has completed and is given another turn."""
        self.answer = self.closed = None

    def _note(self, key: str, text: str) -> str:
        if self._launch.reply:
            return "A conversation keeps no notes."
        notes = (*getattr(self.session, key), head(text, _NOTE_LENGTH))
        self.update(**{key: notes[-_NOTES_KEPT:]}, progress_at=to_millisecond(datetime.now(UTC)))
        return "Noted."

    def _record_denial(self, call: str, cause: str) -> None:
        """Record a call that the guard denied, and notify the operator of the first one.

        Secrets are redacted before the text is shortened, or half of one could remain.
        """
        call, cause = (one_line(self.clean(part), _DENIAL_PART) for part in (call, cause))
        denial = f"{call} ({cause})"
        self.update(denials=(*self.session.denials, denial)[-_DENIALS_KEPT:])
        if not self._alerted:
            # The call is denied all the same, and the next denial tries again.
            with suppress(OSError):
                self._alert(denial)
                self._alerted = True

    def _alert(self, denial: str) -> None:
        assert self._launch.guard
        card = self.session.card
        notice = Notice(
            at=to_millisecond(datetime.now(UTC)),
            topic=Topic.GUARD,
            text=f"{card}: the guard denied {denial}",
            fix=f"hermit session.show {self.session.id}",
            card=card,
            key=f"guard:{card}",
        )
        self._start_helper(self._launch.guard.alert_command, to_json(notice), subprocess.DEVNULL)

    def _pass_to_board(self, name: str, call: tools.Call, connection: socket.socket) -> None:
        """Start a `hermit` process to run the tool and reply, so nothing here waits for git."""
        if len(self.helper_pids) >= _MOST_BOARD_CALLS:
            raise Refusal("too many calls at once; make them one after another")
        request = {"session": self.session.id, "tool": name, "arguments": to_json(call)}
        connection.setblocking(True)
        self._start_helper(self._launch.board_command, request, connection.fileno())

    def _start_helper(self, command: tuple[str, ...], request: Json, output: int) -> None:
        with tempfile.TemporaryFile() as orders:
            orders.write(json.dumps(request).encode())
            orders.seek(0)
            helper = subprocess.Popen(command, stdin=orders, stdout=output)
        self._children.add(helper)
        self._board_calls.append(helper)


def _denied(message: str) -> Json:
    return {"behavior": "deny", "message": message}


def request_from(connection: socket.socket) -> Json:
    """Read one JSON request from a connection. Raises `Refusal` if it is invalid or too long."""
    with connection.makefile("rb") as stream:
        data = stream.read(LONGEST_REQUEST)
    try:
        return dict(json.loads(data))
    except (ValueError, TypeError, RecursionError):
        raise Refusal("the request is too long, or is not a JSON object") from None
