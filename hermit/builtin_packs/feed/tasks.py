"""The commands of the pack `feed`."""

import time
from dataclasses import asdict
from datetime import UTC, datetime
from os.path import expanduser
from pathlib import Path
from typing import Any

from hermit.pack_api import Pack, Refusal, print_json, print_lines, task

from . import briefs
from .collecting import collect
from .ledger import ItemStage, opened
from .opml import read_opml
from .registry import Registry, Source, source_of
from .settings import Settings

_WEEKLY = "For the synthesis, not the brief."


@task(url="The feed's address.", name="What to call it. Default: its host.")
def add(pack: Pack, url: str, name: str = "") -> None:
    """Follow a feed."""
    source = _without_secret(pack, source_of(url, name))
    with pack.alone():
        is_new = Registry(pack.folder).add([source])
    print_lines([f"Added {source.name}." if is_new else "That source is there already."])


@task("import", path="An OPML file, as a feed reader exports it.")
def import_(pack: Pack, path: str) -> None:
    """Follow every feed in an OPML file."""
    sources, problems = read_opml(Path(expanduser(path)))
    usable = []
    for source in sources:
        try:
            usable.append(_without_secret(pack, source))
        except Refusal as refusal:
            problems.append(str(refusal))
    with pack.alone():
        new = Registry(pack.folder).add(usable)
    lines = [*(f"Added {each.name}." for each in new), *(f"Left out: {p}" for p in problems)]
    counts = f"{len(new)} added, {len(usable) - len(new)} already there, {len(problems)} left out"
    print_lines([*lines, f"{counts}."])
    if not usable:
        raise Refusal(f"no feed in {path} can be used; mend their addresses")


@task(source="Its name or address.")
def remove(pack: Pack, source: str) -> None:
    """Stop following a feed, and drop its items that wait."""
    with pack.alone(), opened(pack.data) as ledger:
        removed = Registry(pack.folder).remove(source)
        ledger.forget(removed.url)
    print_lines([f"Removed {removed.name}."])


@task("list", for_workers=True)
def list_(pack: Pack, json: bool = False) -> None:
    """Show the sources, and the health of each."""
    registry = Registry(pack.folder)
    rows = _health_of(pack, registry)
    if json:
        print_json({"sources": rows, "problems": registry.problems})
        return
    lines = []
    for row in rows:
        lines.append(f"{row['state']:8}{row['name']}  {row['url']}")
        if row["moved_to"]:
            lines.append(f"{'':8}moved to {pack.clean(row['moved_to'])}")
        if row["error"]:
            lines.append(f"{'':8}{row['error']} ({row['failures']} in a row)")
        if row["dropped"]:
            lines.append(f"{'':8}{row['dropped']} dropped unread, since too many waited")
    print_lines([*lines, *registry.problems] or ["No sources yet. Add one: hermit feed.add URL"])


@task(for_workers=True)
def fetch(pack: Pack) -> None:
    """Ask every source for what is new."""
    with pack.alone(), opened(pack.data) as ledger:
        print(collect(pack, ledger))


@task(weekly=_WEEKLY)
def due(pack: Pack, weekly: bool = False) -> None:
    """Fetch, and set items aside for a routine's precheck. It prints nothing if there are none."""
    with pack.alone(), opened(pack.data) as ledger:
        if not weekly:
            collect(pack, ledger)
        if count := briefs.set_aside(pack, ledger, weekly=weekly):
            print(f"Items set aside: {count}.")


@task(for_workers=True)
def new(pack: Pack, json: bool = False) -> None:
    """Show the items that are set aside for the brief."""
    _show(pack, ItemStage.IN_BRIEF, json)


@task(for_workers=True, scores="ID=SCORE for every item, from 0 to 10.", text="What matters.")
def brief(pack: Pack, scores: str, text: str = "") -> None:
    """Score the items of feed.new, and file and send their brief."""
    with pack.alone(), opened(pack.data) as ledger:
        print(briefs.file_brief(pack, ledger, scores, text))


@task(for_workers=True)
def week(pack: Pack, json: bool = False) -> None:
    """Show the items that are set aside for the synthesis."""
    _show(pack, ItemStage.IN_WEEK, json)


@task(for_workers=True, text="What the week's items add up to.")
def synthesis(pack: Pack, text: str) -> None:
    """File and send the synthesis of the items of feed.week."""
    with pack.alone(), opened(pack.data) as ledger:
        print(briefs.file_synthesis(pack, ledger, text))


@task(for_workers=True, weekly=_WEEKLY)
def filed(pack: Pack, weekly: bool = False) -> None:
    """Fail while items that were set aside have not been written up."""
    with opened(pack.data) as ledger:
        if ledger.items(ItemStage.IN_WEEK if weekly else ItemStage.IN_BRIEF):
            raise Refusal(
                f"nothing was filed; run hermit feed.{'synthesis' if weekly else 'brief'}"
            )


@task()
def check(pack: Pack) -> None:
    """Check that the pack's files can be read, and that no source keeps failing."""
    pack.settings(Settings)
    registry = Registry(pack.folder)
    if registry.problems:
        raise Refusal(registry.problems[0])
    rows = _health_of(pack, registry)
    if failing := [row["name"] for row in rows if row["state"] in ("failing", "gone")]:
        named = ", ".join(failing[:5])
        raise Refusal(
            f"{len(failing)} of {len(rows)} sources keep failing ({named}); see feed.list"
        )
    print(f"sources: {len(rows)}, and none keeps failing" if rows else "it has no sources yet")


def _without_secret(pack: Pack, source: Source) -> Source:
    if pack.clean(source.url) != source.url:
        raise Refusal(f"the address of {source.name} holds a secret, which would be committed")
    return source


def _show(pack: Pack, stage: ItemStage, json: bool) -> None:
    with opened(pack.data) as ledger:
        items = ledger.items(stage)
    if json:
        print_json([asdict(each) for each in items])
    else:
        print_lines(briefs.shown(pack, items))


def _health_of(pack: Pack, registry: Registry) -> list[dict[str, Any]]:
    with opened(pack.data) as ledger:
        healths = [ledger.health(source.url) for source in registry.sources]
    return [
        {
            "name": source.name,
            "url": source.url,
            "state": health.state(time.time()),
            "read_at": _spelled(health.read_at),
            "new_at": _spelled(health.new_at),
            "failures": health.failures,
            "error": health.error,
            "dropped": health.dropped,
            "moved_to": health.moved_to,
        }
        for source, health in zip(registry.sources, healths, strict=True)
    ]


def _spelled(at: float) -> str | None:
    return datetime.fromtimestamp(int(at), UTC).isoformat() if at else None
