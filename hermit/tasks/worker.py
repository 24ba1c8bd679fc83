"""Commands that a worker runs from inside its session."""

import os
import sys

from invoke.context import Context

from hermit.model.errors import Refusal
from hermit.tasks.cli.command import command, print_json, print_lines

_TAG_HELP = "A label. Can be repeated."
_CARD_HELP = "Another card's id."


def _call(tool: str, **arguments: object) -> str:
    from hermit.supervisor.client import ask

    address = os.environ.get("HERMIT_SOCKET")
    if not address:
        raise Refusal(f"worker.{tool} works only inside a session; you may want a card.* command")
    granted, text = ask(address, {"tool": tool, "arguments": arguments})
    if not granted:
        raise Refusal(text)
    return text


@command(card=_CARD_HELP)
def show(c: Context, card: str | None = None, json: bool = False) -> None:
    """Read a card as it is now. By default, your own."""
    text = _call("show", card=card)
    if json:
        print_json({"text": text})
    else:
        print_lines([text])


@command(
    summary="What you did, and where the result is.",
    answer="The JSON object that your brief asks for, if it asks for one.",
    commit_message="In a git worktree: the message for your commit.",
)
def complete(
    c: Context, summary: str, answer: str | None = None, commit_message: str | None = None
) -> None:
    """Say that the card is done. It takes effect when you exit."""
    _call("complete", summary=summary, answer=answer, commit_message=commit_message)


@command(
    repeated=("option", "access"),
    reason="Your question.",
    option="A short answer to choose. Can be repeated.",
    access="To be allowed: `read PATH`, `write FOLDER` or `connect HOST`. Can be repeated.",
    wait_for="A card's id. Yours runs again when that is done.",
    repeat="This is the question that you asked last time.",
)
def block(
    c: Context,
    reason: str,
    wait_for: str | None = None,
    repeat: bool = False,
    option: list[str] | None = None,
    access: list[str] | None = None,
) -> None:
    """Say that you cannot go on. It takes effect when you exit."""
    _call(
        "block",
        reason=reason,
        access=access,
        options=option or [],
        wait_for=wait_for,
        repeat=repeat,
    )


@command(text="At most 1,000 characters. A card may send three.")
def notify(c: Context, text: str) -> None:
    """Send the operator a short message."""
    _call("notify", text=text)


@command(note="A line of progress.")
def heartbeat(c: Context, note: str | None = None) -> None:
    """Say that you are still working."""
    _call("heartbeat", note=note)


@command(text="The note.", kind="progress, finding, blocker or lesson.")
def note(c: Context, text: str, kind: str = "progress") -> None:
    """Record something in your session."""
    _call("note", text=text, kind=kind)


@command(text="The comment.", card=_CARD_HELP)
def comment(c: Context, text: str, card: str | None = None) -> None:
    """Comment on a card. By default, your own."""
    _call("comment", text=text, card=card)


@command(card="The card that is to wait.", parent="The card that must be done first.")
def link(c: Context, card: str, parent: str) -> None:
    """Make a card that has not started wait for another."""
    _call("link", card=card, parent=parent)


@command(path="A file in your workspace, of up to 25 MB.", card=_CARD_HELP)
def attach(c: Context, path: str, card: str | None = None) -> None:
    """Keep a file with a card. By default, your own."""
    print_lines([_call("attach", path=os.path.join(os.getcwd(), path), card=card)])


@command(
    repeated=("parent",),
    title="What is to be done, in a line.",
    body="The details.",
    assignee="A profile, or `human`. By default, yours.",
    parent="A card that must be done first. Can be repeated.",
    priority="Higher goes first.",
    run="A shell command. It needs the operator's approval.",
    verify="A check. It needs the operator's approval.",
    workspace="`scratch`, `worktree`, or a directory. By default, yours.",
    project="Another project. It needs the operator's approval.",
    key="Creating with the same key again adds nothing.",
)
def create(
    c: Context,
    title: str,
    body: str | None = None,
    assignee: str | None = None,
    parent: list[str] | None = None,
    priority: str | None = None,
    run: str | None = None,
    verify: str | None = None,
    workspace: str | None = None,
    key: str | None = None,
    project: str | None = None,
    json: bool = False,
) -> None:
    """Add a card, and print its id."""
    text = _call(
        "create",
        title=title,
        body=body,
        assignee=assignee,
        parents=parent or [],
        priority=priority,
        run=run,
        verify=verify,
        workspace=workspace,
        key=key,
        project=project,
    )
    card_id, _, remark = text.partition("\n")
    if json:
        print_json({"id": card_id, "needs_approval": bool(remark)})
    else:
        print_lines([card_id])
        print(remark, end="\n" if remark else "", file=sys.stderr)


@command(
    query="A question or some words, in quotes.",
    kind="Only these: card, session, proposal, knowledge, chat.",
    since="Only from then on: 7d, 2026-12-01.",
    until="Only up to then.",
)
def recall(
    c: Context,
    query: str,
    kind: str | None = None,
    since: str | None = None,
    until: str | None = None,
    json: bool = False,
) -> None:
    """Search what the home remembers."""
    text = _call("recall", query=query, kind=kind, since=since, until=until)
    if json:
        print_json({"text": text})
    else:
        print_lines([text])


@command(repeated=("tag",), title="What it is about.", text="The note.", tag=_TAG_HELP)
def jot(c: Context, title: str, text: str, tag: list[str] | None = None) -> None:
    """Keep a raw note."""
    print_lines([_call("jot", title=title, text=text, tags=tag or [])])


@command(
    repeated=("tag",),
    topic="The page's name.",
    text="What to add at its end.",
    replaces="An exact passage that the text replaces instead.",
    tag=_TAG_HELP,
)
def learn(
    c: Context, topic: str, text: str, replaces: str | None = None, tag: list[str] | None = None
) -> None:
    """Start a topic page, or bring one up to date."""
    print_lines([_call("learn", topic=topic, text=text, replaces=replaces, tags=tag or [])])


@command(fact="One sentence.", replaces="A remembered fact that this one makes outdated.")
def remember(c: Context, fact: str, replaces: str | None = None) -> None:
    """Add a fact to MEMORY.md. Only a conversation may."""
    print_lines([_call("remember", fact=fact, replaces=replaces)])


@command(fact="The fact, or words that only it has.")
def forget(c: Context, fact: str) -> None:
    """Remove a fact from MEMORY.md. Only a conversation may."""
    print_lines([_call("forget", fact=fact)])
