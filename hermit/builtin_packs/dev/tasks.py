"""The commands `hermit dev.*`."""

import shlex
from os.path import expanduser
from pathlib import Path

from hermit.pack_api import Pack, Refusal, print_json, print_lines, task

from .github import Repository, repository_at
from .remote import GitRemote
from .request import PullRequestPlan
from .settings import Settings
from .verified import verified_work

# GitHub takes 256 and 65,536 characters.
_LONGEST_TITLE, _LONGEST_SUMMARY = 256, 50_000


@task(
    for_workers=True,
    dry_run="Only show it.",
    shown="The hash that the preview printed. If anything has changed since, nothing is done.",
)
def pr(pack: Pack, id: str, dry_run: bool = False, shown: str = "", json: bool = False) -> None:
    """Push a card's checked and approved commit, and open its pull request."""
    remote, repository = _destination(pack)
    request = _request(pack, id, remote, repository)
    work = request.work
    if shown and shown != request.digest:
        cause = f"the pull request for {work.card} is not the one that was shown"
        raise Refusal(f"{cause}; see `hermit dev.pr {work.card} --dry-run`")
    is_operator_approved = work.is_approved and pack.card is None
    is_seen = shown or (is_operator_approved and not work.left_out)
    if dry_run or not is_seen:
        _show(request, json)
        return
    title = f"Open a pull request for {work.card}"
    if not pack.is_approved(title, request.text, ask_operator=not is_operator_approved, json=json):
        return
    with pack.alone():
        url = request.open(remote)
    if json:
        print_json({"card": work.card, "commit": work.commit, "url": url})
    else:
        print_lines([f"{work.card} is at {work.commit[:12]} in {url}"])


@task()
def check(pack: Pack) -> None:
    """Check that gh may push to the project's repository."""
    _, repository = _destination(pack)
    if not repository.may_push():
        raise Refusal(f"gh's account may not push to {repository}; see `gh auth status`")
    print(f"pull requests go to {repository}")


def _destination(pack: Pack) -> tuple[GitRemote, Repository]:
    settings = pack.settings(Settings)
    project = pack.hermit("config.get", "project")["value"]
    if not project:
        raise Refusal("the home has no project; run `hermit config.set project PATH`")
    remote = GitRemote((pack.home / Path(expanduser(project))).resolve(), settings.remote)
    return remote, repository_at([settings.repository] if settings.repository else remote.addresses)


def _request(pack: Pack, id: str, remote: GitRemote, repository: Repository) -> PullRequestPlan:
    card = pack.hermit("card.show", f"--id={id}")
    work = verified_work(card, pack.hermit("card.runs", f"--id={card['id']}"))
    summary = pack.clean(work.summary)[:_LONGEST_SUMMARY]
    return PullRequestPlan(
        work=work,
        repository=repository,
        commits=tuple(map(pack.clean, remote.commits_to_publish(work))),
        title=" ".join(pack.clean(work.title).split())[:_LONGEST_TITLE],
        body=f"{summary}\n\n`{pack.clean(work.verify)}` passed on {work.commit}.".lstrip(),
        draft=pack.settings(Settings).draft,
    )


def _show(request: PullRequestPlan, json: bool) -> None:
    command = shlex.join(["hermit", "dev.pr", request.work.card, "--shown", request.digest])
    if json:
        print_json({"text": request.text, "shown": request.digest, "command": command})
    else:
        print_lines([request.text, "", f"Nothing is pushed yet. To go on: {command}"])
