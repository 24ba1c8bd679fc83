"""What `Forge` promises, checked on the real Gitea and on the stand-in for GitHub."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from hermit.forges import http_api, http_cache
from hermit.forges.base import (
    CheckState,
    Declined,
    ForgeError,
    Head,
    PullState,
    RateLimited,
    Unavailable,
    Verdict,
)
from hermit.forges.gitea import client as gitea_client
from hermit.forges.gitea import issue_list
from hermit.forges.locating import Location, connect, git_login, locate
from hermit.model.errors import Refusal
from hermit.model.settings.forge import ForgeKind, ForgeSettings, MergeMethod
from hermit.projects.git.repo import Repo
from tests.support.forges.front import Front, Reply, Request
from tests.support.forges.gitea_server import PAGE_SIZE
from tests.support.forges.rig import BOT, OUTSIDER, OWNER, WRITER
from tests.support.project import Project
from tests.support.rig import CAPTURED, PATIENCE, wait_for


def open_pull(forge, branch="hermit/csv", fork=None, draft=False):
    if not forge.branch_tip("main"):
        forge.push("main", {"a.txt": "a\n"})
    forge.push(branch, {"csv.txt": "one\ntwo\n"}, by=BOT, fork=fork)
    head = Head(fork.repository if fork else forge.repository, branch)
    return forge.client(fork=fork).open_pull(head, "main", "CSV", "Closes #1", draft=draft)


@pytest.fixture
def elsewhere():
    """Another host, which must never get the token."""
    front = Front(lambda request: Reply(401, b"", {"WWW-Authenticate": "Basic"}))
    yield front
    front.close()


# Accounts and permissions.


def test_only_those_who_can_push_are_writers(forge):
    client = forge.client()
    assert (client.account(), client.default_branch(), client.has_issues()) == (BOT, "main", True)
    logins = [OWNER, BOT, WRITER.upper(), OUTSIDER, "nobody", "../../user", ""]
    assert [each for each in logins if client.can_write(each)] == [OWNER, BOT, WRITER.upper()]
    forge.requests.clear()
    assert client.can_write(WRITER) and forge.requests == []

    forge.grant(BOT, "admin")
    assert [each for each in logins if forge.client().can_write(each)] == logins[:3]
    forge.grant(BOT, "read")
    assert [each for each in logins if forge.client().can_write(each)] == [OWNER, WRITER.upper()]


def test_a_reader_in_a_gitea_organization_is_no_writer_though_it_can_be_assigned(gitea):
    def call(*request):
        return gitea.server.call(OWNER, *request)

    call("POST", "/orgs", {"username": "guild"})
    call("POST", "/orgs/guild/repos", {"name": "shop", "private": True})
    for permission, members in ("write", [BOT, WRITER]), ("read", [OUTSIDER]):
        units = dict.fromkeys(["repo.code", "repo.issues", "repo.pulls"], permission)
        fields = {"name": permission, "permission": permission, "units_map": units}
        team = call("POST", "/orgs/guild/teams", fields)["id"]
        call("PUT", f"/teams/{team}/repos/guild/shop")
        for login in members:
            call("PUT", f"/teams/{team}/members/{login}")
    location = Location(ForgeKind.GITEA, gitea.address, "guild/shop", "guild/shop")
    client = connect(location, gitea.token, None)
    assert OUTSIDER in [each["login"] for each in call("GET", "/repos/guild/shop/assignees")]
    assert client.can_write(WRITER)
    assert not client.can_write(OUTSIDER)
    assert client.can_write(OWNER)


def test_a_github_token_that_cannot_tell_a_writer_says_so(github):
    github.state.owner_type = "Organization"
    github.grant(BOT, "read")
    assert not github.client().can_write("nobody")
    with pytest.raises(Declined, match="account that can push"):
        github.client().can_write(OUTSIDER)


# Issues.


def test_labelled_issues_are_whole_over_several_pages_and_hold_nothing_else(forge):
    if forge.kind == "github":
        forge.api.page_size = PAGE_SIZE
    forge.open_issue("No label")
    assert forge.client().labelled_issues("hermit") == []
    wanted = [forge.open_issue(f"Task {n}", "Do it", ["Hermit"]) for n in range(PAGE_SIZE + 2)]
    forge.close(wanted.pop())
    forge.label(open_pull(forge).id, "Hermit")
    odd = forge.open_issue("Odd", labels=["a,b &c=/#é"])

    client = forge.client()
    issues = client.labelled_issues("hermit")
    assert [each.id for each in issues] == wanted
    assert issues[0][1:7] == ("Task 0", "Do it", forge.issues()[1].url, WRITER, True, ("Hermit",))
    assert [each.id for each in client.labelled_issues("a,b &c=/#é")] == [odd]
    assert client.labelled_issues("unknown") == []


@pytest.mark.long
def test_a_long_list_that_is_kept_for_gitea_shows_every_change(gitea, user, monkeypatch):
    def listed():
        gitea.front.reset()
        issues = gitea.client(user / "cache").labelled_issues("hermit")
        queries = [each.query for each in gitea.requests if "since" not in each.query]
        assert issues == gitea.client().labelled_issues("hermit")
        return "whole" if any(each.get("page") == "2" for each in queries) else "changes"

    unlabelled = [gitea.open_issue("Later") for _ in range(2)]
    ids = [gitea.open_issue("Task", labels=["hermit"]) for _ in range(2 * PAGE_SIZE)]
    time.sleep(3)  # so that these are not among the changes of the next look
    assert [listed(), listed()] == ["whole", "changes"]
    gitea.comment(ids[0], "News")
    gitea.edit_issue(ids[1], body="Edited")
    gitea.label(unlabelled.pop(), "hermit")
    assert listed() == "changes"

    gitea.label(unlabelled.pop(), "hermit")  # with the next step, the count stays the same
    for withdraw in (gitea.close, gitea.delete_issue, lambda id: gitea.unlabel(id, "hermit")):
        withdraw(ids.pop(2))
        assert [listed(), listed()] == ["whole", "changes"]
    for file in (user / "cache").iterdir():
        file.write_bytes(file.read_bytes()[:-5])
    assert listed() == "whole"
    monkeypatch.setattr(issue_list, "KEPT_FOR", 0)
    assert listed() == "whole"


def test_an_issue_is_none_only_if_it_is_gone_and_its_repository_is_not(forge):
    client, id = forge.client(), forge.open_issue("Task")
    forge.close(id)
    assert not client.issue(id).is_open
    forge.reopen(id)
    assert client.issue(id).is_open
    forge.delete_issue(id)
    assert client.issue(id) is None
    forge.repository += "-missing"
    for ask in (lambda: forge.client().issue(id)), (lambda: forge.client().can_write(WRITER)):
        with pytest.raises(Declined, match=r"404.*check `repository`"):
            ask()


def test_an_issue_that_moved_to_another_repository_is_none(github):
    id = github.open_issue("Task")
    moved = {"html_url": f"{github.address}/acme/other/issues/7"}
    github.intercept("GET", f"/issues/{id}", lambda e: Reply(200, github.carry_out(e).body | moved))
    assert github.client().issue(id) is None


def test_comments_are_listed_added_and_edited_and_each_marks_the_issue_as_updated(forge):
    client = forge.client()
    issue = client.open_issue("Task", "Text")
    marks = {client.issue(issue.id).updated}
    for number in range(PAGE_SIZE + 1):
        forge.comment(issue.id, f"é {number}", by=OUTSIDER)
        marks.add(client.issue(issue.id).updated)
    assert len(marks) == PAGE_SIZE + 2
    own = client.add_comment(issue.id, "Working")
    client.edit_comment(own.id, "Done")
    comments = client.comments(issue.id)
    assert [each[:3] for each in comments] == forge.comments(issue.id)
    assert comments[-1] == own._replace(text="Done") and own.author == BOT
    assert abs(own.at - datetime.now(UTC)) < timedelta(seconds=PATIENCE)
    forge.close(issue.id)
    forge.open_issue("Another person's")
    assert [each.url for each in client.issues_by(BOT)] == [issue.url]


def labelling(forge, id):
    client = forge.client()
    return client.labelling(client.issue(id), "HERMIT")


def test_the_last_labelling_counts(forge):
    id = forge.open_issue("Task", "Text", ["other"], by=OUTSIDER)
    assert labelling(forge, id) is None
    forge.label(id, "hermit", by=OUTSIDER)
    assert labelling(forge, id).by == OUTSIDER
    for number in range(PAGE_SIZE):
        forge.comment(id, str(number))
    forge.unlabel(id, "hermit")
    forge.label(id, "hermit")
    found = labelling(forge, id)
    assert (found.by, found.title, found.body, found.is_certain) == (WRITER, "Task", "Text", True)


def test_an_outsiders_edit_after_the_label_is_never_taken_as_certain(forge):
    theirs = forge.open_issue("Task", "As labelled", by=OUTSIDER)
    forge.label(theirs, "hermit")
    ours = forge.open_issue("Ours", "Text", ["hermit"])
    forge.edit_issue(theirs, title="Other", body="Changed", by=OUTSIDER)
    forge.comment(theirs, "This hides the time of the edit", by=OUTSIDER)
    forge.edit_issue(ours, title="Renamed")
    forge.client().add_comment(ours, "Working")

    expected = {"github": ("Task", "As labelled", True), "gitea": ("Task", "Changed", False)}
    assert labelling(forge, theirs)[2:] == expected[forge.kind]
    assert labelling(forge, ours)[2:] == ("Ours", "Text", True)
    forge.unlabel(theirs, "hermit")
    forge.label(theirs, "hermit")
    assert labelling(forge, theirs)[2:] == ("Other", "Changed", True)


@pytest.mark.parametrize(("editor", "is_certain"), [(WRITER, True), (OUTSIDER, False)])
def test_on_github_a_deleted_or_ambiguous_version_is_certain_only_from_a_writer(
    github, editor, is_certain
):
    id = github.open_issue("Task", "First", by=OUTSIDER)
    github.label(id, "hermit")
    github.edit_issue(id, body="Second", by=editor)
    issue = github.state.issue(id)
    issue.versions[0] |= {"diff": None, "deletedAt": github.state.now()}
    assert labelling(github, id)[3:] == ("Second", is_certain)
    issue.versions[1]["editedAt"] = issue.events[0]["created_at"]
    assert labelling(github, id)[3:] == ("Second", is_certain)


def test_on_github_a_history_that_is_too_long_to_be_whole_is_not_certain(github):
    id = github.open_issue("Task", "First", by=OUTSIDER)
    github.label(id, "hermit")
    for number in range(100):
        github.edit_issue(id, body=str(number), by=OUTSIDER)
    assert not labelling(github, id).is_certain


# Pull requests.


@pytest.mark.parametrize("from_fork", [False, True])
def test_a_pull_request_is_found_by_its_branch_until_after_that_is_deleted(forge, from_fork):
    issue = forge.open_issue("Task")
    forge.push("main", {"a.txt": "a\n"})
    fork = forge.fork() if from_fork else None
    if fork:
        open_pull(forge)  # from a branch of the same name
    pull, client = open_pull(forge, fork=fork), forge.client(fork=fork)
    assert pull.head == (fork.repository if fork else forge.repository, "hermit/csv")
    assert (pull.state, pull.base, pull.is_draft) == (PullState.OPEN, "main", False)
    assert pull.commit == forge.branch_tip("hermit/csv", fork) == forge.pulls()[-1].commit
    assert client.pulls_from(pull.head) == [pull]
    assert client.pulls_from(pull.head._replace(branch="hermit/c&state=x")) == []
    with pytest.raises(Declined, match="already exists"):
        client.open_pull(pull.head, "main", "Again", "", draft=False)

    forge.merge(pull.id, "squash")
    merged = pull._replace(state=PullState.MERGED)
    forge.push("hermit/csv", {"late.txt": "after the merge\n"}, fork=fork)
    assert client.pull(pull.id) == merged
    forge.delete_branch("hermit/csv", fork)
    assert client.pulls_from(pull.head) == [client.pull(pull.id)] == [merged]
    assert not client.issue(issue).is_open


@pytest.mark.long
def test_a_draft_and_a_closed_pull_request_are_told(forge, monkeypatch):
    pull = open_pull(forge, draft=True)
    assert pull.is_draft and forge.pulls()[0].title == "CSV"
    forge.close(pull.id)
    monkeypatch.setattr(gitea_client, "_MOST_ENDED_PULLS", 0)
    assert forge.client().pulls_from(pull.head) == [pull._replace(state=PullState.CLOSED)]


def merge(client, *arguments):
    """Merge, and try again for as long as Gitea is checking the last push."""

    def attempt():
        with suppress(Unavailable):
            client.merge(*arguments)
            return True

    wait_for(attempt, "Gitea's check")


def test_only_the_named_head_is_merged_and_in_a_way_that_is_allowed(forge):
    pull, client = open_pull(forge), forge.client()
    forge.allow_only("squash")
    with pytest.raises(Declined, match="not allowed"):
        merge(client, pull.id, pull.commit, MergeMethod.REBASE)

    def push_meanwhile(request):
        def final_reply():
            reply = forge.carry_out(request)
            return reply.status != 405 and reply

        forge.push("hermit/csv", {"more.txt": "latest\n"}, force=True)
        return wait_for(final_reply)

    forge.intercept("PUT" if forge.kind == "github" else "POST", "/merge", push_meanwhile)
    with pytest.raises(Declined, match="409"):
        client.merge(pull.id, pull.commit, None)
    with pytest.raises(Declined):
        client.merge(pull.id, pull.commit, None)
    assert forge.file_at("main", "more.txt") is None
    merge(client, pull.id, client.pull(pull.id).commit, None)
    assert forge.file_at("main", "more.txt") == "latest\n"
    assert forge.pulls()[0].state == "merged"


@pytest.mark.first_case
def test_a_conflict_is_not_merged(forge):
    pull = open_pull(forge)
    forge.push("main", {"csv.txt": "other\n"})
    with pytest.raises(ForgeError, match=r"conflict|not mergeable"):
        forge.client().merge(pull.id, pull.commit, None)
    assert forge.pulls()[0].state == "open"
    if forge.kind == "gitea":  # once it has checked, it says "try again later" for ever
        wait_for(lambda: not forge.call(OWNER, "GET", f"/pulls/{pull.id}")["mergeable"])
        with pytest.raises(Unavailable, match="still checking"):
            forge.client().merge(pull.id, pull.commit, None)


def test_reviews_have_their_commit_and_their_own_line_comments(forge):
    pull, client = open_pull(forge), forge.client()
    forge.review(pull.id, "changes_requested", "No", [("csv.txt", 2, "Why two?")])
    forge.dismiss(pull.id, forge.review(pull.id, "approved", by=OWNER))
    newer = forge.push("hermit/csv", {"csv.txt": "one\n"})
    forge.review(pull.id, "commented", "Hm", [("csv.txt", 1, "And one?")], by=OUTSIDER)
    forge.review(pull.id, "approved", by=OWNER)
    reviews = client.reviews(pull.id)
    assert [each[1:] for each in reviews] == [
        (WRITER, Verdict.CHANGES_REQUESTED, pull.commit, "No"),
        (OUTSIDER, Verdict.COMMENTED, newer, "Hm"),
        (OWNER, Verdict.APPROVED, newer, ""),
    ]
    comments = [client.line_comments(pull.id, each) for each in reviews]
    assert comments == [[("csv.txt", 2, "Why two?")], [("csv.txt", 1, "And one?")], []]


# Checks.


def test_checks_are_the_latest_of_each_name(forge):
    commit, client = forge.push("main", {"a.txt": "a\n"}), forge.client()
    assert client.checks(commit) == []
    for state in CheckState:
        forge.set_check(commit, state, "failed")
    earlier = client.checks(commit)
    for state in CheckState:
        forge.set_check(commit, state, state, "3 tests")
    checks = {each.name: each for each in client.checks(commit)}
    assert {name: each.state for name, each in checks.items()} == {e: e for e in CheckState}
    assert len({each.id for each in [*earlier, *checks.values()]}) == 8
    assert (checks["failed"].text, client.log_of(checks["failed"])) == ("3 tests", "")


def test_the_end_of_a_jobs_log_is_plain_text(forge):
    commit = forge.push("main", {"a.txt": "a\n"})
    client = forge.client(token=forge.tokens[OWNER])
    lines = ["x" * 99] * 300 + ["\x1b[31mFAILED\x1b[0m test_é"]
    forge.set_check(commit, "long", "failed", log="\n".join(lines))
    forge.set_check(commit, "short", "failed", log="one\n  two")
    long, short = map(client.log_of, client.checks(commit))
    assert len(long) == 20_000 and long.endswith(f"\n{'x' * 99}\nFAILED test_é")
    assert short == "one\n  two"
    for_the_bot = forge.client().log_of(client.checks(commit)[1])
    assert for_the_bot == ("" if forge.kind == "gitea" else short)  # Gitea hides its list of runs
    forge.intercept("GET", "/logs", Reply(410, {"message": "It has expired"}))
    assert client.log_of(client.checks(commit)[0]) == ""


def test_on_github_statuses_and_annotations_count_too(github):
    github.set_status("abc", "deploy", "passed", "Ready")
    github.set_status("abc", "test", "failed", "By status")
    github.set_check("abc", "test", "passed")
    github.set_check("abc", "lint", "failed", "1 error", annotations=[("a.py", 3, "Unused")])
    assert {each.name: each[2:4] for each in github.client().checks("abc")} == {
        "deploy": (CheckState.PASSED, "Ready"),
        "test": (CheckState.FAILED, "By status"),
        "lint": (CheckState.FAILED, "1 error\na.py:3: Unused"),
    }


# HTTP.


def test_a_renamed_repository_is_followed(forge):
    id = forge.open_issue("Task", labels=["hermit"])
    pull = open_pull(forge)
    forge.rename("store")
    client = forge.client()
    client.add_comment(id, "Hello")
    assert [each.text for each in forge.comments(id)] == ["Hello"]
    assert client.labelled_issues("hermit") == [client.issue(id)]
    assert labelling(forge, id).by == WRITER
    assert [each.id for each in client.pulls_from(pull.head)] == [pull.id]
    assert client.pull(pull.id).head == pull.head


def test_an_outage_and_a_wrong_token_are_told_apart(forge):
    id = forge.open_issue("Task")
    forge.outage(True)
    with pytest.raises(Unavailable, match="failed with 503"):
        forge.client().issue(id)
    forge.outage(False)
    forge.lose_answer("POST", "/comments")
    with pytest.raises(Unavailable, match="no answer"):
        forge.client().add_comment(id, "Once")
    assert len(forge.comments(id)) == len(forge.changes) == 1
    with pytest.raises(Declined, match=r"401.*renew the forge's token") as refusal:
        forge.client(token="made-up-wrong-token").issue(id)
    assert "made-up" not in str(refusal.value)


@pytest.mark.parametrize(
    "body", [b"<html>Log in</html>", b"", {"message": "hello"}, [{"id": 1}], [1], "text"]
)
def test_what_is_not_the_forges_json_never_counts_as_an_empty_list(github, body):
    github.intercept("GET", "/issues", Reply(200, body))
    with pytest.raises(Unavailable, match="`address`"):
        github.client().labelled_issues("hermit")


@pytest.mark.parametrize("secondary", [False, True])
def test_a_rate_limit_says_when_to_come_back(github, secondary):
    github.rate_limit(600, secondary)
    with pytest.raises(RateLimited) as limit:
        github.client().labelled_issues("hermit")
    assert 600 - PATIENCE < (limit.value.retry_at - datetime.now(UTC)).total_seconds() <= 601
    assert len(github.requests) == 1


@pytest.mark.parametrize(
    ("ending", "reply", "wait"),
    [
        ("/events", Reply(429), 60),
        ("/events", Reply(403, {"message": "a secondary rate limit"}), 60),
        ("/events", Reply(429, b"", {"Retry-After": "9" * 400}), 3900),
        ("/events", Reply(429, b"", {"Retry-After": "Mon, 01 Jan 2001 00:00:00 GMT"}), 1),
        ("/graphql", Reply(200, {"errors": [{"type": "RATE_LIMITED", "message": "No"}]}), 60),
    ],
)
def test_other_forms_of_rate_limit_are_recognised(github, ending, reply, wait):
    id = github.open_issue("Task", labels=["hermit"])
    github.intercept("POST" if ending == "/graphql" else "GET", ending, reply)
    with pytest.raises(RateLimited, match=f"try again in {wait}s"):
        labelling(github, id)


def test_a_new_process_asks_only_what_changed_and_misses_no_new_page(github, user):
    github.api.page_size, cache = 2, user / "cache"

    def poll():
        github.front.statuses.clear()
        return [each.id for each in github.client(cache).labelled_issues("hermit")]

    ids = [github.open_issue("Task", labels=["hermit"]) for _ in range(4)]
    assert poll() == poll() == poll() == ids and set(github.front.statuses) == {304}
    ids.append(github.open_issue("On a new page", labels=["hermit"]))
    assert poll() == ids
    for file in cache.iterdir():
        assert file.stat().st_mode & 0o077 == 0
        file.write_bytes(file.read_bytes()[:-5])
    assert poll() == ids and set(github.front.statuses) == {200}


def test_unchanged_checks_take_one_request_a_page_and_miss_no_new_page(github, user):
    github.api.page_size, commit = 2, github.push("main", {"a.txt": "a\n"})

    def poll():
        github.front.statuses.clear()
        return sorted(each.name for each in github.client(user / "cache").checks(commit))

    for name in "ab":
        github.set_status(commit, name, "passed")
    github.set_check(commit, "c", "passed")
    assert poll() == poll() == ["a", "b", "c"] and github.front.statuses == [304, 304]
    github.set_status(commit, "d", "failed")
    assert poll() == ["a", "b", "c", "d"]


def test_the_cache_is_bounded_and_may_be_unwritable(github, user, monkeypatch):
    monkeypatch.setattr(http_cache, "MOST_FILES", 2)
    for _ in range(4):
        github.client(user / "cache").issue(github.open_issue("Task"))
    assert len(list((user / "cache").iterdir())) == 2
    (user / "file").touch()
    assert github.client(user / "file/cache").account() == BOT


def test_a_list_that_is_too_long_is_not_returned_in_part(github, monkeypatch):
    monkeypatch.setattr(http_api, "MOST_PAGES", 2)
    github.api.page_size = 1
    for _ in range(3):
        github.open_issue("Task", labels=["hermit"])
    with pytest.raises(ForgeError, match="more than 2 pages"):
        github.client().labelled_issues("hermit")


def test_no_redirect_or_link_takes_the_token_to_another_host(github, elsewhere):
    away = f"{elsewhere.address}/api/v3/user"
    github.intercept("GET", "/user", Reply(301, b"", {"Location": away}))
    with pytest.raises(Declined, match="has moved"):
        github.client().account()
    github.intercept("GET", "/issues", Reply(200, [], {"Link": f'<{away}?page=2>; rel="next"'}))
    assert github.client().labelled_issues("hermit") == []
    assert github.requests[-1].query["page"] == "2" and elsewhere.requests == []


def test_text_from_users_cannot_change_a_path(github):
    github.open_issue("Task")
    assert github.client().issue("1/comments?x=#") is None
    with pytest.raises(Declined, match="names nothing"):
        github.client().comments("..")
    with pytest.raises(Refusal, match="paste it again"):
        github.client(token="made-up\ntoken")


def test_the_stand_in_notices_what_github_does_not_describe(github):
    headers = {"authorization": f"Bearer {github.token}"}
    for method, path, content in [
        ("GET", "/issues?limit=1", b""),
        ("GET", "/issues?state=merged", b""),
        ("POST", "/pulls/1/merge", b""),
        ("PUT", "/pulls/1/merge", b'{"Do": "merge"}'),
    ]:
        github.carry_out(Request(method, f"/api/v3/repos/acme/shop{path}", headers, content))
    github.state.issue(github.open_issue("Task")).title = 7
    with pytest.raises(Unavailable):
        github.client().issue("1")
    assert len(github.api.violations) == 5
    github.api.violations.clear()


# Git.


def git_with(login, project, *arguments):
    env = os.environ | {"GIT_CONFIG_COUNT": str(len(login)), "GIT_TERMINAL_PROMPT": "0"}
    for number, (name, value) in enumerate(login.items()):
        env |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": value}
    return subprocess.run(["git", *arguments], cwd=project.root, env=env, **CAPTURED)


def test_git_logs_in_with_the_token_and_neither_saves_it_nor_sends_it_on(forge, user, elsewhere):
    project = Project(user / "project")
    forge.adopt(project.root)
    fork = forge.fork(project.root)
    project.git("config", "credential.helper", "store")
    location = locate(Repo(project.root), ForgeSettings(kind=ForgeKind(forge.kind)))
    assert location[1:] == (forge.address, forge.repository, fork.repository)
    login = git_login(location, forge.token, forge.remote_url)

    assert git_with({}, project, "fetch", "upstream").returncode != 0
    assert git_with(login, project, "fetch", "upstream").returncode == 0
    assert git_with(login, project, "push", "origin", "main:new").returncode == 0
    assert forge.branch_tip("new", fork) == project.git("rev-parse", "main")
    assert not (user / ".git-credentials").exists()

    away = f"{elsewhere.address}/a/b.git/info/refs?service=git-upload-pack"
    forge.intercept("GET", "/info/refs", Reply(301, b"", {"Location": away}))
    assert git_with(login, project, "fetch", "upstream").returncode != 0
    assert {each.headers.get("authorization") for each in elsewhere.requests} == {None}


def test_the_forge_can_be_reached_from_an_agents_enclosure(gitea, enclosure):
    gitea.expose(enclosure)
    code = f"import urllib.request as r; print(r.urlopen('{gitea.address}/api/v1/version').read())"
    process = enclosure.spawn("-c", code, program=[sys.executable], **CAPTURED)
    assert '"version"' in process.communicate(timeout=PATIENCE)[0]
