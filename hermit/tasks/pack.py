"""Commands that manage packs: plug-ins that add profiles, routines, flows, skills and commands."""

import sys
from os.path import expanduser
from pathlib import Path
from typing import TYPE_CHECKING

from invoke.context import Context

from hermit.model.errors import Refusal
from hermit.model.text import printable
from hermit.tasks.cli.command import changing, command, print_json, print_lines, reading

if TYPE_CHECKING:
    from hermit.packs.installing import InstallPlan
    from hermit.packs.sources import PackFiles
    from hermit.store.transaction.draft import Draft

_YES = "Do not ask."
_NAME = "An installed pack."


@command("list")
def list_packs(c: Context, json: bool = False) -> None:
    """List the installed packs, and the built-in ones."""
    from hermit.packs.view import pack_rows
    from hermit.system.terminal import Terminal

    with reading() as state:
        rows = pack_rows(state)
    if json:
        print_json(rows)
        return
    states = {True: "installed", False: "built in"}
    cells = [
        (r["name"], r["version"] or "", states[r["installed"]], r["description"]) for r in rows
    ]
    print_lines(Terminal.current().table(cells))


@command(source="A built-in pack's name, a folder, or a git URL.", yes=_YES)
def add(c: Context, source: str, yes: bool = False, json: bool = False) -> None:
    """Show what a pack would install, and install it if you agree."""
    from hermit.actions.commands import require_operator
    from hermit.packs.sources import fetch
    from hermit.store.installed_packs import pack_names
    from hermit.tasks import GROUPS

    require_operator()
    bundle = fetch(source)
    name = bundle.manifest.name
    with reading() as state:
        if name in pack_names(state.home.root):
            raise Refusal(f"{name} is installed already; `hermit pack.update {name}` updates it")
    if name in GROUPS:
        raise Refusal(f"Hermit has commands called {name}; the pack needs another name")
    _install(bundle, yes, json, is_new=True)


@command(name=_NAME, source="Take it from here from now on.", yes=_YES)
def update(
    c: Context, name: str, source: str | None = None, yes: bool = False, json: bool = False
) -> None:
    """Bring a pack up to date from where it came. Your changes to its files stay."""
    from hermit.actions.commands import require_operator
    from hermit.packs.installing import origin_of
    from hermit.packs.sources import fetch

    require_operator()
    with reading() as state:
        name, origin = origin_of(state, name)
    bundle = fetch(source or origin.source)
    if bundle.manifest.name != name:
        raise Refusal(
            f"{bundle.source} is the pack {bundle.manifest.name}, not {name}; add it instead"
        )
    _install(bundle, yes, json, is_new=False)


def _install(bundle: "PackFiles", yes: bool, json: bool, *, is_new: bool) -> None:
    from hermit.packs import checking, installing
    from hermit.packs.view import disabled_lines, plan_lines
    from hermit.store.transaction.draft import Draft

    pack = bundle.manifest
    with reading() as state:
        shown = installing.plan_install(Draft(state), bundle)
        disabled = disabled_lines(state, shown)
    if not json:
        print_lines([*plan_lines(pack, shown), *disabled])
    if shown.shipments and not yes:
        _require_yes(json)

    def install(draft: Draft) -> "InstallPlan":
        plan = installing.plan_install(draft, bundle)
        installing.carry_out(draft, plan, f"version {pack.version}")
        return plan

    done = changing(install)
    lines = ["Installed." if is_new else "Updated." if done.shipments else "It is up to date."]
    lines += (
        f"Still to do, since {cause}: {fix}" for cause, fix in checking.lacks(state.home, pack)
    )
    _print_result(done, json, [*lines, *printable(pack.next or "").splitlines() * is_new])


def _require_yes(json: bool) -> None:
    from hermit.tasks.cli.prompts import agrees

    if json or not sys.stdin.isatty():
        raise Refusal("nothing was changed; to go ahead, add --yes")
    if not agrees("Go ahead?", default=False):
        raise Refusal("nothing was changed")


def _print_result(plan: "InstallPlan", json: bool, lines: list[str]) -> None:
    from hermit.shipped_files.view import shipments_json

    if json:
        print_json({"name": plan.name, "files": shipments_json(plan.shipments)})
    else:
        print_lines(lines)


@command(name=_NAME)
def remove(c: Context, name: str, json: bool = False) -> None:
    """Remove a pack. A file that you changed stays; a routine or watch among those is disabled."""
    from hermit.packs import installing
    from hermit.shipped_files.view import shipment_lines

    def take_out(draft: "Draft") -> "InstallPlan":
        plan = installing.plan_removal(draft, installing.origin_of(draft.state, name)[0])
        installing.carry_out(draft, plan, "")
        return plan

    done = changing(take_out)
    _print_result(done, json, [*shipment_lines(done.shipments), f"Removed {done.name}."])


@command(path="A new folder. Its name is the pack's.")
def new(c: Context, path: str) -> None:
    """Start a pack of your own."""
    from hermit.actions.commands import require_operator
    from hermit.packs.starting import start_pack

    require_operator()
    folder = Path(expanduser(path)).absolute()
    print_lines([*map(str, start_pack(folder)), f"To try it: hermit pack.add {folder}"])
