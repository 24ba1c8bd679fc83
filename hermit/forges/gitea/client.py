"""Implements `Forge` on Gitea's REST API."""

from datetime import datetime
from pathlib import Path

from hermit.forges.base import (
    Check,
    Declined,
    Forge,
    Head,
    Issue,
    Labelling,
    LineComment,
    PullRequest,
    Review,
    Unavailable,
    Verdict,
)
from hermit.forges.gitea import checks
from hermit.forges.gitea.issue_list import open_issues
from hermit.forges.gitea.permissions import infer_can_write
from hermit.forges.http_api import Dialect, ForgeApi, reads_replies, segment
from hermit.forges.http_forge import (
    HttpForge,
    author_of,
    is_same_name,
    issues_from,
    with_label,
)
from hermit.forges.locating import Location
from hermit.model.fields.field_types import Json
from hermit.model.settings.forge import MergeMethod

_DIALECT = Dialect(
    name="Gitea",
    headers={"Accept": "application/json"},
    page_size_parameter="limit",
    links_every_page=False,
    permissions="the scopes write:repository, write:issue, read:user and read:organization, "
    "and its account access to the repository",
)
_DRAFT = "WIP: "  # Gitea tells a draft by the start of its title
_MOST_ENDED_PULLS = 500
_VERDICTS = {
    "APPROVED": Verdict.APPROVED,
    "REQUEST_CHANGES": Verdict.CHANGES_REQUESTED,
    "COMMENT": Verdict.COMMENTED,
}
_ALLOWED_BY = {
    "merge": "allow_merge_commits",
    "squash": "allow_squash_merge",
    "rebase": "allow_rebase",
    "rebase-merge": "allow_rebase_explicit",
    "fast-forward-only": "allow_fast_forward_only_merge",
}


def connect(location: Location, token: str, token_name: str, cache: Path | None) -> Forge:
    """Return a client for a repository on Gitea or Forgejo."""
    api = ForgeApi(_DIALECT, f"{location.address}/api/v1", token, token_name, cache)
    return Gitea(api, location.repository, location.head_repository)


class Gitea(HttpForge):
    """One repository on Gitea. `Forge` describes the public methods."""

    def _infer_can_write(self, login: str) -> bool:
        return infer_can_write(self._api, self.repository, login)

    @reads_replies
    def issues_by(self, login: str) -> list[Issue]:
        query = {"type": "issues", "state": "all", "created_by": login}
        issues = issues_from(self._api.all(f"{self._path}/issues", query))
        return [each for each in issues if is_same_name(each.author, login)]

    @reads_replies
    def labelled_issues(self, label: str) -> list[Issue]:
        # Gitea's filter needs the exact name of one of the repository's own labels, and ignores a
        # name that it does not know. In any other case, all open issues are read.
        defined = self._api.all(f"{self._path}/labels")
        names = [each["name"] for each in defined if is_same_name(each["name"], label)]
        wanted = {"labels": names[0]} if len(names) == 1 and "," not in label else {}
        return with_label(open_issues(self._api, self._path, wanted), label)

    @reads_replies
    def labelling(self, issue: Issue, label: str) -> Labelling | None:
        """Return who last gave an issue the label, with its title then and its body now.

        Gitea's API has no record of edits to a body. Besides writers, only the author can make one,
        so the body is certain if the author is a writer, or if nothing has happened since.
        """
        path = self._issue_path(issue.id)
        # The timeline's X-Total-Count is the size of the page.
        events = list(self._api.rows(f"{path}/timeline", is_counted=False))
        labelled = max((each for each in events if _puts_on(each, label)), key=_id_of, default=None)
        if labelled is None:
            return None
        row, at = self._api.get(path), datetime.fromisoformat(labelled["created_at"])
        later = sorted((each for each in events if each["id"] > labelled["id"]), key=_id_of)
        titles = [each["old_title"] for each in later if each["type"] == "change_title"]
        is_certain = (
            row.get("content_version") == 0  # versions after 1.25 count the edits
            or datetime.fromisoformat(row["updated_at"]) <= at
            or self.can_write(author_of(row))
        )
        title = titles[0] if titles else row["title"]
        return Labelling(author_of(labelled), at, title, row["body"] or "", is_certain)

    def _branch_of(self, pull: Json) -> str:
        return str(pull["head"]["label"])  # `ref` becomes refs/pull/N/head once the branch is gone

    def _commit_of(self, pull: Json) -> str:
        """Return a pull request's head. Gitea's `sha` follows the branch even after a merge."""
        if pull["merged_at"]:
            name = f"refs/pull/{int(pull['number'])}/head"
            for ref in self._api.get(f"{self._path}/git/{name}"):
                if ref["ref"] == name:
                    return str(ref["object"]["sha"])
        return super()._commit_of(pull)

    @reads_replies
    def pulls_from(self, head: Head) -> list[PullRequest]:
        """Return the pull requests from a branch, which Gitea cannot filter by.

        In a repository with a long history, only the account's own ended ones are read.
        """
        path, ended = f"{self._path}/pulls", {"state": "closed", "sort": "oldest"}
        # The open ones are read first, so that one which ends meanwhile is not missed.
        rows = self._api.all(path, {"state": "open", "sort": "oldest"})
        counted = self._api.request("GET", path, {**ended, "page": 1, "limit": 1})
        if int(counted.headers.get("x-total-count", 0)) > _MOST_ENDED_PULLS:
            ended["poster"] = self.account()
        return self._pulls_among(rows + self._api.all(path, ended), head)

    @reads_replies
    def open_pull(
        self, head: Head, base: str, title: str, text: str, *, draft: bool
    ) -> PullRequest:
        fields = {
            "head": self._qualified(head) if self._is_fork(head) else head.branch,
            "base": base,
            "title": _DRAFT + title if draft else title,
            "body": text,
        }
        return self._pull_from(self._api.send("POST", f"{self._path}/pulls", fields))

    @reads_replies
    def checks(self, commit: str) -> list[Check]:
        return checks.checks_of(self._api, self._path, commit)

    @reads_replies
    def log_of(self, check: Check) -> str:
        return checks.log_of(self._api, self._path, check)

    @reads_replies
    def reviews(self, id: str) -> list[Review]:
        rows = self._api.all(f"{self._pull_path(id)}/reviews")
        submitted = [each for each in rows if each["state"] in _VERDICTS and not each["dismissed"]]
        return [
            Review(
                id=str(each["id"]),
                author=author_of(each),
                verdict=_VERDICTS[each["state"]],
                commit=each["commit_id"],
                text=each["body"],
            )
            for each in sorted(submitted, key=_id_of)
        ]

    @reads_replies
    def line_comments(self, id: str, review: Review) -> list[LineComment]:
        rows = self._api.all(f"{self._pull_path(id)}/reviews/{segment(review.id)}/comments")
        # `position` is a line of the new file, and `original_position` a line that was removed.
        return [
            LineComment(
                each["path"], each["position"] or each["original_position"] or None, each["body"]
            )
            for each in sorted(rows, key=_id_of)
        ]

    @reads_replies
    def merge(self, id: str, commit: str, method: MergeMethod | None) -> None:
        # Gitea compares the head too, but only after it has said "try again later".
        if self.pull(id).commit != commit:
            cause = f"the head of pull request {id} is not {commit[:12]}"
            raise Declined(f"{cause}; look at its new commits first")
        fields = {"Do": str(method or self._allowed_style()), "head_commit_id": commit}
        try:
            self._api.send("POST", f"{self._pull_path(id)}/merge", fields)
        except Declined as error:
            if error.status == 405 and "try again later" in str(error).lower():
                cause = f"Gitea is still checking pull request {id}, or has found a conflict in it"
                raise Unavailable(f"{cause}; try again later") from None
            if error.status == 409:  # for a conflict, Gitea gives no reason
                cause = f"Gitea answered 409: pull request {id} has a conflict, or a new head"
                raise Declined(f"{cause}; bring its branch up to date", 409) from None
            raise

    def _allowed_style(self) -> str:
        details = self._details()
        allowed = [style for style, flag in _ALLOWED_BY.items() if details.get(flag)]
        default = details.get("default_merge_style")
        return str(default) if default in allowed else next(iter(allowed), "merge")


def _puts_on(event: Json, label: str) -> bool:
    """Return whether an event of the timeline adds a label. Its body is empty for a removal."""
    if event["type"] != "label" or not event["label"]:  # the label may have been deleted
        return False
    return event["body"] == "1" and is_same_name(event["label"]["name"], label)


def _id_of(row: Json) -> int:
    return int(row["id"])
