"""Apprise's real plugins against loopback, and the desktop against a program that takes notes."""

import base64
import json
import logging
import os
import subprocess
import sys
import threading
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest

from hermit.channels.notices import desktop, push
from hermit.channels.transport import BadToken, ChatFile, Unavailable

# Apprise imports it, on the Pythons that still have it.
pytestmark = pytest.mark.filterwarnings("ignore:'imghdr' is deprecated")

DIFF = ChatFile("x.diff", b"+one\n\xff")
TRICKY = "<!channel> @everyone <@123> *b* <b>é</b> & :smile: \\n me@a.example [a](b)"


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        status = self.server.status(self.path)
        if status is None:
            return
        if status == 200:
            self.server.taken.append(SimpleNamespace(path=self.path, body=body, head=self.headers))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(b"ok" if status == 200 else json.dumps({"error": self.path}).encode())


@pytest.fixture
def server(monkeypatch, caplog):
    monkeypatch.setattr("apprise.url.URLBase.throttle", lambda *arguments, **options: None)
    caplog.set_level(logging.DEBUG)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as made:
        made.taken, made.status = [], lambda path: 200
        made.host = f"127.0.0.1:{made.server_port}"
        made.ntfy = f"ntfy://me:hush-word@{made.host}/hush-topic"
        made.json = f"json://me:hush-word@{made.host}/hush-path"
        made.payloads = lambda: [json.loads(each.body) for each in made.taken]
        threading.Thread(target=made.serve_forever, args=(0.02,), daemon=True).start()
        yield made
        made.shutdown()


@pytest.fixture
def log():
    """All that reaches the root logger."""
    lines, handler = [], logging.Handler()
    handler.emit = lambda record: lines.append(record.getMessage())
    logging.root.addHandler(handler)
    yield lines
    logging.root.removeHandler(handler)


def test_every_address_gets_the_text_as_it_is(server):
    push.send([server.ntfy, server.json], "A question", TRICKY, None)
    found = [(each["title"], each["message"]) for each in server.payloads()]
    assert found == [("A question", TRICKY)] * 2


def test_a_chat_service_gets_no_mention_and_no_disguised_link(server):
    push.send([f"mmost://{server.host}/hush"], "For @all", TRICKY, None)
    [text] = [each["text"] for each in server.payloads()]
    assert "everyone" in text
    assert not [each for each in ("<!channel", "@everyone", "@all", "<@123", "](") if each in text]


def test_a_service_that_reads_html_gets_it_escaped(server):
    push.send([f"{server.json}?format=html"], "Title", "<b>x</b>", None)
    assert server.payloads()[0]["message"] == "&lt;b&gt;x&lt;/b&gt;"


def test_long_text_arrives_whole_in_pieces_that_fit(server):
    push.send([server.ntfy], "Report", "🦀é " * 2000, None)
    pieces = [each["message"] for each in server.payloads()]
    assert " ".join(pieces).split() == ["🦀é"] * 2000
    assert max(len(piece.encode()) for piece in pieces) <= 4096
    server.taken.clear()
    push.send([server.json], "Report", "word " * 10_000, None)
    assert [each["message"].count("word") < 10_000 for each in server.payloads()] == [True, True]
    assert sum(each["message"].count("word") for each in server.payloads()) == 10_000


def test_a_file_arrives_with_its_text(server):
    push.send([server.ntfy, server.json], "Review", "Look", DIFF)
    to_ntfy, to_json = server.taken
    query = parse_qs(urlsplit(to_ntfy.path).query)
    # ntfy reads the text from either place, and Apprise moved it to the header in 2.5.
    texts = query.get("message", []) + to_ntfy.head.get_all("X-Message", [])
    assert (query["filename"], texts, to_ntfy.body) == (["x.diff"], ["Look"], DIFF.data)
    [file] = json.loads(to_json.body)["attachments"]
    assert (file["filename"], base64.b64decode(file["base64"])) == DIFF


def test_where_a_file_is_not_taken_the_text_arrives_and_says_so(server):
    server.status = lambda path: 400 if "filename" in path else 200
    push.send([server.ntfy, f"gotify://{server.host}/hush"], "Review", "Look", DIFF)
    messages = [each["message"] for each in server.payloads()]
    assert messages == ["Look\n\n(x.diff could not be attached.)"] * 2


def test_no_service_leaves_out_a_file_without_a_word(server, monkeypatch):
    from apprise.plugins.pushover import NotifyPushover
    from apprise.plugins.slack import NotifySlack

    monkeypatch.setattr(NotifyPushover, "notify_url", f"http://{server.host}/pushover")
    monkeypatch.setattr(NotifySlack, "webhook_url", f"http://{server.host}/slack")
    push.send([f"pover://{'u' * 30}@{'t' * 30}"], "Review", "Look", DIFF)
    [message] = parse_qs(server.taken.pop().body.decode())["message"]
    assert message == "Look\n\n(x.diff could not be attached.)"
    push.send(["slack://T1JJ3T3L2/A1BRTD4JD/madeupmadeupmadeupmadeup"], "Review", "Look", DIFF)
    assert b"x.diff goes with this, unless Slack leaves it out" in server.taken.pop().body


def test_one_address_is_enough_and_the_others_are_logged(server, log):
    server.status = lambda path: 500 if "hush-path" in path else 200
    push.send(["nonsense://hush", server.json, server.ntfy], "Title", "Text", None)
    assert len(server.taken) == 1
    [line] = log
    assert "push address 2: JSON answers with HTTP 500" in line
    assert "hush" not in line


@pytest.mark.parametrize(("status", "words"), [(403, "HTTP 403"), (None, "cannot be reached")])
def test_a_failure_is_one_line_without_the_address(server, log, capfd, status, words):
    server.status = lambda path: status
    with pytest.raises(Unavailable, match=words) as caught:
        push.send([server.ntfy, server.json], "Title", "Text", None)
    assert "\n" not in str(caught.value)
    assert "hush" not in str([traceback.format_exception(caught.value), log, capfd.readouterr()])


def test_a_server_that_never_answers_is_given_up(server, monkeypatch):
    monkeypatch.setattr(push, "_SECONDS", 0.2)
    released = threading.Event()
    server.status = lambda path: released.wait() and None
    with pytest.raises(Unavailable):
        push.send([f"{server.json}?rto=100"], "Title", "Text", None)
    released.set()


@pytest.mark.parametrize("url", ["", "hush", "nonsense://hush", "slack://hush", "json://[hush"])
def test_a_bad_address_is_named_without_being_repeated(url):
    assert "Apprise's docs" in push.check(url)
    with pytest.raises(BadToken) as caught:
        push.send([url], "Title", "Text", None)
    assert "hush" not in str(caught.value)


def test_checking_sends_nothing(server):
    assert (push.check(server.ntfy), server.taken) == (None, [])


def test_no_address_is_no_delivery():
    with pytest.raises(BadToken, match="no push address"):
        push.send([], "Title", "Text", None)


def test_a_test_has_no_desktop_and_asking_imports_no_apprise():
    code = "import sys, hermit.channels.notices.push as p\n"
    code += "print(p.has_desktop(), 'apprise' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False False\n"


@pytest.fixture
def screen(user, monkeypatch):
    """A Linux desktop as cron finds it, but for the account's home, which is not this HOME."""
    runtime = user / "run" / str(os.getuid())
    runtime.mkdir(parents=True)
    (runtime / "bus").touch()
    (runtime / "wayland-0").touch()
    program = user / "notify-send"
    program.write_text('#!/bin/sh\nprintf "%s\\0" "$DBUS_SESSION_BUS_ADDRESS" "$@" > ~/shown\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(user))
    monkeypatch.setattr(desktop, "sys", SimpleNamespace(platform="linux"))
    monkeypatch.setattr(desktop, "_RUNTIME_FOLDERS", user / "run")
    monkeypatch.setattr(desktop, "_X_SOCKETS", user / "x")
    return runtime


@pytest.fixture
def own_screen(screen, user, monkeypatch):
    monkeypatch.setattr("pwd.getpwuid", lambda uid: SimpleNamespace(pw_dir=str(user)))
    return screen


def test_under_another_home_the_desktop_is_left_alone(screen, user):
    with pytest.raises(Unavailable, match="No desktop"):
        push.send_to_desktop("Title", "Text")
    assert not (user / "shown").exists()


@pytest.mark.parametrize("missing", ["bus", "wayland-0", "../../notify-send"])
def test_a_desktop_needs_a_bus_a_display_and_the_program(own_screen, missing):
    assert push.has_desktop()
    (own_screen / missing).unlink()
    assert not push.has_desktop()


def test_the_desktop_gets_text_as_text_and_is_told_of_a_cut(own_screen, user):
    push.send_to_desktop("--help", "<b>\\n\0" + "x" * 1500)
    bus, *_, mark, title, body, _ = (user / "shown").read_text().split("\0")
    assert (bus, mark, title) == (f"unix:path={own_screen}/bus", "--", "--help")
    assert body == "&lt;b&gt;\\\\n" + "x" * 995 + "… (505 more characters)"


def test_a_desktop_that_refuses_is_no_delivery(own_screen, user):
    (user / "notify-send").write_text("#!/bin/sh\necho nobody listens >&2\nexit 1\n")
    with pytest.raises(Unavailable, match="nobody listens"):
        push.send_to_desktop("Title", "Text")
