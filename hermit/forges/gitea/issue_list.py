"""Lists a repository's open issues on Gitea without reading every page at each poll.

Gitea has no ETags. So a list of several pages is kept, and only the issues that have changed since
are asked for. An issue that has left the list is not among those, but it shows in the list's count.
"""

import json
from collections.abc import Iterable
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import NamedTuple

from hermit.forges.base import Issue
from hermit.forges.http_api import ForgeApi, Query, Reply
from hermit.forges.http_forge import issues_from

# Gitea stamps a change a moment before it shows, so each look goes back this many seconds further.
_OVERLAP = 2
# The seconds after which a list is read whole again, for any change that Gitea has not stamped.
KEPT_FOR = 900


class _KeptList(NamedTuple):
    """A list of issues as it was last seen. The times are seconds on Gitea's own clock."""

    issues: list[Issue]
    read_whole_at: float
    updated_at: float


def open_issues(api: ForgeApi, repository_path: str, filters: Query) -> list[Issue]:
    """Return the open issues that match Gitea's `filters`, oldest first."""
    path, query = f"{repository_path}/issues", {"type": "issues", "state": "open", **filters}
    first = api.first_page(path, query)
    count, now = _count_and_time(first)
    if count == len(first.body or []):
        return issues_from(first.body or [])
    name = f"{api.address}{path} {query}"
    kept = _load(api, name)
    if kept and now and kept.updated_at <= now < kept.read_whole_at + KEPT_FOR:
        since = datetime.fromtimestamp(kept.updated_at - _OVERLAP, UTC).isoformat()
        issues = _updated(kept.issues, issues_from(api.all(path, {**query, "since": since})))
        if len(issues) == count:
            _save(api, name, _KeptList(issues, kept.read_whole_at, now))
            return issues
    issues = issues_from(api.all(path, query))
    if now and len(issues) == count:  # otherwise it has changed between two of its pages
        _save(api, name, _KeptList(issues, now, now))
    return issues


def _count_and_time(page: Reply) -> tuple[int | None, float | None]:
    """Return the length of a page's whole list, and the server's time, as far as it says."""
    count = page.headers.get("x-total-count", "")
    try:
        now = parsedate_to_datetime(page.headers.get("date", "")).timestamp()
    except ValueError:
        now = None
    return int(count) if count.isdecimal() else None, now


def _updated(kept: Iterable[Issue], changed: Iterable[Issue]) -> list[Issue]:
    by_id = {each.id: each for each in (*kept, *changed)}
    return sorted(by_id.values(), key=lambda each: int(each.id))


def _load(api: ForgeApi, name: str) -> _KeptList | None:
    """Return the list that is kept under a name, or None if none can be read."""
    try:
        rows, read_whole_at, updated_at = json.loads(api.cache.read(name) if api.cache else b"")
        issues = [Issue(*row) for row in rows]
    except (ValueError, TypeError):
        return None
    issues = [each._replace(labels=tuple(each.labels)) for each in issues]
    return _KeptList(issues, read_whole_at, updated_at)


def _save(api: ForgeApi, name: str, kept: _KeptList) -> None:
    if api.cache:
        api.cache.write(name, json.dumps(kept).encode())
