import pytest

from hermit.model.rules.proxies import BadProxy, proxy_for, proxy_settings

PROXY = "http://proxy.test:3128"


def chosen(url, **variables):
    return proxy_for(url, proxy_settings(variables))


def test_a_scheme_has_its_own_variable_before_all_proxy_and_lower_case_wins():
    variables = {"ALL_PROXY": "socks5://all:1", "HTTPS_PROXY": "upper:2", "https_proxy": "lower:3"}
    assert chosen("https://a.test/", **variables) == "http://lower:3"
    assert chosen("wss://a.test/", **variables) == "http://lower:3"
    assert chosen("http://a.test/", **variables) == "socks5://all:1"
    assert chosen("http://a.test/", HTTP_PROXY=PROXY, http_proxy="") == PROXY
    assert chosen("https://a.test/", HTTP_PROXY=PROXY) is None


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("proxy.test", "http://proxy.test:80"),
        (" HTTP://proxy.test:8080/ ", "http://proxy.test:8080"),
        ("https://proxy.test", "https://proxy.test:443"),
        ("socks://127.0.0.1:1081/", "socks5://127.0.0.1:1081"),
        ("socks5h://me:p%40ss@[::1]", "socks5://me:p%40ss@[::1]:1080"),
    ],
)
def test_the_usual_spellings_of_an_address(typed, meant):
    assert chosen("https://a.test/", all_proxy=typed) == meant


@pytest.mark.parametrize(
    "typed", ["socks4://me:secret@p:1", "http://me:secret@p:x", "http://me:1/secret@p", "http://"]
)
def test_a_bad_address_is_refused_without_its_password(typed):
    with pytest.raises(BadProxy, match="ALL_PROXY is not") as refusal:
        chosen("https://a.test/", ALL_PROXY=typed)
    assert "secret" not in str(refusal.value)
    assert chosen("https://a.test/", ALL_PROXY=typed, HTTPS_PROXY=PROXY) == PROXY


@pytest.mark.parametrize(
    ("no_proxy", "direct", "proxied"),
    [
        ("a.test", "b.A.test.", "ba.test"),
        ("x, .a.test", "a.test", "a.test.x.org"),
        ("*.a.test other", "b.a.test", "test"),
        ("a.test:8443", "a.test:8443", "a.test"),
        ("10.0.0.0/8", "10.2.3.4", "11.2.3.4"),
        ("fd00::/8,::1", "[fd12::1]", "[2001:db8::1]"),
        ("[::1]:81", "[::1]:81", "[::1]:82"),
        ("<local>,,127.0.0.1", "127.0.0.1:9", "127.0.0.11"),
    ],
)
def test_no_proxy(no_proxy, direct, proxied):
    assert chosen(f"https://{direct}/", ALL_PROXY=PROXY, NO_PROXY=no_proxy) is None
    assert chosen(f"https://{proxied}/", ALL_PROXY=PROXY, NO_PROXY=no_proxy) == PROXY
    assert chosen(f"https://{proxied}/", ALL_PROXY=PROXY, no_proxy=f"{no_proxy},*") is None
