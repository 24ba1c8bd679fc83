"""Publishes each page that has changed since it was last published."""

import os
import sys
from fnmatch import fnmatchcase
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from hermit.model.errors import Refusal
from hermit.model.fields.field_types import MapOf, Word, key
from hermit.model.fields.records import record
from hermit.model.secrets.redaction import Redactor
from hermit.model.settings.publishing import Publishing
from hermit.store.extras import require_extra
from hermit.store.home import Home
from hermit.store.local import private_records
from hermit.store.scan.home_state import HomeState
from hermit.store.scan.index import Index
from hermit.store.transaction.transaction import read_home
from hermit.system.locks import locked
from hermit.workers.environment import read_secrets

_MOST_FAILURES = 3  # then the backend is taken to be down


@record
class _Published:
    digests: dict[str, str] = key(MapOf(Word()), "Of each page, with its backend.", {})


class PublishResult(NamedTuple):
    """The names of the pages that were sent, and a message for each that failed."""

    sent: list[str]
    failures: list[str]


def main() -> None:
    """Publish in a process that the watcher starts. It reads the last line of standard error."""
    require_extra("web", SystemExit)
    try:
        with Index(Home.at(Path(sys.argv[1]))) as index:
            failures = publish(read_home(index)).failures
    except (Refusal, OSError) as error:
        failures = [str(error)]
    sys.exit("; ".join(failures) or None)


def publish(state: HomeState, *, again: bool = False) -> PublishResult:
    """Send the changed pages to the backend, or with `again` all of them."""
    settings = state.board.config.artifacts
    if settings is None or settings.backend is None:
        raise Refusal("there is nowhere to publish to; hermit config.set artifacts.backend DIR")
    busy = Refusal("another process is still publishing; try again")
    with locked(
        state.home.private / "publishing.lock", 120.0, busy=busy, waiting_for="another publication"
    ):
        return _publish(state, settings, again)


def _publish(state: HomeState, settings: Publishing, again: bool) -> PublishResult:
    from hermit.web.published import backends
    from hermit.web.published.pages import Failed, render_pages

    home, backend, outcome = state.home, settings.backend, PublishResult([], [])
    assert backend
    file, secrets = home.private / "published.json", read_secrets(home)[0]
    digests = dict((private_records.load(_Published, file) or _Published()).digests)
    patterns = settings.pages or ("*",)
    pages = render_pages(state, lambda name: any(fnmatchcase(name, each) for each in patterns))
    for page in pages:
        try:
            if isinstance(page, Failed):
                raise Refusal(page.cause)
            digest = sha256(repr((backend, page)).encode(errors="replace")).hexdigest()[:24]
            # A folder is always checked, so that a page that was deleted there comes back.
            if again or backend.directory or digests.get(page.name) != digest:
                backends.send(home, backend, page, {**os.environ, **secrets})
                outcome.sent.append(page.name)
                digests[page.name] = digest
        except (Refusal, OSError) as error:
            outcome.failures.append(Redactor(secrets.values()).clean(f"{page.name}: {error}"))
            if len(outcome.failures) >= _MOST_FAILURES:
                break
    for name in digests.keys() - {page.name for page in pages}:
        if backend.directory:
            backends.remove_page(backends.directory_of(home, backend.directory), name)
        del digests[name]
    private_records.save(_Published(digests=digests), file)
    return outcome
