import socket

import httpx
import pytest

from hermit.system.http_client import http_client
from tests.support.packs.feed_site import Site
from tests.support.proxies import SCHEMES, UsersProxy


@pytest.mark.parametrize("scheme", SCHEMES)
def test_it_logs_in_to_the_proxy_and_goes_around_it_for_no_proxy(scheme, monkeypatch):
    with Site() as site, UsersProxy(scheme, login=("me", "made:up@")) as proxy:
        site.pages["a"] = b"page"
        monkeypatch.setenv("all_proxy", proxy.url)
        monkeypatch.setenv("NO_PROXY", "fd00::/8,127.0.0.0/8")
        client = http_client(20)
        assert client.get(f"http://site.test:{site.server_port}/a").text == "page"
        assert client.get(site.url("a")).text == "page"
    assert proxy.destinations == [("site.test", site.server_port)]


def test_a_socks_proxy_that_fails_gives_an_error_of_httpx(monkeypatch):
    with UsersProxy("socks5", login=("me", "made-up")) as proxy:
        monkeypatch.setenv("ALL_PROXY", proxy.url.replace("made-up", "wrong"))
        with pytest.raises(httpx.ProxyError, match="Invalid username/password"):
            http_client(20).get("http://site.test/")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(httpx.TransportError):
            http_client(1).get("http://site.test/")
