import pytest

from hermit.model.money.prices import StatedPrices
from hermit.model.rules.default_login import with_default_logins
from hermit.model.settings.profile import Profile, WorkerKind

FOR_THE_WORK = {"DATABASE_URL": "x", "AWS_PROFILE": "production"}
GATEWAY = {"ANTHROPIC_BASE_URL": "https://gateway.test"}


def claude(**keys):
    return Profile(kind=WorkerKind.CLAUDE, **keys)


def completed(default, own, **others):
    profiles = {"default": default, "own": own} | others
    return (profiles | with_default_logins(profiles, "default"))["own"]


@pytest.mark.parametrize(
    ("env", "passed"),
    [
        ({}, ("ANTHROPIC_API_KEY",)),
        ({}, ("CLAUDE_CODE_OAUTH_TOKEN", "https_proxy")),
        (GATEWAY | {"CLAUDE_CODE_CLIENT_KEY": "/k"}, ("ANTHROPIC_CUSTOM_HEADERS",)),
        ({"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_PROFILE": "work"}, ("AWS_BEARER_TOKEN_BEDROCK",)),
        ({"CLAUDE_CODE_USE_VERTEX": "1", "CLOUD_ML_REGION": "global"}, ()),
    ],
)
def test_it_takes_over_the_login_and_nothing_else(env, passed):
    default = claude(env=FOR_THE_WORK | env, pass_env=(*passed, "GITHUB_TOKEN"), model="opus")
    own = claude(default_login=True, env={"A": "b"}, pass_env=("C",), model="sonnet")
    got = completed(default, own)
    assert (got.env, got.pass_env, got.model) == (env | {"A": "b"}, (*passed, "C"), "sonnet")


@pytest.mark.parametrize(
    "keys",
    [
        {"default_login": False},
        {"env": GATEWAY},
        {"pass_env": ("ANTHROPIC_AUTH_TOKEN",)},
        {"command": ("other",)},
        {"env": {"NODE_TLS_REJECT_UNAUTHORIZED": "0"}},
    ],
)
def test_a_profile_with_a_login_of_its_own_gets_no_key(keys):
    own = claude(**{"default_login": True} | keys)
    assert completed(claude(pass_env=("ANTHROPIC_API_KEY",)), own) == own


def test_a_provider_with_its_own_prices_brings_its_model():
    free = StatedPrices(input=0, output=0)
    default = claude(env=GATEWAY, model="local", prices=free)
    got = completed(default, claude(default_login=True, model="sonnet"))
    assert (got.model, got.prices) == ("local", free)


def test_each_agent_takes_the_login_of_its_own_kind():
    command = ("codex", "-c", 'model_providers.g={env_key="GATEWAY_KEY"}')
    codex = Profile(kind=WorkerKind.CODEX, command=command, pass_env=("GATEWAY_KEY", "OTHER"))
    got = completed(codex, Profile(kind=WorkerKind.CODEX, default_login=True))
    assert (got.command, got.pass_env) == (command, ("GATEWAY_KEY",))
    own, named = claude(default_login=True), claude(pass_env=("ANTHROPIC_API_KEY",))
    assert completed(codex, own) == own
    assert completed(codex, own, claude=named).pass_env == named.pass_env
    assert completed(own, own, claude=named).pass_env == named.pass_env


def test_what_only_looks_like_a_part_of_the_login_stays_behind():
    server = ("-c", 'mcp_servers.db={command="pg", env_vars=["PGPASSWORD"]}')
    gateway = ("-c", 'model_provider="g"')
    command = ("codex", *server, *gateway)
    codex = Profile(kind=WorkerKind.CODEX, command=command, pass_env=("PGPASSWORD",))
    got = completed(codex, Profile(kind=WorkerKind.CODEX, default_login=True))
    assert (got.command, got.pass_env) == (("codex", *gateway), ())

    default = claude(
        command=("claude", "--mcp-config", "a.json", "b.json", "--verbose"),
        env={"CLAUDE_CODE_USE_BEDROCK": "0"},
        pass_env=("AWS_SECRET_ACCESS_KEY", "ANTHROPIC_ADMIN_KEY"),
    )
    got = completed(default, claude(default_login=True))
    assert (got.command, got.pass_env) == (("claude", "--verbose"), ())
