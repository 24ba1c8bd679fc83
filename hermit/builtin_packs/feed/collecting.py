"""Fetches all sources once, storing their new items and counting their failures."""

import time
from dataclasses import replace

from hermit.pack_api import Pack

from .downloading import FeedError, FeedRequest, FeedResponse, download
from .entries import FeedEntry, entries_of
from .health import DAY, FAILING_AFTER, SourceHealth
from .ledger import FeedDatabase, ItemStage
from .registry import Registry
from .settings import Settings

_OLD = 30 * DAY


def collect(pack: Pack, ledger: FeedDatabase) -> str:
    """Fetch every source that is due, store what is new, and return a line of counts."""
    settings, registry = pack.settings(Settings), Registry(pack.folder)
    for problem in registry.problems[:1]:
        pack.notify(f"A feed is not being read: {problem}", problem)
    known = {source.url: ledger.health(source.url) for source in registry.sources}
    # If time runs out, those that were left are first in the next round.
    in_turn = sorted(known.values(), key=lambda each: each.tried_at)
    now = time.time()
    due = [each for each in in_turn if each.rest_until <= now and not each.is_gone]
    requests = [FeedRequest(each.url, each.etag, each.modified, each.moved_to) for each in due]
    after = []
    for response in download(requests) if requests else ():
        after.append(_store_download(ledger, settings, known[response.url], response))
        ledger.save(after[-1])
        ledger.commit()
    failing = [each for each in after if each.failures == FAILING_AFTER and not each.is_gone]
    _notify(pack, f"Feeds that have failed {FAILING_AFTER} times in a row", failing)
    _notify(pack, "Feeds that are gone for good", [each for each in after if each.is_gone])
    failed = sum(1 for each in after if each.failures)
    waiting = len(ledger.items(ItemStage.WAITING)) + len(ledger.items(ItemStage.IN_BRIEF))
    sources = f"{len(after) - failed} read, {failed} failed, {len(known) - len(after)} put off"
    return f"Sources: {sources}. Items that wait for a brief: {waiting}."


def _store_download(
    ledger: FeedDatabase, settings: Settings, health: SourceHealth, response: FeedResponse
) -> SourceHealth:
    """Store the new entries of one download, and return the source's updated health."""
    now = time.time()
    health = replace(health, tried_at=now, rest_until=now + response.rest if response.rest else 0)
    try:
        if response.error:
            raise FeedError(response.error)
        entries = [] if response.body is None else entries_of(response)
    except FeedError as failure:
        error = "".join(filter(str.isprintable, str(failure)))[:200]
        return replace(health, failures=health.failures + 1, error=error, is_gone=response.is_gone)
    unseen = [each for each in entries if ledger.see(health.url, each)]
    if health.read_at:
        # A site that moves may give its whole archive new ids and links.
        new = [e for e in unseen if not e.published or e.published > health.read_at - _OLD]
    else:
        new = _first_few(ledger, settings, unseen)
    if response.body is not None:
        health = replace(health, etag=response.etag, modified=response.modified)
    return replace(
        health,
        read_at=now,
        new_at=now if new or not health.read_at else health.new_at,
        failures=0,
        error=None,
        moved_to=response.moved_to,  # only now, so that a redirect to a login page is not kept
        dropped=health.dropped + ledger.add(health.url, new),
    )


def _first_few(
    ledger: FeedDatabase, settings: Settings, entries: list[FeedEntry]
) -> list[FeedEntry]:
    """Return the few entries to take from a new source.

    However many sources are new at once, together they fill one brief at most.
    """
    free = max(0, settings.items_per_brief - len(ledger.items(ItemStage.WAITING)))
    return entries[: min(settings.first_items, free)]


def _notify(pack: Pack, heading: str, failing: list[SourceHealth]) -> None:
    if failing:
        lines = [f"- {each.url}: {each.error}" for each in failing[:10]]
        text = "\n".join([f"{heading}: {len(failing)}.", *lines, "See `hermit feed.list`."])
        pack.notify(text, f"failing {failing[0].tried_at}")
