"""Completes `hermit` commands and flags in a shell.

invoke's own completion fails on an open quote, and does not know the commands of packs.
"""

from collections.abc import Sequence

from invoke.parser.context import ParserContext

from hermit.model.errors import Refusal
from hermit.tasks.cli.loading import commands_near

# Each passes the words up to the cursor, and offers files where Hermit offers nothing.
_SCRIPTS = {
    "bash": """\
_hermit() {
    COMPREPLY=($(hermit --complete -- "${COMP_WORDS[@]:0:COMP_CWORD+1}" 2>/dev/null))
}
complete -o default -F _hermit hermit
""",
    "zsh": """\
_hermit() {
    local -a found
    found=($(hermit --complete -- "${(@)words[1,CURRENT-1]}" "$PREFIX" 2>/dev/null))
    compadd -a found || _files
}
(( $+functions[compdef] )) || { autoload -Uz compinit && compinit }
compdef _hermit hermit
""",
    "fish": """\
function __hermit_words
    set -l current (commandline -ct)
    hermit --complete -- (commandline -opc) "$current" 2>/dev/null
end
complete -c hermit -n '__hermit_words | string length -q' -f -a '(__hermit_words)'
""",
}


def script_for(shell: str) -> str:
    if shell not in _SCRIPTS:
        raise Refusal(f"the shell must be one of {', '.join(_SCRIPTS)}, not {shell!r}")
    return _SCRIPTS[shell]


def candidates(typed: Sequence[str]) -> list[str]:
    """Return the completions of the last word typed, which may be empty."""
    *before, current = typed or [""]
    if before and before not in (["--help"], ["-h"], ["help"]):
        offered = _flags(before) if current.startswith("-") else []
    elif current.startswith("-"):
        offered = ["--help", "--list", "--version"]
    else:
        offered = list(commands_near(current).task_names)
    return sorted(word for word in offered if word.startswith(current))


def _flags(before: Sequence[str]) -> list[str]:
    commands = commands_near(before[0])
    if before[0] not in commands.task_names:
        return []
    context = ParserContext(args=commands[before[0]].get_arguments())
    if before[-1] in context.flags and context.flags[before[-1]].takes_value:
        return []
    return [*context.flag_names(), "--help"]
