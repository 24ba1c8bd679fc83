"""One round of all sources: what is new goes into the ledger, and failures are counted."""

import time
from dataclasses import replace

from hermit.pack_api import Pack

from .downloading import Answer, Failed, Question, download
from .entries import Entry, entries_of
from .health import DAY, FAILING_AFTER, Health
from .ledger import Ledger, Stage
from .registry import Registry
from .settings import Settings

_OLD = 30 * DAY


def collect(pack: Pack, ledger: Ledger) -> str:
    """Returns a line on how it went."""
    settings, registry = pack.settings(Settings), Registry(pack.folder)
    for problem in registry.problems[:1]:
        pack.notify(f"A feed is not being read: {problem}", problem)
    known = {source.url: ledger.health(source.url) for source in registry.sources}
    # If time runs out, those that were left are first in the next round.
    in_turn = sorted(known.values(), key=lambda each: each.tried_at)
    now = time.time()
    questions = [Question(h.url, h.etag, h.modified) for h in in_turn if h.rest_until <= now]
    after = []
    for answer in download(questions) if questions else ():
        after.append(_take(ledger, settings, known[answer.url], answer))
        ledger.save(after[-1])
        ledger.commit()
    _tell_of_failures(pack, [each for each in after if each.failures == FAILING_AFTER])
    failed = sum(1 for each in after if each.failures)
    waiting = len(ledger.items(Stage.WAITING)) + len(ledger.items(Stage.IN_BRIEF))
    sources = f"{len(after) - failed} read, {failed} failed, {len(known) - len(after)} put off"
    return f"Sources: {sources}. Items that wait for a brief: {waiting}."


def _take(ledger: Ledger, settings: Settings, health: Health, answer: Answer) -> Health:
    now = time.time()
    health = replace(health, tried_at=now, rest_until=now + answer.rest if answer.rest else 0)
    try:
        if answer.error:
            raise Failed(answer.error)
        entries = [] if answer.body is None else entries_of(answer)
    except Failed as failure:
        error = "".join(filter(str.isprintable, str(failure)))[:200]
        return replace(health, failures=health.failures + 1, error=error)
    unseen = [each for each in entries if ledger.see(health.url, each)]
    if health.read_at:
        # A site that moves may give its whole archive new ids and links.
        new = [e for e in unseen if not e.published or e.published > health.read_at - _OLD]
    else:
        new = _first_few(ledger, settings, unseen)
    if answer.body is not None:
        health = replace(health, etag=answer.etag, modified=answer.modified)
    return replace(
        health,
        read_at=now,
        new_at=now if new or not health.read_at else health.new_at,
        failures=0,
        error=None,
        dropped=health.dropped + ledger.add(health.url, new),
    )


def _first_few(ledger: Ledger, settings: Settings, entries: list[Entry]) -> list[Entry]:
    """However many sources are new at once, together they fill one brief at most."""
    room = max(0, settings.items_per_brief - len(ledger.items(Stage.WAITING)))
    return entries[: min(settings.first_items, room)]


def _tell_of_failures(pack: Pack, failing: list[Health]) -> None:
    if failing:
        lines = [f"- {each.url}: {each.error}" for each in failing[:10]]
        head = f"Feeds that have failed {FAILING_AFTER} times in a row: {len(failing)}."
        text = "\n".join([head, *lines, "See `hermit feed.list`."])
        pack.notify(text, f"failing {failing[0].tried_at}")
