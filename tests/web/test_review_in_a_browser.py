"""The review page in Chromium, with the real Claude Code mending what is sent back."""

import base64

import pytest
from playwright.sync_api import expect

from hermit.model.fields.time_format import dollars
from tests.support.agents.messages_api import bash, finish
from tests.support.project import COMPLETE
from tests.support.web.browser import DESKTOP, PHONE
from tests.support.web.gestures import fits_the_screen, press

pytestmark = pytest.mark.xdist_group("browser")
CODE = "".join(f"def step{number}():\\n    return {number}\\n" for number in range(1, 11))
DOT = base64.b64encode(
    b"GIF89a\1\0\1\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\1\0\1\0\0\2\2D\1\0;"
).decode()


def number(page, path, line):
    return page.locator(f".file[data-path='{path}'] .line i + i").get_by_text(str(line), exact=True)


def press_and_go_on(page, name):
    address = page.url
    press(page, name)
    page.wait_for_url(lambda url: url != address)


@pytest.mark.parametrize("device", [DESKTOP, PHONE], ids=["desktop", "phone"])
@pytest.mark.first_case
def test_five_cards_are_reviewed_one_is_mended_and_all_land(
    open_page, home, project, claude, device
):
    claude.profile(workspace="worktree", verify="test -f größe.py")
    write = f"printf '{CODE}' > größe.py; seq 3500 > uv.lock; echo {DOT} | base64 -d > shot.gif"
    first = claude.work(bash(write), *finish("Ten **steps**"), review=True, priority=1)
    for id in "abcd":
        home.card(id, run=f"echo {id} > {id}.md", workspace="worktree", review=True)
    home.until_idle()
    page = open_page(device)
    page.goto(f"{page.folder}/needs")
    page.locator(".need", has_text="Ten steps").get_by_role("link", name="Review").click()

    expect(page.locator("#result")).to_contain_text("Passed test -f größe.py")
    expect(page.locator("#result")).to_contain_text(f"${first['cost_usd']:.4f} in 1 session")
    expect(page.locator("#files li")).to_have_text(
        ["größe.py +20 -0", "shot.gif binary", "uv.lock +3,500 -0"]
    )
    page.locator("#pictures img").scroll_into_view_if_needed()
    expect(page.locator("#pictures img")).to_have_js_property("naturalWidth", 1)
    expect(page.locator(".line .keyword").first).to_have_text("def")
    assert page.locator(".line").count() < 30 and fits_the_screen(page)

    number(page, "größe.py", 4).click()
    page.get_by_label("Comment on größe.py:4").fill("Return <b>two</b>")
    number(page, "größe.py", 17).click()
    number(page, "größe.py", 20).click()
    page.get_by_label("Comment on größe.py:17-20").fill("Are these needed?")
    page.reload()
    expect(page.get_by_label("Comment on größe.py:4")).to_have_value("Return <b>two</b>")
    press_and_go_on(page, "Send back with 2 comments")
    for _ in range(4):
        press_and_go_on(page, "Approve and land")
    assert page.url.endswith("/needs")

    claude.api.script(bash("sed -i 's/return 2$/return TWO/' größe.py"), *finish("Mended"))
    claude.until_idle()
    assert home.json("card.runs", "x")[-1]["conversation"] == first["conversation"]
    assert "> Are these needed?" in claude.api.requests[-1].text
    page.get_by_role("link", name="Review", exact=True).click()
    expect(page.locator(".line:is(.added, .removed) code")).to_have_text(["return 2", "return TWO"])
    expect(page.locator(".line.added + .earlier")).to_contain_text("Return <b>two</b>")
    expect(page.locator(".draft")).to_have_count(0)
    assert fits_the_screen(page)
    press_and_go_on(page, "Approve and land")
    home.until_idle()
    assert {"a.md", "b.md", "c.md", "d.md", "größe.py"} <= {
        each.name for each in project.root.iterdir()
    }
    assert "return TWO" in project.show("main", "größe.py")
    home.assert_sound()


def test_the_keys_and_what_changes_under_the_reader(open_page, home, project):
    script = f"seq 3 > a.txt; seq 900 > big.txt; {COMPLETE}"
    home.script_profile("bot", script, workspace="worktree")
    home.card("job", assignee="bot", review=True)
    home.until_idle()
    page = open_page()
    page.goto(f"{page.folder}/review")
    expect(page.locator("#verdict")).to_have_js_property("inert", False)
    for keys, text in [("jc", "Keep it"), ("jJJc", "Why three?")]:
        page.keyboard.type(keys + text)
        page.keyboard.press("Escape")
    page.keyboard.type("?")
    expect(page.get_by_role("dialog", name="Keys")).to_contain_text("Comment on the chosen lines")
    page.keyboard.press("Escape")
    page.keyboard.type("]")
    page.keyboard.press("Enter")
    expect(number(page, "big.txt", 900)).to_be_attached()
    expect(page.locator(".file > summary .chip")).to_have_text(["Created"])

    (project.worktrees()[0] / "sneaked").write_text("unread\n")
    page.once("dialog", lambda question: question.accept())
    page.keyboard.type("a")
    page.keyboard.press("Enter")
    expect(page.locator("#verdict")).to_contain_text("created sneaked")
    assert home.folder("job") == "review"

    home.card("other", "triage")
    expect(page.locator("#outdated")).to_be_hidden()
    page.keyboard.type("rAnd more")
    page.keyboard.press("Control+Enter")
    page.wait_for_url("**/needs")
    said = [(each["event"], each["text"]) for each in home.json("card.show", "job")["events"][-3:]]
    assert said == [
        ("annotated", "a.txt:old 1: Keep it"),
        ("annotated", "a.txt:1-3: Why three?"),
        ("rejected", "And more"),
    ]

    page.goto(f"{page.folder}/review?id=job")
    home.until_idle()
    expect(page.locator("#outdated")).to_be_visible()


@pytest.mark.long
def test_a_follow_up_is_answered_on_the_cards_page_and_in_a_notice(open_page, home, claude):
    first = claude.work(*finish("Written"))
    page = open_page()
    page.goto(f"{page.folder}/card?id=x")
    page.get_by_label("Ask its agent").fill("Why so short?")
    press(page, "Follow up")
    expect(page.locator("#heading")).to_contain_text("board/ready/")
    claude.api.script(*finish("You asked for **less**"))
    claude.until_idle()

    expect(page.locator("#said .prose")).to_have_text(["Why so short?", "You asked for less"])
    runs = home.json("card.runs", "x")
    assert runs[-1]["resumes"] == first["id"]
    expect(page.locator("#facts")).to_contain_text(dollars(sum(each["cost_usd"] for each in runs)))
    page.goto(f"{page.folder}/needs")
    page.locator("#notices li", has_text="You asked for").get_by_role("link").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("x")
