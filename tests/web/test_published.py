"""Pages that stand by themselves, and the watcher that keeps them up to date."""

import json
import sys
from datetime import timedelta

import pytest

from hermit.web.published import own_template

SCRIPT = "<script>alert(1)</script>"
SERVER = """
import sys
from mcp.server import MCPServer
app = MCPServer("pages")

@app.tool()
def put(slug: str, body: str) -> str:
    open(f"{sys.argv[1]}/{slug}", "w").write(body)
    return "ok"

app.run()
"""


def alerts(home):
    return [notice["text"] for notice in home.json("channel.outbox", "--clear")]


def test_export_writes_each_page_whole_with_text_as_text_and_no_secret(home, user):
    home.card("x", "blocked", title=f"{SCRIPT} hunter2&*a*")
    home.write("state/knowledge/compiled/deploy.md", f"# Deploying\n\nUse **care**. {SCRIPT}\n")
    home.write("state/knowledge/compiled/Ünï code.md", "Text hunter2&*a*\n")
    proposal = {"title": SCRIPT, "category": "bug", "problem": SCRIPT, "guidance": SCRIPT}
    home.write("state/proposals/proposed/PROP-001.yaml", json.dumps(proposal))
    home.step()
    home.write("state/secrets.env", "KEY=hunter2&*a*\nBOT=Hermit\n")
    for _ in range(2):
        home.run("board.export", "--html", user / "site")

    pages = {file.stem: file.read_text() for file in (user / "site").iterdir()}
    assert {"dashboard", "proposals", "weekly", "knowledge-deploy"} < pages.keys()
    assert len(pages) == 5 and "<strong>care</strong>" in pages["knowledge-deploy"]
    assert "&lt;script&gt;" in pages["dashboard"] and "+&lt;script&gt;" in pages["proposals"]
    for text in pages.values():
        assert not any(part in text for part in ("<script", "<link", "src=", "url(", "hunter2"))
    home.assert_sound()


def test_no_page_changes_with_the_time_alone(home, user, calendar):
    home.card("x", "review")
    versions = []
    for _ in range(2):
        calendar.now += timedelta(days=1, minutes=7)
        calendar.settle()
        home.run("board.export", "--html", user / "site")
        versions.append({file.name: file.read_text() for file in (user / "site").iterdir()})
    assert versions[0] == versions[1]


def test_a_template_sends_the_reader_nowhere_and_comes_to_an_end(home, user, monkeypatch):
    away = '<meta http-equiv="refresh" content="0;url=https://example.invalid/{{ name }}">'
    kept = '<style>p > b { color: red }</style><p class="a">Mine</p><svg viewBox="0 0 9 9"></svg>'
    home.write("state/dashboard.html", f"{away}{SCRIPT}<iframe srcdoc=x></iframe>{kept}")
    home.run("board.export", "--html", user / "site")
    assert f'<main class="stack">\n{kept}\n' in (user / "site/dashboard.html").read_text()

    monkeypatch.setattr(own_template, "TIMEOUT", 0.05)
    home.write("state/dashboard.html", "{% for n in range(99999) %}" * 3 + "{% endfor %}" * 3)
    assert "it ran past" in home.refusal("board.export", "--html", user / "site")


@pytest.mark.parametrize(("folder", "words"), [("mine", "not a page"), ("state/x", "records")])
def test_export_overwrites_nothing_of_the_users(home, folder, words):
    mine = home.write("mine/dashboard.html", "mine")
    assert words in home.refusal("board.export", "--html", folder)
    assert mine.read_text() == "mine"


def test_only_a_page_that_has_changed_is_sent_again(home, user):
    command = f'cat > {user}/"$HERMIT_PAGE"; echo "$HERMIT_PAGE" >> {user}/sent'
    home.configure(artifacts={"backend": {"command": command}})
    home.until_idle()
    home.until_idle()
    home.card("an-idea", "triage")
    home.until_idle()

    assert (user / "sent").read_text().split() == ["dashboard", "proposals", "weekly", "dashboard"]
    assert "an-idea" in (user / "dashboard").read_text()


def test_a_failure_is_told_once_and_does_not_hold_the_board(home):
    home.configure(artifacts={"backend": {"command": "echo no route >&2; exit 3"}})
    home.until_idle()
    home.card("job", run="true")
    home.until_idle()

    (told,) = alerts(home)
    assert "dashboard: the command exited 3: no route" in told and home.folder("job") == "done"


def test_a_template_replaces_the_dashboard_until_it_is_deleted(home, user):
    home.configure(artifacts={"backend": "~/site"})
    page, topic = user / "site/dashboard.html", home.write("state/knowledge/compiled/a.md", "A\n")
    home.card("x", "triage", title=SCRIPT)
    template = home.write("state/dashboard.html", "<p>Mine: {{ folders.triage[0].title }}</p>")
    home.until_idle()
    assert "<p>Mine: &lt;script&gt;" in page.read_text() and home.problems() == []

    template.write_text("{{ name.__class__.__mro__ }}")
    home.until_idle()
    assert "state/dashboard.html: access to attribute" in alerts(home)[0]
    assert "Mine:" in page.read_text()

    template.unlink()
    topic.unlink()
    home.until_idle()
    assert "Nothing needs you" in page.read_text()
    assert not (user / "site/knowledge-a.html").exists()


def test_a_tool_of_the_users_own_mcp_server_gets_the_page(home, user):
    (user / "server.py").write_text(SERVER)
    server = {"command": sys.executable, "args": [str(user / "server.py"), str(user)]}
    (user / ".claude.json").write_text(json.dumps({"mcpServers": {"pages": server}}))
    backend = {"server": "pages", "tool": "put", "arguments": {"slug": "{name}", "body": "{html}"}}
    home.configure(artifacts={"backend": backend, "pages": "weekly"})
    home.until_idle()
    assert "Weekly review" in (user / "weekly").read_text() and alerts(home) == []

    home.write("state/config.yaml", "settle: 0s\nartifacts: {backend: {tool: put}}\n")
    (problem,) = home.problems()
    assert problem["line"] == 2 and "`server`" in problem["message"]
