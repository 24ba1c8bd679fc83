"""What the pages must not hide or garble, and what Undo takes back, without a browser."""

import json
import re
from html import unescape

import pytest

from tests.support import proposal_files
from tests.support.project import COMPLETE
from tests.support.rig import wait_for
from tests.support.spending import spend
from tests.support.web.server import Served


@pytest.fixture
def served(home):
    return Served(home)


def outcome(served, form):
    answer = served.post(form)
    assert answer.status == 200, answer.text
    return json.loads(answer.headers["HX-Trigger"])["hermit:done"]


def selection(served, *ids):
    stamps = dict(re.findall(r'name="(card:[^"]+)"\s+value="(\w+)"', served.page("/")))
    return {"do": "selection"} | {f"card:{id}": stamps[f"card:{id}"] for id in ids}


def test_a_search_finds_tags_archived_cards_and_words_in_any_order(home):
    home.card("one", "triage", title="Migrate Postgres", tags=["infra"])
    home.card("two", "archived", title="Postgres notes", body="How to migrate")
    home.card("three", "triage", title="Postgres")

    def found(*flags):
        return [card["id"] for card in home.json("board.show", "--search", *flags)["cards"]]

    assert found("postgres MIGRATE") == ["one", "two"]
    assert found("infra") == found("#infra post") == ["one"]
    assert found("migrate", "--status", "triage") == ["one"]


@pytest.mark.long
def test_the_board_is_filtered_by_project(home, served):
    home.configure(projects={name: {"path": f"~/{name}"} for name in ("shop", "docs")})
    home.card("a", "triage", title="Checkout flow", project="shop")
    home.card("b", "triage", title="Users handbook", project="docs")
    home.step()

    assert "Checkout flow" in served.page("/") and "Users handbook" in served.page("/")
    filtered = served.page("/?project=docs")
    assert "card:b" in filtered and "card:a" not in filtered


def test_cards_reports_and_topic_pages_hide_nothing(home, served):
    home.card("old", "archived", title="The parent")
    home.card("prints", run="echo '# not *Markdown*'; ln -s /etc/hostname outside")
    home.write("board/review/job.yaml", "title: Job\nparents: [old]\nx-ticket: ABC-1\n")
    home.write("state/knowledge/compiled/other.md", "# Other\n")
    topic = "See [[other]], [this](./other.md), [[job]], PROP-001 and [not](../do).\n"
    topic += "Also `PROP-001`, but not `cat PROP-001`.\n"
    home.write("state/knowledge/compiled/topic.md", topic)
    proposal_files.write(home, proposal_files.GUIDANCE)
    home.until_idle()
    home.run("card.reject", "job", "--reason", "Too slow")
    home.run("card.block", "job", "--reason", "On hold")
    home.run("card.comment", "job", "one\ntwo")
    assert '<a href="./card?id=job">job</a>: ' in served.page("/reports")
    assert re.findall(r'href="\./([^"]+)" rel', served.page("/page?id=topic")) == [
        *["page?id=state%2Fknowledge%2Fcompiled%2Fother.md"] * 2,
        *["card?id=job", "proposal?id=PROP-001", "proposal?id=PROP-001"],
    ]
    assert served.get("/page?id=state/knowledge/compiled/oth.md").status == 404

    home.run("card.complete", "job", "--summary", "By hand")
    home.run("card.archive", "job")
    home.run("proposal.accept", "1")
    served.catch_up()
    page = served.page("/card?id=job")
    for text in ("Too slow", "On hold", "By hand"):
        assert f"<p>{text}</p>" in page
    assert "one<br>\ntwo" in page and "x-ticket: ABC-1" in page
    assert "The parent" in page and ">missing<" not in page
    page = served.page("/card?id=prints")
    assert "<em>" not in page and re.search(r'id="not-kept".*?outside', page, re.DOTALL)
    assert '"added">+Never push on Fridays.' in served.page("/proposal?id=1")
    assert "Archived <span" in served.page("/?search=parent")


def test_a_run_by_hand_is_listed_with_what_became_of_it(home):
    home.run("routine.add", "often", "--every", "1d", "--run", "false")
    id = home.json("routine.run", "often")["id"]
    home.run("card.block", id)
    assert f"by hand {id}, now in blocked/" in home.run("routine.list")
    home.run("card.archive", id)
    assert f"by hand {id}, now in archived/" in home.run("routine.list")

    home.write("state/routines/tidy.yaml", "every: 1d\nchore: distil\n")
    home.write("state/knowledge/raw/note.md", "A fact.\n")
    home.run("routine.run", "tidy")
    (made,) = home.json("board.show")["cards"]
    assert f"fired {made['id']}" in home.run("routine.list")


@pytest.mark.long
def test_the_routines_page_shows_a_run_by_hand_that_failed(home, served):
    home.run("routine.add", "often", "--every", "1d", "--run", "false")
    outcome(served, served.form("/routines", "routine.run"))
    home.until_idle()
    served.catch_up()
    assert re.search(r"by hand.*?>Blocked<", served.page("/routines"), re.DOTALL)


def test_extend_says_whether_the_pause_is_over_and_notices_end(home, served):
    home.profile("claude", kind="claude", command=["false"], sandbox="off")
    home.card("x")
    spend(home, 30)
    home.step()

    def extend(dollars):
        return outcome(served, served.form("/cost", "budget.extend") | {"text": dollars})["said"]

    assert "Still paused by budget: the daily cap of $26.00" in extend("1")
    assert served.page("/needs").count("Paused until") == 1
    assert extend("10") == "Added $10.00 to the budget."
    assert "Paused until" not in served.page("/needs") + home.run("channel.outbox")

    assert "of the daily" in served.page("/needs")
    outcome(served, served.form("/needs", "notice.dismiss"))
    assert home.json("channel.outbox") == []


@pytest.mark.long
def test_a_landing_says_how_it_ended(home, served, project):
    for id in ("lands", "clashes"):
        home.card(id, run=f"echo {id} > same.txt", review=True, workspace="worktree")
    home.until_idle()
    for id, ending in (("lands", "Landed"), ("clashes", "Did not land")):
        said = outcome(served, served.form("/needs", "card.land", id))
        assert said == {"said": f"“{id}” is queued to land.", "undo": None, "leads_to": None}
        assert ">Landing<" in served.page("/needs")
        home.until_idle()
        served.catch_up()
        for path in ("/", "/needs", f"/card?id={id}"):
            assert f">{ending}<" in served.page(path), path


def test_the_chat_queues_a_message_and_shows_why_it_waits(home, served):
    home.script_profile("parrot", 'printf "heard: "; tail -n 1')
    home.configure(chat={"profile": "parrot"})
    for text in ("pause", "hello"):
        outcome(served, {"do": "chat", "text": text})
    home.until_idle()
    wait_for(lambda: "The answer must wait" in served.page("/chat"))
    home.run("resume")
    home.until_idle()
    wait_for(lambda: served.page("/chat").count("heard: hello") == 1)
    assert "channel:dashboard" in home.git("log", "-p")


def test_the_selection_is_tagged_or_assigned_whole_or_not_at_all(home, served):
    home.card("one", "triage", tags=["red"])
    home.card("two", "triage")
    home.step()
    for how, text, said in [
        ("tag", "red", "Changed 1 card. 1 needed no change."),
        ("untag", "RED", "Changed 2 cards."),
        ("assign", "human", "Changed 2 cards."),
    ]:
        before = len(home.subjects())
        form = selection(served, "one", "two") | {"how": how, "text": text}
        assert (outcome(served, form)["said"], len(home.subjects())) == (said, before + 1)
    cards = home.json("board.show")["cards"]
    assert [(card["assignee"], card["tags"]) for card in cards] == [("human", [])] * 2

    form = selection(served, "one", "two") | {"how": "move:done"}
    home.file_of("two").unlink()
    assert (served.post(form).status, home.folder("one")) == (409, "triage")


def test_the_forms_refuse_a_command_for_an_agent(home, served):
    home.card("job", "triage", run="make")
    home.step()
    adding = {"do": "card.add", "title": "Other", "run": "make", "assignee": "claude"}
    editing = served.form("/card?id=job", "card.edit") | {"assignee": "claude"}
    assigning = selection(served, "job") | {"how": "assign", "text": "claude"}
    for form in (adding, editing, assigning):
        answer = served.post(form)
        assert answer.status == 409 and "since claude is an agent" in answer.text
    assert "because of job" in answer.text
    assert [(c["id"], c["assignee"]) for c in home.json("board.show")["cards"]] == [
        ("job", "shell")
    ]


@pytest.mark.long
def test_a_tick_does_not_approve_a_card_to_run(home, served):
    home.script_profile("maker", f"hermit worker.create Risky --run true; {COMPLETE}")
    home.card("job", assignee="maker")
    home.until_idle()
    served.catch_up()
    id = home.json("card.show", "risky")["id"]
    answer = served.post(selection(served, id) | {"how": "move:todo"})
    assert "waits for your approval to run" in answer.text and home.folder(id) == "triage"


@pytest.mark.long
def test_comments_on_lines_stay_on_the_cards_page_and_one_file_unfolds(home, served, project):
    project.commit({"old[1].lock": "".join(f"{number}\n" for number in range(1, 30))})
    script = "mv 'old[1].lock' 'new[1].lock'; echo added >> 'new[1].lock'; echo other > new1.lock"
    home.card("job", run=script, workspace="worktree", review=True)
    home.until_idle()
    served.catch_up()
    addresses = re.findall(r'hx-get="\.(/review[^"]+file=[^"]+)"', served.page("/review?id=job"))
    pages = [served.page(unescape(address)) for address in addresses]
    added = [re.findall(r'"line added">.*?<code>(\w+)', page) for page in pages]
    assert added == [["other"], ["added"]]

    home.run("card.reject", "job", "--at", "new1.lock:1: Not this")
    served.catch_up()
    assert re.search(r"<pre>other</pre>.*1: Not this", served.page("/card?id=job"), re.DOTALL)


def test_a_form_never_settles_for_a_longer_name(home, served):
    home.card("backup-db", "triage")
    home.card("job", "triage")
    for name in ("nightly", "nightly-db"):
        home.write(f"state/routines/{name}.yaml", "every: 1d\nrun: 'true'\n")
    home.step()
    link = served.form("/card?id=job", "card.link")
    assert served.post(link | {"text": "backup"}).status == 409
    assert outcome(served, link | {"text": "backup-db "})["said"] == "Linked."
    unlink = served.form("/card?id=job", "card.unlink")
    assert served.post(unlink | {"text": "backup"}).status == 409
    assert home.json("card.show", "job")["parents"] == ["backup-db"]
    disable = served.form("/routines", "routine.disable", "nightly")
    (home.root / "state/routines/nightly.yaml").unlink()
    assert served.post(disable).status == 409


@pytest.mark.long
def test_every_undo_that_is_offered_works_after_a_later_change(home, served):
    home.card("job", "review")
    home.card("held", "blocked")
    home.card("chore", assignee="human")
    home.card("other", "triage")
    proposal_files.propose(home, proposal_files.GUIDANCE)
    home.run("routine.add", "often", "--every", "1d", "--run", "true")
    home.run("pause")
    job, proposal = "/card?id=job", "/proposal?id=1"

    def state():
        cards = [each for each in home.json("board.show")["cards"] if each["id"] != "other"]
        files = [*home.root.glob("state/pauses/*"), *home.root.glob("state/routines/*")]
        texts = [file.read_text() for file in (*files, home.root / "state/OPERATOR.md")]
        return cards, texts, proposal_files.folder_of(home)

    for number, (path, action, fields) in enumerate(
        [
            ("/", "card.add", {"title": "New"}),
            (job, "card.edit", {"title": "Renamed"}),
            (job, "card.move", {"status": "archived"}),
            (job, "card.link", {"text": "held"}),
            (job, "card.approve", {}),
            (job, "card.reject", {"text": "Again"}),
            ("/card?id=held", "card.unblock", {"text": "Go"}),
            (proposal, "proposal.defer", {}),
            (proposal, "proposal.dismiss", {}),
            (proposal, "proposal.accept", {}),
            ("/routines", "routine.run", {}),
            ("/routines", "routine.disable", {}),
            ("/", "resume", {}),
        ]
    ):
        before = state()
        undo = outcome(served, served.form(path, action) | fields)["undo"]
        assert undo and state() != before, action
        home.run("card.edit", "other", "--priority", number + 1)
        assert outcome(served, undo)["undo"] is None
        assert state() == before, action
        assert home.json("card.show", "other")["priority"] == number + 1
        assert served.post(undo).status == 409

    # The form changes nothing, so the only commit is that of the save, which is not its to undo.
    home.file_of("other").write_text("body: By hand\n" + home.file_of("other").read_text())
    served.catch_up()
    assert outcome(served, served.form("/card?id=other", "card.edit"))["undo"] is None
    home.assert_sound()
