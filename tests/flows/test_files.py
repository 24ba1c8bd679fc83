"""A flow's file: what it may say, and the problem that each mistake is."""

import pytest

from hermit.model.cards.card import Card
from hermit.model.errors import Unreadable
from hermit.model.flows.flow import COMMAND_NAMES, Flow
from hermit.model.schedules.routine import Routine
from hermit.store.yaml.reading import read_record
from hermit.store.yaml.rendering import render
from hermit.store.yaml.tree import load
from tests.support.flows import save_flow

RELEASE = """\
description: Cut a release
params:
  version: {help: The new version}      # with `default`, it is optional
steps:
  notes: {title: "Write the notes for {{version}}", review: true}
  build: {workspace: ~/code/shop, run: make dist, sources: ["src/**"], targets: ["dist/*"]}
  publish: {parents: [notes, build], run: ./publish "$version"}
"""


def read(text, record=Flow):
    return read_record(record, load(text if isinstance(text, bytes) else text.encode()), None)


@pytest.mark.parametrize(
    ("steps", "line", "said"),
    [
        ("  a: {parents: b}\n  b: {parents: a}", 4, "in a cycle: "),
        (
            "  a:\n  b:\n    title: x\n    parents: [aa]",
            7,
            "aa, which is no step (did you mean a?)",
        ),
        (
            "  a:\n    title: x\n    body: For {{verison}}",
            6,
            "no parameter (did you mean version?)",
        ),
        ("  a:\n    title: x\n    run: echo {{version}}", 6, 'write "$version"'),
        ("  a:\n    verify: test {{nope}}", 5, "is not put into a command"),
        ("  a:\n    workspace: ~/{{version}}", 5, "is not filled in in `workspace`"),
        ("  a:\n    title: Do {{item}}", 5, "needs `each`"),
        ("  a:\n    each: versions", 5, "versions is no parameter"),
        ("  a:\n  b:\n    each: a/files.txt", 6, "which is not in `parents`"),
        ("  a:\n    needs: [b]", 5, "did you mean `parents`?"),
        ("  a:\n    source: [b]", 5, "did you mean `sources`?"),
        ("  a:\n    colour: red", 5, "is not a key here"),
        ("  a b: {title: x}", 4, "cannot name a step"),
        ("  a: {title: x}\n  a: {title: y}", 5, "given twice"),
        ("  - a", 4, "`name: value` lines"),
        ("  {}", 3, "1 to 1,000 steps"),
    ],
)
def test_a_mistake_is_a_problem_with_its_line(steps, line, said):
    with pytest.raises(Unreadable) as raised:
        read(f"params:\n  version:\nsteps:\n{steps}\n")
    assert (raised.value.line, said in str(raised.value)) == (line, True), str(raised.value)


@pytest.mark.parametrize("name", ["VERSION", "dry_run", "item", "two-words", "1st"])
def test_a_parameter_needs_a_name_that_a_variable_and_a_flag_can_have(name):
    with pytest.raises(Unreadable, match="`params`: "):
        read(f"params:\n  {name}:\nsteps:\n  a:\n")


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + RELEASE.encode(),
        RELEASE.replace("\n", "\r\n").encode(),
        RELEASE.encode("utf-16"),
        f"---\n{RELEASE.replace('{{version}}', '{{ version }}')}".rstrip().encode(),
    ],
)
def test_a_flow_as_editors_save_it_reads_like_a_clean_one(saved):
    flow, clean = read(saved), read(RELEASE)
    assert (flow.params, flow.steps["publish"]) == (clean.params, clean.steps["publish"])


def test_defaults_yield_to_a_steps_own_keys_and_an_empty_default_is_optional():
    flow = read(
        "params: {note: {default: ''}}\n"
        "defaults: {review: true, assignee: bot}\n"
        "steps:\n  a:\n  b: {review: false, run: \"docker ps -f '{{range .X}}{{end}}'\"}\n"
    )
    a, b = flow.cards().values()
    assert (a.title, a.review, a.assignee, b.review, b.assignee) == ("a", True, "bot", False, None)
    assert flow.values({}) == {"note": ""}


def test_a_flow_that_hermit_writes_reads_back_the_same():
    assert read(render(read(RELEASE))) == read(RELEASE)


@pytest.mark.parametrize(
    "own",
    [
        "source: slack",
        "target: Q3",
        "sources: [https://example.org/a]",
        "sources: {web: 2}",
        "targets: [{os: linux}]",
        "params: [a, b]",
        "resources: none",
        "reach: wide",
        "slow: true",
    ],
)
@pytest.mark.parametrize("record", [Card, Routine])
def test_a_users_own_key_that_resembles_a_flows_stays_the_users(record, own):
    card = read(f"title: x\n{'every: 1h' * (record is Routine)}\n{own}\n", record)
    assert (list(card.own.values()), card.sources, card.targets) == ([own], (), ())


def test_a_broken_flow_is_reported_and_adds_nothing(home):
    assert {
        line.split()[0]
        for line in home.run("flow", "--help").splitlines()[2:]
        if line[:2] == "  " and line[2] != " "
    } == {f"flow.{name}" for name in COMMAND_NAMES}
    save_flow(home, "list", {"a": {"run": "true"}})
    save_flow(home, "far", {"a": {"project": "nowhere"}})
    home.write("state/flows/loop.yaml", "steps:\n  a:\n    parents: [a]\n")
    far, named, loop = (f"{each['line']}: {each['message']}" for each in home.problems())
    assert "nowhere" in far and "one of Hermit's own commands" in named
    assert loop == "3: the steps wait for each other in a cycle: a → a"
    assert "state/flows/loop.yaml:3" in home.refusal("flow.loop", "--version", "2")
    assert home.json("board.show")["cards"] == []
