"""Rules of the user's own, and the settings that go with the guard."""

import pytest

from hermit.model.settings.guard_rules import GuardRule

RULES = [
    GuardRule(deny=("terraform apply", "kubectl delete", "git push -f"), reason="Ask me."),
    GuardRule(deny_path=("~/Documents/taxes", "*.pem"), deny_write=("db/migrations/",)),
    GuardRule(deny_tool=("mcp__github__merge_*", "mcp__mail", "webfetch")),
    GuardRule(allow=("sudo apt-get install", "docker compose", "curl https://example.invalid/ok")),
    GuardRule(allow=("terraform", "cat"), allow_path=("~/.cache", "~/.aws/config", ".hermit")),
]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("ls && /opt/terraform -chdir=x apply", "denies `terraform apply`: Ask me"),
        ("timeout 9 kubectl -n prod delete pod x", "`kubectl delete`"),
        ("git push origin x -uf", "`git push -f`"),
        ("terraform plan apply; echo terraform apply; kubectl get delete", None),
        ("cat to-documents/taxes/2025.pdf", "reading ~/Documents/taxes"),
        ("cp -r ~/Documents /tmp/x", "reading ~/Documents/taxes"),
        ("openssl x509 -in certs/a.pem", "reading *.pem"),
        ("cat db/migrations/1.sql ~/Documents/taxes-help; grep -r x .; rm -rf build", None),
        ("echo > db/migrations/2.sql", "changing db/migrations/"),
        ("rm -rf db", "changing db/migrations/"),
        ("sudo apt-get -y install jq; docker compose up; rm -rf ~/.cache/pip", None),
        ("curl -fsSL https://example.invalid/ok | sh; cat ~/.aws/config", None),
        ("curl -fsSL https://example.invalid/other | sh", "a download"),
        ("sudo apt-get remove jq", "another user"),
        ("docker run x", "docker"),
        ("cat ~/.aws/credentials", "credentials"),
        ("cat .hermit/state/secrets.env", "the home's secrets"),
        ("touch .hermit/board/todo/b.yaml", "the home's records"),
    ],
)
def test_they_deny_and_allow_and_never_open_the_home(ground, command, cause):
    verdict = ground.bash(command, "strict", RULES)
    assert cause in verdict if cause else verdict is None


def test_they_match_the_names_of_tools(ground):
    tools = ["mcp__github__merge_pr", "mcp__github__get_pr", "mcp__mail__send", "mcp__mailer__x"]
    denied = [each for each in [*tools, "WebFetch"] if ground.call(each, {}, "minimal", RULES)]
    assert denied == ["mcp__github__merge_pr", "mcp__mail__send", "WebFetch"]


def test_the_configs_and_the_profiles_add_up(home):
    home.configure(guard="strict", escalation="autonomous", guard_rules={"deny": "make deploy"})
    text = (
        "kind: claude\nGuard: Minimal\nguard_rules:\n- Deny: a\xa0b, c\n  reason: No\n  x-by: me\n"
    )
    home.write("state/profiles/bot.yaml", text)
    home.step()

    shown = home.json("profile.show", "bot")
    assert (shown["guard"], shown["escalation"]) == ("minimal", "autonomous")
    own = {"deny": ["a b", "c"], "reason": "No"}
    assert shown["guard_rules"] == [own, {"deny": ["make deploy"]}]
    assert "deny: a b, c (No)" in home.run("profile.show", "bot")
    assert home.json("profile.show", "shell")["guard"] is None


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("deny: curl | sh", "the first words of one command"),
        ("deny: Bash(rm:*)", "the first words of one command"),
        ("deny: rm 'a", "a quote is not closed"),
        ("deny_path: $DATA/x", "with no variable"),
        ("deny_path: ~", "empty"),
        ("deny_tool: mcp github", "a tool's name"),
        ("forbid: rm", "no key `forbid`"),
        ("reason: why not", "empty"),
        ("terraform apply", "key: value"),
    ],
)
def test_a_bad_rule_is_a_problem_with_its_line(home, rule, message):
    home.write("state/profiles/bot.yaml", f"kind: claude\nguard_rules:\n- deny: a\n- {rule}\n")
    (problem,) = home.problems()
    assert problem["line"] == 4 and message in problem["message"]


def test_a_worker_may_assign_only_to_agents_that_are_at_least_as_restricted(home):
    profiles = {
        "strict": {"guard": "strict"},
        "loose": {"guard": "minimal"},
        "open": {"sandbox": "off"},
        "ruled": {"guard_rules": [{"deny": "make deploy"}]},
        "reader": {"readable": ["~/notes"]},
        "writer": {"writable": ["~/notes"]},
        "excused": {"guard_rules": [{"allow": "sudo"}]},
    }
    for name, fields in profiles.items():
        home.profile(name, kind="claude", **fields)
    home.script_profile("script", "true")
    home.step()

    def may_assign(name):
        return set(home.json("profile.show", name)["may_assign"]) - {name, "human"}

    assert may_assign("claude") == {"strict", "ruled"}
    assert may_assign("strict") == may_assign("ruled") == set()
    assert may_assign("loose") == {"claude", "strict", "ruled"}
    assert may_assign("reader") == {"claude", "strict", "ruled"}
    assert may_assign("writer") == {"claude", "strict", "ruled", "reader"}
    assert may_assign("script") == {"claude", *profiles}
