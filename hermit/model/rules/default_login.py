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
    AgentName.CLAUDE: r"ANTHROPIC_\w+|CLAUDE_CONFIG_DIR"
    r"|CLAUDE_CODE_(OAUTH_TOKEN|USE_\w+|SKIP_\w+_AUTH|CLIENT_\w+|MAX_CONTEXT_TOKENS)",
    AgentName.CODEX: r"CODEX_\w+|OPENAI_BASE_URL",
    AgentName.GEMINI: r"(GEMINI|GOOGLE)_\w+",
    AgentName.QWEN: r"OPENAI_\w+",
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
    return bool(profile.command) or any(x in payers or re.fullmatch(chooses, x) for x in names)


def _is_of_agent(name: str, profile: Profile) -> bool:
    agent = profile.agent_name
    return name in PAYERS_BY_USE.get(agent, {}) or bool(re.fullmatch(_OF_AN_AGENT[agent], name))


def _with_login_of(source: Profile, profile: Profile) -> Profile:
    clouds = (_OF_A_CLOUD[name] for name in (*source.env, *source.pass_env) if name in _OF_A_CLOUD)
    others = re.compile("|".join((_OF_THE_CONNECTION, *clouds)))
    # Codex is told of a gateway, and of the variables with its keys, on its command line.
    in_command = set(re.findall(r"\w+", " ".join(source.command)))

    def is_login(name: str) -> bool:
        return _is_of_agent(name, source) or bool(others.fullmatch(name)) or name in in_command

    if source.prices and not profile.prices:  # that provider has models of its own
        profile = replace(profile, model=source.model, prices=source.prices)
    return replace(
        profile,
        command=source.command,
        env={name: value for name, value in source.env.items() if is_login(name)} | profile.env,
        pass_env=tuple(dict.fromkeys((*filter(is_login, source.pass_env), *profile.pass_env))),
    )
