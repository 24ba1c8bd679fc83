"""Commands that list homes, choose the dispatching clone, approve pulls and keep old files."""

from invoke.context import Context

from hermit.model.text import one_line
from hermit.tasks.cli.command import changing, command, print_json, print_lines, reading

_PATH = "One file or folder, or any unambiguous part of a path. Default: all."


@command("list", prune="Forget the homes that are gone.")
def list_homes(c: Context, prune: bool = False, json: bool = False) -> None:
    """List your homes on this machine, each with its watcher and its cards."""
    from hermit.actions.commands import require_operator
    from hermit.store.local import known_homes
    from hermit.system.terminal import Terminal
    from hermit.views.homes_view import home_lines, home_rows, is_gone

    if prune:
        require_operator()
        for root in filter(is_gone, known_homes.known_roots()):
            known_homes.forget(root)
    if json:
        print_json(home_rows())
    else:
        print_lines(home_lines(home_rows(), Terminal.current()))


@command(force="Do not wait for the other clone to stand down. Only for one that is gone.")
def takeover(c: Context, force: bool = False, json: bool = False) -> None:
    """Make this clone, on this branch, the one that starts work, once the other has stood down."""
    from hermit.store.home import find_home
    from hermit.sync.by_command import take_over
    from hermit.sync.view import synced_json, takeover_lines
    from hermit.system.terminal import Terminal
    from hermit.views.overview import Overview

    synced = take_over(find_home(), force=force)
    with reading() as state:
        overview = Overview(state)
        if json:
            print_json(synced_json(overview, synced))
        else:
            print_lines(takeover_lines(overview, synced, Terminal.current()))


@command(path=_PATH)
def pulled(c: Context, path: str = "", json: bool = False) -> None:
    """Show the pulled settings, skills and code that wait for your approval."""
    from hermit.sync.pulled_files import note_shown, select_waiting
    from hermit.sync.view import pulled_json, pulled_lines
    from hermit.system.terminal import Terminal

    with reading() as state:
        paths = select_waiting(state, path or None) if state.unapproved.waiting else []
        rows = pulled_json(state, paths)
        note_shown(state, paths)
    if json:
        print_json(rows)
    else:
        print_lines(pulled_lines(rows, Terminal.current()))


@command(path=_PATH)
def approve(c: Context, path: str = "", json: bool = False) -> None:
    """Put pulled settings, skills and code in force in this clone."""
    from hermit.sync import pulled_files

    _print_paths(
        "approved", changing(lambda draft: pulled_files.approve(draft, path or None)), json
    )


@command(path=_PATH)
def reject(c: Context, path: str = "", json: bool = False) -> None:
    """Commit the earlier version of pulled settings, skills and code again."""
    from hermit.sync import pulled_files

    _print_paths("rejected", changing(lambda draft: pulled_files.reject(draft, path or None)), json)


@command(
    repeated=("card",),
    card="Only this card's logs, workspace and branch. Can be repeated.",
    release="Stop keeping them. Without --card, stop keeping everything.",
)
def keep(
    c: Context, card: list[str] | None = None, release: bool = False, json: bool = False
) -> None:
    """Keep what a notice says that the cleanup is about to remove."""
    from hermit.cleanup import keeping

    with reading() as state:
        names = (keeping.release if release else keeping.keep)(state, card or [])
    if json:
        print_json({"released" if release else "kept": names})
    elif release:
        print_lines(["The cleanup may remove that again." if names else "That was not being kept."])
    else:
        print_lines(["The cleanup will leave that alone, until: hermit home.keep --release"])


def _print_paths(verb: str, paths: list[str], json: bool) -> None:
    if json:
        print_json({verb: paths})
    else:
        print_lines(f"{verb} {one_line(path)}" for path in paths)
