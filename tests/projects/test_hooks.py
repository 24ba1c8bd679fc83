"""The project's own rules for a commit: its hooks and its signing."""

import subprocess

import pytest

from tests.support.project import COMPLETE, brief_of, last_run
from tests.support.sandbox_probe import doctor

WT = {"workspace": "worktree"}
NO_TODO = "! git diff --cached | grep TODO"
CONVENTIONAL = """head -1 "$1" | grep -Eq '^(feat|fix): ' || { echo use feat: or fix:; exit 1; }"""


def test_work_that_pre_commit_refuses_is_saved_and_lands_only_mended(home, project, user):
    project.git("tag", "start")
    project.hook("pre-commit", NO_TODO)
    first = "echo TODO > x; git add x; git commit -qnm 'Add x'"
    home.script_profile("bot", f"if test -f x; then echo fine > x; else {first}; fi; {COMPLETE}")
    home.card("job", assignee="bot", land=True, **WT)
    home.until_idle()
    assert home.outcomes("job") == ["verify_failed", "completed", "landed"]
    refused, mended, _ = home.json("card.runs", "job")
    assert "pre-commit hook refused it" in refused["error"] and "+TODO" in refused["error"]
    assert project.show(refused["tip"], "x") == "TODO"
    assert "must accept your work: pre-commit" in brief_of(home, user, mended)
    assert "TODO" not in project.git("log", "-p", "start..main")


def test_hooks_false_leaves_them_out(home, project):
    project.hook("pre-commit", "false")
    project.hook("commit-msg", "false")
    home.card("job", run="touch x", hooks=False, land=True, **WT)
    home.until_idle()
    assert home.outcomes("job") == ["completed", "landed"]


def test_the_hooks_judge_what_was_changed_by_hand_before_it_lands(home, project):
    project.hook("pre-commit", NO_TODO)
    home.card("job", run="touch x", review=True, **WT)
    home.until_idle()
    (project.worktrees()[0] / "x").write_text("TODO\n")
    home.run("card.diff", "job")
    before = project.state()
    assert "pre-commit hook refused it" in home.refusal("card.land", "job")
    assert project.state() == before


@pytest.mark.parametrize("then", ["exit 1", "git add x"])
def test_what_a_formatter_mends_is_committed_and_verified(home, project, then):
    project.hook("pre-commit", f"touch report; if grep -q ugly x; then echo neat > x; {then}; fi")
    home.card("job", run="echo ugly > x", verify="grep neat x", land=True, **WT)
    home.until_idle()
    assert home.outcomes("job") == ["completed", "landed"]
    assert project.subjects("main^..main^2") == ["job"]
    assert (project.show("main", "x"), "report" in project.files_on("main")) == ("neat", False)


@pytest.mark.parametrize("method", ["merge", "squash", "rebase"])
def test_every_message_that_lands_has_passed_commit_msg(home, project, method):
    project.git("tag", "start")
    project.hook("commit-msg", f"""{CONVENTIONAL}; printf '\\nChange-Id: I1\\n' >> "$1" """)
    first = "touch x; git add x; git commit -qnm wip; touch y"
    again = f"{COMPLETE} --commit-message 'feat: add x'"
    home.script_profile("bot", f"if test -f x; then {again}; else {first}; {COMPLETE}; fi")
    home.card("job", assignee="bot", landing=method, land=True, **WT)
    home.until_idle()
    assert home.outcomes("job") == ["verify_failed", "completed", "landed"]
    assert "use feat: or fix:" in home.json("card.runs", "job")[0]["error"]
    messages = project.git("log", "-z", "--format=%B", "start..main").split("\0")[:-1]
    assert set(messages) == {"feat: add x\n\nChange-Id: I1\n"}
    assert project.files_on("main") == {"a.txt", "b.txt", "x", "y"}


def test_hooks_in_an_ignored_folder_run_from_the_top_in_the_sandbox(home, project, user):
    project.commit({"app/x": "x"})
    project.write({".hooks/_/.gitignore": "*"})
    project.hook("pre-commit", f"touch {user}/escaped; test -f app/fine", ".hooks/_")
    project.git("config", "core.hooksPath", ".hooks/_")
    home.configure(project=str(project.root / "app"), sandbox="on", failure_limit=1)
    home.card("bad", run="touch other", **WT)
    home.card("good", run="touch fine", land=True, **WT)
    home.until_idle()
    assert home.outcomes("bad") == ["verify_failed"]
    assert home.outcomes("good") == ["completed", "landed"]
    assert last_run(home, "good")["not_kept"] == []
    assert not (user / "escaped").exists()


@pytest.mark.parametrize("method", ["merge", "squash"])
def test_a_landing_waits_for_a_locked_key_and_then_signs_every_commit(home, project, user, method):
    key, signers = user / "key", user / "signers"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "made-up", "-f", key], check=True)
    signers.write_text(f"* {(user / 'key.pub').read_text()}")
    project.git("tag", "start")
    settings = {"commit.gpgsign": "true", "gpg.format": "ssh", "user.signingkey": key}
    for name, value in (settings | {"gpg.ssh.allowedSignersFile": signers}).items():
        project.git("config", name, value)
    work = "touch x; git add x; git commit -qm x --no-gpg-sign; touch y"
    home.card("job", run=work, landing=method, land=True, **WT)
    home.until_idle()
    assert home.events("job")[-1] == "not_landed"
    assert "signs its commits, and that failed or needs a prompt" in home.why("job")["cause"]

    subprocess.run(["ssh-keygen", "-q", "-p", "-P", "made-up", "-N", "", "-f", key], check=True)
    home.run("card.land", "job")
    verdicts = project.git("log", "--format=%G?", "start..main").split()
    assert verdicts == ["G"] * (3 if method == "merge" else 1)


def test_doctor_says_beforehand_what_would_keep_a_card_from_landing(home, project, user):
    def found(check):
        return [each for each in doctor(home) if each["check"] == check]

    home.profile("coder", kind="shell", workspace="worktree")
    project.commit({".pre-commit-config.yaml": "repos: []"})
    assert found("hooks")[0]["fix"].endswith("pre-commit install")

    project.hook("pre-commit", "no-such-linter")
    project.git("branch", "upstream", project.git("commit-tree", "-m", "x", "-p", "main", "main:"))
    project.git("branch", "-u", "upstream")
    for name, value in {"commit.gpgsign": "true", "gpg.program": "false"}.items():
        project.git("config", name, value)
    by_check = {each["check"]: each for each in doctor(home)}
    assert by_check["hooks"]["level"] == "fault" and "no-such-linter" in by_check["hooks"]["output"]
    assert by_check["base"]["message"].startswith("main is 1 commit behind upstream")
    assert by_check["signing"]["message"].startswith("landings will wait")


def test_a_hook_that_mends_other_files_keeps_the_workers_commits(home, project):
    project.commit({"list": ""})
    project.git("tag", "start")
    project.hook("pre-commit", "ls *.new > list; git diff --quiet list")
    work = "touch a.new; git add .; git commit -qnm first; touch b.new"
    home.card("job", run=work, land=True, **WT)
    home.until_idle()
    assert project.subjects("start..main")[:2] == ["first", "job"]
    assert project.show("main", "list").split() == ["a.new", "b.new"]
