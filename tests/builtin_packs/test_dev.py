import json
import os
import shlex
import shutil
from dataclasses import replace
from socketserver import ThreadingUnixStreamServer

import pytest

from hermit.builtin_packs.dev.github import Repository, repository_at
from hermit.builtin_packs.dev.remote import GitRemote
from hermit.builtin_packs.dev.request import PullRequestPlan
from hermit.builtin_packs.dev.verified import VerifiedWork, verified_work
from hermit.model.errors import Refusal
from hermit.model.settings.pack import Pack
from hermit.packs.sources import BUILT_IN
from hermit.store.yaml.reading import read_record
from hermit.store.yaml.tree import load
from tests.support.agents.enclosure import UNSHARE
from tests.support.guard_files import Ground
from tests.support.packs.github_api import TOKEN, GitHub
from tests.support.packs.pack_commands import asking, run
from tests.support.project import COMPLETE, Project

SHOP = Repository(host="github.localhost", owner="acme", name="shop")


@pytest.fixture
def github(user, monkeypatch):
    """The real gh, which has no network, and reaches the stand-in by a socket."""
    gh = shutil.which("gh")
    if not gh and not os.environ.get("CI"):
        pytest.skip("gh is not installed")
    assert gh, "gh is not installed"
    config, wrapper = user / ".config/gh", user / "bin/gh"
    config.mkdir(parents=True)
    (config / "config.yml").write_text(f"http_unix_socket: {user}/api\n")
    (config / "hosts.yml").write_text(f"{SHOP.host}: {{oauth_token: {TOKEN}, user: user}}\n")
    wrapper.parent.mkdir()
    wrapper.write_text(f'#!/bin/sh\nDO_NOT_TRACK=1 exec {shlex.join([*UNSHARE, gh])} "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{wrapper.parent}{os.pathsep}{os.environ['PATH']}")
    with GitHub(ThreadingUnixStreamServer, str(user / "api")) as made:
        yield made


@pytest.fixture
def project(user):
    made, address = Project(user / "project"), f"https://{SHOP}.git"
    made.git("clone", "-q", "--bare", ".", user / "remote.git")
    made.git("remote", "add", "origin", address)
    made.git("config", f"url.{user}/remote.git.insteadOf", address)
    return made


def published(project):
    rows = map(str.split, project.git("ls-remote", "--refs", "origin").splitlines())
    return {ref.removeprefix("refs/heads/"): commit for commit, ref in rows}


def test_checked_work_becomes_a_pull_request_only_with_the_operators_yes(home, project, github):
    home.configure(project=str(project.root))
    script = f"echo new > $HERMIT_CARD.txt; {COMPLETE}"
    coder = home.script_profile("coder", script, workspace="worktree", verify="test -f a.txt")
    own = coder.read_text()
    home.step()
    home.run("pack.add", "dev", "--yes")
    assert coder.read_text() == own and home.problems() == []
    home.card("csv", assignee="coder", review=True)
    home.card("unreviewed", assignee="coder")
    home.until_idle()

    home.run("card.approve", "csv")
    opened = json.loads(run(home, "dev.pr", "csv", "--json"))
    (pull,) = github.pulls
    assert (pull["head"], pull["base"]) == ({"ref": "hermit/csv"}, {"ref": "main"})
    assert opened["commit"] == home.json("card.runs", "csv")[0]["tip"]
    assert published(project)["hermit/csv"] == opened["commit"]

    command = run(home, "dev.pr", "unreviewed").rpartition("hermit ")[2]
    assert "waits for the operator" in run(home, *command.split())
    asked = json.loads(run(home, *command.split(), "--json"))
    assert asked["awaits_approval"] in [each["id"] for each in asking(home)]
    assert published(project).keys() == {"main", "hermit/csv"}
    home.run("card.approve", asking(home)[0]["id"])
    home.until_idle()
    assert [each["title"] for each in github.pulls] == ["csv", "unreviewed"]


CARD = {"id": "csv", "title": "CSV", "status": "done", "verify": None, "base": None}
SESSION = {"id": "s2", "stage": "work", "outcome": "completed", "verify": "make", "summary": "Done"}
SESSION |= {"branch": "hermit/csv", "base": "main", "fork": "f", "tip": "t", "not_kept": []}
ENDED = {"event": "completed", "by": "coder", "session": "s2"}
YES = {"event": "approved", "by": "operator", "to": "done"}


@pytest.mark.parametrize(
    ("card", "session", "cause"),
    [
        ({"status": "review"}, {}, "waits for review"),
        ({"status": "running"}, {}, "is in running/"),
        ({"verify": "make more"}, {}, "has changed"),
        ({"base": "release"}, {}, "checked on main"),
        ({"events": [ENDED, YES, {"event": "rejected"}]}, {}, "rejected"),
        ({"status": "archived", "events": [ENDED, {"event": "cancelled"}]}, {}, "cancelled"),
        ({}, {"verify": None}, "no `verify`"),
        ({}, {"outcome": "verify_failed"}, "verify_failed"),
        ({}, {"branch": None}, "no work on a branch"),
    ],
)
def test_work_that_is_not_checked_is_refused(card, session, cause):
    with pytest.raises(Refusal, match=cause):
        verified_work(CARD | {"events": [ENDED, YES]} | card, [SESSION, SESSION | session])


@pytest.mark.parametrize(
    ("events", "counts"),
    [
        ([ENDED, YES], True),
        ([YES, ENDED], False),
        ([ENDED, YES | {"by": "reviewer"}], False),
        ([ENDED, YES | {"to": "todo"}], False),
    ],
)
def test_only_the_operators_yes_to_the_last_work_counts(events, counts):
    review = SESSION | {"id": "s3", "stage": "review", "tip": "edited by hand"}
    work = verified_work(CARD | {"events": events}, [SESSION, review])
    assert (work.is_approved, work.commit) == (counts, "t")


@pytest.mark.parametrize(
    "address",
    [
        "github.localhost/acme/shop",
        "git@github.localhost:acme/shop.git",
        "ssh://git@github.localhost:22/acme/shop.git",
        "https://user:password@github.localhost/acme/shop/",
    ],
)
def test_the_repository_is_read_from_an_address(address):
    assert repository_at(["/srv/git/shop.git", "../acme/shop", address]) == SHOP


def work_in(project):
    fork = project.git("rev-parse", "main")
    project.git("checkout", "-qB", "hermit/csv", "main")
    project.commit({"csv.txt": "csv\n"})
    commit = project.git("rev-parse", "HEAD")
    project.git("checkout", "-q", "main")
    text = {"card": "csv", "title": "CSV", "summary": "", "verify": "make"}
    place = {"branch": "hermit/csv", "base": "main", "fork": fork, "commit": commit}
    return VerifiedWork(**text, **place, left_out=0, is_approved=True)


def test_nothing_but_the_checked_commit_is_published(project):
    remote, work = GitRemote(project.root, "origin"), work_in(project)
    assert remote.commits_to_publish(work) == [f"{work.commit[:12]} Write csv.txt"]
    with pytest.raises(Refusal, match="no branch release"):
        remote.commits_to_publish(replace(work, base="release"))

    project.commit({"private.txt": "not pushed\n"})
    later = work_in(project)
    with pytest.raises(Refusal, match="no longer at"):
        remote.commits_to_publish(work)
    with pytest.raises(Refusal, match="push main first"):
        remote.commits_to_publish(later)

    project.git("config", "push.followTags", "true")
    project.git("tag", "-am", "private", "private", work.commit)
    remote.push(work)
    with pytest.raises(Refusal, match="rejected"):
        remote.push(later)
    assert published(project) == {"main": work.fork, "hermit/csv": work.commit}


def test_it_is_opened_once_even_if_the_answer_is_lost(project, github):
    remote, work = GitRemote(project.root, "origin"), work_in(project)
    request = PullRequestPlan(
        work=work, repository=SHOP, commits=(), title="@a", body="b", draft=True
    )
    assert request.digest != replace(request, work=replace(work, commit="other")).digest
    github.mishaps["POST"] = lambda call: github.answer(call) and None
    with pytest.raises(Refusal, match="gh api failed"):
        request.open(remote)
    (pull,) = github.pulls
    assert request.open(remote) == pull["html_url"]
    assert (pull["title"], pull["draft"], SHOP.may_push()) == ("@a", True, True)

    pull["base"]["ref"] = "release"
    with pytest.raises(Refusal, match="to release, not main"):
        request.open(remote)
    pull["state"] = "closed"
    with pytest.raises(Refusal, match="closed"):
        request.open(remote)
    assert len(github.posts) == 1


def test_the_guard_keeps_agents_on_their_branch_and_from_pushing(user):
    rules = read_record(Pack, load((BUILT_IN / "dev/pack.yaml").read_bytes()), None).guard_rules
    denied = ["git add . && git -C . push", "gh pr create -f", "git switch main", "git branch -D a"]
    allowed = ["git commit -m push", "git checkout -- a", "git branch -a", "git stash push"]
    ground = Ground(user)
    assert [each for each in denied + allowed if ground.bash(each, rules=rules)] == denied
