"""One pull request: all that is shown before it is opened, and opening it once."""

from dataclasses import dataclass
from hashlib import sha256

from hermit.pack_api import Refusal

from .github import Repository
from .remote import Remote
from .verified import Work


@dataclass(frozen=True, kw_only=True)
class Request:
    work: Work
    repository: Repository
    commits: tuple[str, ...]
    title: str
    body: str
    draft: bool

    @property
    def text(self) -> str:
        work, kind = self.work, "A draft pull request" if self.draft else "A pull request"
        lines = [
            f"{kind} in {self.repository}, from {work.branch} to {work.base}.",
            f"It pushes {work.commit}:",
            *(f"  {each}" for each in self.commits),
        ]
        if work.left_out:
            lines += [f"The check also saw files that are not in it: hermit card.diff {work.card}"]
        return "\n".join([*lines, "", self.title, "", self.body])

    @property
    def digest(self) -> str:
        return sha256(self.text.encode(errors="replace")).hexdigest()[:16]

    def open(self, remote: Remote) -> str:
        """GitHub is asked what exists, so a crash at any step is mended by running it again."""
        work = self.work
        pulls = self.repository.pulls_from(work.branch)
        still_open = [each for each in pulls if each.is_open]
        if pulls and not still_open:
            raise Refusal(f"{work.card} had {pulls[0].url}, which is closed; reopen it there")
        if astray := [each for each in still_open if each.base != work.base]:
            cause = f"{astray[0].url} takes {work.branch} to {astray[0].base}, not {work.base}"
            raise Refusal(f"{cause}; change its base there")
        remote.push(work)
        if still_open:
            return still_open[0].url
        text = {"title": self.title, "body": self.body}
        branches = {"head": work.branch, "base": work.base}
        return self.repository.open_pull({**text, **branches, "draft": self.draft})
