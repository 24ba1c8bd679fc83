"""The adapter for Claude Code."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from hermit.agents.base import Account, AgentAdapter, Billing, Env, RunCli
from hermit.agents.claude import aws_login, clouds, command_line, gateway, settings_login
from hermit.agents.claude.stream import ClaudeStream, replies_since
from hermit.agents.cli_folder import CliFolder
from hermit.agents.stream import AgentStream, StreamContext
from hermit.model.fields.field_types import Json
from hermit.model.money.prices import Rate, plain_name
from hermit.model.money.usage import Usage
from hermit.model.sessions.launch import Launch
from hermit.model.sessions.session import Session
from hermit.model.settings.profile import Profile
from hermit.model.settings.sandbox import PathRules
from hermit.model.text import one_line

SUBSCRIPTION_TOKEN = "CLAUDE_CODE_OAUTH_TOKEN"
_ALIASES = ("default", "best", "fable", "opus", "opusplan", "sonnet", "haiku")
_STARTER_SETTINGS = """\
model: sonnet
thinking_tokens: 10000
compact_at: 65
# It uses Claude Code's own login. To use a key from state/secrets.env instead:
# pass_env: [ANTHROPIC_API_KEY]
# To let it use your own Claude Code set-up:
# inherit: [skills, subagents, mcp_servers]
"""


class ClaudeAdapter(AgentAdapter):
    """Drives `claude -p`. `AgentAdapter` says what each attribute and method is for."""

    title = "Claude Code"
    program = command_line.PROGRAM
    npm_package = "@anthropic-ai/claude-code"
    login_command = "claude auth login"
    cheap_model = "haiku"
    api_hosts = ("api.anthropic.com", "platform.claude.com", "console.anthropic.com", "claude.ai")
    inherited_variables = (
        *("CLAUDE_CONFIG_DIR", "DISABLE_TELEMETRY", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"),
    )
    own_variables = gateway.CERTIFICATE_VARIABLES
    flat_plans = ("pro", "max", "team")  # an Enterprise seat may be billed by the token
    token_variable = SUBSCRIPTION_TOKEN
    resume_arguments = attach_arguments = ("--resume",)
    remote_arguments = ("--remote-control",)
    limits_tools = loads_skills = True
    system_prompt_flag = "--append-system-prompt-file"
    background_hint = "start it as `COMMAND > LOG 2>&1 &`, with the log outside your directory"
    description = "Claude Code. It can run commands, edit files, search the web and delegate."
    starter_settings = _STARTER_SETTINGS
    project_files = "the workspace's .claude/, and each CLAUDE.md in or above it"
    container_login = (
        f"Add the token to state/secrets.env as {SUBSCRIPTION_TOKEN}=..., and run",
        "`hermit docker.setup` again. Or pass on an ANTHROPIC_API_KEY from that file.",
    )

    def command_line(
        self, profile: Profile, model: str | None, env: Env, folder: Path
    ) -> tuple[list[str], dict[str, str]]:
        assert model
        env = {**self.added_variables(profile), **env}
        env |= aws_login.session_variables(profile, env, folder)
        socket = Path(env["HERMIT_SOCKET"])
        return command_line.command_line(profile, model, env, folder, socket), env

    def fit_to_workspace(self, folder: Path, directory: Path) -> None:
        command_line.spare_project_skills(folder, directory)

    def added_variables(self, profile: Profile) -> dict[str, str]:
        return command_line.variables(profile)

    def skills_arguments(self, plugin: Path) -> list[str]:
        return ["--plugin-dir", str(plugin)]

    def mcp_servers(self, profile: Profile, env: Env) -> Json:
        return command_line.mcp_servers(profile, env)

    def warnings(self, name: str, profile: Profile) -> Iterable[tuple[str, str]]:
        passed = {each: os.environ.get(each, "set") for each in profile.pass_env}
        env = {"HOME": str(Path.home()), **passed, **profile.env}
        return () if profile.cluster else aws_login.warnings(name, profile, env)

    def stream(self, context: StreamContext) -> AgentStream:
        return ClaudeStream(context)

    def list_prices(self, model: str | None) -> dict[str, tuple[Rate, ...]]:
        from hermit.agents.price_list import list_prices  # slow to import

        return list_prices("anthropic")

    def knows_price(self, model: str | None, env: Env) -> bool:
        alias = (model or "").partition("[")[0]
        named = env.get(f"ANTHROPIC_DEFAULT_{alias.upper()}_MODEL", alias)
        return named in _ALIASES or bool(re.match(r"claude-([a-z]+-)?\d", plain_name(named)))

    def usage_since(
        self, since: datetime, session: Session, env: Env, context: StreamContext
    ) -> tuple[Usage, ...]:
        stream = ClaudeStream(context)
        for line in replies_since(self.own_folder(env).files_of(session.conversation), since):
            stream.feed(line)
        # The transcript does not say who paid, so that is taken to be as it last was.
        in_plan = bool(session.usage) and session.usage[-1].in_plan
        return tuple(replace(each, in_plan=in_plan) for each in stream.usage)

    def own_folder(self, env: Env) -> CliFolder:
        return command_line.own_folder(env)

    def has_ever_run(self, env: Env) -> bool:
        return super().has_ever_run(env) or Path(env.get("HOME", "/"), ".claude.json").exists()

    def plan_in(self, login: Json) -> str | None:
        subscription = login.get("claudeAiOauth")
        return subscription and str(subscription["subscriptionType"] or "")

    def ask_account(self, run: RunCli, stored_plan: str | None) -> Account:
        # Workers run without the user's own settings, where an `apiKeyHelper` may be.
        _, output, _ = run(["--setting-sources", "project", "auth", "status", "--json"])
        status = json.loads(output)
        if not status["loggedIn"]:
            return Account(billing=Billing.NO_LOGIN)
        owner = f" of {one_line(str(status['email']), 100)}" if status.get("email") else ""
        if status["authMethod"] == "claude.ai":
            plan = status.get("subscriptionType")
            name = one_line(f"Claude {plan or ''}".strip(), 40).title()
            payer = f"the {name} subscription{owner}"
            if status.get("apiKeySource"):
                payer += ", or the API key that is stored beside it"
                return Account(billing=Billing.OTHER_PLAN, payer=payer)
            return self.account_on(plan, payer)
        if status["authMethod"] in ("api_key", "api_key_helper", "third_party"):
            payer = f"the API account{owner} that Claude Code is logged in to"
            return Account(billing=Billing.BY_USE, payer=payer)
        cause = "its kind of login is not one that Hermit knows"
        return Account(billing=Billing.UNKNOWN, payer=cause)

    def key_files(self, env: Env) -> list[Path]:
        return [*clouds.google_login(env), *gateway.client_key(env), *aws_login.relay_files(env)]

    def login_secrets(self, env: Env) -> Iterable[str]:
        return [*aws_login.stored_secrets(env), *clouds.google_secrets(env), *gateway.secrets(env)]

    def login_problems(self, env: Env) -> Iterable[tuple[str, str]]:
        return [*gateway.certificate_problems(env), *settings_login.unread_login(env)]

    def cloud_keys(self, env: Env) -> Json | None:
        return aws_login.fetch_keys(env) if aws_login.is_relayed(env) else None

    def cloud_hosts(self, env: Env) -> Iterable[str]:
        return clouds.hosts(env)

    def linked_paths(self, profile: Profile, env: Env) -> list[Path]:
        return self.key_files(env)

    def path_rules(self, env: Env, folder: Path) -> PathRules:
        return command_line.account_rules(env, folder) + aws_login.path_rules(env)

    def confined_by_itself(self, launch: Launch, rules: PathRules) -> Launch:
        command_line.confine(Path(launch.brief).parent, rules, launch.workspace, launch.socket)
        return launch

    def deny_rules(self, env: Env) -> list[str]:
        return command_line.deny_rules(env)

    def prepare_node(self, folder: Path, directory: str, deny_rules: Sequence[str]) -> list[str]:
        aws_login.refuse_on_node(folder)
        command_line.deny_also(folder, deny_rules)
        return []

    def facts(self, profile: Profile, env: Env) -> Json:
        folders = command_line.inherited_folders(profile, env)
        return {
            "tools": command_line.tools(profile),
            "name_only_skills": list(profile.name_only_skills),
            "permission_mode": profile.permission_mode,
            "mcp_servers": sorted(self.mcp_servers(profile, env)),
            "inherited": [str(path) for folder in folders for path in sorted(folder.iterdir())],
            "deny": self.deny_rules(env),
            "thinking_tokens": profile.thinking_tokens,
            "compact_at": profile.compact_at,
        }

    def fact_rows(self, facts: Json) -> list[tuple[str, str | None]]:
        return [
            ("thinking", f"{facts['thinking_tokens']:,} tokens, if the model takes a budget"),
            ("compacts at", f"{facts['compact_at']}%"),
            ("tools", ", ".join(facts["tools"]) or "none"),
            ("by name only", ", ".join(facts["name_only_skills"]) or None),
            ("permissions", facts["permission_mode"]),
        ]


ADAPTER = ClaudeAdapter()
