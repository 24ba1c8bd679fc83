"""Which hosts and addresses a confined worker may reach, and which answers open one."""

import pytest

from hermit.model.errors import Refusal
from hermit.model.rules.access import Access, Scope, asked_for, scope_of
from hermit.model.rules.network import Destination, hosts_in, is_listed, is_public, local_ports
from hermit.model.settings.config import Config
from hermit.model.settings.profile import Profile, WorkerKind
from hermit.model.settings.sandbox import NetworkMode

HOSTS = ["example.org", "*.example.net", "db.example.com:5432", "localhost:6379"]


@pytest.mark.parametrize(
    ("host", "port", "allowed"),
    [
        ("example.org", 443, True),
        ("EXAMPLE.org.", 80, True),
        ("example.org", 22, False),
        ("www.example.org", 443, False),
        ("example.org.example.com", 443, False),
        ("a.b.example.net", 443, True),
        ("example.net", 443, False),
        ("anexample.net", 443, False),
        ("db.example.com", 5432, True),
        ("db.example.com", 443, False),
        ("127.0.0.1", 6379, True),
        ("[::1]", 6379, True),
        ("localhost", 80, False),
    ],
)
def test_a_listed_name_allows_that_name_alone(host, port, allowed):
    assert is_listed(HOSTS, Destination.of(host, port)) is allowed


def test_only_loopback_entries_become_forwarded_ports():
    assert local_ports([*HOSTS, "127.0.0.1:8080"]) == [6379, 8080]


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "127.8.9.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1"),
        *("169.254.10.10", "100.64.0.1", "224.0.0.1", "255.255.255.255"),
        *("::1", "::", "fe80::1%eth0", "fd00::1", "fec0::1", "ff02::1"),
        *("::ffff:127.0.0.1", "::127.0.0.1", "64:ff9b::10.0.0.1", "2002:c0a8:101::1"),
    ],
)
def test_these_addresses_are_not_public(address):
    assert not is_public(address)


@pytest.mark.parametrize("address", ["93.184.215.14", "2606:2800::1", "64:ff9b::93.184.215.14"])
def test_these_addresses_are_public(address):
    assert is_public(address)


def test_hosts_are_read_from_addresses():
    text = 'index = "https://me:word@Mirror.example.org/simple" http://127.0.0.1:81/v1 ftp://no'
    assert hosts_in(text) == ["mirror.example.org", "localhost:81"]


@pytest.mark.parametrize(
    ("keys", "shared", "has_files", "mode"),
    [
        ({}, None, False, "public"),
        ({}, None, True, "listed"),
        ({"pass_env": ("TOKEN",)}, None, False, "listed"),
        ({}, NetworkMode.OPEN, True, "open"),
        ({"network": NetworkMode.LISTED}, NetworkMode.OPEN, False, "listed"),
    ],
)
def test_whoever_has_something_to_leak_gets_listed(keys, shared, has_files, mode):
    profile = Profile(kind=WorkerKind.CLAUDE, **keys)
    assert profile.network_under(Config(network=shared), has_files=has_files) == mode


@pytest.mark.parametrize(
    ("answer", "scope"),
    [
        ("yes, you may write there", Scope.CARD),
        ("Allow for this card", Scope.CARD),
        ("Go ahead!", Scope.CARD),
        ("Allow for this profile", Scope.PROFILE),
        *((each, None) for each in ("Deny", "", "no", "yes, but not there", "ok, only to read")),
        ("yes, you can't", None),
    ],
)
def test_only_a_plain_yes_opens_anything(answer, scope):
    assert scope_of(answer, ["write ~/notes"]) is scope


@pytest.mark.parametrize(
    ("answer", "asked", "opens"),
    [
        ("yes, you may read it", ["read ~/a"], True),
        ("yes, you may read it", ["write ~/a"], False),
        ("yes, you may write there", ["read ~/a", "write ~/b"], True),
        ("yes, you may write there", ["write ~/a", "connect example.org"], False),
        ("yes, you may connect", ["connect example.org"], True),
        ("yes, use them", ["write ~/a", "connect example.org"], True),
    ],
)
def test_a_yes_to_a_part_of_what_was_asked_opens_nothing(answer, asked, opens):
    assert (scope_of(answer, asked) is not None) == opens


def test_a_block_asks_for_what_it_lists_or_else_for_the_refusals_that_it_names():
    refused = ["write /srv/out", "connect example.org"]
    assert asked_for([], "May I use /srv/out?", refused) == ("write /srv/out",)
    assert asked_for(["Read ~/notes"], "May I use /srv/out?", refused) == ("read ~/notes",)
    assert asked_for([], "Which colour?", refused) == ()


@pytest.mark.parametrize("typed", ["read notes", "run /bin/sh", "connect *", "read /srv/../etc"])
def test_what_is_no_access_is_refused(typed):
    with pytest.raises(Refusal, match="`read PATH`"):
        Access.read(typed)
