"""The dashboard's pages of flows and runs, by plain requests and in Chromium."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from hermit.web.pages.graph import HEIGHT, lay_out
from tests.projects.test_plans import by_title, planner
from tests.support.flows import by_step, run_flow, save_flow
from tests.support.rig import PATIENCE
from tests.support.web.browser import DESKTOP, PHONE, enclosed_chromium
from tests.support.web.gestures import fits_the_screen, press
from tests.support.web.server import Served

pytestmark = pytest.mark.xdist_group("browser")  # so that only one worker starts Chromium
expect.set_options(timeout=PATIENCE * 1000)
MARKUP = "<img src=x onerror=alert(1)> $(id) {{version}}"
PARAMS = {"version": {"help": "The <b>new</b> version"}, "channel": {"default": "\nstable"}}


@pytest.fixture(scope="module")
def chromium():
    with enclosed_chromium() as made:
        yield made


def test_a_link_that_skips_a_column_passes_no_box():
    parents = {"a": [], "b": ["a"], "c": ["a", "b"]}
    graph = lay_out([["a"], ["b"], ["c"]], parents.__getitem__, {}, total=3)
    (lane,) = (int(y) for curve in graph.curves for y in re.findall(r"(\d+) h", curve))
    assert not graph.nodes[1].y <= lane <= graph.nodes[1].y + HEIGHT
    assert all(0 < node.y < graph.height - HEIGHT for node in graph.nodes)


@pytest.mark.long
def test_a_form_starts_one_run_of_the_flow_that_it_showed(home):
    steps = {"notes": {"title": "{{version}}", "body": "{{channel}}"}}
    save_flow(home, "release", steps, params=PARAMS)
    save_flow(home, "loop", {"a": {"parents": ["a"]}})
    home.step()
    served = Served(home)
    assert "loop.yaml:1: the steps wait for each other" in served.page("/flows")
    form = served.form("/flows", "flow.run")
    assert "needs a value for version" in served.post(form).text
    form |= {"param.version": "1.10\n", "param.channel": "stable"}
    assert "no parameter other" in served.post(form | {"param.other": "x"}).text
    assert served.post(form | {"id": "rel"}).status == 409
    assert "would be skipped" in served.post(form | {"dry_run": "true"}).text
    assert home.json("flow.runs") == []

    with ThreadPoolExecutor() as pool:
        answers = sorted(pool.map(served.post, [form] * 3), key=lambda each: each.status)
    assert [each.status for each in answers] == [200, 409, 409]
    (run,) = home.json("flow.runs")
    params = home.json("card.show", by_step(run)["notes"])["params"]
    assert params == {"version": "1.10", "channel": "\nstable"}
    assert served.get(f"/run?id={run['id'][:-1]}").status == served.get("/run").status == 404
    assert served.post({"do": "flow.cancel", "id": "release"}).status == 409

    form |= served.form("/flows", "flow.run")
    save_flow(home, "release", {"notes": {"run": "false"}}, params=PARAMS)
    assert "has changed since this was drawn" in served.post(form).text
    undo = json.loads(answers[0].headers["HX-Trigger"])["hermit:done"]["undo"]
    assert served.post(undo).status == 200 and home.json("flow.runs", "--all") == []


@pytest.mark.long
def test_a_card_s_page_leads_to_its_run_its_earlier_result_and_its_drafted_pieces(home, user):
    (user / "source").write_text("one")
    step = {"workspace": str(user), "run": "echo built it", "sources": "source"}
    save_flow(home, "make", {"build": step})
    planner(home, {"pieces": [{"name": "a", "title": "First"}, {"name": "b", "title": "Second"}]})
    home.card("big", assignee="bot")
    home.run("card.decompose", "big", "--draft")
    runs = [run_flow(home, "make"), run_flow(home, "make")]
    (user / "source").write_text("two")
    first, same, changed = (by_step(run)["build"] for run in (*runs, run_flow(home, "make")))
    served = Served(home)

    page = served.page(f"/card?id={same}")
    assert f'href="./run?id={runs[1]["id"]}"' in page and "It needed no worker" in page
    assert re.search(rf"It was up to date.*?id={first}&amp;session=.*?built it", page, re.DOTALL)
    assert re.search("not up to date.*since.*source", served.page(f"/card?id={changed}"))
    for path in ("/needs", "/card?id=big"):
        pieces = served.page(path).partition("Open a piece")[2].partition("</ul>")[0]
        assert all(by_title(home)[title]["id"] in pieces for title in ("First", "Second"))


@pytest.mark.long
@pytest.mark.parametrize("device", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_a_run_from_its_preview_to_its_cancelling(home, chromium, device):
    steps = {
        "list": {"title": "List {{version}}", "run": "seq 2 > pages", "review": True},
        "page": {"parents": ["list"], "each": "list/pages", "max_items": 7, "run": "sleep 600"},
    }
    save_flow(home, "release", steps, params=PARAMS, description=MARKUP + "W" * 100)
    home.start_watcher()
    with chromium.tab(chromium.serve(home), **device) as page:
        page.on("dialog", lambda dialog: page.errors.append(dialog.message))
        page.get_by_role("link", name="Flows").click()
        version, preview = page.get_by_label("The <b>new</b> version"), page.locator(".preview")
        version.fill(" ")
        press(page, "Preview")
        expect(page.locator("#flows .refusal")).to_contain_text("needs a value for version")
        version.fill(MARKUP)
        press(page, "Preview")
        expect(preview).to_contain_text(f"List {MARKUP}")
        expect(page.locator("#flows .refusal")).to_be_empty()
        save_flow(home, "other", {"a": {"parents": ["a"]}})
        expect(page.get_by_text("in a cycle")).to_be_visible()
        expect(preview).to_contain_text("at most 7 cards")
        assert fits_the_screen(page) and home.json("flow.runs") == []
        page.get_by_label("Force").check()
        expect(preview).to_be_empty()
        press(page, "Preview")
        expect(preview).not_to_be_empty()
        save_flow(home, "release", steps, params=PARAMS)
        expect(preview).to_be_empty()
        press(page, "Start")
        expect(page.locator("#flows .refusal")).to_contain_text("has changed since")
        expect(version).to_have_value(MARKUP)

        page.get_by_role("button", name="Start").dblclick()
        expect(page.locator("#run-state")).to_contain_text("Needs you")
        assert f"List {MARKUP}" in page.locator("#cards").inner_text()
        assert page.locator("main img").count() == 0 and fits_the_screen(page)
        press(page, "Approve")
        expect(page.locator("#graph")).to_contain_text("0 of 2 done")
        expect(page.locator("#run-state")).to_contain_text("Running")
        press(page, "Cancel the run")
        expect(page.locator("#run-state")).to_contain_text("Cancelled")
        page.get_by_role("link", name="Flows").click()
        expect(page.locator("#run-list")).to_contain_text("Cancelled")
        assert page.errors == []
    (run,) = home.json("flow.runs")
    assert home.json("card.show", by_step(run)["list"])["events"][0]["forced"]
