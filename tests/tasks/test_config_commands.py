"""config.get, set, unset and list, and the reference."""

import pytest

from hermit.actions import settings
from hermit.actions.commands import as_operator
from hermit.model.cards.card import Card
from hermit.model.fields.dotted_keys import find_setting, settings_of
from hermit.model.schedules.routine import Routine
from hermit.model.schedules.watch import Watch
from hermit.model.settings.config import Config
from hermit.model.settings.profile import Profile
from hermit.store.home import Home
from hermit.store.yaml.reading import read_values
from hermit.store.yaml.settings_text import read_value, with_setting
from hermit.store.yaml.tree import load
from hermit.views.settings_view import as_written, format_setting
from tests.support.rig import CHECKOUT, TempHome, run_here

BLOCK = (
    "budget:  # money\n    # a day\n    daily_usd: 5  # low\n    action: alert\n\n# next\nx-a: 1\n"
)


def changed(data, key, typed, record=Config):
    setting = find_setting(record, key)
    return with_setting(data, setting, read_value(setting, typed))


@pytest.mark.parametrize(
    ("before", "key", "typed", "after"),
    [
        ("", "budget.daily_usd", "$10", "budget: {daily_usd: 10}\n"),
        (BLOCK, "budget.daily_usd", "7.5", BLOCK.replace(": 5", ": 7.5")),
        (BLOCK, "budget.weekly_usd", "9", BLOCK.replace("alert\n", "alert\n    weekly_usd: 9\n")),
        (BLOCK, "budget.action", None, BLOCK.replace("    action: alert\n", "")),
        (BLOCK, "budget.weekly_usd", None, BLOCK),
        ("Budget:\n  Action: alert", "BUDGET.action", "Pause", "Budget:\n  Action: pause"),
        ("budget:\n  action: alert # why\n", "budget.action", "", "# why\n"),
        ("sync: {trust: no} # mine\n", "sync.trust", "yes", "sync: {trust: true} # mine\n"),
        ("sync:\nx-a: 1\n", "sync.trust", "yes", "sync: {trust: true}\nx-a: 1\n"),
        ("# settle: 10s\n\n# end\n", "settle", "90s", "# settle: 10s\nsettle: 90s\n\n# end\n"),
        ('{\n "sync": {\n  "trust": false\n }\n}', "sync.trust", "on", None),
        ("", "verify", "pytest -k 'a: b' #1", "verify: \"pytest -k 'a: b' #1\"\n"),
        ("", "copy", "[.env, a]", "copy: [.env, a]\n"),
    ],
)
@pytest.mark.parametrize(("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-16")])
def test_only_the_key_changes(before, key, typed, after, newline, encoding):
    after = before.replace("false", "true") if after is None else after
    if "\n" in before:
        before, after = (each.replace("\n", newline) for each in (before, after))
    assert changed(before.encode(encoding), key, typed) == after.encode(encoding)


@pytest.mark.parametrize(
    ("key", "typed", "expected"),
    [
        ("env.http_proxy", "b", {"HTTP_PROXY": "a", "http_proxy": "b"}),
        ("env.HTTP_PROXY", "no", {"HTTP_PROXY": "no"}),
        ("env.http_proxy", None, {"HTTP_PROXY": "a"}),
        ("pass_env", "A, B", ("A", "B")),
        ("tools", "Read,Bash(cut -d,:*)", ("Read", "Bash(cut -d,:*)")),
        ("tools", "Bash(git commit: x),Read", ("Bash(git commit: x)", "Read")),
        ("inherit", "[]", ()),
        ("command", "npx 'a b,c'", ("npx", "a b,c")),
        ("instructions", "one\n  two: #3\n", "one\n  two: #3\n"),
    ],
)
def test_a_value_is_read_back_as_it_was_meant(key, typed, expected):
    new = changed(b"kind: claude\nenv:\n  HTTP_PROXY: a  # office\n", key, typed, Profile)
    assert read_values(Profile, load(new), None)[key.split(".")[0]] == expected
    assert b"# office" in new


@pytest.mark.parametrize("record", [Config, Profile])
def test_every_default_can_be_set_as_it_is_shown(record):
    for setting in (each for each in settings_of(record) if each.default is not None):
        new = changed(
            b"", setting.name, format_setting(as_written(setting, setting.default)), record
        )
        assert setting.value_in(read_values(record, load(new), None)) == setting.default


def test_a_change_is_one_commit_and_unsetting_gives_the_file_back(user):
    home = TempHome.hatch(user / "home")
    config = home.root / "state/config.yaml"
    before = config.read_bytes()

    assert "is now 10" in home.run("config.set", "budget.daily_usd", "10")
    assert "is already 10" in home.run("config.set", "budget.daily_usd", "10")
    assert home.run("config.get", "budget.daily_usd") == "10\n"
    assert home.subjects()[1:] == ["state/config.yaml: edited, set budget.daily_usd"]
    assert home.git("show", "--format=", "--numstat") == "1\t0\tstate/config.yaml"
    assert "budget.daily_usd: 10 (default: 25)\n    For a day" in home.run("config.list")

    assert home.json("config.unset", "budget.daily_usd")["value"] == 25
    assert config.read_bytes() == before
    assert home.attempt("config.get", "timezone")[:2] == (0, "")
    home.assert_sound()


def test_a_profiles_keys(home):
    home.profile("bot", kind="claude", env={"MY_TOKEN": "made-up-value"})
    (home.root / "state/profiles/bot.yaml").rename(home.root / "state/profiles/Bot.yml")
    home.run("config.set", "mcp_servers.Docs.args", "[a, b]", "--profile", "BOT")
    home.run("config.set", "compact_at", "50", "--profile", "bot")

    rows = {row["key"]: row for row in home.json("config.list", "--profile", "bot")}
    assert rows["mcp_servers"]["value"] == {"Docs": {"args": ["a", "b"]}}
    assert (rows["compact_at"]["value"], rows["compact_at"]["default"]) == (50, 65)
    assert rows["env"]["value"] == {"MY_TOKEN": "[redacted]"}
    assert home.subjects()[-3] == "state/profiles/Bot.yml: created"
    home.assert_sound()


def test_what_is_bad_is_refused_with_nothing_changed(home):
    commits, profile = home.subjects(), ("--profile", "claude")
    for arguments, said in {
        ("budget.daily_usd", "-5"): "budget.daily_usd: -5.0 is less than the minimum of 0",
        ("budget.daily_usd", "--value=-15"): "less than the minimum",
        ("budget.dayly_usd", "5"): "did you mean budget.daily_usd?",
        ("budget", "5"): "must be `key: value` lines",
        ("budget", "{dayly: 5}"): "`dayly` is not a key",
        ("settle.x", "5"): "is not a key",
        ("timezone", "Mars/Olympus"): "must be a time zone",
        ("max_workers", "9" * 200_000): "longer than",
        ("model", "x", "--profile", "claud"): "did you mean claude?",
        ("model", "x", "--profile", "../config"): "there is no profile",
        ("kind", "", *profile): "`kind:` is missing",
        ("kind", "command", *profile): "needs `command",
        ("env.KEY", "sk-ant-api03-madeupmadeupmadeup", *profile): "holds a secret",
    }.items():
        assert said in home.refusal("config.set", *arguments)
    assert home.subjects() == commits
    home.assert_sound()


def test_a_broken_config_is_named_and_can_be_mended(home):
    home.write("state/config.yaml", "# mine\nmax_workers: many\n")
    assert "state/config.yaml:2: `max_workers`" in home.refusal("config.set", "settle", "1s")
    assert "last good version" in home.attempt("config.get", "max_workers").err
    home.run("config.set", "max_workers", "2")
    assert (home.root / "state/config.yaml").read_text() == "# mine\nmax_workers: 2\n"


def test_the_new_text_can_be_had_without_writing_it(home):
    commits = home.subjects()
    done = as_operator(Home.at(home.root), lambda draft: settings.rewrite(draft, "guard", "strict"))
    assert done.new == done.old + b"guard: strict\n"
    assert (home.root / done.path).read_bytes() == done.old
    assert home.subjects() == commits


def test_the_reference_is_current_and_has_every_key():
    page = (CHECKOUT / "docs/reference/keys.md").read_text()
    assert run_here("config.reference").out == page, "run `./inv generate`"
    for record in (Config, Profile, Card, Routine, Watch):
        assert [each.name for each in settings_of(record) if f"| `{each.name}` |" not in page] == []
    assert "| `mcp_servers.NAME.url` |" in page
