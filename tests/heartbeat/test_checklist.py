"""Which texts of HEARTBEAT.md have something for an agent to check."""

import pytest

from hermit.heartbeat.job import has_items


@pytest.mark.parametrize(
    "text",
    [
        "# Checklist\n\n- \n- [ ]\n* [x] \n1.\n",
        "Checklist\n=========\n\n---\n",
        "  ## Daily\n#Weekly\n**Check these:**\n-\n",
        "---\ntitle: Heartbeat\n---\n",
    ],
)
def test_a_checklist_with_no_items_wakes_no_model(text):
    assert not has_items(text)
    for item in (
        "- Is the shop up?",
        "- [ ] #12 still open?",
        "1. 店",
        "Is it up?",
        "- Check:\n  - a",
    ):
        assert has_items(f"{text}\n{item}\n"), item
