"""An agent's transcript on its card's page."""

import pytest
from playwright.sync_api import expect

from hermit.model.sessions.transcript import Step, StepKind
from tests.support.rig import wait_for
from tests.support.transcripts import Transcript
from tests.support.web.browser import DESKTOP, PHONE
from tests.support.web.server import Served

pytestmark = pytest.mark.xdist_group("browser")
HTML = "<img src=x onerror=alert(1)> **stars**"


@pytest.fixture
def transcript(home):
    home.card("job", run="echo started; exec sleep 600")
    home.step()
    wait_for(lambda: home.run("card.log", "job"))
    return Transcript.of_card(home, "job")


def row(page, subject):
    return page.locator("details.call", has=page.get_by_text(subject, exact=True))


def top_of(element):
    return element.evaluate("it => it.offsetTop - it.closest('.transcript').scrollTop")


def test_only_what_the_agent_said_is_markdown_and_nothing_is_html(home, transcript):
    transcript.say(HTML)
    transcript.call(HTML, f"{HTML} later-0123", tool=HTML, diff=f"+{HTML}")
    transcript.add(Step(StepKind.TOLD, HTML))
    home.write("state/secrets.env", "NEW=later-0123\n")
    served, output = Served(home), f"/output?session={transcript.path.parent.name}"

    assert 'latest="4"' in served.page("/card?id=job")
    rows, whole = served.page(f"{output}&before=0"), served.page(f"{output}&row=2")
    assert "<img" not in rows + whole and (rows + whole).count("<strong>") == 1
    assert "**stars** [redacted]" in whole and 'class="added">+&lt;img' in whole
    assert served.page(f"{output}&after=3").count("data-row") == 1
    assert "no longer kept" in served.page(f"{output}&row=9")


@pytest.mark.long
@pytest.mark.parametrize("device", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_calls_open_and_stay_open_while_a_long_session_goes_on(home, chromium, transcript, device):
    for number in range(5_000):
        transcript.call(f"echo {number}", f"printed {number}")
    transcript.say(f"I **will** use later-0123. {HTML}")
    transcript.call(f"cat {HTML} {'long/' * 100}", f"# {HTML}\nlater-0123 {'x' * 500}")
    transcript.call("a.py", tool="Edit", diff=f"-old\n+{HTML}")
    transcript.add(Step(StepKind.DENIED, f"no pushing {HTML}", "Bash", "git push"))
    transcript.add(Step(StepKind.TOLD, f"Make it round {HTML}"))
    transcript.add(Step(StepKind.TOLD, "A long brief. " * 200))
    transcript.begin("make")
    home.write("state/secrets.env", "NEW=later-0123\n")

    with chromium.tab(chromium.serve(home), **device) as page:
        page.goto(f"{page.folder}/card?id=job")
        steps = page.locator(".transcript .step")
        expect(steps).to_have_count(200)
        page.locator(".transcript").evaluate("it => it.scrollIntoView()")
        expect(row(page, "make")).to_be_in_viewport()
        expect(page.locator(".transcript .said strong").first).to_have_text("will")
        expect(page.locator(".transcript .denied")).to_contain_text(f"no pushing {HTML}")
        expect(page.locator(".transcript .told")).to_contain_text(f"Make it round {HTML}")
        expect(page.locator(".transcript summary", has_text="A long brief.")).to_be_visible()

        transcript.call("followed")
        expect(row(page, "followed")).to_be_in_viewport()
        for summary in ("long/long", "a.py", "make"):
            page.locator(".transcript summary", has_text=summary).click()
        expect(page.locator(".transcript .result")).to_contain_text(f"# {HTML}\n[redacted] xx")
        expect(page.locator(".changes .added")).to_have_text(f"+{HTML}")
        expect(row(page, "make")).to_contain_text("It has no result yet.")
        assert page.locator(".transcript :is(img, .whole strong)").count() == 0
        assert "later-0123" not in page.locator(".transcript").inner_text()
        for element in ("html", ".transcript"):
            assert page.locator(element).evaluate("it => it.scrollWidth <= it.clientWidth")

        before = top_of(row(page, "make"))
        transcript.end("make", "no rule", failed=True)
        for number in range(50):
            transcript.call(f"later {number}")
        home.run("card.comment", "job", "This redraws the whole page")
        expect(page.locator("main")).to_contain_text("This redraws the whole page")
        expect(steps).to_have_count(251)
        expect(row(page, "make").locator("summary")).to_contain_text("failed")
        expect(row(page, "make").locator(".result")).to_have_text("no rule")
        assert page.locator(".transcript [open]").count() == 3
        assert top_of(row(page, "make")) == before

        earlier = page.get_by_role("button", name="Show earlier steps")
        earlier.scroll_into_view_if_needed()
        before = top_of(row(page, "echo 4807"))
        earlier.click()
        expect(steps).to_have_count(451)
        assert top_of(row(page, "echo 4807")) == pytest.approx(before, abs=1)
        assert page.errors == []
