"""Commands that install Hermit's optional libraries."""

import shlex
import subprocess

from invoke.context import Context

from hermit.model.errors import Refusal
from hermit.tasks.cli.command import command, print_lines


@command(
    names="An extra, several with commas between them, or all.",
    dry_run="Print the installer's command, and do not run it.",
)
def add(c: Context, names: str, dry_run: bool = False) -> None:
    """Install the libraries of an extra, with the pip or uv that installed Hermit."""
    from hermit.actions.commands import require_operator
    from hermit.store import extras

    require_operator()
    wanted = [name.strip() for name in names.lower().split(",")]
    installer = extras.install_command(extras.requirements_of(wanted))
    print_lines([shlex.join(installer)])
    # Not in the current folder: uv would take a project's own settings and constraints from it.
    if not dry_run and subprocess.call(installer, cwd="/"):
        raise Refusal("the installer failed; its own words are above")
