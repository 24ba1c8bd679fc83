"""A client for GitHub's REST API, which acts as the bot account."""

import json
import time
from collections.abc import Iterator, Mapping
from typing import Any

from hermit.pack_api import Declined, Refusal, Service

from .issue_text import Submission
from .settings import Settings

TOKEN = "SCRIBE_GITHUB_TOKEN"
_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_PAGE, _MOST_PAGES = 100, 50
_FIXES = {
    301: "the repository has moved; correct `repository`",
    401: f"renew {TOKEN}",
    403: "give the bot's token leave to write issues there",
    404: "check `repository` and the issue's number, and that the bot can see them",
    410: "the issue is deleted, or the repository has issues switched off",
}


class GitHub:
    """The calls to GitHub that filing a proposal needs."""

    def __init__(self, settings: Settings, token: str) -> None:
        self._settings = settings
        self._github = Service(
            "GitHub", settings.address, secret=TOKEN, token=token, headers=_HEADERS
        )

    def require_bot(self) -> None:
        """Raise `Refusal` unless the token belongs to the bot in the settings."""
        login, bot = self._call("GET", "/user")["login"], self._settings.bot
        if login.lower() != bot.lower():
            raise Refusal(f"{TOKEN} belongs to {login}, not to {bot}; use the bot's own token")

    def has_issues(self) -> bool:
        """Return whether the repository has issues switched on."""
        return bool(self._call("GET", f"/repos/{self._settings.repository}")["has_issues"])

    def find(self, repository: str, issue: int | None, mark: str) -> str | None:
        """Return the URL of the bot's issue, or comment on `issue`, that contains `mark`.

        It lists them all, since GitHub's search learns of a new issue only later.
        """
        bot = self._settings.bot
        query = {} if issue else {"creator": bot, "state": "all"}
        for each in self._list(_path(repository, issue), query):
            is_own = (each["user"] or {}).get("login", "").lower() == bot.lower()
            if is_own and mark in (each.get("body") or ""):
                return str(each["html_url"])
        return None

    def send(self, letter: Submission) -> str:
        """Create the issue or comment, and return its URL."""
        fields = {"body": letter.body} | ({} if letter.issue else {"title": letter.title})
        made = self._call("POST", _path(letter.repository, letter.issue), json=fields)
        return str(made["html_url"])

    def _list(self, path: str, query: Mapping[str, str]) -> Iterator[Any]:
        for page in range(1, _MOST_PAGES + 1):
            rows = self._call("GET", path, params={**query, "per_page": _PAGE, "page": page})
            yield from rows
            if len(rows) < _PAGE:
                return
        cause = f"{path} has too many entries to tell whether it was filed"
        raise Refusal(f"{cause}; file it elsewhere")

    def _call(self, method: str, path: str, **options: Any) -> Any:
        status, headers, content = self._github.ask(method, path, **options)
        if status >= 300:
            raise _refusal(status, headers, content)
        try:
            return json.loads(content)
        except ValueError:
            cause = f"{self._github.address} does not answer as GitHub does"
            raise Refusal(f"{cause}; check `address`") from None


def _path(repository: str, issue: int | None) -> str:
    return f"/repos/{repository}/issues" + (f"/{issue}/comments" if issue else "")


def _refusal(status: int, headers: Mapping[str, str], content: bytes) -> Refusal:
    if status >= 500:
        return Refusal(f"GitHub failed with {status}; try again later")
    try:
        message = str(json.loads(content)["message"])[:200]
    except (ValueError, LookupError, TypeError):
        message = "no reason"
    fix = _FIXES.get(status, "mend that, and try again")
    reset = headers.get("x-ratelimit-reset", "")
    if headers.get("retry-after", "").isdecimal():
        fix = f"try again in {headers['retry-after']}s"
    elif headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        fix = f"try again in {max(int(reset) - time.time(), 1):.0f}s"
    elif status == 429 or "rate limit" in message:
        fix = "try again in 60s"
    return Declined(f"GitHub answered {status} ({message}); {fix}")
