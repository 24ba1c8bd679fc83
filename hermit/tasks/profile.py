"""Commands for profiles, which say how work is done. To add one, save state/profiles/NAME.yaml."""

from invoke.context import Context

from hermit.tasks.cli.command import changing, command, print_json, print_lines, reading

_NAME_HELP = "The profile's name."


@command("list")
def list_profiles(c: Context, json: bool = False) -> None:
    """List the profiles, and say which are halted or resting (rate-limited)."""
    from hermit.system.terminal import Terminal
    from hermit.views.profile_view import list_lines, profile_rows

    with reading() as state:
        rows = profile_rows(state)
    if json:
        print_json(rows)
    else:
        print_lines(list_lines(rows, Terminal.current()))


@command(name=_NAME_HELP)
def show(c: Context, name: str, json: bool = False) -> None:
    """Show all that a profile's workers get."""
    from hermit.system.terminal import Terminal
    from hermit.views.profile_view import profile_json, profile_lines

    with reading() as state:
        facts = profile_json(state, name)
    if json:
        print_json(facts)
    else:
        print_lines(profile_lines(facts, Terminal.current()))


@command(name=_NAME_HELP)
def resume(c: Context, name: str) -> None:
    """Let a halted or resting (rate-limited) profile work again."""
    from hermit.actions.pauses import resume_profile

    print_lines([f"{changing(lambda draft: resume_profile(draft, name))} may work again."])
