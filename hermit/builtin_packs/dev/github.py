"""Lists and opens pull requests through `gh api`, which guesses no repository or branch."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from hermit.pack_api import Refusal

from .programs import output

_ADDRESS = re.compile(
    r"(?:(?:https?|ssh|git)://)?(?:[^/@]+@)?(?P<host>\w[\w.-]*)(?::\d+/|[:/])"
    r"(?P<owner>\w[\w-]*)/(?P<name>[\w.-]+?)(?:\.git)?/?"
)


@dataclass(frozen=True, kw_only=True)
class PullRequest:
    """A pull request that exists on GitHub."""

    url: str
    base: str
    is_open: bool


@dataclass(frozen=True, kw_only=True)
class Repository:
    """A repository on GitHub, which is reached as the account that `gh` is logged in to."""

    host: str
    owner: str
    name: str

    def __str__(self) -> str:
        return f"{self.host}/{self.owner}/{self.name}"

    def may_push(self) -> bool:
        """Return whether the account may push to the repository."""
        return bool(self._call("").get("permissions", {}).get("push"))

    def pulls_from(self, branch: str) -> list[PullRequest]:
        """Return the open and closed pull requests from a branch of this repository."""
        query = urlencode({"head": f"{self.owner}:{branch}", "state": "all", "per_page": 100})
        return [
            PullRequest(
                url=each["html_url"], base=each["base"]["ref"], is_open=each["state"] == "open"
            )
            for each in self._call(f"/pulls?{query}")
            if each["head"]["ref"] == branch
        ]

    def open_pull(self, fields: dict[str, str | bool]) -> str:
        """Open a pull request with these API fields, and return its URL."""
        made = self._call("/pulls", "--method=POST", "--input=-", given=json.dumps(fields))
        return str(made["html_url"])

    def _call(self, path: str, *flags: str, given: str = "") -> Any:
        words = (f"--hostname={self.host}", *flags, f"repos/{self.owner}/{self.name}{path}")
        try:
            return json.loads(output(Path("/"), "gh", "api", *words, given=given))
        except ValueError:
            raise Refusal(f"{self.host} did not answer as GitHub does; try again") from None


def repository_at(addresses: list[str]) -> Repository:
    """Return the repository of the first git address that names one, or raise `Refusal`."""
    for address in addresses:
        if found := _ADDRESS.fullmatch(address):
            return Repository(host=found["host"], owner=found["owner"], name=found["name"])
    fix = "set `repository: HOST/OWNER/NAME` in state/packs/dev/settings.yaml"
    raise Refusal(f"cannot tell which repository on GitHub is meant; {fix}")
