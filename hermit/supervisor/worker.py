"""Runs a session's worker within its limits, and decides the outcome from how it ended."""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO

from hermit.agents.base import adapter_for
from hermit.agents.stream import AgentStream, StreamContext
from hermit.model.cards.events import EventType
from hermit.model.fields.time_format import rough_duration
from hermit.model.flows.parameters import with_variables
from hermit.model.money.usage import cost_in, tokens_in
from hermit.model.sessions import tools
from hermit.model.sessions.launch import Launch
from hermit.model.sessions.session import CANNOT_START, PAUSE_STOP, Ending
from hermit.model.sessions.transcript import Step, StepKind
from hermit.model.settings.profile import WorkerKind
from hermit.model.settings.sandbox import LANDLOCK
from hermit.model.text import last_line, tail
from hermit.supervisor import limits
from hermit.supervisor.launcher import Process
from hermit.supervisor.orphan_killer import killed_if_orphaned
from hermit.supervisor.session_runtime import SessionRuntime
from hermit.supervisor.stop_conditions import budget_left
from hermit.system import machine

TEMPORARY_FAILURE = 75  # EX_TEMPFAIL in sysexits.h
_AFTER_ANSWER = 60.0
_SUMMARY_LENGTH = 4000
_NUDGE = (
    "You were silent for {silence}, so Hermit interrupted you. If a command hung, do not run it "
    "the same way again. Go on with the card, and end it with `complete` or `block`."
)
_FOR_A_RENEWED_LOGIN = (2.0, 8.0)  # seconds before each try, for the other process to save it
_LOGIN_RENEWED = "You were interrupted while your login was renewed. Go on where you were."


def _stream_for(launch: Launch, runtime: SessionRuntime) -> AgentStream | None:
    if launch.agent is None:
        return None
    context = StreamContext(
        prices=launch.agent.prices,
        zone=launch.budget_state.zone if launch.budget_state else None,
        cli_prices=launch.agent.cli_prices,
        record=runtime.output.record,
        directory=lambda: runtime.launcher.seen_directory,
        hook_asks=runtime.tool_handler.gate.hook_asks,
    )
    return adapter_for(launch.agent.name).stream(context)


def _feed(stream: AgentStream, data: bytes) -> bool:
    """Feed output to an agent's stream, and return whether it showed real activity.

    While a tool hangs, the CLI keeps printing that it is waiting. That counts as silence.
    """
    before = stream.signs_of_life
    stream.feed(data)
    return stream.signs_of_life > before


class Worker:
    """The worker of one session. This starts it, watches its limits and decides its outcome."""

    def __init__(self, launch: Launch, runtime: SessionRuntime) -> None:
        self._launch, self._runtime = launch, runtime
        self._tool_handler, self._output = runtime.tool_handler, runtime.output
        self._stream = _stream_for(launch, runtime)
        self._oom_kills = machine.out_of_memory_kills()
        self._answered_at: float | None = None
        self._is_local_shell = launch.kind is WorkerKind.SHELL and launch.remote is None
        self._while_running = ExitStack()  # closed when the worker has ended, or is to be ended
        self._nudged = self._held_to_budget = False
        if self._stream and launch.session.finishes:
            self._stream.conversation = launch.session.conversation

    def work(self) -> Ending:
        """Run the worker on its brief, or resume its conversation, and return how it ended."""
        if (stream := self._stream) and self._launch.resumption:
            stream.conversation = self._launch.session.conversation
            parts = (self._launch.resumption, self._tool_handler.session.setup_leftovers)
            ending = self.continue_with("\n\n".join(filter(None, parts)))
            if stream.began or ending.outcome not in (
                EventType.FAILED,
                EventType.PROTOCOL_VIOLATION,
            ):
                return ending
            self._output.say("its conversation could not be resumed, so it starts anew")
            stream.conversation = None
            self._tool_handler.update(resumes=None)
        if self._launch.system_prompt:
            return self._run_to_end(partial(self._start_on, self._rest_of_brief()))
        with open(self._launch.brief, "rb") as brief:
            is_shell = self._launch.kind is WorkerKind.SHELL
            return self._run_to_end(partial(self._start, None if is_shell else brief))

    def _rest_of_brief(self) -> bytes:
        """Return the brief without the part that the agent has in its system prompt."""
        assert self._launch.system_prompt
        shared = Path(self._launch.system_prompt).read_bytes()
        return Path(self._launch.brief).read_bytes().replace(shared + b"\n", b"", 1)

    def continue_with(self, prompt: str) -> Ending:
        """Give an agent that has ended another turn, in the same conversation.

        An agent that only finishes another's work has none, and reads the brief first.
        """
        self._answered_at = None
        if self._stream and not self._stream.conversation:
            self._runtime.add_to_brief("The work is done, and this is left", prompt)
            return self.work()
        return self._run_to_end(partial(self._resume, prompt))

    def _run_to_end(self, start: Callable[[], Process]) -> Ending:
        """Start the worker with `start`, wait for it, and return how it ended.

        An agent that has gone silent is interrupted and resumed, once. So is one whose login
        another process has renewed, which the CLI reads only as it starts.
        """
        launch, stream = self._launch, self._stream
        try:
            worker = start()
            cut_short = self._watch(worker)
            if stream and stream.conversation and self._should_nudge(cut_short):
                worker = self._nudge()
                cut_short = self._watch(worker)
            for delay in _FOR_A_RENEWED_LOGIN:
                if cut_short or not self._should_read_login_again():
                    break
                if not (cut_short := self._wait(delay)):
                    worker = self._resume(_LOGIN_RENEWED)
                    cut_short = self._watch(worker)
        except (OSError, ValueError) as error:
            return Ending(EventType.SPAWN_FAILED, f"{CANNOT_START} {launch.command[0]}: {error}")
        printed = self._runtime.printed()
        final_text = self._tool_handler.clean(stream.last_error_line) if stream else printed
        if launch.reply or launch.hides_words:
            printed = ""  # chat text must not get into an error, which is committed
        if launch.reply:
            has_ended = stream.has_finished if stream else not (worker.returncode or cut_short)
            if has_ended and final_text and not self._tool_handler.answer:
                self._tool_handler.keep_reply(final_text)
        elif self._tool_handler.session.summary is None:
            self._tool_handler.update(summary=tail(final_text, _SUMMARY_LENGTH) or None)
        assert worker.returncode is not None
        ending = self._outcome(worker.returncode, cut_short, last_line(printed))
        ending = self._tool_handler.login.explained(
            ending, reached_model=bool(stream and stream.usage)
        )
        if ending.outcome is EventType.COMPLETED:
            self._tool_handler.update(work_done=True)
        if stream:
            self._note_faults(stream, ending)
        if ending.outcome is EventType.OVER_BUDGET and self._held_to_budget and self._card_left > 0:
            return Ending(EventType.INTERRUPTED, PAUSE_STOP)
        return ending

    def _note_faults(self, stream: AgentStream, ending: Ending) -> None:
        """Mark the session with the signs that its profile, and not its card, is at fault."""
        has_worked = stream.has_finished and stream.has_called_tool
        # A server that does not count tokens sends zeros, which the CLI passes on.
        has_reported = tokens_in(stream.usage) or cost_in(stream.usage)
        self._tool_handler.update(
            no_tool_call=ending.outcome is EventType.FAILED and not stream.has_called_tool,
            unmetered=has_worked and stream.must_report_usage and not has_reported,
        )

    @property
    def _card_left(self) -> float:
        """Return the dollars that the card may still spend."""
        return self._launch.cost_left - (self._tool_handler.session.cost_usd or 0.0)

    def _allowance(self) -> float:
        """Return the dollars that the agent may spend, within the card's cap and the budget.

        The CLI is given this limit too, since it knows prices that Hermit's price list lacks.
        """
        home_left = budget_left(self._launch)
        self._held_to_budget = home_left is not None and home_left < self._card_left
        return self._card_left if home_left is None else min(home_left, self._card_left)

    def _start(self, stdin: IO[bytes] | None, more: Sequence[str] = ()) -> Process:
        command, stream = self._runtime.launcher.worker_command(), self._stream
        if self._launch.kind is WorkerKind.SHELL:
            command = with_variables(command, self._launch.params)
        if stream is None:
            start = partial(self._runtime.start, command, stdin, self._output.write)
            if not self._is_local_shell:
                return start()
            sandbox = self._launch.sandbox
            has_broker = sandbox is not None and sandbox.program == LANDLOCK
            return self._while_running.enter_context(
                killed_if_orphaned(start, has_broker=has_broker)
            )
        command = [*command, *more, *stream.starting(self._allowance())]
        return self._runtime.start(command, stdin, partial(_feed, stream), self._feed_errors)

    def _feed_errors(self, data: bytes) -> None:
        assert self._stream
        self._stream.feed_errors(data)
        self._output.write(data)

    def _should_nudge(self, ending: Ending | None) -> bool:
        is_stale = ending is not None and ending.outcome is EventType.STALE
        return is_stale and not (self._tool_handler.answer or self._nudged)

    def _nudge(self) -> Process:
        """Resume an agent that was interrupted for its silence, and tell it why."""
        self._nudged = True
        silence = rough_duration(self._launch.heartbeat_within)
        self._output.say(f"silent for {silence}: interrupted, and resumed")
        return self._resume(_NUDGE.format(silence=silence))

    def _should_read_login_again(self) -> bool:
        stream = self._stream
        is_resumable = stream and stream.conversation and not self._tool_handler.answer
        return bool(stream and is_resumable and stream.lost_login_renewal)

    def _wait(self, seconds: float) -> Ending | None:
        """Wait between two starts of the agent. Return an ending if the session is to stop."""
        until = self._runtime.clock.now() + seconds
        while self._runtime.clock.now() < until:
            self._runtime.tick()
            if ending := self._runtime.stop_asked():
                return ending
        return None

    def _resume(self, text: str) -> Process:
        stream = self._stream
        assert stream and stream.conversation and self._launch.agent
        self._tool_handler.closed = None
        self._output.record(Step(StepKind.TOLD, text))
        resume = (*self._launch.agent.resume, stream.conversation)
        return self._start_on(text.encode(errors="replace"), resume)

    def _start_on(self, prompt: bytes, more: Sequence[str] = ()) -> Process:
        """Start an agent with `prompt` on its standard input, and with `more` arguments."""
        with tempfile.TemporaryFile() as stdin:
            stdin.write(prompt)
            stdin.seek(0)
            return self._start(stdin, more)

    def _watch(self, worker: Process) -> Ending | None:
        """Wait until every process is gone. Return why Hermit ended the worker, if it did."""
        ending = None
        while worker.returncode is None and ending is None:
            self._runtime.tick()
            self._update_session()
            if worker.returncode is None:
                ending = self._runtime.stop_asked() or self._limit_passed() or self._agent_fault()
        if ending:
            self._tool_handler.closed = ending.error
            if self._stream:
                self._runtime.interrupt(worker)
        elif self._is_shell_done(worker):  # before its leftovers are ended, which takes a while
            self._tool_handler.update(work_done=True)
        self._while_running.close()
        try:
            self._runtime.clear()
        finally:
            self._update_session()
        return ending or self._agent_fault()

    def _is_shell_done(self, worker: Process) -> bool:
        tool_handler = self._tool_handler
        has_objected = tool_handler.malformed or isinstance(tool_handler.answer, tools.Block)
        return self._is_local_shell and worker.returncode == 0 and not has_objected

    def _update_session(self) -> None:
        """Copy what the agent's stream has reported, such as its cost, into the session."""
        if stream := self._stream:
            launcher = self._runtime.launcher
            transcripts = launcher.transcripts(self._tool_handler.steering.transcripts)
            stream.catch_up(transcripts, launcher.began_at)
            self._tool_handler.remark(stream.remarks)
            self._tool_handler.update(
                conversation=stream.conversation,
                model=stream.model or self._tool_handler.session.model,
                cli_version=stream.version,
                tokens=tokens_in(stream.usage),
                cost_usd=cost_in(stream.usage),
                usage=stream.usage,
                windows=stream.windows,
                context=stream.context,
                skills=tuple(dict.fromkeys([*self._launch.session.skills, *stream.skills])),
                retry_at=stream.retry_at,
            )

    def _limit_passed(self) -> Ending | None:
        """Return an ending if the worker is out of time, is silent, or has nothing left to do."""
        launch, now = self._launch, self._runtime.clock.now()
        session = self._tool_handler.session
        if timeout := limits.timeout(launch, session, now):
            return timeout
        if self._stream and not launch.reply and (text := limits.warning(launch, session, now)):
            self._tool_handler.steering.warn_once(text)
        silence = now - self._runtime.active_at
        if now > launch.stale_after and silence > launch.heartbeat_within:
            return Ending(EventType.STALE, f"silent for {rough_duration(silence)}")
        if self._tool_handler.is_asking:
            return Ending(EventType.INTERRUPTED, self._tool_handler.closed)
        if self._tool_handler.answer and launch.kind is not WorkerKind.SHELL:
            self._answered_at = self._answered_at or now
            if now > self._answered_at + _AFTER_ANSWER:
                return Ending(EventType.INTERRUPTED, "it answered, and did not exit")
        return None

    def _agent_fault(self) -> Ending | None:
        """Return an ending if the agent's hooks do not run, or its stream shows a fatal error."""
        stream = self._stream
        if stream and stream.began and not self._tool_handler.steering.checked_in:
            self._tool_handler.update(stays_halted=True)
            cause = "Hermit's hooks did not check in, so the agent could not be steered"
            return Ending(
                EventType.PROFILE_HALTED, f"{cause}; look for a setting that disables hooks"
            )
        return stream.fatal if stream else None

    def _outcome(self, status: int, cut_short: Ending | None, last_error_line: str) -> Ending:
        """Return the outcome of a worker that exited with `status`, or that Hermit cut short."""
        answer, is_shell = self._tool_handler.answer, self._launch.kind is WorkerKind.SHELL
        if isinstance(answer, tools.Block):
            return Ending(EventType.BLOCKED)
        if answer and not is_shell:
            return Ending(EventType.COMPLETED)
        # A worker that is to stop may exit first: from a shutdown's signal, or stopped by a hook.
        finished = is_shell and status == 0
        if cut_short := cut_short or (None if finished else self._runtime.stop_asked()):
            return cut_short
        if number := machine.fatal_signal(status):
            ran_out = machine.out_of_memory_kills() > self._oom_kills
            death = machine.death_by(number, memory_ran_out=ran_out)
            return Ending(EventType.CRASHED, death if status < 0 else f"{death} (exit {status})")
        if failure := self._stream and self._stream.failure():
            return failure
        if self._tool_handler.malformed and status != TEMPORARY_FAILURE:
            return Ending(EventType.PROTOCOL_VIOLATION, self._tool_handler.malformed)
        if status:
            outcome = EventType.RATE_LIMITED if status == TEMPORARY_FAILURE else EventType.FAILED
            return Ending(
                outcome,
                f"exit {status}: {last_error_line}" if last_error_line else f"exit {status}",
            )
        if is_shell:
            return Ending(EventType.COMPLETED)
        lacking = "an answer" if self._launch.reply else "calling complete or block"
        return Ending(EventType.PROTOCOL_VIOLATION, f"it exited without {lacking}")
