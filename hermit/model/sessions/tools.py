"""The tools that a worker can call, over MCP or as `hermit worker.NAME`.

Each tool is a record of its arguments. Its class name in lower case is the tool's name, and its
docstring is the description that the model reads.
"""

from enum import StrEnum, auto
from typing import get_args

from hermit.model.errors import Refusal
from hermit.model.fields.arguments import MAX_TEXT as MAX_TEXT
from hermit.model.fields.arguments import JsonText, read_arguments
from hermit.model.fields.field_types import (
    Choice,
    Flag,
    Integer,
    Json,
    ListOf,
    Name,
    PathText,
    Text,
    Word,
    key,
)
from hermit.model.fields.records import record
from hermit.model.fields.schema import schema_of
from hermit.model.proposals.candidates import CandidateChange
from hermit.model.sessions.knowledge_tools import MemoryCall, Recall, Remember, Writing

BOARD_SERVER = "board"  # the MCP server's name


class NoteKind(StrEnum):
    """The kinds of note that a worker can record in its session."""

    PROGRESS = auto()
    FINDING = auto()
    BLOCKER = auto()
    LESSON = auto()


@record
class Show:
    """Read a card as it is now, with its comments. By default, your own."""

    card: str | None = key(Word(), "Another card's id.", None)


@record
class Complete:
    """Say that the card is done, then end your turn."""

    summary: str = key(Text(), "What you did and where the result is. Later cards read this.")
    commit_message: str | None = key(
        Text(), "In a git worktree: the message for your commit, in the project's style.", None
    )
    answer: str | None = key(JsonText(), "The JSON object that your brief asks for.", None)


@record
class Block:
    """Say that you cannot go on without an answer or another card, then end your turn."""

    reason: str = key(Text(), "The question, put so that it can be answered in a line.")
    options: tuple[str, ...] = key(ListOf(Text()), "Short answers to choose from, if any.", ())
    access: tuple[str, ...] = key(
        ListOf(Text()),
        "To open in the sandbox: `read PATH`, `write FOLDER`, `connect HOST`. "
        "Hermit then asks the question, so let `reason` say only why.",
        (),
    )
    wait_for: str | None = key(Word(), "A card's id. Yours runs again when that is done.", None)
    repeat: bool = key(Flag(), "True if this is the question that you asked last time.", False)


@record
class Heartbeat:
    """Say that you are still working. Output and tool calls count as well."""

    note: str | None = key(Text(), "A line of progress.", None)


@record
class Note:
    """Record progress, a finding, a blocker or a lesson, for a later attempt at this card."""

    text: str = key(Text(), "The note.")
    kind: NoteKind = key(Choice(NoteKind), "What sort of note it is.", NoteKind.PROGRESS)


@record
class Comment:
    """Tell a card's workers and readers something. By default, it goes on your own card."""

    text: str = key(Text(), "The comment.")
    card: str | None = key(Word(), "Another card's id.", None)


@record
class Create:
    """Add a card for work that is apart from yours. It returns the new id."""

    title: str = key(Text(), "What is to be done, in a line.")
    body: str | None = key(Text(), "The details. Its worker knows nothing else.", None)
    assignee: str | None = key(Name(), "A profile, or `human`. By default, yours.", None)
    parents: tuple[str, ...] = key(ListOf(Word()), "Cards that must be done first.", ())
    priority: int = key(Integer(), "Higher goes first.", 0)
    run: str | None = key(Text(), "A shell command. It needs the operator's approval.", None)
    verify: str | None = key(Text(), "A check. It needs the operator's approval.", None)
    project: str | None = key(Name(), "Another project. It needs the operator's approval.", None)
    workspace: str | None = key(PathText(), "`scratch`, or a directory. By default, yours.", None)
    key: str | None = key(Text(), "Creating with the same key again adds nothing.", None)


@record
class Link:
    """Make a card that has not started wait for another."""

    card: str = key(Word(), "The id of the card that is to wait.")
    parent: str = key(Word(), "The id of the card that must be done first.")


@record
class Attach:
    """Keep a file with a card, for the operator and for its workers. By default, your own."""

    path: str = key(Text(), "A file in your directory.")
    card: str | None = key(Word(), "Another card's id.", None)


@record
class Board:
    """List the open cards, each with why it waits. A `search` also finds those that are done."""

    search: str | None = key(Text(), "Only cards that hold this text.", None)


@record
class Notify:
    """Send the operator a short message that should not wait for your summary. No answer comes."""

    text: str = key(Text(), "At most 1,000 characters.")


@record
class Draft(CandidateChange):
    """Propose a new, changed or deleted routine or watch, or settings. The operator confirms it."""

    watch: str | None = key(
        JsonText(),
        "A JSON object: `name`, and one of `poll` (a shell command, run `every` so often, whose "
        "output is compared), `stream` (a command that runs on; each line counts) or `path` (a "
        "file, folder or glob). Perhaps `match`, a regular expression for the lines that count, "
        "and `makes: card` with a `body` if a notice is not enough. A watch that exists keeps the "
        "keys that you leave out. `enabled: false` switches it off.",
        None,
    )
    remove_routine: str | None = key(Name(), "The name of a routine to delete.", None)
    remove_watch: str | None = key(Name(), "The name of a watch to delete.", None)
    dashboard: str | None = key(
        Text(),
        "A Jinja template for the published dashboard's body, with no script. It gets `name`, "
        "`holds`, `needs_you` (id, title, cause, fix), `folders` (each a list of id, title, "
        "assignee, tags), `counts`, `problems`, `proposals` (id, title) and `caps`.",
        None,
    )


@record
class Remind:
    """Set a reminder, or change or delete one. Hermit sends its text at the time, at no cost."""

    text: str | None = key(Text(), "What to tell the operator, such as `Call the dentist`.", None)
    at: str | None = key(
        Text(),
        "When, in the operator's zone: `YYYY-MM-DD 17:00`, or `in 20m`, which counts from their "
        "message. It is sent once, unless it has `every`.",
        None,
    )
    every: str | None = key(
        Text(), "Repeat it, from `at` on, such as `2w`. `never` ends that.", None
    )
    schedule: str | None = key(Text(), "Or repeat it on a cron schedule, without `at`.", None)
    name: str | None = key(Word(), "An existing one. It keeps the keys that you leave out.", None)
    enabled: bool | None = key(Flag(), "False switches it off, and true on again.", None)
    delete: bool = key(Flag(), "Delete the one that `name` names.", False)


@record
class Schedules:
    """List the routines, watches and reminders, with when each is due, or read one in full."""

    name: str | None = key(Word(), "The one to read.", None)


@record
class Flow:
    """Offer to start one of the operator's flows. It starts only if the operator confirms."""

    name: str = key(Word(), "The flow's name.")
    params: tuple[str, ...] = key(ListOf(Text()), "Its parameters, each as NAME=VALUE.", ())


@record
class Relay:
    """A pack's command, which `hermit` passes on from inside a session."""

    command: str = key(Word(), "Such as `feed.fetch`.")
    values: str = key(JsonText(), "Its arguments.")


_OwnCall = Complete | Block | Heartbeat | Note  # which the supervisor answers itself
_CardCall = Show | Board | Comment | Create | Link | Attach
_ChatCall = Schedules | Remind | Draft | Flow
Call = _OwnCall | _CardCall | _ChatCall | Notify | Relay | Recall | Writing

TOOLS: dict[str, type[Call]] = {tool.__name__.lower(): tool for tool in get_args(Call)}
ONLY_IN_CHAT = (*get_args(MemoryCall), *get_args(_ChatCall))
# These are only commands. An agent needs no `heartbeat`, since each of its calls counts as one.
NOT_OVER_MCP = (Relay, Heartbeat)
_NOT_IN_CHAT = (*get_args(_OwnCall), Notify)
PERMISSION_TOOL = "permission"  # Claude Code calls it, and does not show it to the model


def read_call(name: str, arguments: Json) -> Call:
    """Build a tool call from its JSON arguments, or raise `Refusal` with what to correct."""
    if name not in TOOLS:
        raise Refusal(f"there is no tool {name}; the tools are {', '.join(TOOLS)}")
    return read_arguments(TOOLS[name], arguments, name)


def described(
    answer: type | None, *, in_chat: bool = False, may_remember: bool = False, commits: bool = False
) -> list[Json]:
    """Return the tools of one session, as MCP lists them.

    `answer` is the record of the structured answer that `complete` must include, if there is one.
    With `commits`, `complete` also takes a commit message.
    """
    schemas = {name: schema_of(tool, as_typed=False) for name, tool in TOOLS.items()}
    complete = schemas["complete"]
    del complete["properties"]["answer"]
    if not commits:
        del complete["properties"]["commit_message"]
    if answer:
        complete["properties"]["answer"] = schema_of(answer, as_typed=False)
        complete["required"].append("answer")
    return [
        {"name": name, "description": TOOLS[name].__doc__, "inputSchema": schema}
        for name, schema in schemas.items()
        if TOOLS[name] not in (*NOT_OVER_MCP, *(_NOT_IN_CHAT if in_chat else ONLY_IN_CHAT))
        or (may_remember and TOOLS[name] is Remember)
    ]
