"""The schemas that editors use accept what people type, and reject nonsense."""

import json

import pytest
from jsonschema import Draft7Validator
from ruamel.yaml import YAML

from hermit.store.yaml.schemas import schema_files
from tests.support.hand_edits import step_until_in
from tests.support.rig import CHECKOUT, run_here


def errors(name, text):
    schema = json.loads(schema_files()[f"schemas/{name}.schema.json"])
    Draft7Validator.check_schema(schema)
    # An editor's parser has no dates.
    data = json.loads(json.dumps(YAML(typ="safe", pure=True).load(text), default=str))
    return [error.message for error in Draft7Validator(schema).iter_errors(data)]


def test_the_checkouts_schemas_are_up_to_date():
    for path, data in schema_files().items():
        assert (CHECKOUT / path).read_bytes() == data, path


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("card", "title: 12\nrun: true\nbody:\nowner: me\nx-own: [1]"),
        ("card", "title: x\nparents: one\ntags: [a, 1]\nreview: yes\npriority: -2"),
        ("card", "title: x\nnot_before: 2026-12-31\nmax_runtime: 1h\nmax_cost_usd: $2"),
        ("profile", "kind: command\ncommand: prog --flag\nenv: {PORT: 80, DEBUG: true}"),
        ("profile", "kind: claude\ntools: Read, Bash\ninherit: skills\nmcp_servers: {a: {url: b}}"),
        ("config", "settle: 0.5\nretry_delay: 10s\ntimezone:\nmax_workers: 0"),
        ("pause", "reason: lunch\nuntil: 2026-12-31 09:00"),
    ],
)
def test_what_people_type_is_accepted(name, text):
    assert errors(name, text) == []


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("card", "body: no title"),
        ("card", "title: [a]"),
        ("card", "title: x\npriority: high"),
        ("card", "title: x\nparents: {a: b}"),
        ("card", "title: x\nfailure_limit: 0"),
        ("profile", "kind: robot"),
        ("profile", "kind: shell\nenv: [A=b]"),
        ("config", "max_workers: -1"),
        ("config", "settle: [1]"),
    ],
)
def test_nonsense_is_rejected(name, text):
    assert errors(name, text)


def test_what_hermit_writes_is_accepted(home):
    home.card("job", run="echo done")
    step_until_in(home, "job", "done")
    home.run("pause", "--reason", "lunch")
    patterns = {
        "card": "board/done/*.yaml",
        "session": "state/sessions/2*/*.yaml",
        "profile": "state/profiles/*.yaml",
        "pause": "state/pauses/*.yaml",
        "home": "state/home.yaml",
    }
    for name, pattern in patterns.items():
        files = list(home.root.glob(pattern))
        assert files, name
        assert [error for file in files for error in errors(name, file.read_text())] == []


def test_check_and_doctor_note_a_file_that_works_but_does_not_match_its_schema(home):
    home.write("state/profiles/lax.yaml", "description: Fine.\nkind: Shell\n")
    home.write("board/triage/lax.yaml", "title: x\nbody: y\npriority: '3'\n")

    for _ in ("parsed", "cached"):
        status, out, err = run_here("board.check")
        assert (status, out) == (0, "")
        card, profile = err.splitlines()
        assert card.startswith("note: board/triage/lax.yaml:3: `priority` does not match")
        assert profile.startswith("note: state/profiles/lax.yaml:2: `kind` does not match")
    assert "board/triage/lax.yaml:3" in run_here("doctor").out
    assert home.json("profile.show", "lax")["kind"] == "shell"


def test_a_new_home_matches_its_schemas_and_a_problem_is_not_told_twice(home):
    home.card("job", run="echo done")
    step_until_in(home, "job", "done")
    assert run_here("board.check") == (0, "", "")
    home.write("board/triage/bad.yaml", "title: x\npriority: high\n")
    status, out, err = run_here("board.check")
    assert status == 1 and "bad.yaml:2" in out and err == ""
