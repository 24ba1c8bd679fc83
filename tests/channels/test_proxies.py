"""Every channel goes through the user's proxy. A name under `.test` works in no other way."""

import asyncio
import gc
import socket
from contextlib import closing

import pytest

from hermit.channels import ping_job
from hermit.channels.discord.transport import DiscordTransport
from hermit.channels.notices import push
from hermit.channels.settings import ResolvedChannels
from hermit.channels.telegram import requests
from hermit.channels.telegram.transport import TelegramTransport
from hermit.channels.transport import BadToken, ChatAddress, OutgoingMessage, Unavailable
from hermit.model.settings.config import Config
from tests.support.channels.discord_api import DiscordApi
from tests.support.channels.telegram_api import TelegramApi
from tests.support.proxies import SCHEMES, UsersProxy
from tests.support.rig import PATIENCE

ME = ChatAddress("42", is_user=True)


@pytest.fixture(autouse=True)
def no_lookups(user, monkeypatch):
    """Only the proxy may look a name up."""
    look_up = socket.getaddrinfo

    def only_loopback(host, *arguments, **options):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            raise socket.gaierror(host)
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)


@pytest.fixture(params=SCHEMES)
def proxy(request, no_lookups, monkeypatch):
    with UsersProxy(request.param, login=("me", "made@up")) as made:
        monkeypatch.setenv({"http": "http_proxy", "socks5": "ALL_PROXY"}[made.scheme], made.url)
        monkeypatch.setenv("NO_PROXY", "fd00::/8,127.0.0.0/8")
        yield made


@pytest.fixture(params=[TelegramApi, DiscordApi])
def api(request):
    with closing(request.param()) as made:
        yield made


def behind_proxy(url):
    return url.replace("127.0.0.1", "service.test")


def exchange(api, url, state_file):
    """Send a message, receive one with a file, and return that file's content."""
    if isinstance(api, TelegramApi):
        transport = TelegramTransport(api.TOKEN, url, state_file)
    else:
        transport, api.url = DiscordTransport(api.TOKEN, url, state_file, ["42"]), url

    async def run():
        heard = asyncio.Queue()
        try:
            await transport.open()
            await transport.send(ME, OutgoingMessage(text="hello"))
            if isinstance(api, TelegramApi):
                api.send_file(42, b"pixels")
            else:
                api.say(42, "", files=[("a.png", b"pixels")])
            async with asyncio.TaskGroup() as tasks:
                listening = tasks.create_task(transport.listen(heard.put))
                data = await transport.download((await heard.get()).files[0])
                listening.cancel()
            return data
        finally:
            await transport.close()

    return asyncio.run(asyncio.wait_for(run(), PATIENCE))


def ping(url):
    return ping_job._request(ResolvedChannels(config=Config(ping_url=url), secrets={}))


def test_a_chat_sends_listens_and_downloads_through_the_proxy(proxy, api, user):
    assert exchange(api, behind_proxy(api.url), user / "state") == b"pixels"
    assert proxy.hosts == {"service.test"} and api.sent[0].text == "hello"


@pytest.mark.parametrize("proxy", ["socks5"], indirect=True)
def test_a_chat_leaves_out_the_proxy_for_a_host_in_no_proxy(proxy, api, user):
    assert exchange(api, api.url, user / "state") == b"pixels"
    assert proxy.destinations == []


def test_push_and_the_ping_use_the_proxy_unless_no_proxy_names_the_host(proxy, hook):
    for address in (hook.address, behind_proxy(hook.address)):
        assert proxy.destinations == []
        push.send([f"json://{address}/push"], "Title", "Text", None)
        assert ping(f"http://{address}/alive") is None
    assert [path for path, _ in hook.got] == ["/push", "/alive"] * 2
    assert len(proxy.destinations) == 2


def test_a_proxy_that_refuses_the_login_is_an_outage_that_shows_no_password(proxy, api, user):
    proxy.login = ("me", "another")
    with pytest.raises(Unavailable) as caught:
        exchange(api, behind_proxy(api.url), user / "state")
    assert "made" not in str(caught.value)


def test_a_bad_address_of_a_proxy_is_named(api, user, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "ftp://127.0.0.1:1")
    words = "ALL_PROXY is not a proxy's address"
    with pytest.raises(BadToken, match=words):
        exchange(api, behind_proxy(api.url), user / "state")
    with pytest.raises(BadToken, match=words):
        push.send(["json://service.test/push"], "Title", "Text", None)
    assert words in ping("http://service.test/alive")


def test_telegram_gives_up_on_a_tunnel_that_never_answers(user, monkeypatch):
    monkeypatch.setattr(requests, "PATIENCE", 0.05)
    api = TelegramApi(port=1)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{mute.getsockname()[1]}")
        with pytest.raises(Unavailable, match="in time"):
            exchange(api, behind_proxy(api.url), user / "state")
    gc.collect()
