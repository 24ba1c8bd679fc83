"""A save is forced in at every step of a rewrite and of a move. None is lost."""

import os
from contextlib import ExitStack, contextmanager

import pytest

from hermit.store.git.git import Git
from tests.support.hand_edits import Job, append, cards, comments, step_until


def in_place(file, text):
    return lambda: file.write_text(text)


def by_rename(file, text):
    def save():
        staged = file.with_name(f".{file.name}.tmp")
        staged.write_text(text)
        os.replace(staged, file)

    return save


def by_append(file, text):
    return lambda: append(file, text.splitlines(keepends=True)[-1])


def through_a_descriptor(file, text):
    """The editor found the file before the step, and its `open` comes through only now."""
    found = os.open(file, os.O_RDONLY)

    def save():
        with open(f"/dev/fd/{found}", "w") as opened:
            opened.write(text)
        os.close(found)

    return save


SAVES = [
    in_place,
    by_rename,
    by_append,
    pytest.param(
        through_a_descriptor,
        marks=pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="needs Linux"),
    ),
]


@contextmanager
def forcing(home, moment, save):
    """Run `save` at the given moment, counting before and after each step that could matter."""
    passed = []

    def tick():
        passed.append(None)
        if len(passed) == moment:
            save()

    def wrapped(real, matters):
        def call(*arguments, **options):
            if not matters(arguments):
                return real(*arguments, **options)
            tick()
            result = real(*arguments, **options)
            tick()
            return result

        return call

    def on_the_board(arguments):
        return any(f"{home.root}/board/" in str(each) for each in arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "rename", wrapped(os.rename, on_the_board))
        patch.setattr(os, "link", wrapped(os.link, on_the_board))
        patch.setattr(Git, "run", wrapped(Git.run, lambda arguments: "update-ref" in arguments))
        yield passed


def at_every_moment(home, prepare):
    """`prepare` gives a save and the work to force it into, anew for each moment."""
    for moment in range(1, 100):
        save, work = prepare(moment)
        with forcing(home, moment, save) as passed:
            work()
        if len(passed) < moment:
            save()
            # Setting aside, committing and linking in: before and after each.
            assert moment > 6
            return range(1, moment + 1)
    raise AssertionError("the work never ends")


@pytest.mark.parametrize("way", SAVES)
@pytest.mark.parametrize(
    ("command", "folder"), [("card.comment", "triage"), ("card.block", "blocked")]
)
def test_a_save_during_a_rewrite_or_a_move_is_kept_and_so_is_the_command(
    home, way, command, folder
):
    def prepare(moment):
        id = f"card{moment}"
        file = home.card(id, "triage")
        home.step()
        save = way(file, file.read_text() + "reply: my save\n" * (folder == "triage") + "x-n: 1\n")
        text = ["the command"] if folder == "triage" else []
        return save, lambda: home.run(command, id, *text)

    moments = at_every_moment(home, prepare)
    home.step()

    assert cards(home) == {f"card{moment}": folder for moment in moments}
    for id in cards(home):
        assert "\nx-n: 1\n" in home.file_of(id).read_text(), id
        if folder == "triage":
            said = ["the command"] if way is by_append else ["my save", "the command"]
            assert sorted(comments(home, id)) == said, id
    home.assert_sound()


@pytest.mark.parametrize("way", SAVES)
@pytest.mark.first_case
def test_a_save_while_a_new_card_is_taken_and_claimed_is_kept_and_it_runs_once(home, way):
    home.configure(max_workers=1)
    jobs = []

    def finish_the_last():
        for job in jobs[-1:]:
            home.step()
            job.finish()

    def prepare(moment):
        finish_the_last()
        jobs.append(job := Job(home, f"job{moment}").save())
        return way(job.first_path, job.text + "x-n: 1\n"), home.step

    at_every_moment(home, prepare)
    finish_the_last()

    assert cards(home) == {job.id: "done" for job in jobs}
    for job in jobs:
        assert "\nx-n: 1\n" in home.file_of(job.id).read_text(), job.id
        assert len(job.pids) == 1, job.id
    home.assert_sound()


def test_an_unreadable_save_during_a_move_is_left_for_its_author_to_mend(home):
    def prepare(moment):
        file = home.card(f"card{moment}", "triage")
        home.step()
        save = in_place(file, file.read_text() + "body: a: b\n")
        return save, lambda: home.attempt("card.block", file.stem)

    moments = at_every_moment(home, prepare)
    home.step()

    paths = {problem["path"] for problem in home.problems()}
    assert paths == {f"board/triage/card{moment}.yaml" for moment in moments}
    for path in paths:
        assert (home.root / path).read_text().endswith("body: a: b\n")
    assert home.git("status", "--porcelain") == ""


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="only Linux shows writers")
def test_a_writer_that_opens_the_file_during_a_move_and_writes_afterwards_is_not_lost(home):
    with ExitStack() as closing:
        writers = []

        def prepare(moment):
            file = home.card(f"card{moment}", assignee="human")
            home.step()
            text = file.read_text() + "x-n: 1\n"
            home.move(file.stem, "ready")  # which the watcher files back in todo/
            file = home.file_of(file.stem)

            def begin():
                writers.append((closing.enter_context(file.open("w")), text))

            return begin, home.step

        moments = at_every_moment(home, prepare)
        home.step()
        for opened, text in writers:
            opened.write(text)

    step_until(home, lambda: home.git("status", "--porcelain") == "")
    assert cards(home) == {f"card{moment}": "todo" for moment in moments}
    for id in cards(home):
        assert "\nx-n: 1\n" in home.file_of(id).read_text(), id
