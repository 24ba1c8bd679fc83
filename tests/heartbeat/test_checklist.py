"""Which texts of HEARTBEAT.md have something for an agent to check, and how often."""

import pytest

from hermit.model.schedules.checklist import items_in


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
    assert not items_in(text)
    for item in (
        "- Is the shop up?",
        "- [ ] #12 still open?",
        "1. 店",
        "Is it up?",
        "- Check:\n  - a",
    ):
        assert items_in(f"{text}\n{item}\n"), item


@pytest.mark.parametrize(
    ("line", "hours"),
    [
        ("Is the shop up? (every 2h)", 2),
        ("Is the shop up? Every 30 minutes.", 0.5),
        ("[ ] **Daily:** is the backup there?", 24),
        ("every two hours check the queue", 2),
        ("Every hour, is it up?", 1),
        ("Check the shop, every 1h 30m", 1.5),
        ("Certificates (every three months)", 90 * 24),
        ("Queue (each hour)", 1),
        ("Check that the sensor reports every minute.", None),
        ("Every minute of downtime costs money, so is the shop up?", None),
        ("Is the report sent bi-weekly", None),
        ("Are the keys old \u2014 weekly", 168),
        ("Disk space [once a day]", 24),
        ("Is it up? (every 0m)", 1 / 60),
        ("Did the daily backup run?", None),
        ("Daily backup is there?", None),
        ("Does the backup run every day?", None),
        ("Every manager has answered?", None),
        ("Is every disk healthy?", None),
    ],
)
def test_a_line_may_say_how_often_it_is_due(line, hours):
    (item,) = items_in(f"- {line}\r\n")
    assert item.every == (hours and hours * 3600)


def test_lines_take_the_interval_of_a_heading_or_an_introduction_above_them():
    text = "# Checks\n- a\n## Daily tasks\n- b\n- c (hourly)\n  - d\n- e\n"
    text += "## Other\n**Weekly**\n- f\nRest:\n- g\n"
    hours = {each.text[0]: each.every and each.every / 3600 for each in items_in(text)}
    assert hours == {"a": None, "b": 24, "c": 1, "d": 1, "e": 24, "f": 168, "g": None}


def test_an_interval_that_cannot_be_read_is_a_problem(home):
    home.write("state/HEARTBEAT.md", "<!--\n-->\n- Up? (daily)\n- Keys old? (Every Monday)\n")
    home.step()
    shown = home.run("board.show")
    assert "HEARTBEAT.md:4\n" in shown and "(every monday) is no interval" in shown
