"""Defines `hermit demo`, a tour in a temporary home whose workers are shell commands."""

import os
import shlex
import subprocess
from pathlib import Path

from invoke.context import Context

from hermit.model.errors import Refusal
from hermit.tasks.cli.command import command, print_lines

_CARDS = {
    "gather": """\
title: Gather the numbers
run: printf '3\\n4\\n5\\n' > numbers.txt && echo gathered 3 numbers
""",
    "add-up": """\
title: Add them up
parents: gather
run: |
  cd "$HERMIT_HOME/state/artifacts/gather"
  awk '{ n += $1 } END { print "the sum is", n }' numbers.txt
""",
    "count": """\
title: Count them, failing the first time
parents: gather
run: |
  [ -e tried ] || { touch tried; echo the disk hiccuped; exit 1; }
  rm tried
  awk 'END { print "there are", NR }' "$HERMIT_HOME/state/artifacts/gather/numbers.txt"
""",
    "report": """\
title: Write the report
parents: [add-up, count]
assignee: scribe  # a script that asks before it writes
""",
}
_SCRIBE = """\
kind: command
description: A shell script. It reads its brief on standard input.
command:
  - sh
  - -c
  - |
    said=$(sed -n 's/^> //p')
    heading=$(echo "$said" | sed -n 's/^Call it //p')
    [ -n "$heading" ] || exec hermit worker.block --reason "What shall I call it?"
    { echo "# $heading"; echo "$said" | grep -E '^(the sum|there are)'; } > report.md
    hermit worker.complete --summary "wrote report.md"
"""


class _Tour:
    def __init__(self, folder: Path) -> None:
        self.root = folder / "demo"
        self.root.mkdir()
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("HERMIT_", "GIT_"))}
        # Workspaces and logs go into the temporary folder too.
        self._env = inherited | {"XDG_STATE_HOME": str(folder / "state")}

    def say(self, text: str) -> None:
        print_lines(["", f"# {text}"])

    def save(self, path: str, text: str) -> None:
        with open(self.root / path, "a", encoding="utf-8") as file:
            file.write(text)

    def run(self, typed: str, *, quietly: bool = False) -> None:
        from hermit.system.programs import python_command

        program, *arguments = shlex.split(typed)
        start = python_command("hermit.__main__") if program == "hermit" else [program]
        if not quietly:
            print_lines([f"$ {typed}"])
        output = subprocess.DEVNULL if quietly else None
        if subprocess.call([*start, *arguments], cwd=self.root, env=self._env, stdout=output):
            raise Refusal(f"the demo stopped at `{typed}`; the cause is above")


@command()
def demo(c: Context) -> None:
    """Run a small board in a temporary home. It needs no key and calls no model."""
    from tempfile import TemporaryDirectory

    from hermit.actions.commands import require_operator

    require_operator()
    with TemporaryDirectory(prefix="hermit-") as folder:
        tour = _Tour(Path(folder).resolve())
        print_lines(["# A temporary home. Its workers are shell commands, not a model."])
        tour.run("hermit hatch --yes", quietly=True)
        tour.save("state/config.yaml", "retry_delay: 0.2s\n")
        tour.save("state/profiles/scribe.yaml", _SCRIBE)
        for card_id, text in _CARDS.items():
            tour.save(f"board/todo/{card_id}.yaml", text)

        tour.say("Four cards are saved in board/todo/: gather, then add-up and count, then report.")
        tour.run("cat board/todo/report.yaml")
        tour.run("hermit watcher.run --until-idle")
        tour.say("count failed once and was retried. report has a question.")
        tour.run("hermit board.show")
        tour.say("The answer is a line added to the card's file, as in any editor.")
        tour.run("""sh -c 'echo "reply: Call it Totals" >> board/blocked/report.yaml'""")
        tour.run("hermit watcher.run --until-idle")
        tour.run("cat state/artifacts/report/report.md")
        tour.say("The board, and its story.")
        tour.run("hermit board.show")
        print_lines([""])
        tour.run("git --no-pager log --reverse '--format=%<(9)%an %s'")
        tour.say("To make a home of your own: hermit hatch --path ~/hermit")
