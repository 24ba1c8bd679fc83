"""Runs docs/start/tutorial.md as a reader would: every `sh` block, in one shell."""

import re
import subprocess

from tests.support.manual import fences_in
from tests.support.rig import CAPTURED, CHECKOUT, PATIENCE, TempHome

_END = "--- the end of a block ---"


def steps():
    """Each block of commands, with the lines that the page shows under it."""
    found = []
    for language, text in fences_in(CHECKOUT / "docs/start/tutorial.md"):
        assert language in ("sh", "text")
        if language == "sh":
            found.append((text, []))
        else:
            found[-1][1].extend(text.splitlines())
    return found


def lines_missing(shown, printed):
    """The page's lines must come in its order, though others may come between them."""
    rest = iter(printed.splitlines())
    for line in shown:
        pattern = ".*".join(map(re.escape, line.split("…")))
        if not any(re.fullmatch(pattern, each) for each in rest):
            yield line


def test_the_tutorial_works_and_prints_what_it_shows(user):
    script = "".join(f"{commands}echo '{_END}'\n" for commands, _ in steps())
    try:
        result = subprocess.run(["bash", "-ec", script], timeout=2 * PATIENCE, **CAPTURED)
    finally:
        if (user / "tutorial-shop/.hermit").exists():
            TempHome(user / "tutorial-shop/.hermit").attempt("watcher.stop")

    assert result.returncode == 0, result.stdout
    outputs = result.stdout.split(f"{_END}\n")[:-1]
    for (_, shown), printed in zip(steps(), outputs, strict=True):
        assert list(lines_missing(shown, printed)) == [], printed
    done = sorted(file.stem for file in user.glob("tutorial/board/done/*.yaml"))
    assert [id for id in done if not id.startswith("menu-")] == ["count", "list", "price", "sign"]
    sessions = (file.read_text() for file in user.glob("tutorial/state/sessions/2*/*.yaml"))
    steps_run = sorted(
        step for text in sessions for step in re.findall(r"card: menu-\w+-(\w+)", text)
    )
    assert steps_run == ["drinks", "food", "food", "print", "print"]
