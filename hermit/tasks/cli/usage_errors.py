"""Explains a command line that invoke could not parse, in one line with the cause and the fix."""

import re
from collections.abc import Sequence

from invoke.collection import Collection
from invoke.exceptions import ParseError
from invoke.parser.context import ParserContext

from hermit.channels.chat.command_words import ON_THE_COMMAND_LINE
from hermit.model.errors import did_you_mean, nearest
from hermit.model.text import flag_of
from hermit.tasks.cli.loading import commands_near

# Hermit's command for each name that a chat or another program uses.
_GUESSES = {
    **ON_THE_COMMAND_LINE,
    **dict.fromkeys(["unblock", "card.retry", "card.answer"], "card.unblock"),
    **dict.fromkeys(["card.delete", "card.remove", "card.rm", "card.cancel"], "card.archive"),
    **dict.fromkeys(["card.create", "card.new"], "card.add"),
    **dict.fromkeys(["list", "ls", "show", "card.list", "board.list"], "board.show"),
    "card.done": "card.complete",
    "init": "hatch",
    "start": "watcher.start",
    "stop": "watcher.stop",
}


def explain(error: ParseError, words: Sequence[str]) -> str:
    context = error.context
    if context is None or not context.name:
        return no_such_command(*words[:2])
    name = context.name
    return f"{_cause(error, context, words[words.index(name) + 1 :])}; see `hermit {name} --help`"


def no_such_command(word: str, following: str = "") -> str:
    commands = commands_near(word.lower())
    if word in commands.collections and following[:1].isalpha():
        word = f"{word} {following}"
    typed = word.lower().replace(" ", ".")
    guess = None if typed in commands.collections else _GUESSES.get(typed)
    match = guess or _meant(typed, commands)
    near = f" (did you mean {match}?)" if match else ""
    group = typed.partition(".")[0]
    help = f"hermit {group} --help" if group in commands.collections else "hermit --help"
    return f"there is no {'flag' if word[:1] == '-' else 'command'} {word!r}{near}; see `{help}`"


def _meant(typed: str, commands: Collection) -> str | None:
    group, _, verb = typed.partition(".")
    if group in commands.collections:
        # By the verb alone: the group's name would make any of its commands look close.
        match = nearest(verb, commands.collections[group].tasks)
        return match and f"{group}.{match}"
    names = [*commands.task_names, *commands.collections, "--help", "--list", "--version"]
    return nearest(typed, names, 0.7)


def _cause(error: ParseError, context: ParserContext, words: Sequence[str]) -> str:
    if flag := _unknown_flag(context, words):
        return f"{context.name} has no flag {flag}{_flag_hint(flag, context.flag_names())}"
    if stray := re.fullmatch("No idea what (.*) is!", str(error)):
        return f"{context.name} did not expect {stray[1]} (text with spaces needs quotes)"
    if words and words[-1] in context.flags and context.flags[words[-1]].takes_value:
        return f"{words[-1]} needs a value"
    if missing := context.missing_positional_args:
        return f"{context.name} needs {' and '.join(str(x.name).upper() for x in missing)}"
    return str(error)


def _flag_hint(typed: str, known: Sequence[str]) -> str:
    """Return a "did you mean" for a flag, by meaning first and by spelling second.

    `--cron` looks like `--run`, but means `--schedule`.
    """
    from hermit.store.yaml.own_keys import keys_also_called

    for name in keys_also_called(typed.lstrip("-").replace("-", "_").lower()):
        if hint := did_you_mean(flag_of(name), known, cutoff=0.9):
            return hint
    return did_you_mean(typed, known)


def _unknown_flag(context: ParserContext, words: Sequence[str]) -> str | None:
    """Return the first flag that the command does not have, if any.

    invoke may have taken that flag for an argument, and failed only on the word after it.
    """
    remaining = iter(words)
    for word in remaining:
        flag, has_value, _ = word.partition("=")
        if flag in context.flags:
            if context.flags[flag].takes_value and not has_value:
                next(remaining, None)
        elif re.fullmatch(r"--?[A-Za-z][\w-]*", flag) and flag not in context.inverse_flags:
            return flag
    return None
