"""What every worker is told of the home's skills and of the time."""

import re

from tests.support.project import COMPLETE, brief_of, last_run


def test_every_skill_reaches_the_worker_or_is_reported_and_it_gets_the_homes_zone(home, user):
    files = ["zebra/SKILL.md", "zloose.md", "zlower/skill.md", "group/znested/SKILL.md"]
    for name in [*(f"a{number}/SKILL.md" for number in range(42)), *files, "zebra/x/SKILL.md"]:
        home.write(f"state/skills/{name}", "---\ndescription: Does it\n---\n")
    home.script_profile("bot", f"date +%z > zone; {COMPLETE}")
    home.configure(timezone="Asia/Tokyo")
    home.card("x", assignee="bot", skills=["Zebra", "zloose", "hermit:zlower", "znested", "zebr"])
    home.until_idle()

    session = last_run(home, "x")
    brief = brief_of(home, user, session)
    assert [name for name in files if f"/state/skills/{name}: Does it" not in brief] == []
    assert "- and 2 more in " in brief
    (remark,) = (each for each in session["remarks"] if "skill" in each)
    assert "no skill zebr (did you mean zebra?)" in remark and remark in brief
    assert re.search(r"It is \w+day \d{4}-\d\d-\d\d \d\d:\d\d Asia/Tokyo \(\+0900\)", brief)
    assert (home.root / "state/artifacts/x/zone").read_text() == "+0900\n"


def test_a_precheck_gets_the_homes_zone(home):
    home.configure(timezone="Asia/Tokyo", max_workers=0)
    home.run("routine.add", "r", "--every", "1d", "--precheck", "date +%z", "--run", "true")
    assert "> +0900" in home.json("routine.run", "r")["body"]
