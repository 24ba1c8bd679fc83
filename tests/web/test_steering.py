"""Steering work in Chromium: no slip changes the wrong thing, and each change can be undone.

The tests of one screen size share a browser, a home and a server, so each has ids of its own.
"""

import os
import tempfile
from pathlib import Path
from unittest import mock

import pytest
from playwright.sync_api import expect

from tests.support.rig import clean_environment
from tests.support.web.browser import DESKTOP, PHONE
from tests.support.web.gestures import (
    column,
    double_tap,
    fits_the_screen,
    middle,
    pick_up,
    press,
    tap,
)

pytestmark = [pytest.mark.xdist_group("browser"), pytest.mark.first_case]


@pytest.fixture(scope="module", params=[DESKTOP, PHONE], ids=["desktop", "phone"])
def shared(request, chromium, home_to_copy):
    with tempfile.TemporaryDirectory(prefix="h") as name:
        folder = Path(name).resolve()
        environment = clean_environment(folder)
        with mock.patch.dict(os.environ, environment, clear=True):
            home = home_to_copy.copy_to(folder / "home")
            served = chromium.serve(home)
        with home, chromium.tab(served, **request.param) as page:
            yield home, page, environment


@pytest.fixture
def home(shared, monkeypatch):
    """The shared home, with an empty board."""
    home, page, environment = shared
    page.goto("about:blank")
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    for file in home.root.glob("board/**/*.yaml"):
        file.unlink()
    return home


@pytest.fixture
def page(shared, home):
    page = shared[1]
    yield page
    errors = page.errors.copy()
    page.errors.clear()
    assert errors == []


def visit(page, path=""):
    page.served.catch_up()
    page.goto(f"{page.folder}/{path}")


def is_phone(page):
    return page.viewport_size == PHONE["viewport"]


def settle(page):
    """Wait until whatever a stray click might have sent has been answered."""
    page.wait_for_timeout(150)
    expect(page.locator("form.htmx-request")).to_have_count(0)


def press_after_a_refusal(page, name, place, stamp):
    """Press a button, be told that its card has changed, and press it again once that is shown."""
    old = stamp.get_attribute("value")
    press(page, name)
    expect(place.locator(".refusal")).to_contain_text("has changed since")
    expect(stamp).not_to_have_attribute("value", old)
    press(page, name)


def replies(home, id):
    return [each["text"] for each in home.json("card.show", id)["events"] if each.get("reply")]


def test_a_page_holds_its_card_through_a_rename_and_a_deletion(home, page):
    home.card("backup", "triage", body="Mine")
    home.card("backup-db", "triage", body="Another's")
    home.step()
    visit(page, "card?id=backup")
    page.get_by_text("Edit", exact=True).click()
    page.locator("#edit-body").fill("Typed")
    home.file_of("backup").rename(home.root / "board/triage/nightly.yaml")
    home.step()
    expect(page.locator("#heading")).to_contain_text("nightly.yaml")
    editing = page.locator("#editing")
    press_after_a_refusal(page, "Save", editing, editing.locator("[name=stamp]"))
    expect(page.locator("#body")).to_have_text("Typed")
    assert home.json("card.show", "nightly")["body"] == "Typed"

    page.get_by_text("Edit", exact=True).click()
    page.locator("#edit-body").fill("Typed again")
    home.file_of("nightly").unlink()
    expect(page.locator("#missing")).to_contain_text("there is no card 'backup'")
    press(page, "Save")
    expect(page.locator("#editing .refusal")).to_contain_text("nightly")
    assert home.json("card.show", "backup-db")["body"] == "Another's"


@pytest.mark.parametrize("ending", ["outside", pytest.param("escape", marks=pytest.mark.long)])
def test_a_drag_that_is_given_up_moves_nothing(home, page, ending):
    home.card(ending, "review")
    home.step()
    visit(page)
    column(page, "done").scroll_into_view_if_needed()
    card, ghost = page.locator("#columns .card"), column(page, "done").locator(".sortable-ghost")
    if is_phone(page):
        screen = page.context.new_cdp_session(page)

        def touch(kind, *places):
            points = [{"x": x, "y": y} for x, y in places]
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

        x, y = middle(card)
        touch("touchStart", (x, y))
        expect(page.locator(".sortable-chosen")).to_be_attached()
        touch("touchMove", (x, y + 20))
        touch("touchMove", middle(column(page, "done")))
        expect(ghost).to_be_attached()
        if ending == "outside":
            touch("touchMove", (x, 10))
        touch("touchEnd" if ending == "outside" else "touchCancel")
    else:
        pick_up(page, card)
        page.mouse.move(*middle(column(page, "done")), steps=4)
        expect(ghost).to_be_attached()
        page.mouse.move(700, 10) if ending == "outside" else page.keyboard.press("Escape")
        page.mouse.up()
    expect(column(page, "review").locator(".card")).to_be_visible()
    settle(page)
    assert home.folder(ending) == "review"
    home.card(f"after-{ending}", "triage")
    expect(column(page, "triage")).to_contain_text("after")  # updates are no longer held


def test_a_double_tap_approves_one_card_and_undo_takes_that_back(home, page):
    for id in ("first", "second", "third"):
        home.card(id, "review")
    home.step()
    visit(page, "needs")
    approve = page.get_by_role("button", name="Approve").first
    double_tap(page, approve)
    expect(page.locator(".need")).to_have_count(2)
    settle(page)
    assert [home.folder(id) for id in ("first", "second")] == ["done", "review"]

    home.run("card.edit", "third", "--priority", "-1")
    press(page, "Undo")
    expect(page.locator("#toast")).to_have_text("Undone.")
    assert home.folder("first") == "review"
    assert home.json("card.show", "third")["priority"] == -1


def test_a_button_that_has_just_slid_under_the_finger_is_not_pressed(home, page):
    home.card("aimed-at", "review")
    home.card("slides", "review")
    home.step()
    visit(page, "needs")
    x, y = middle(page.get_by_role("button", name="Approve").first)
    # A test could be late on a busy machine, so the page's clock stands still.
    page.evaluate("() => { const now = Date.now(); Date.now = () => now + 1000; }")
    home.run("card.archive", "aimed-at")
    expect(page.locator(".need")).to_have_count(1)
    assert middle(page.get_by_role("button", name="Approve")) == (x, y)
    tap(page, x, y)
    settle(page)
    assert home.folder("slides") == "review"


@pytest.mark.long
def test_a_double_click_on_any_control_does_one_thing(home, page):
    home.run("routine.add", "often", "--every", "1d", "--run", "true")
    home.card("stays", "triage")
    home.step()
    visit(page, "routines")
    for label in ("Pause", "Run now", "Disable"):
        before = len(home.subjects())
        double_tap(page, page.get_by_role("button", name=label))
        settle(page)
        assert (len(home.subjects()), page.locator(".refusal p").count()) == (before + 1, 0), label
    page.evaluate("() => { const at = Date.now(); Date.now = () => at; }")
    page.get_by_role("button", name="Resume").press("Enter")
    expect(page.get_by_role("button", name="Pause")).to_be_focused()
    page.keyboard.press("Enter")
    settle(page)
    assert not (home.root / "state/pauses/operator.yaml").exists()

    visit(page)
    double_tap(page, page.get_by_role("button", name="Move stays"))
    expect(page.locator("#mover")).to_be_visible()
    double_tap(page, page.locator("#mover").get_by_role("button", name="Cancel", exact=True))
    double_tap(page, page.get_by_label("Select stays"))
    expect(page.get_by_label("Select stays")).to_be_checked()
    assert home.folder("stays") == "triage"


def test_a_picker_links_one_card_and_a_refusal_is_in_sight(home, page):
    home.card("move-db", "triage", title="Migrate Postgres")
    home.card("migrate-docs", "triage")
    home.card("postgres-tuning", "triage")
    home.step()
    visit(page)
    press(page, "New card")
    page.get_by_label("Title").fill("Later")
    page.get_by_text("More fields").click()
    assert page.get_by_label("Command").bounding_box()["height"] > 60
    page.get_by_label("Waits for").fill("Postgres Migrate")
    page.get_by_label("Waits for").press("Enter")
    expect(page.locator("#adder .refusal")).to_be_in_viewport(ratio=0.9)
    page.locator("[data-choice=move-db]").click()
    press(page, "Add card")
    expect(page.locator("#toast")).to_contain_text("Later")
    (added,) = home.json("board.show", "--search", "later")["cards"]
    assert added["parents"] == ["move-db"]

    visit(page, "card?id=migrate-docs")
    page.get_by_label("A card to wait for").fill("tuning")
    expect(page.locator("[data-choice]")).to_have_count(1)
    for key in ("ArrowDown", "Enter", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#toast")).to_have_text("Linked.")
    assert home.json("card.show", "migrate-docs")["parents"] == ["postgres-tuning"]


def test_a_long_question_is_whole_and_a_note_goes_with_its_option(home, page):
    question = "First line\nSecond line\n" + "word " * 500 + "the end"
    option = "Use-" + "very" * 30 + "-long"
    home.script_profile("asker", f"hermit worker.block --reason '{question}' --option {option}")
    home.card("asks", assignee="asker")
    home.until_idle()
    visit(page, "needs")
    shown = page.locator(".need .prose").inner_text()
    assert shown.startswith("First line\nSecond line\n") and shown.endswith("the end")
    assert fits_the_screen(page)
    page.get_by_label("Your answer").fill("but gently")
    press(page, option)
    expect(page.locator(".need")).to_have_count(0)
    assert replies(home, "asks") == [f"{option}\n\nbut gently"]


def test_an_update_keeps_the_place_in_a_long_text(home, page):
    home.card("short", "blocked")
    lines = "".join(f"  Line {number}\n" for number in range(200))
    home.write(
        "state/proposals/proposed/PROP-001.yaml",
        f"title: Long\ncategory: improvement\nproblem: It is.\nguidance: |\n{lines}",
    )
    home.step()
    visit(page, "needs")
    diff = page.locator(".diff")
    diff.evaluate("diff => { diff.scrollTop = 900; scrollTo(0, 9999); }")
    top = diff.bounding_box()["y"]
    home.card("arrives", "blocked")
    expect(page.locator("#needs")).to_contain_text("arrives")
    assert diff.evaluate("diff => diff.scrollTop") == 900
    assert diff.bounding_box()["y"] == pytest.approx(top, abs=2)
    home.run("proposal.dismiss", "1")


def test_selected_cards_change_in_one_commit_with_one_undo(home, page):
    ids = ("one", "two", "spared")
    for id in ids:
        home.card(id, "triage")
    home.step()
    visit(page)
    page.get_by_label("Select one").check()
    page.get_by_label("Select two").check()
    expect(page.locator(".selection")).to_contain_text("2 selected")
    assert fits_the_screen(page)
    home.run("card.edit", "two", "--body", "Unseen")
    page.get_by_label("What to do with them").select_option("Archive")
    before = len(home.subjects())
    press_after_a_refusal(
        page, "Apply", page.locator(".selection"), page.get_by_label("Select two")
    )
    expect(page.locator("#toast")).to_have_text("Changed 2 cards.")
    assert [home.folder(id) for id in ids] == ["archived", "archived", "triage"]
    assert len(home.subjects()) == before + 1
    expect(page.locator(".selection")).to_be_hidden()
    press(page, "Undo")
    expect(column(page, "triage").locator(".card")).to_have_count(3)


@pytest.mark.long
def test_shift_click_ticks_a_range_and_all_ticks_a_column(home, page):
    for number in range(4):
        home.card(f"draft-{number}", "triage")
    for id in ("held-1", "held-2"):
        home.card(id, "blocked")
    home.step()
    visit(page)

    def ticked():
        boxes = page.locator(".pick :checked").all()
        return [box.get_attribute("name").removeprefix("card:") for box in boxes]

    page.get_by_label("Select draft-3").click()
    page.get_by_label("Select draft-1").click(modifiers=["Shift"])
    assert ticked() == ["draft-1", "draft-2", "draft-3"]
    press(page, "Select all shown in blocked")
    expect(page.locator(".selection")).to_contain_text("5 selected")
    page.get_by_label("What to do with them").select_option("Archive")
    press(page, "Apply")
    expect(page.locator("#toast")).to_have_text("Changed 5 cards.")
    assert [card["id"] for card in home.json("board.show")["cards"]] == ["draft-0"]


@pytest.mark.long
def test_j_and_k_go_on_to_the_next_and_the_previous_page(home, page):
    for number in range(11):
        home.card(f"result-{number:02}", "review")
    home.step()
    visit(page, "needs#need=0")
    focused = page.locator(".need:focus h3")
    expect(focused).to_have_text("result-00")
    page.keyboard.type("j" * 9)
    expect(focused).to_have_text("result-09")
    page.keyboard.press("j")
    expect(focused).to_have_text("result-10")
    assert page.url.endswith("page=2")
    page.keyboard.press("k")
    expect(focused).to_have_text("result-09")


@pytest.mark.long
def test_j_goes_from_the_boards_last_need_to_the_next_one(home, page):
    for number in range(5):
        home.card(f"next-{number}", "review")
    home.step()
    visit(page)
    focused = page.locator(".need:focus h3")
    page.keyboard.type("jjj")
    expect(focused).to_have_text("next-2")
    page.keyboard.press("j")
    page.wait_for_url("**/needs")
    expect(focused).to_have_text("next-3")


def test_the_keyboard_goes_through_what_needs_you_and_no_one_key_approves(home, page):
    home.card("a-held", "blocked")
    home.card("b-result", "review")
    home.card("c-result", "review")
    home.step()
    visit(page, "cost")
    page.keyboard.press("?")
    expect(page.get_by_role("dialog", name="Keys")).to_be_visible()
    page.keyboard.press("Escape")
    page.keyboard.press("j")
    focused = page.locator(".need:focus")
    expect(focused).to_contain_text("b-result")
    expect(focused).to_have_css("outline-style", "solid")
    page.keyboard.type("jjrjust go")
    page.keyboard.press("Control+Enter")
    expect(focused).to_contain_text("c-result")
    assert replies(home, "a-held") == ["just go"]

    for key in "kadefghilmpqstvwxyz ":
        page.keyboard.press(key)
        page.keyboard.press("Escape")
    settle(page)
    assert home.folder("b-result") == "review"
    for key in ("a", "a", "Enter"):  # the first is the link to its review
        page.keyboard.press(key)
    expect(focused).to_contain_text("c-result")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("c-result")
    assert [home.folder("b-result"), home.folder("c-result")] == ["done", "review"]


@pytest.mark.long
def test_the_chat_answers_commands_at_once_and_messages_through_the_watcher(home, page):
    home.script_profile("parrot", 'printf "heard: "; tail -n 1')
    home.configure(chat={"profile": "parrot"})
    visit(page, "chat")
    for text, answer in (("help", "approve"), ("<b>hello</b>", "once a watcher runs")):
        page.get_by_label("Your message").fill(text)
        page.keyboard.press("Enter" if text == "help" and not is_phone(page) else "Control+Enter")
        expect(page.locator("#conversation")).to_contain_text(answer)
    home.until_idle()
    expect(page.locator(".answer").last).to_have_text("heard: <b>hello</b>")
    expect(page.locator(".answer").last).to_be_in_viewport()
    assert fits_the_screen(page)
    assert "heard" not in home.run("chat", "--message", "status")  # it was not for the terminal
