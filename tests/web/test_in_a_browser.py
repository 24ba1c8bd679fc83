"""The dashboard in Chromium. Every test ends with no error in the console."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from tests.support import proposal_files
from tests.support.project import COMPLETE, Project
from tests.support.rig import wait_for
from tests.support.web.browser import DESKTOP, OTHER_PORT, PHONE, PUBLIC_URL
from tests.support.web.gestures import column, drag_by_finger, drop, fits_the_screen, pick_up, press

pytestmark = pytest.mark.xdist_group("browser")  # so that only one worker starts Chromium
ASKS = "hermit worker.block --reason 'Which colour?'"


@pytest.mark.parametrize("device", [DESKTOP, PHONE], ids=["desktop", "phone"])
@pytest.mark.first_case
def test_a_card_from_its_adding_to_its_approval(home, user, open_page, device):
    project, go = Project(user / "project"), user / "go"
    home.configure(project=str(project.root))
    waits = f"until test -e {go}.$1; do sleep 0.05; done"
    first = f"step() {{ {waits}; }}; step 1; echo 'mixing paint'; step 2; {ASKS}"
    second = f"echo teal > a.txt; {COMPLETE}"
    script = f"if grep -q 'Teal, please'; then {second}; else {first}; fi"
    home.script_profile("painter", script, workspace="worktree")
    home.start_watcher()
    page = open_page(device)
    assert page.url == f"{page.folder}/"
    assert page.evaluate("document.cookie") == ""

    press(page, "Add your first card")
    page.get_by_label("Title").fill("Paint the shed")
    page.get_by_label("Assignee").last.fill("painter")
    page.get_by_text("More fields").click()
    page.get_by_label("Review", exact=True).fill("true")
    page.get_by_label("Hold it as a draft").check()
    press(page, "Add card")
    card = column(page, "triage").locator(".card")
    expect(card).to_contain_text("Paint the shed")
    (id,) = (each["id"] for each in home.json("board.show")["cards"])

    if device is PHONE:
        drag_by_finger(page, card, column(page, "todo"))
    else:
        pick_up(page, card)
        drop(page, column(page, "todo"))
    column(page, "running").get_by_role("link", name="Paint the shed").click()
    expect(page.locator("#why")).to_contain_text("painter has been on it")
    (user / "go.1").touch()
    expect(page.locator(".output")).to_contain_text("mixing paint")
    assert fits_the_screen(page)
    page.get_by_role("link", name="Board", exact=True).click()
    (user / "go.2").touch()

    expect(page.locator("#needs")).to_contain_text("Which colour?")
    page.get_by_label("Your answer").fill("Teal, please")
    press(page, "Reply")
    expect(page.locator(".diff .added")).to_have_text("+teal")
    press(page, "Approve")
    expect(column(page, "done")).to_contain_text("Paint the shed")
    assert "approved" in home.events(id)
    press(page, "Land")
    wait_for(lambda: project.show("main", "a.txt") == "teal", "the landing")

    proposal_files.write(home, proposal_files.GUIDANCE)
    expect(page.locator(".diff .added")).to_have_text("+Never push on Fridays.")
    wait_for(lambda: home.git("status", "--porcelain") == "", "the proposal to be taken")
    page.reload()
    assert fits_the_screen(page)
    press(page, "Accept")
    expect(page.locator("#needs")).to_contain_text("Nothing needs you")
    assert "Never push on Fridays." in proposal_files.text(home, "OPERATOR.md")

    press(page, "Pause")
    expect(page.locator("main")).to_contain_text("Nothing starts until you resume")
    assert [hold["code"] for hold in home.json("status")["holds"]] == ["paused"]
    press(page, "Resume")
    expect(page.get_by_role("button", name="Pause")).to_be_visible()
    assert home.json("status")["holds"] == []


def test_an_update_spares_typing_and_a_refusal_keeps_it(home, open_page):
    home.script_profile("bot", ASKS)
    home.card("job", assignee="bot")
    home.until_idle()
    page = open_page()
    answer = page.get_by_label("Your answer")
    answer.press_sequentially("Te")
    home.card("job", "blocked", assignee="bot", title="Paint the fence")
    expect(page.locator("#needs")).to_contain_text("Paint the fence")
    page.keyboard.type("al")
    expect(answer).to_have_value("Teal")

    press(page, "Reply")
    expect(page.locator("#needs .refusal", has_text="job has changed since")).to_be_visible()
    assert home.folder("job") == "blocked"
    home.card("other", "triage")
    expect(column(page, "triage")).to_contain_text("other")
    press(page, "Reply")
    expect(column(page, "ready")).to_contain_text("Paint the fence")
    assert "Teal" in [event.get("text") for event in home.json("card.show", "job")["events"]]

    home.run("card.block", "job")
    note = page.get_by_label("A note (optional)")
    note.fill("half a thought")
    home.run("card.archive", "job")
    expect(page.locator("#needs")).to_contain_text("Nothing else needs you")  # but a watcher
    expect(note).to_have_value("half a thought")

    page.goto(f"{page.folder}/card?id=other")
    page.get_by_text("Edit", exact=True).click()
    page.locator("#edit-priority").fill("high")
    press(page, "Save")
    words = home.refusal("card.edit", "other", "--priority", "high").removeprefix("hermit: ")
    expect(page.locator("#editing .refusal p")).to_have_text(words)
    page.locator("#edit-priority").fill("3")
    home.run("card.edit", "other", "--body", "From the command line")
    expect(page.locator("#body")).to_have_text("From the command line")
    press(page, "Save")
    expect(page.locator("#editing .refusal")).to_contain_text("other has changed since")
    expect(page.locator("#edit-priority")).to_have_value("3")
    home.card("child", parents=["other"])
    expect(page.locator("#graph")).to_contain_text("child")
    press(page, "Save")
    expect(page.locator("#toast")).to_have_text("Saved.")
    saved = home.json("card.show", "other")
    assert (saved["priority"], saved["body"]) == (3, "From the command line")


def test_moving_and_filtering(home, open_page):
    home.card("one", "triage", tags=["red"])
    home.card("two", "triage")
    home.step()
    page = open_page()

    page.get_by_role("button", name="Move one").focus()
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(column(page, "blocked")).to_contain_text("one")
    assert home.folder("one") == "blocked"
    expect(page.get_by_role("button", name="Move one")).to_be_focused()

    pick_up(page, column(page, "triage").locator(".card"))
    home.run("card.edit", "two", "--title", "two, rewritten")
    drop(page, column(page, "done"))
    expect(column(page, "triage").locator(".refusal")).to_contain_text("two has changed since")
    assert home.folder("two") == "triage"

    page.get_by_label("Search cards").fill("REWRIT")
    expect(page.locator(".card > a")).to_have_text(["two, rewritten"])
    page.get_by_label("Tag", exact=True).select_option("red")
    page.get_by_label("Search cards").fill("")
    expect(page.locator(".card:not(.gone) > a")).to_have_text(["one"])
    assert page.url.endswith("/?tag=red")


def test_what_people_and_workers_write_stays_text(home, open_page):
    markup = "<img src=x onerror=alert(1)><script>alert(2)</script>"
    body = f"{markup}\n\n![far](http://127.0.0.1:8000/far.png) [go](javascript:alert(3))"
    run = f"echo '{markup}' | tee page.html drawing.svg"
    home.card('a "b" <c>', title=markup + "W" * 200, body=body, run=run, tags=["<b>"])
    home.write("board/todo/broken.yaml", f"title: x\nasignee: {markup}\n")
    home.write("state/knowledge/compiled/topic.md", f"# {markup}\n\n{body}")
    home.run("routine.add", "often", "--every", "1d", "--title", markup, "--run", "true")
    proposal_files.write(home, f"guidance: {markup}\n")
    home.until_idle()
    page = open_page(PHONE)
    page.on("dialog", lambda dialog: page.errors.append(dialog.message))

    card = "card?id=a+%22b%22+%3Cc%3E"
    others = ["routines", "page?id=topic", "knowledge?query=alert", "proposal?id=1", "reports"]
    for path in ["", "needs", *others, card]:
        page.goto(f"{page.folder}/{path}")
        assert markup[:20] in page.locator("main").inner_text(), path
        assert page.locator("main :is(img, script, [href^=javascript])").count() == 0, path
        assert fits_the_screen(page), path
    for name in ("page.html", "drawing.svg"):
        page.goto(f"{page.folder}/{card}")
        page.get_by_role("link", name=name).click()
        expect(page.locator("body")).to_have_text(markup)


def test_old_text_never_comes_back_and_a_lost_answer_is_told(home, open_page):
    home.card("job", "triage", body="First")
    page = open_page()
    page.goto(f"{page.folder}/card?id=job")
    page.get_by_text("Edit", exact=True).click()
    page.locator("#edit-body").fill("Mine")
    home.run("card.edit", "job", "--body", "Second")
    expect(page.locator("#body")).to_have_text("Second")
    press(page, "Undo my changes")
    expect(page.locator("#edit-body")).to_have_value("Second")

    page.locator("#edit-body").fill("Mine")
    page.goto(f"{page.folder}/cost")
    home.run("card.edit", "job", "--body", "Third")
    page.go_back()
    expect(page.locator("#edit-body")).to_have_value("Third")

    waiting = []
    page.route("**/do", lambda route: waiting.append(route))
    comment = page.get_by_label("A comment for its worker")
    comment.fill("Hello")
    press(page, "Comment")
    expect(comment).not_to_be_editable()
    wait_for(lambda: page.title() and waiting, "the form to be sent")
    waiting[0].fulfill(status=502)
    home.run("card.edit", "job", "--body", "Fourth")
    expect(page.locator("#body")).to_have_text("Fourth")
    expect(page.locator("#comments .refusal")).to_contain_text("may not have been done")
    expect(comment).to_have_value("Hello")
    expect(comment).to_be_editable()
    assert all("502" in error for error in page.errors)
    page.errors.clear()


@pytest.fixture
def other_server(chromium):
    """Serve another port of the dashboard's host, and yield the headers of each request to it."""
    received = []

    class DevServer(BaseHTTPRequestHandler):
        def do_GET(self):
            received.append(self.headers)
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(b"<h1>A dev server</h1>")

    with ThreadingHTTPServer(("127.0.0.1", 0), DevServer, bind_and_activate=False) as server:
        server.socket.close()
        server.socket = chromium.other_listener.dup()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield received
        server.shutdown()


def test_another_port_is_sent_nothing_that_opens_it(home, open_page, other_server):
    other = f"http://127.0.0.1:{OTHER_PORT}"
    home.card("job", run="true", body=f"[The preview]({other}/hermit/)")
    page = open_page()
    page.goto(f"{page.folder}/card?id=job")
    page.get_by_role("link", name="The preview").click()
    expect(page.get_by_role("heading")).to_have_text("A dev server")
    known = "document.cookie + document.referrer + window.name + Object.keys(localStorage)"
    assert page.evaluate(known) == ""
    page.goto(other)

    assert len(other_server) >= 2
    for headers in other_server:
        assert headers["Cookie"] is None
        assert page.served.folder not in str(headers)


def test_bookmarks_and_new_tabs_work_in_the_browser_that_had_the_token(home, chromium):
    home.card("job", run="echo kept > out.txt")
    home.until_idle()
    with chromium.tab(chromium.serve(home)) as page:
        tab = page.context.new_page()
        for bookmark in (f"{PUBLIC_URL}/card?id=job", f"{PUBLIC_URL}/{'0' * 32}/card?id=job"):
            tab.goto(bookmark, wait_until="commit")
            tab.wait_for_url(f"{page.folder}/card?id=job")
        tab.get_by_role("link", name="out.txt").click()
        expect(tab.locator("body")).to_have_text("kept")

        page.context.clear_cookies()
        page.reload()
        expect(page.locator("body")).to_contain_text("Open the address that hermit serve printed")


def test_approve_and_land_is_for_the_diff_on_the_page(home, user, open_page):
    project = Project(user / "project")
    home.configure(project=str(project.root))
    home.card("job", run="touch new.txt", review=True, workspace="worktree")
    home.until_idle()
    page = open_page()
    page.route("**/events?*", lambda route: None)  # so that only the click redraws the page
    page.goto(f"{page.folder}/needs")
    (project.worktrees()[0] / "late.txt").write_text("late\n")

    press(page, "Approve and land")
    expect(page.get_by_text("you were not shown (created late.txt)")).to_be_visible()
    expect(page.locator(".diff")).to_contain_text("late.txt")
    press(page, "Approve and land")
    expect(page.locator("#toast")).to_contain_text("is queued to land")
    home.until_idle()
    assert {"new.txt", "late.txt"} <= project.files_on("main")
