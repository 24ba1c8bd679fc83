"""Gives a profile with `default_login` the settings with which the default profile logs in.

Only those are passed on. The variables that the default profile has for its work, such as a
database's password, stay with it.
"""

import re
from collections.abc import Mapping
from dataclasses import replace

from hermit.model.money.subscription import PAYERS_BY_USE
from hermit.model.settings.agents import AgentName
from hermit.model.settings.profile import Profile

# The variables that say who an agent's CLI is, and which provider it asks for which models.
_OF_AN_AGENT: dict[AgentName | None, str] = {
    AgentName.CLAUDE: r"ANTHROPIC_(?!ADMIN)\w+|CLAUDE_CONFIG_DIR"
    r"|CLAUDE_CODE_(OAUTH_TOKEN|USE_\w+|SKIP_\w+_AUTH|CLIENT_\w+|MAX_CONTEXT_TOKENS)",
    AgentName.CODEX: r"CODEX_\w+|OPENAI_BASE_URL",
    AgentName.GEMINI: r"GEMINI_\w+"
    r"|GOOGLE_(API_KEY|APPLICATION_CREDENTIALS|(GEMINI|GENAI|VERTEX|CLOUD)_\w+)",
    AgentName.QWEN: r"OPENAI_(?!ADMIN)\w+",
    AgentName.OPENCODE: r"OPENCODE_\w+",
}
_GOOGLE = (
    r"CLOUD_ML_REGION|VERTEX_REGION_\w+|GCLOUD_PROJECT|CLOUDSDK_CONFIG"
    r"|GOOGLE_(APPLICATION_CREDENTIALS|CLOUD_\w+)"
)
# A cloud's own variables are a part of the login only along with the one that chooses that cloud.
_OF_A_CLOUD = {
    **{f"CLAUDE_CODE_USE_{each}": r"AWS_\w+" for each in ("BEDROCK", "MANTLE", "ANTHROPIC_AWS")},
    "CLAUDE_CODE_USE_VERTEX": _GOOGLE,
    "CLAUDE_CODE_USE_FOUNDRY": r"AZURE_\w+",
}
_OF_THE_CONNECTION = (
    r"(?i:(https?|all|no)_proxy)|NODE_EXTRA_CA_CERTS|SSL_CERT_(FILE|DIR)"
    r"|DISABLE_TELEMETRY|CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"
)
_OFF = ("", "0", "false", "no", "off")
_MCP_SERVER = re.compile(r"(?:--config=|-c=?)?\s*mcp_servers\b|--mcp-config")


def with_default_logins(profiles: Mapping[str, Profile], default: str) -> dict[str, Profile]:
    """Return the profiles that have `default_login`, each with the login that it takes over.

    That is the default profile's if it runs the same agent, and otherwise that of the profile
    which is named after the agent. A profile that chooses a login of its own keeps that.
    """
    completed = {}
    for name, profile in profiles.items():
        if profile.default_login and profile.agent_name and not _has_own_login(profile):
            for source in map(profiles.get, (default, str(profile.agent_name))):
                if source and source.agent_name is profile.agent_name and not _borrows(source):
                    completed[name] = _with_login_of(source, profile)
                    break
    return completed


def _borrows(profile: Profile) -> bool:
    return profile.default_login and not _has_own_login(profile)


def _has_own_login(profile: Profile) -> bool:
    """Return whether a profile names its own key, token, provider or program.

    Another profile's key must not be sent to such a provider, or given to such a program.
    """
    chooses = r"\w+_(BASE_URL|OAUTH_TOKEN|CONFIG_DIR|CONFIG_CONTENT)|CLAUDE_CODE_USE_\w+|CODEX_HOME"
    payers = PAYERS_BY_USE.get(profile.agent_name, {})
    names = (each for each in (*profile.env, *profile.pass_env) if _is_of_agent(each, profile))
    # With that, the profile's own proxy could read the key.
    trusts_anyone = "NODE_TLS_REJECT_UNAUTHORIZED" in profile.env
    return (
        bool(profile.command)
        or trusts_anyone
        or any(x in payers or re.fullmatch(chooses, x) for x in names)
    )


def _is_of_agent(name: str, profile: Profile) -> bool:
    agent = profile.agent_name
    return name in PAYERS_BY_USE.get(agent, {}) or bool(re.fullmatch(_OF_AN_AGENT[agent], name))


def _with_login_of(source: Profile, profile: Profile) -> Profile:
    switched_on = (name for name, value in source.env.items() if value.lower() not in _OFF)
    clouds = (_OF_A_CLOUD[name] for name in (*switched_on, *source.pass_env) if name in _OF_A_CLOUD)
    command = _without_servers(source.command)
    others = re.compile("|".join((_OF_THE_CONNECTION, *clouds)))
    # Codex is told of a gateway, and of the variables with its keys, on its command line.
    in_command = set(re.findall(r"\w+", " ".join(command)))

    def is_login(name: str) -> bool:
        return _is_of_agent(name, source) or bool(others.fullmatch(name)) or name in in_command

    if source.prices and not profile.prices:  # that provider has models of its own
        profile = replace(profile, model=source.model, prices=source.prices)
    return replace(
        profile,
        command=command,
        env={name: value for name, value in source.env.items() if is_login(name)} | profile.env,
        pass_env=tuple(dict.fromkeys((*filter(is_login, source.pass_env), *profile.pass_env))),
    )


def _without_servers(command: tuple[str, ...]) -> tuple[str, ...]:
    """Return a command line without the options that add MCP servers, which are for its work."""
    kept: list[str] = []
    is_a_servers_file = False
    for word in command:
        if _MCP_SERVER.match(word):
            kept = kept[:-1] if kept[-1:] in (["-c"], ["--config"]) else kept
            is_a_servers_file = word == "--mcp-config"
        elif word.startswith("-") or not is_a_servers_file:
            kept.append(word)
            is_a_servers_file = False
    return tuple(kept)
