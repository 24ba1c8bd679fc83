"""`hermit` as a program: its help, its words for a mistake, completion, colour and pipes."""

import os
import pty
import re
import select
import shlex
import shutil
import subprocess
import time
from contextlib import contextmanager

import pytest

from hermit import __version__
from hermit.system.terminal import Terminal
from hermit.tasks import namespace
from hermit.tasks.cli import program
from hermit.tasks.cli.completion import candidates, script_for
from hermit.tasks.cli.help import help_lines
from tests.support.rig import HERMIT, PATIENCE, Result


@pytest.fixture
def hermit(capsys):
    def run(line):
        status = 0
        try:
            program.run(shlex.split(line))
        except SystemExit as exit:
            status = exit.code
        return Result(status, *capsys.readouterr())

    return run


def test_the_help_is_short_and_has_every_group(hermit):
    status, out, _ = hermit("--help")
    firsts = set(re.findall(r"^  (\S+)", out, re.MULTILINE))
    assert {*namespace.collections["card"].tasks} <= {*out.split()}
    assert firsts == {*namespace.tasks, *(f"{name}.*" for name in namespace.collections)}
    assert status == 0 and out.count("\n") < 55 and max(map(len, out.splitlines())) <= 80
    assert hermit("").out == hermit("help").out == out
    assert hermit("--version") == (0, f"Hermit {__version__}\n", "")


@pytest.mark.parametrize("line", ["card", "card --help", "-h card", "help card"])
def test_a_group_lists_its_commands(hermit, line):
    named = [row.split()[0] for row in hermit(line).out.splitlines() if row.startswith("  card.")]
    assert named == [f"card.{name}" for name in namespace.collections["card"].tasks]


def test_a_commands_help_names_flags_that_its_parser_has():
    for parser in namespace.to_contexts():
        rows = [row.split()[0] for row in help_lines(parser.name, Terminal()) if row[:4] == "  --"]
        assert {*rows} <= {*parser.flag_names()}, parser.name
        assert len(rows) == len(parser.args) - len(parser.positional_args), parser.name


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("stauts", "no command 'stauts' (did you mean status?)"),
        ("card.ad x", "(did you mean card.add?); see `hermit card --help`"),
        ("crad.add x", "(did you mean card.add?)"),
        ("card add x", "no command 'card add' (did you mean card.add?)"),
        ("card.list", "(did you mean board.show?)"),
        ("why x", "no command 'why' (did you mean card.why?)"),
        ("card.retry x", "(did you mean card.unblock?)"),
        ("card.frobnicate", "no command 'card.frobnicate'; see `hermit card --help`"),
        ("card --json", "no command 'card'; see `hermit card --help`"),
        ("--verison", "no flag '--verison' (did you mean --version?)"),
        ("board.show --jsno", "no flag --jsno (did you mean --json?)"),
        ("card.add --titel x", "no flag --titel (did you mean --title?)"),
        ("card.add x --body --odd --asignee=b", "no flag --asignee (did you mean --assignee?)"),
        ("routine.add x --cron @daily", "no flag --cron (did you mean --schedule?)"),
        ("card.add x --depends-on y", "no flag --depends-on (did you mean --parent?)"),
        ("card.add x --timeout 1h", "no flag --timeout (did you mean --max-runtime?)"),
        ("card.show --jsn", "not --jsn (did you mean --json?)"),
        ("card.add Fix the bug", "did not expect 'the' (text with spaces needs quotes)"),
        ("card.add x --body", "--body needs a value"),
        ("card.link", "needs ID and PARENT"),
        ("upgrade --dry", "write --dry-run"),
        ("hatch --yes --dry", "has no dry run"),
        ("--print-completion-script csh", "one of bash, zsh, fish"),
    ],
)
def test_a_mistake_gets_one_line_with_the_fix_and_changes_nothing(hermit, user, line, words):
    status, out, err = hermit(line)
    assert (status, out, err.count("\n")) == (1, "", 1) and words in err
    assert list(user.iterdir()) == []


def test_a_packs_commands_have_help_suggestions_and_completion(home, hermit):
    home.run("pack.add", "feed", "--yes")
    name = candidates(["feed."])[0]
    assert name in hermit("feed --help").out
    assert f"Usage: hermit {name}" in hermit(f"{name} --help").out
    assert f"did you mean {name}?" in hermit(f"{name}x").err


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        (["card.un"], ["card.unblock", "card.unlink"]),
        (["--help", "doct"], ["doctor"]),
        (["--v"], ["--version"]),
        (["card.add", "'an open quote", "--ta"], ["--tag", "--tags", "--targets"]),
        (["card.add", "x", "--body", "-"], []),
        (["card.attach", "x", ""], []),
        (["nothing", "-"], []),
    ],
)
def test_completion_offers_commands_and_flags(typed, offered):
    assert candidates(typed) == offered


@contextmanager
def on_a_terminal(*command):
    """Gives a function that types, and returns the screen once it has the awaited text."""
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    process = subprocess.Popen(["setsid", "--ctty", *command], **streams)

    def type_until(keys, awaited):
        os.write(ours, keys.encode())
        seen, deadline = b"", time.monotonic() + PATIENCE
        while awaited.encode() not in seen:
            assert select.select([ours], [], [], max(deadline - time.monotonic(), 0))[0], seen
            seen += os.read(ours, 4096)
        return seen.decode()

    try:
        yield type_until
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


@pytest.mark.first_case
@pytest.mark.parametrize("shell", ["bash --norc", "zsh -f", "fish --no-config"])
def test_the_tab_key_completes_in_a_real_shell(user, monkeypatch, shell):
    name = shell.split()[0]
    if not shutil.which(name):
        pytest.skip(f"{name} is not installed")
    monkeypatch.setenv("TERM", "xterm")
    (user / "script").write_text(script_for(name))
    (user / "notes.txt").touch()
    with on_a_terminal(*shell.split()) as type_until:
        type_until("source ./script; echo ready$SHLVL | tr r R\n", "Ready")
        # Ctrl-A and Ctrl-E: the line that was completed is echoed, not run.
        keys = "hermit card.att\tx not\t--js\t\x01echo \x05| tr a-z A-Z\n"
        assert "HERMIT CARD.ATTACH X NOTES.TXT --JSON" in type_until(keys, "--JS")


@pytest.mark.parametrize(("setting", "is_coloured"), [("NO_COLOR=", True), ("NO_COLOR=1", False)])
def test_a_terminal_gets_colour_unless_it_is_turned_off(setting, is_coloured):
    with on_a_terminal("env", setting, *HERMIT, "--help") as type_until:
        assert ("\x1b[" in type_until("", "hermit --version")) == is_coloured


@pytest.mark.parametrize("words", ["--list", "config.reference"])
def test_a_pipe_that_closes_ends_it_quietly(words):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as pipe:
        result = subprocess.run([*HERMIT, words], stdout=pipe, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr) == (141, b"")


def test_a_command_works_with_its_streams_closed_and_says_when_output_is_lost(home):
    subprocess.run("invoke card.add Quiet <&- >&- 2>&-", shell=True, check=True)
    assert [card["title"] for card in home.json("board.show")["cards"]] == ["Quiet"]
    full = subprocess.run("hermit board.show --json >/dev/full", shell=True, capture_output=True)
    assert (full.returncode, full.stderr.count(b"\n")) == (1, 1) and b"No space" in full.stderr
