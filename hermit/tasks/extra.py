"""Commands that install Hermit's optional libraries."""

import os
import shlex
import subprocess
from contextlib import suppress

from invoke.context import Context

from hermit.model.errors import Refusal
from hermit.tasks.cli.command import command, print_lines


@command(
    names="An extra, several with commas between them, or all.",
    model="For semantic: another model, as a name on Hugging Face or a folder; or default.",
    dry_run="Print the installer's command, and do not run it.",
)
def add(c: Context, names: str, dry_run: bool = False, model: str | None = None) -> None:
    """Install the libraries of an extra, with the pip or uv that installed Hermit.

    For the extra `semantic`, also fetch the model with which recall searches by meaning.
    """
    from hermit.actions.commands import require_operator
    from hermit.embeddings.installed_models import (
        HOW_TO_ADD,
        MANIFEST,
        model_folder,
    )
    from hermit.store import extras

    require_operator()
    wanted = [name.strip() for name in names.lower().split(",")]
    installer = extras.install_command(extras.requirements_of(wanted))
    if model is not None and "semantic" not in wanted:
        raise Refusal("only the extra `semantic` has a model; name it, or leave out --model")
    print_lines([shlex.join(installer)])
    if dry_run:
        return
    # Not in the current folder: uv would take a project's own settings and constraints from it.
    if subprocess.call(installer, cwd="/"):
        raise Refusal("the installer failed; its own words are above")
    if "semantic" in wanted:
        _install_model(model)
    elif "all" in wanted and not (model_folder() / MANIFEST).exists():
        print_lines([HOW_TO_ADD])


def _install_model(source: str | None) -> None:
    """Install recall's model, in a new process, which sees the libraries that were just added."""
    from hermit.knowledge.recall.indexer import start_indexer
    from hermit.store.home import find_home
    from hermit.system.programs import python_command

    program = python_command("hermit.embeddings.installing")
    env = os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1"}
    if subprocess.call([*program, source or ""], env=env):
        raise Refusal("the libraries are installed, but the model is not; the cause is above")
    with suppress(Refusal):  # outside a home, each watcher or first search starts the indexer
        start_indexer(find_home())
        print_lines(["This home's records are being indexed in the background."])
