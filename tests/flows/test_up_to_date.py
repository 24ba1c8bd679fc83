"""Cards with `sources` and `targets`, which run only when something has changed."""

import os
import threading

import pytest

from hermit.projects.card_files import DirectoryFiles
from hermit.workers.up_to_date import Check
from tests.support.flows import by_step, run_flow, save_flow, worked
from tests.support.project import COMPLETE, brief_of, last_run


@pytest.fixture
def site(user):
    (user / "site/src").mkdir(parents=True)
    for name in ("a", "b"):
        (user / f"site/src/{name}.txt").write_text(name)
    return user / "site"


def copying(source, target, **keys):
    run = f"cat {source} > {target}; echo {target} >> ~/site/.ran; echo made {target}"
    return {"run": run, "sources": source.split(), "targets": [target]} | keys


def test_a_second_run_starts_no_worker_and_a_changed_source_reruns_what_depends_on_it(home, site):
    both = copying("a.out b.out", "all.out", parents=["a", "b"])
    steps = {"a": copying("src/a.txt", "a.out"), "b": copying("src/b.txt", "b.out"), "all": both}
    save_flow(home, "site", steps, defaults={"workspace": str(site)})
    assert worked(run_flow(home, "site")) == ["a", "all", "b"]

    os.utime(site / "src/a.txt")
    assert {card["would"] for card in home.json("flow.site", "--dry-run")["cards"]} == {"skip"}
    second = run_flow(home, "site")
    assert (second["state"], worked(second), second["cost_usd"]) == ("done", [], 0)
    skipped = by_step(second)["all"]
    assert (home.outcomes(skipped), home.why(skipped)["code"]) == ([], "up_to_date")
    assert "made all.out" in home.run("card.show", skipped)

    (site / "src/b.txt").write_text("new")
    would = {card["step"]: card["would"] for card in home.json("flow.site", "--dry-run")["cards"]}
    assert would == {"a": "skip", "b": "run", "all": "depends"}
    third = run_flow(home, "site")
    assert (worked(third), (site / "all.out").read_text()) == (["all", "b"], "anew")
    assert "the source src/b.txt has changed" in home.why(by_step(third)["b"])["cause"]
    assert len((site / ".ran").read_text().split()) == 5
    home.assert_sound()


def test_why_names_what_changed_and_force_runs_it_anyway(home, site):
    step = {"run": 'cat src/* > out; : "$mode"', "sources": "src", "targets": "out"}
    params = {"mode": {"default": "x"}, "other": {"default": "y"}}
    file = save_flow(home, "site", {"a": step | {"workspace": str(site)}}, params=params)
    run_flow(home, "site")

    def reason(*flags):
        return home.json("flow.site", "--dry-run", *flags)["cards"][0]["reason"]

    assert reason("--other", "z") == "would be skipped: up to date"
    assert reason("--mode", "z") == "would run: the parameter mode has changed"
    assert reason("--force") == "would run: you forced it"
    (site / "out").write_text("edited")
    assert reason() == "would run: the target out has changed"
    (site / "out").unlink()
    assert reason() == "would run: the target out is missing"
    (site / "src/a.txt").rename(site / "src/.c")
    assert reason() == "would run: the source src/.c is new; the source src/a.txt is missing"
    file.write_text(file.read_text().replace("cat", "tac"))
    assert reason().startswith("would run: its text has changed; ")
    waiting = by_step(home.json("flow.site"))["a"]
    assert "It must run, since its text has changed" in home.why(waiting)["cause"]


def test_any_card_is_up_to_date_until_it_is_forced(home, site):
    home.card("x", workspace=str(site), **copying("src/a.txt", "a.out"))
    home.until_idle()
    home.run("card.move", "x", "todo")
    home.step()
    assert (home.events("x")[-1], home.outcomes("x")) == ("up_to_date", ["completed"])
    home.run("card.move", "x", "todo", "--force")
    home.until_idle()
    assert home.outcomes("x") == ["completed", "completed"]
    home.run("card.reject", "x", "--reason", "wrong")
    assert "since it was sent back" in home.why("x")["cause"]


def test_a_missing_target_fails_the_check_and_is_no_success(home, site):
    home.configure(failure_limit=1)
    home.card("x", workspace=str(site), run="touch out", sources="src", targets="out")
    home.until_idle()
    assert "out is missing or empty, and `targets` names it" in home.why("x")["cause"]
    home.run("card.unblock", "x")
    assert "has not succeeded before" in home.why("x")["cause"]


def test_a_source_that_is_edited_during_the_work_is_not_taken_as_built(home, site):
    run = "cat src/a.txt > out; echo later >> src/a.txt"
    home.card("x", workspace=str(site), run=run, sources="src/a.txt", targets="out")
    home.until_idle()
    home.run("card.move", "x", "todo")
    assert "the source src/a.txt has changed" in home.why("x")["cause"]


def test_a_result_counts_once_it_is_approved_and_children_get_its_summary_and_files(
    home, site, user
):
    home.script_profile("bot", f"echo notes > notes.md; {COMPLETE}")
    notes = {"assignee": "bot", "sources": f"{site}/src/*", "targets": "notes.md", "review": True}
    save_flow(home, "notes", {"notes": notes, "send": {"assignee": "bot", "parents": "notes"}})
    first = by_step(run_flow(home, "notes"))["notes"]
    assert "has not been approved" in home.run("flow.notes", "--dry-run")
    home.run("card.approve", first)
    second = run_flow(home, "notes")
    assert (second["state"], worked(second)) == ("done", ["send"])
    brief = brief_of(home, user, last_run(home, by_step(second)["send"]))
    assert f"> {last_run(home, first)['summary']}" in brief
    assert f"state/artifacts/{first}/notes.md" in brief


def test_sources_that_match_nothing_are_never_up_to_date(home):
    home.card("x", run="true", sources="src/**")
    home.until_idle()
    home.run("card.move", "x", "todo")
    assert "match no file, since a scratch folder starts empty" in home.why("x")["cause"]


@pytest.mark.long
def test_a_worktree_step_is_compared_with_its_base_and_lends_its_unlanded_branch(home, project):
    steps = {
        "copy": {"run": "cp a.txt copy.txt", "sources": "a.txt", "targets": "copy.txt"},
        "twice": {
            "run": "cat copy.txt copy.txt > 2.txt",
            "sources": "copy.txt",
            "targets": "2.txt",
        },
        "use": {"run": "cp 2.txt used.txt", "parents": "twice"},
    }
    steps["twice"]["parents"] = "copy"
    save_flow(home, "docs", steps, defaults={"workspace": "worktree"})
    first = by_step(run_flow(home, "docs"))
    assert home.why(first["copy"])["cause"] == (
        f"it is done, and lands as a part of {first['use']}. "
        "It had to run, since it has not succeeded before"
    )
    assert [c["would"] for c in home.json("flow.docs", "--dry-run")["cards"]][:2] == ["skip"] * 2
    second = run_flow(home, "docs")
    assert (second["state"], worked(second)) == ("done", ["use"])
    home.run("card.land", by_step(second)["use"])
    home.until_idle()
    assert {"copy.txt", "2.txt", "used.txt"} <= project.files_on("main")

    project.commit({"b.txt": "unrelated\n"})
    assert worked(run_flow(home, "docs")) == ["use"]
    project.commit({"a.txt": "changed\n"})
    assert worked(run_flow(home, "docs")) == ["copy", "twice", "use"]


def test_a_slow_check_holds_up_no_other_card(home, site, monkeypatch):
    is_released = threading.Event()
    monkeypatch.setattr(Check, "verdict", lambda self: is_released.wait())
    home.card("slow", workspace=str(site), run="true", sources="src", priority=1)
    home.card("other", run="true")
    home.step()
    is_released.set()
    assert (home.outcomes("slow"), len(home.outcomes("other"))) == ([], 1)


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        (["src"], "src/.hidden src/[id].tsx src/a.py src/deep/b.ts"),
        (["./src/**/*.{py,ts}"], "src/a.py src/deep/b.ts"),
        (["**/*.py"], "src/a.py top.py"),
        (["*.py"], "top.py"),
        (["src/*", "!src/deep", "!**/.*"], "src/[id].tsx src/a.py"),
        (["src/[id].tsx"], "src/[id].tsx"),
        (["{src/deep,none}/*"], "src/deep/b.ts"),
        (["node_modules"], "node_modules/x.py"),
        (["nothing/**"], ""),
    ],
)
def test_what_a_pattern_matches(tmp_path, patterns, expected):
    names = "top.py src/a.py src/.hidden src/[id].tsx src/deep/b.ts"
    for name in [*names.split(), "src/__pycache__/a.py", "node_modules/x.py", ".git/y.py"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert DirectoryFiles(str(tmp_path)).names(patterns) == expected.split()


def test_a_pipe_and_a_loop_of_links_are_hashed_without_being_followed(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "loop").symlink_to(".")
    files = DirectoryFiles(str(tmp_path))
    assert files.hashes(files.names(["**"]), {}) == {"loop": ".", "pipe": "special"}


def test_a_step_in_a_scratch_folder_follows_its_parents_artifacts(home, site):
    count = 'wc -c < "$HERMIT_PARENTS/first/word" > size'
    steps = {
        "first": {"run": f"cut -c1 {site}/src/a.txt > word", "sources": f"{site}/src"},
        "named": {"parents": "first", "run": count, "sources": "first/word", "targets": "*"},
        "unnamed": {"parents": "first", "run": count, "targets": "size"},
    }
    save_flow(home, "chain", steps)
    assert run_flow(home, "chain")["state"] == "done"
    assert {card["would"] for card in home.json("flow.chain", "--dry-run")["cards"]} == {"skip"}
    assert worked(run_flow(home, "chain")) == []
    (site / "src/a.txt").write_text("another word with the same letter")
    run = run_flow(home, "chain")
    assert (run["state"], worked(run)) == ("done", ["first", "unnamed"])
    assert "a parent has a new result" in home.why(by_step(run)["unnamed"])["cause"]
    (site / "src/a.txt").write_text("z")
    assert worked(run_flow(home, "chain")) == ["first", "named", "unnamed"]


def test_a_file_that_is_taken_out_of_the_targets_is_still_a_source(home, site):
    targets = ["**", "!src"]
    home.card("x", workspace=str(site), run="cat src/* > out", sources="src", targets=targets)
    home.until_idle()
    (site / "src/a.txt").write_text("new")
    home.run("card.move", "x", "todo")
    assert "the source src/a.txt has changed" in home.why("x")["cause"]


@pytest.mark.long
def test_a_reply_to_one_card_does_not_make_the_next_run_again(home, site):
    keys = {"title": "Copy", "workspace": str(site), **copying("src/a.txt", "a.out")}
    home.card("first", **keys)
    home.until_idle()
    home.run("card.comment", "first", "Once more")
    home.run("card.move", "first", "todo")
    home.until_idle()
    assert "since you have commented on it" in home.why("first")["cause"]
    home.configure(max_workers=0)
    for id, own_keys in {"same": {}, "told": {}, "other": {"customer": "acme"}}.items():
        home.card(id, **keys, **own_keys)
    home.step()
    home.run("card.comment", "told", "In French")
    assert home.why("same")["cause"].endswith("It is up to date so far")
    for id in ("told", "other"):
        assert home.why(id)["cause"].endswith("its text has changed")


@pytest.mark.long
def test_a_pattern_that_cannot_be_used_fails_the_check_and_says_so(home):
    home.card("x", run="true", sources="~/{1..5000}", expect="{1..5000}", failure_limit=1)
    home.step()
    home.until_idle()
    assert home.outcomes("x") == ["verify_failed"]
    assert "`expect`: the pattern '{1..5000}' cannot be used" in home.why("x")["cause"]


@pytest.mark.long
def test_a_branch_is_not_lent_if_it_was_dropped_or_builds_on_outdated_work(home, project):
    project.commit({"a.txt": "a1\n", "b.txt": "b\n"})
    steps = {
        "a": {"run": "cut -c1 a.txt > a.out", "sources": "a.txt", "targets": "a.out"},
        "b": {"run": "cp b.txt b.out", "sources": "b.txt", "targets": "b.out", "parents": "a"},
        "all": {"run": "cat a.out b.out > all.out", "parents": "b"},
    }
    save_flow(home, "docs", steps, defaults={"workspace": "worktree"})
    run_flow(home, "docs")
    project.commit({"a.txt": "a2\n"})
    assert worked(run_flow(home, "docs")) == ["a", "all"]
    project.commit({"a.txt": "z\n"})
    run = run_flow(home, "docs")
    assert (run["state"], worked(run)) == ("done", ["a", "all", "b"])
    assert "builds on the outdated" in home.why(by_step(run)["b"])["cause"]
    home.run("card.archive", by_step(run)["b"])
    assert "was not kept" in home.json("flow.docs", "--dry-run")["cards"][1]["reason"]


@pytest.mark.long
def test_a_result_that_nobody_reviewed_does_not_stand_in_for_a_review(home, site):
    keys = {"title": "Copy", "workspace": str(site), **copying("src/a.txt", "a.out")}
    home.card("first", **keys)
    home.until_idle()
    home.configure(max_workers=0)
    home.card("second", review=True, **keys)
    home.step()
    assert home.why("second")["cause"].endswith("in first, did not have this review")


def test_two_runs_that_start_together_do_a_step_once(home, site):
    step = {"run": "echo $((n + 1)) > out", "sources": str(site), "targets": "out"}
    save_flow(home, "once", {"a": step}, params={"n": {"default": "41"}})
    first, second = (by_step(home.json("flow.once"))["a"] for _ in range(2))
    home.until_idle()
    assert (home.outcomes(first), home.events(second)[-1]) == (["completed"], "up_to_date")
    assert (home.root / f"state/artifacts/{first}/out").read_text() == "42\n"
