"""Implements the `flow` tool, with which the agent in a conversation offers to start a flow.

The tool starts nothing. The operator is shown the command, and starts the run by confirming it.
"""

from functools import partial

from hermit.flows.starting import RunRequest, find_flow, plan_run
from hermit.flows.view import bound_lines
from hermit.model.cards.card import Entry
from hermit.model.errors import Refusal
from hermit.model.flows.messages import start_message
from hermit.model.notice import Notice, NoticeAction, Topic
from hermit.model.sessions import tools
from hermit.model.text import counted, one_line
from hermit.store.action_tokens import with_token
from hermit.store.local.chats import turn_of
from hermit.store.transaction.draft import Draft

_LONGEST_COMMAND = 1_000


def offer(draft: Draft, caller: Entry, profile: str, call: tools.Flow) -> str:
    """Show the operator the run that a `flow` call describes, and return the reply to the agent."""
    turn = turn_of(draft.home, caller.first_id) if caller.is_chat else None
    if turn is None:
        raise Refusal("only a conversation with the operator may offer a flow; `create` a card")
    saved, flow = find_flow(draft.state, call.name)
    params = _params_of(call)
    _, plan = plan_run(draft, RunRequest(flow=saved.name, params=params, by=profile))
    command = start_message(saved.name, params)
    # The operator must be able to read all that they confirm.
    if len(command) > _LONGEST_COMMAND or not command.isprintable():
        raise Refusal(f"the values must be one line, of at most {_LONGEST_COMMAND:,} characters")
    lines = [
        f"Start the flow {saved.name}, with {counted(len(plan), 'card')}?",
        one_line(flow.description, 200),
        *(f"{name}: {value}" for name, value in params.items()),
        *bound_lines((each.step, each.card) for each in plan),
    ]
    chat, message = turn
    notice = Notice(
        at=draft.now,
        topic=Topic.CHAT,
        text="\n".join(filter(None, lines)),
        offers=(NoticeAction(label="Start", command=command),),
        key=f"offer {message.id} {command}",
    )
    stamped = with_token(draft.state, notice, saved.file.path)
    draft.afterwards.append(partial(chat.ask, message, stamped))
    return (
        "The operator is being asked to confirm it. It has not started, and will not without that."
    )


def _params_of(call: tools.Flow) -> dict[str, str]:
    pairs = [each.partition("=") for each in call.params]
    if not all(equals for _, equals, _ in pairs):
        raise Refusal("write each of `params` as NAME=VALUE")
    return {name.strip(): value for name, _, value in pairs}
