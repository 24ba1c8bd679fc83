"""A proposal can carry a flow, which means the same once it is saved."""

import pytest

from hermit.model.errors import Unreadable
from hermit.store.yaml.proposal_text import read_proposal

HEAD = "title: A flow\ncategory: capability\nproblem: It is retyped.\n"
FLOW = """\
flow:
  name: tidy
  params:
    note: {default: ""}
    folder:
  defaults: {review: true, verify: make}
  steps:
    look:
    sweep: {parents: [look], review: false, verify: , max_runtime: 2h, run: ls "$folder"}
"""


def test_the_saved_flow_is_the_one_that_was_proposed(home, user):
    home.write("state/flows/typed.yaml", "".join(x[2:] + "\n" for x in FLOW.splitlines()[2:]))
    (user / "idea.yaml").write_text(HEAD + FLOW)
    home.run("proposal.add", user / "idea.yaml")
    home.run("proposal.accept", "1")

    saved, typed = (home.json("flow.show", name) for name in ("tidy", "typed"))
    assert (saved["params"], saved["steps"]) == (typed["params"], typed["steps"])
    assert saved["params"]["note"]["default"] == "" and "review" not in saved["steps"]["sweep"]
    home.run("proposal.revert", "1")
    assert [each["name"] for each in home.json("flow.list")] == ["typed"]


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("name: tidy", "name: ../x", 5, "letters, digits and dashes"),
        ("[look]", "[lok]", 12, "lok"),
        ("  steps:", "  stages:", 10, "`stages` is not a key"),
    ],
)
def test_a_fault_in_it_is_named_with_its_line(old, new, line, words):
    with pytest.raises(Unreadable, match=words) as error:
        read_proposal(HEAD + FLOW.replace(old, new))
    assert error.value.line == line


@pytest.mark.parametrize("own", ["flow: checkout", "flow: [a, b]", "flow: {from: a}", "flows: 2"])
def test_a_key_of_the_users_own_is_still_no_change(own):
    assert read_proposal(f"{HEAD}{own}\n").change == {}
