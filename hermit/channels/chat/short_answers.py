"""Works out which commands a bare `yes` or `no` in a chat stands for."""

from hermit.channels.chat.command_context import CommandContext
from hermit.model.errors import Refusal
from hermit.model.notice import Notice, Topic
from hermit.model.sessions.chat_events import Pending, awaiting_answer, command_for
from hermit.store import action_tokens
from hermit.store.transaction.transaction import clock


def is_expected(context: CommandContext, *, is_yes: bool) -> bool:
    """Return whether the word answers Hermit. If not, it answers the agent."""
    return any(command_for(each, is_yes=is_yes) for each in _pending(context).notices)


def commands_meant(context: CommandContext, *, is_yes: bool) -> list[tuple[Notice, str]]:
    """Return each notice that the word answers, with its command.

    The drafts for one message are answered together. Among other notices, Hermit never guesses.
    """
    notices, agent_asks = _pending(context)
    meant = [(x, command) for x in notices if (command := command_for(x, is_yes=is_yes))]
    if not meant:
        raise Refusal("Nothing waits for that answer. To see what needs you, send: status")
    options = ", or ".join(command for _, command in meant)
    if agent_asks:
        cause = "That could also answer the agent's question, so nothing was done."
        raise Refusal(f"{cause} Answer the agent in a few more words, or send: {options}")
    if len(notices) > 1 and any(each.topic is not Topic.CHAT for each in notices):
        raise Refusal(f"Several things wait for you, so nothing was done. Send: {options}")
    return meant


def _pending(context: CommandContext) -> Pending:
    """Return the notice that was replied to, or else those that still wait for an answer."""
    replied_to, chat = context.replies_to, context.chat
    if replied_to:
        return Pending([replied_to])
    last_turn = next(reversed(chat.conversation().recent), None)
    pending = awaiting_answer(chat.events(), last_turn, context.sent_at or clock())
    if len(pending.notices) < 2:
        return pending
    with context.reading() as state:
        current = [x for x in pending.notices if action_tokens.is_token_current(state, x)]
    return pending._replace(notices=current or pending.notices)
