"""Defines `hermit board.import` and `board.release`, which bring in another tool's board."""

import sys

from invoke.context import Context

from hermit.tasks.cli.command import changing, command, print_json, print_lines, reading

_LOG_EVERY = 1000


def _show_progress(doing: str, done: int, of: int) -> None:
    """Print progress: one updating line on a terminal, or else a line for each thousand."""
    line = f"{doing}: {done:,} of {of:,}"
    if sys.stderr.isatty() and (done % 50 == 0 or done == of):
        print(line, end="\n" if done == of else "\r", file=sys.stderr, flush=True)
    elif not sys.stderr.isatty() and done % _LOG_EVERY == 0:
        print(line, file=sys.stderr, flush=True)


@command(
    "import",
    path="A Hermes kanban.db, or a project of hermitd, claude-code-hermit or Backlog.md.",
    commit_ignored="Import even into the repository whose .gitignore keeps hermitd's records out.",
    dry_run="Only say what would be imported.",
)
def import_board(
    c: Context, path: str, dry_run: bool = False, json: bool = False, commit_ignored: bool = False
) -> None:
    """Bring in another tool's cards, history and routines. Nothing starts."""
    from hermit.actions.commands import require_operator
    from hermit.importers.importing import import_into, require_private_home
    from hermit.importers.sources.recognising import read_source
    from hermit.importers.view import import_json, import_lines
    from hermit.store.home import find_home

    require_operator()
    home = find_home()
    batch = read_source(path, _show_progress)
    if not commit_ignored:
        require_private_home(home, batch)
    result = import_into(home, batch, _show_progress, dry_run=dry_run)
    if json:
        print_json(import_json(result, dry_run=dry_run))
    else:
        print_lines(import_lines(result, dry_run=dry_run))


@command(
    approve="Also release what needs approval. Takes the code that this command showed with it.",
    dry_run="Only say what would be released.",
)
def release(
    c: Context, approve: str | None = None, dry_run: bool = False, json: bool = False
) -> None:
    """Let imported cards and routines start."""
    from dataclasses import asdict

    from hermit.actions.commands import require_operator
    from hermit.importers.releasing import release
    from hermit.importers.view import release_lines
    from hermit.store.transaction.draft import Draft

    require_operator()
    if dry_run:
        with reading() as state:
            released = release(Draft(state), approve)
    else:
        released = changing(lambda draft: release(draft, approve))
    if json:
        print_json(asdict(released))
    else:
        print_lines(release_lines(released, dry_run=dry_run))
