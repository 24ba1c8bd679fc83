"""What Hermit calls goes through the user's proxy, which alone knows the names under `.test`."""

import socket
import subprocess
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import httpx
import pytest

from hermit.builtin_packs.dev import programs
from hermit.builtin_packs.homeassistant.client import connected
from hermit.model.errors import Refusal
from hermit.model.settings.sandbox import NetworkMode, NetworkOrders
from hermit.packs.service import Service
from hermit.store.local.installation import installed
from hermit.supervisor.sandbox.proxy import Proxy
from hermit.system.git_calls import run_git, transport_variables
from tests.support.crontab import table as table
from tests.support.packs.feed_site import Site, item, rss
from tests.support.packs.homeassistant_api import TOKEN, StandIn
from tests.support.proxies import SCHEMES, UsersProxy, forbid_lookups
from tests.support.rig import wait_for
from tests.watcher.test_install import tick

PASSWORD = "made-up-7Hq2"


@pytest.fixture
def site():
    with Site() as made:
        made.pages["a"] = rss(item("comet"))
        yield made


@pytest.fixture(params=SCHEMES)
def proxy(request, site, user, monkeypatch):
    forbid_lookups(monkeypatch)
    login, ports = ("me@work", PASSWORD), {80: site.server_port}
    with UsersProxy(request.param, login=login, ports=ports) as made:
        monkeypatch.setenv("HTTP_PROXY" if request.param == "http" else "ALL_PROXY", made.url)
        yield made


def test_a_forges_or_a_packs_request(proxy, monkeypatch):
    service = Service("It", "http://api.test", secret="T", token="t", headers={})
    assert b"comet" in service.ask("GET", "/a").content
    assert proxy.hosts == {"api.test"}
    monkeypatch.setenv("http_proxy", f"ftp://me:{PASSWORD}@127.0.0.1")
    with pytest.raises(Refusal, match="HTTP_PROXY is not a proxy's address") as refusal:
        service.ask("GET", "/a")
    assert PASSWORD not in str(refusal.value)


def test_git(proxy, home):
    home.git("update-server-info")
    handler = partial(SimpleHTTPRequestHandler, directory=home.root)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://git.test:{server.server_port}/.git"
        assert b"refs/heads/" in run_git(home.root, "ls-remote", url, env=transport_variables())
        assert "refs/heads/" in programs.output(home.root, "git", "ls-remote", url)
        server.shutdown()
    assert proxy.hosts == {"git.test"}


def test_home_assistant_unless_it_is_on_the_local_network(proxy):
    with StandIn() as api:
        for url, through in ((api.url, 0), (api.url.replace("127.0.0.1", "house.test"), 2)):
            with connected(url, TOKEN) as client:
                assert client.stored_automation("none") is None
            assert len(proxy.destinations) == through


def test_the_sandboxs_proxy_for_the_hosts_that_it_allows(proxy):
    def answers(address, *hosts):
        orders = NetworkOrders(
            mode=NetworkMode.LISTED, hosts=("ok.test",), proxies={"all": address}
        )
        own, listener = Proxy(orders, lambda asked: None), socket.create_server(("127.0.0.1", 0))
        inside = f"http://127.0.0.1:{listener.getsockname()[1]}"
        own.serve(listener)
        try:
            tunnel = ["curl", "-sp", "--proxy", inside, "http://ok.test/a"]
            tunnelled = subprocess.run(tunnel, capture_output=True).stdout
            with httpx.Client(proxy=inside, verify=False) as client:
                return [client.get(f"http://{h}/a").status_code for h in hosts], tunnelled
        finally:
            own.close()

    assert answers(proxy.url, "ok.test", "other.test") == ([200, 403], rss(item("comet")))
    assert proxy.hosts == {"ok.test"}
    refused = 407 if proxy.scheme == "http" else 502
    assert answers(proxy.url.replace(PASSWORD, "wrong"), "ok.test") == ([refused], b"")
    assert answers("ftp://127.0.0.1", "ok.test") == ([502], b"")


@pytest.mark.first_case
@pytest.mark.parametrize("proxy", ["socks5", "http"], indirect=True)
def test_a_watcher_that_cron_starts_and_a_packs_precheck(proxy, home, table, user):
    home.run("pack.add", "feed", "--yes")
    home.write("state/packs/feed/sources.txt", "http://news.test/a\n")
    poll = 'curl -s --proxy "${HTTP_PROXY:-socks5h${ALL_PROXY#socks5}}" http://shop.test/a'
    home.write("state/watches/shop.yaml", f"poll: >-\n  {poll}\nevery: 1h\n")
    assert "holds a password, so the watcher reads it from" in home.run("watcher.install")
    tick(table, user)
    wait_for(lambda: "shop.test" in proxy.hosts)
    home.run("watcher.stop")
    assert "precheck exited 1" in home.refusal("routine.run", "feed-fetch")
    assert home.json("feed.list")["sources"][0]["state"] == "ok"

    assert PASSWORD not in Path(installed(home.private, home.root).script).read_text()
    assert PASSWORD not in home.git("log", "--all", "--patch")
    assert (home.root / "state/secrets.env").stat().st_mode & 0o777 == 0o600
