"""Parses and runs the chat commands, such as `status` and `approve ID`.

No model is involved, so the commands cost nothing and work during a pause.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from hermit.actions import pauses
from hermit.actions.cards import cards, moves
from hermit.actions.cards.approvals import ChangedSinceShown, revision_shown
from hermit.actions.intake.intake import take_card
from hermit.budget import caps
from hermit.channels.chat import flow_commands, phone_views, proposal_commands, short_answers
from hermit.channels.chat.command_context import CommandContext, CommandReply
from hermit.channels.chat.command_words import ON_THE_COMMAND_LINE
from hermit.knowledge import memory
from hermit.knowledge.recall import search
from hermit.knowledge.recall.settings import recall_settings
from hermit.knowledge.recall.view import hits_for_chat
from hermit.model.cards.card import Card, Entry
from hermit.model.cards.powers import power_lines
from hermit.model.errors import Refusal
from hermit.model.fields.past_times import read_moment
from hermit.model.fields.time_format import local_time
from hermit.model.flows.messages import AFTER_NAME
from hermit.model.knowledge.recall import RecallQuery
from hermit.model.notice import Topic
from hermit.model.rules.pause import Pause
from hermit.model.schedules.routine import Report
from hermit.model.text import one_line
from hermit.reports import schedule_lists
from hermit.reports.summaries.brief import brief_lines, brief_of, brief_type_now
from hermit.reports.summaries.computed import report_text
from hermit.store.local.shown_revisions import ON_REQUEST, note_powers_shown
from hermit.store.scan.home_state import HomeState
from hermit.store.transaction.draft import Draft
from hermit.views.diff_view import diff_of
from hermit.views.overview import Overview

# These words could match part of a card's id, but far more likely continue an ordinary sentence.
_NO_ID = r"(?!(?:it|the|this|that|them|all|my|me|a|an|not|to|is|if|in|later|now)\b(?!-))"
_ID = rf"{_NO_ID}(\S+)"
_TEXT = r"(\S.*)"
# These need a proposal's full name, since "defer 3 days" is meant for the agent.
_PROPOSAL = rf"({proposal_commands.FULL_NAME})[.!?,:]*"
_PROPOSALS = rf"({proposal_commands.SEVERAL})[.!]*"
_ANY_PROPOSAL = rf"({proposal_commands.FULL_NAME}|\S+?)[.!?,:]*"
_ANY_PROPOSALS = rf"({proposal_commands.SEVERAL}|\S+?)[.!?,:]*"
_POLITE = r"(?:(?:please|thanks|thank you)[.!]*)?"
_FLOW = rf"([\w-]+)[.!]?{AFTER_NAME}"
_RUN = rf"{_NO_ID}([\w-]+)[.!?]*"
_REASON = rf"(?:\s+{_TEXT})?"
_SINCE = r"(?:(?:since\s+)?(\d.*|yesterday))?"
# "Remember when we moved?" and "forget it" are meant for the agent.
_TO_REMEMBER = r"(?!.*[?\uff1f]\Z)(?:that\s+)?(\S.*)"
_TO_FORGET = r"(?!(?:about\s+)?(?:it|that|this)\b(?:\W*\Z|[,.;!]))(?:(?:about|that)\s+)?(\S.*)"
_MOST_HITS = 5
_MOST_LISTED = 50
_ALIASES = {"unblock": "retry", "yep": "yes", "yeah": "yes", "nope": "no"}


class ChatCommand(NamedTuple):
    """The definition of one chat command: its help, its arguments and its function."""

    usage: str
    meaning: str
    arguments: str  # a regular expression; a message that does not match it is not this command
    run: Callable[..., CommandReply]  # takes a `CommandContext`, and the pattern's groups
    repeatable: bool = True  # doing it twice, after a crash, does no harm
    # Whether a message that fits the pattern means this command. It takes what `run` takes.
    applies: Callable[..., bool] | None = None
    is_news: bool = True  # the agent is told of it, and of the reply

    @property
    def name(self) -> str:
        return self.usage.split()[0]


class ParsedCommand(NamedTuple):
    """A chat command together with the arguments that a message gave it."""

    command: ChatCommand
    arguments: tuple[str | None, ...]
    is_certain: bool = True  # it began with a slash, and so is no ordinary sentence

    def is_meant(self, context: CommandContext) -> bool:
        """Return whether the message is this command, or else a sentence for the agent.

        `cancel dinner` has the form of a command, but only a flow or a run can be cancelled.
        """
        applies = self.command.applies
        return self.is_certain or applies is None or applies(context, *self.arguments)

    def run(self, context: CommandContext) -> CommandReply:
        """Run the command, and keep it and its reply among the chat's events."""
        typed, kept = " ".join(filter(None, [self.command.name, *self.arguments])), None
        try:
            kept = self.command.run(replace(context, is_explicit=self.is_certain), *self.arguments)
        except Refusal as refusal:
            kept = CommandReply(str(refusal))
            raise
        finally:
            context.record_command(typed, kept if self.command.is_news else None)
        return kept

    @property
    def pause(self) -> Pause | None:
        """Return the pause that this command asks for, if it is `pause` or `snooze`.

        The inbox applies that pause at once, without waiting for earlier messages to be handled.
        """
        with suppress(Refusal):
            if self.command.run in (_pause, _snooze):
                return _pause_of(self.arguments[0], timed=self.command.run is _snooze)
        return None


def parse_command(text: str) -> ParsedCommand | None:
    """Return the command in a message, or None if the message is meant for the agent.

    A word that starts with a slash is always a command. An unknown one gives the help.
    """
    if pasted := _parse_command_line(text):
        return pasted
    found = re.fullmatch(r"\s*(/?)(\w+)[.!?,:]*(?:\s+(.*?))?\s*", text, re.DOTALL)
    if found is None:
        return None
    slash, word, rest = found[1], found[2].lower(), found[3] or ""
    command = COMMANDS.get("help" if slash and word == "start" else _ALIASES.get(word, word))
    pattern = command.arguments if command else ""
    if slash:  # a card may be called `later`, and a proposal anything
        pattern = pattern.replace(_NO_ID, "").replace(_PROPOSAL, _ANY_PROPOSAL)
        pattern = pattern.replace(_PROPOSALS, _ANY_PROPOSALS)
    match = re.fullmatch(pattern, rest, re.DOTALL | re.IGNORECASE)
    if command and match:
        return ParsedCommand(command, match.groups(), is_certain=bool(slash))
    if command and (slash or not rest):
        return _usage_of(command)
    return ParsedCommand(COMMANDS["help"], ()) if slash else None


def _parse_command_line(text: str) -> ParsedCommand | None:
    """Parse a pasted `hermit ...` command line as the equivalent chat command, if there is one.

    Notices show their fixes in that form, and the agent could not run them.
    """
    found = re.fullmatch(r"\s*hermit +([a-z.]+)(?: +(.*?))?\s*", text, re.IGNORECASE)
    if found is None:
        return None
    task, rest = found[1].lower(), found[2] or ""
    if task in ("status", "pause", "resume"):  # same name in a chat; may begin a sentence
        return parse_command(f"{task} {rest}")
    word = next((word for word, same in ON_THE_COMMAND_LINE.items() if same == task), None)
    if word is None:
        return None
    # Flags and quotes mean nothing here, and would become a part of the text.
    if re.search(r"""(?:^|\s)-|["']""", rest):
        return _usage_of(COMMANDS["answer" if "--reply" in rest else word])
    return parse_command(f"/{word} {rest}")


def _usage_of(command: ChatCommand) -> ParsedCommand:
    """Return a command that only replies with how `command` is used."""
    return ParsedCommand(
        command._replace(run=lambda context: CommandReply(f"Send: {command.usage}")), ()
    )


def _strip_punctuation(typed: str) -> str:
    return typed.rstrip(".!?,:")


def _resolve_whole_words(draft: Draft, typed: str) -> str:
    """Return the id of the card that `typed` names, which must be whole words of that id.

    A word of an ordinary sentence could otherwise match the middle of some id by chance.
    """
    card_id = draft.state.find(_strip_punctuation(typed))
    if f"-{_strip_punctuation(typed)}-".lower() not in f"-{card_id}-".lower():
        raise Refusal(f"Nothing was done. If you mean {card_id}, send that whole id.")
    return card_id


def _help(context: CommandContext) -> CommandReply:
    lines = [f"{each.usage}: {each.meaning}" for each in COMMANDS.values()]
    return CommandReply(
        "\n".join([*lines, "", "These cost nothing. Anything else goes to the agent."])
    )


def _why(context: CommandContext, typed: str) -> CommandReply:
    with context.reading() as state:
        card_id = state.find(_strip_punctuation(typed))
        why = Overview(state).why(card_id)
        if why.powers:
            note_powers_shown(state.home, state.entry(card_id))
    lines = [f"{card_id}: {why.cause}", *power_lines(dict(why.powers)), f"→ {why.fix}"]
    return CommandReply("\n".join(lines))


def _pause_of(words: str | None, *, timed: bool) -> Pause:
    """Read `words` as the duration of a pause or else, unless `timed` is set, as its reason."""
    try:
        return pauses.read_pause(
            None, _strip_punctuation(re.sub(r"(?i)^for\s+", "", words or "")) or None
        )
    except Refusal:
        if timed:
            raise
        return pauses.read_pause(one_line(words or "", 200), None)


def _pause(context: CommandContext, words: str | None, *, timed: bool = False) -> CommandReply:
    record = _pause_of(words, timed=timed)
    pauses.pause(context.home, record)
    with context.reading() as state:
        until = record.until and local_time(record.until, state.board.config.zone)
    return CommandReply(f"Paused{f' until {until}' if until else ''}. Send `resume` to go on.")


def _snooze(context: CommandContext, words: str) -> CommandReply:
    return _pause(context, words, timed=True)


def _resume(context: CommandContext) -> CommandReply:
    lifted = context.change(pauses.resume)
    with context.reading() as state:
        holds = phone_views.holds(Overview(state))
    return CommandReply("\n".join(["Resumed." if lifted else "You had not paused it.", *holds]))


def _change_card(context: CommandContext, work: Callable[[Draft], Entry]) -> CommandReply:
    """Run an action on a card, and reply with the card's status and with what holds up work."""
    entry = context.change(work)
    with context.reading() as state:
        holds = phone_views.holds(Overview(state))
    return CommandReply("\n".join([f"{entry.id} is in {entry.status}/", *holds]))


def _add(context: CommandContext, text: str) -> CommandReply:
    first, _, rest = text.partition("\n")
    title = one_line(first, 200)
    body = rest.strip() if title == first.strip() else text

    def add(draft: Draft) -> Entry:
        fields = cards.read_fields(draft, {"title": title, "body": body or None})
        return cards.add(draft, Card(**fields, key=context.id))

    return _change_card(context, add)


def _is_proposal(context: CommandContext, typed: str) -> bool:
    """Return whether the word after `approve` or `reject` names a proposal, and not a card."""
    if not re.fullmatch(_PROPOSAL, typed, re.IGNORECASE):
        return False
    with context.reading() as state:
        return not state.cards.has(_strip_punctuation(typed))


def _approve(context: CommandContext, typed: str) -> CommandReply:
    if _is_proposal(context, typed):
        return proposal_commands.accept(context, _strip_punctuation(typed))

    def approve(draft: Draft) -> Entry:
        entry, notice = take_card(draft, _resolve_whole_words(draft, typed)), context.notice
        if notice and notice.topic is Topic.APPROVAL and notice.subject == entry.id:
            context.require_unchanged(draft.state)  # again, now that any duplicate is merged
            note_powers_shown(draft.home, entry)
        # A review's button is for the diff that came with it, whatever was shown since.
        place = notice.id if notice and notice.topic is Topic.REVIEW else ON_REQUEST
        return moves.approve(draft, entry.id, revision_shown(draft.state, entry, place))

    try:
        return _change_card(context, approve)
    except ChangedSinceShown as changed:
        id = changed.card_id
        fix = f"Send `{changed.view} {id}`, and then `approve {id}`."
        raise Refusal(f"{changed.cause}. {fix}{changed.details}") from None


def _reject(context: CommandContext, typed: str, reason: str | None) -> CommandReply:
    if _is_proposal(context, typed):
        return proposal_commands.dismiss(context, _strip_punctuation(typed), reason)
    if reason:
        return _change_card(
            context, lambda draft: moves.reject(draft, _resolve_whole_words(draft, typed), reason)
        )
    with context.reading() as state:
        card_id = state.find(_strip_punctuation(typed))
    text = f"What must change? Reply to this message, or send: reject {card_id} REASON"
    return CommandReply(text, card=card_id, on_reply=f"reject {card_id}")


def _answer(context: CommandContext, typed: str, text: str) -> CommandReply:
    return _change_card(
        context, lambda draft: moves.unblock(draft, _resolve_whole_words(draft, typed), text)
    )


def _retry(context: CommandContext, typed: str) -> CommandReply:
    with context.reading() as state:
        is_profile = _strip_punctuation(typed).lower() in state.board.profile_pauses
    if not is_profile:
        return _change_card(
            context, lambda draft: moves.unblock(draft, _resolve_whole_words(draft, typed), None)
        )
    name = context.change(lambda draft: pauses.resume_profile(draft, _strip_punctuation(typed)))
    return CommandReply(f"{name} takes cards again.")


def _diff(context: CommandContext, typed: str) -> CommandReply:
    with context.reading() as state:
        diff = diff_of(state, state.entry(_strip_punctuation(typed)))
    counts = f"{len(diff.created)} new, {len(diff.changed)} changed, {len(diff.deleted)} deleted"
    return CommandReply(f"The files of {diff.id}: {counts}", card=diff.id, with_diff=True)


def _extend(context: CommandContext, typed: str) -> CommandReply:
    amount = caps.read_amount(_strip_punctuation(typed))
    context.change(lambda draft: caps.extend(draft, amount))
    with context.reading() as state:
        lines = [*phone_views.caps(state), *phone_views.holds(Overview(state))]
    return CommandReply("\n".join(lines))


def _short_answer(word: str, meaning: str) -> ChatCommand:
    """Return the command `yes` or `no`, which answers what Hermit has just asked."""

    def applies(context: CommandContext) -> bool:
        return short_answers.is_expected(context, is_yes=word == "yes")

    def run(context: CommandContext) -> CommandReply:
        replies = []
        for notice, text in short_answers.commands_meant(context, is_yes=word == "yes"):
            parsed = parse_command(f"/{text.removeprefix('/')}")
            assert parsed, "a text with a slash is always a command"
            replies.append(parsed.command.run(replace(context, notice=notice), *parsed.arguments))
        return CommandReply("\n".join(each.text for each in replies))

    return ChatCommand(word, meaning, _POLITE, run, repeatable=False, applies=applies)


def _list(name: str, rows: Callable[[HomeState], list[str]]) -> ChatCommand:
    """Return the command that lists the routines, the watches or the reminders."""

    def lines(overview: Overview) -> list[str]:
        listed = phone_views.section(name.title(), rows(overview.state), _MOST_LISTED)
        return listed[1:] or [f"There are no {name}. To get one, ask for it in your own words."]

    return ChatCommand(name, "list them, with their times", "", _view(lines))


def _brief(context: CommandContext, since: str | None) -> CommandReply:
    with context.reading() as state:
        zone = state.board.config.zone
        start = read_moment(_strip_punctuation(since), state.now, zone) if since else None
        return CommandReply(
            "\n".join(brief_lines(brief_of(state, brief_type_now(state), start), zone))
        )


def _report(report: Report) -> Callable[[CommandContext], CommandReply]:
    return _view(lambda overview: [report_text(overview.state, report)])


def _recall(context: CommandContext, query: str) -> CommandReply:
    """Search the home's history and chats, and reply with the best few hits."""
    question = RecallQuery(text=query, limit=_MOST_HITS)
    hits = search.recall(context.home, question, may_read_chat=True)
    return CommandReply(hits_for_chat(hits, recall_settings(context.home).zone))


def _remember(context: CommandContext, text: str) -> CommandReply:
    """Add a fact to the memory that every brief includes."""
    return CommandReply(context.change(lambda draft: memory.remember(draft, text)))


def _forget(context: CommandContext, text: str) -> CommandReply:
    """Remove a fact from the memory that every brief includes."""
    return CommandReply(context.change(lambda draft: memory.forget(draft, text)))


def _new(context: CommandContext) -> CommandReply:
    context.close_conversation()
    return CommandReply("This conversation is closed. The next starts from its handoff.")


def _view(show: Callable[[Overview], list[str]]) -> Callable[[CommandContext], CommandReply]:
    """Return a command that replies with the lines that `show` makes of the board."""

    def run(context: CommandContext) -> CommandReply:
        with context.reading() as state:
            return CommandReply("\n".join(show(Overview(state))))

    return run


COMMANDS = {
    command.name: command
    for command in (
        ChatCommand("status", "what runs, and what needs you", "", _view(phone_views.status)),
        ChatCommand("board", "the open cards", "", _view(phone_views.board)),
        ChatCommand("why ID", "why a card is where it is", _ID, _why),
        ChatCommand("pause", "stop every agent now", f"{_TEXT}?", _pause),
        ChatCommand("snooze 2h", "pause for so long", _TEXT, _snooze),
        ChatCommand("resume", "end your pause", "", _resume),
        ChatCommand("add TEXT", "add a card", _TEXT, _add),
        ChatCommand(
            "answer ID TEXT", "answer a card's question", rf"{_ID}\s+{_TEXT}", _answer, False
        ),
        ChatCommand("approve ID", "accept its work, or let it run", _ID, _approve, False),
        ChatCommand("reject ID REASON", "send it back", _ID + _REASON, _reject, False),
        ChatCommand("retry ID", "try a blocked card or a halted profile again", _ID, _retry, False),
        ChatCommand("diff ID", "what a card changed, as a file", _ID, _diff),
        ChatCommand("flows", "the flows that you can start", "", flow_commands.list_flows),
        ChatCommand(
            "flow NAME version=2.4",
            "start one; add `dry-run` or `force`",
            _FLOW,
            flow_commands.start_flow,
            applies=flow_commands.names_flow,
        ),
        ChatCommand(
            "runs",
            "their runs; also `runs RUN`",
            f"(?:{_RUN})?",
            flow_commands.show_runs,
            applies=flow_commands.names_run,
        ),
        ChatCommand(
            "cancel RUN",
            "cancel a run",
            _RUN,
            flow_commands.cancel_run,
            repeatable=False,
            applies=flow_commands.names_run,
        ),
        _list("reminders", schedule_lists.reminder_rows),
        _list("routines", schedule_lists.routine_rows),
        _list("watches", schedule_lists.watch_rows),
        ChatCommand("cost", "what has been spent", "", _view(phone_views.cost)),
        ChatCommand("extend 10", "allow so many dollars more", r"(\$?-?[\d.,]+)", _extend, False),
        ChatCommand("recall QUERY", "search all that has happened", _TEXT, _recall),
        ChatCommand(
            "remember TEXT",
            "tell every agent this from now on",
            _TO_REMEMBER,
            _remember,
            is_news=False,
        ),
        ChatCommand(
            "forget TEXT", "take such a fact back", _TO_FORGET, _forget, False, is_news=False
        ),
        _short_answer("yes", "confirm what you were just asked"),
        _short_answer("no", "decline it"),
        ChatCommand("show PROP-001", "a proposal, and its diff", _PROPOSAL, proposal_commands.show),
        ChatCommand(
            "accept PROP-001",
            "make that change; also `accept 2 3` or `accept all`",
            _PROPOSALS,
            proposal_commands.accept,
            repeatable=False,
            applies=proposal_commands.names_proposals,
        ),
        ChatCommand(
            "defer PROP-001", "leave it for later", _PROPOSAL + _REASON, proposal_commands.defer
        ),
        ChatCommand(
            "dismiss PROP-001",
            "say no, perhaps with a reason",
            _PROPOSAL + _REASON,
            proposal_commands.dismiss,
        ),
        ChatCommand("brief", "what has happened; also `brief since 3d`", _SINCE, _brief),
        ChatCommand("weekly", "the week, with its spend", "", _report(Report.WEEKLY)),
        ChatCommand("health", "what is ailing", "", _report(Report.HEALTH)),
        ChatCommand("evolution", "the trend over weeks", "", _report(Report.EVOLUTION)),
        ChatCommand("new", "close this conversation", "", _new, is_news=False),
        ChatCommand("help", "this list", "", _help, is_news=False),
    )
}
