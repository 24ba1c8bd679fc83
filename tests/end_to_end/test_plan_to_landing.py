"""One big card in the evening, and a landed branch in the morning: with both real agents."""

import sys

import pytest

from tests.support.agents import messages_api as m
from tests.support.agents import responses_api as r
from tests.support.project import Project

FILES = {
    ".gitignore": "__pycache__/\n",
    "calc/__init__.py": "",
    "test_calc.py": "import calc\n",
}
ADD = "def add(a, b): return a + b"
WRONG, MUL = "def mul(a, b): return a + b", "def mul(a, b): return a * b"
CHECK = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q -p no:cacheprovider"


def writing(name, code, expected):
    test = f"from calc.{name} import {name}\ndef test(): assert {name}(2, 3) == {expected}"
    return f"echo '{code}' > calc/{name}.py; echo '{test}' > test_{name}.py"


def meeting(user, own, other):
    """Passes only if the other agent is at work at the same time."""
    return f"touch {user}/{own}; timeout 60 sh -c 'until test -f {user}/{other}; do sleep .1; done'"


def test_from_one_card_to_a_landed_branch(home, user, claude, codex):
    project = Project(user / "project", FILES)
    project.write({"notes.txt": "my own, uncommitted"})
    before = project.state()
    home.configure(project=str(project.root), default_profile="coder")
    claude.profile("coder", workspace="worktree", verify=CHECK, description="Adds.")
    codex.profile("second", description="Multiplies.")
    pieces = [
        {"name": "add", "title": "Write add", "assignee": "coder"},
        {"name": "mul", "title": "Write mul", "assignee": "second"},
    ]
    claude.api.script_for(
        "# The card: decompose-",
        m.board("complete", summary="a cycle", answer={"pieces": [pieces[0] | {"after": ["add"]}]}),
        m.board("complete", summary="two pieces", answer={"pieces": pieces}),
        m.say("Planned."),
    )
    add = f"{meeting(user, 'add', 'mul')} && {{ {writing('add', ADD, 5)}; }}"
    claude.api.script_for("# The card: write-add", m.bash(add), *m.finish("added"))
    mul = f"{meeting(user, 'mul', 'add')} && {{ {writing('mul', WRONG, 6)}; }}"
    codex.api.script(r.bash(mul), *r.finish("all green"))
    codex.api.script_for("assert 5 == 6", r.bash(writing("mul", MUL, 6)), *r.finish("mended"))
    exports = "printf 'from calc.add import add\\nfrom calc.mul import mul\\n' > calc/__init__.py"
    claude.api.script_for("# The card: calculator", m.bash(exports), *m.finish("together"))
    claude.api.script_for("> Add a README", m.bash("echo Calc > README.md"), *m.finish("told"))

    home.card("calculator", "triage", title="A calculator", review=True)
    home.run("card.decompose", "calculator")
    claude.until_idle()

    ids = {card["title"]: card["id"] for card in home.json("board.show")["cards"]}
    assert claude.api.requests_with("in a cycle: add → add")
    assert home.outcomes(ids["Write add"]) == ["completed"]
    assert home.outcomes(ids["Write mul"]) == ["verify_failed", "completed"]
    assert home.json("card.runs", ids["Write mul"])[0]["summary"] == "all green"
    assert home.folder("calculator") == "review"
    assert "NEEDS YOU (1)" in home.run("board.show")
    created = ["calc/add.py", "calc/mul.py", "test_add.py", "test_mul.py"]
    assert home.json("card.diff", "calculator")["created"] == created

    home.run("card.reject", "calculator", "--reason", "Add a README")
    claude.until_idle()
    home.run("card.approve", "calculator")
    assert project.state() == before

    home.run("card.land", "calculator")
    assert project.files_on("main") == {*FILES, *created, "README.md"} - {".gitignore"}
    assert (project.root / "calc/mul.py").read_text().strip() == MUL
    assert project.git("status", "--porcelain") == "?? notes.txt"
    assert "NEEDS YOU" not in home.run("board.show")
    home.until_idle()
    assert project.worktrees() == []
    home.assert_sound()


@pytest.mark.parametrize(
    ("gate", "file", "passes"),
    [(None, "x.py", 0), ("balanced", "x.md", 0), ("balanced", "x.py", 1), ("quality", "x.md", 1)],
)
@pytest.mark.first_case
def test_the_quality_gate_has_a_clean_up_pass_made_before_verify(claude, gate, file, passes):
    claude.api.script_for("one clean-up pass", m.bash("touch clean"), *m.finish("tidied"))
    verify = "test -f clean" if passes else "! test -f clean"
    run = claude.work(m.bash(f"touch {file}"), *m.finish("made"), quality_gate=gate, verify=verify)
    assert (run["outcome"], run["summary"]) == ("completed", "made" + "\n\ntidied" * passes)
    assert run["tokens"] == m.tokens_of(len(claude.api.requests))
