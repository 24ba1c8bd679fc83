"""Profiles: the ways in which work is done."""

from invoke.context import Context

from hermit.tasks.command import changing, command, print_lines

_NAME_HELP = "The profile's name."


@command(name=_NAME_HELP)
def resume(c: Context, name: str) -> None:
    """Let a halted or resting profile work again."""
    from hermit.actions.pauses import resume_profile

    print_lines([f"{changing(lambda draft: resume_profile(draft, name))} may work again."])
