"""The hosts that `network: listed` always allows: providers, registries and MCP servers."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from hermit.model.network import hosts_in
from hermit.model.profile import Profile, WorkerKind
from hermit.workers import claude, codex
from hermit.workers.user_places import package_settings

_PROVIDERS = {
    WorkerKind.CLAUDE: (
        "api.anthropic.com",
        "platform.claude.com",
        "console.anthropic.com",
        "claude.ai",
    ),
    WorkerKind.CODEX: ("api.openai.com", "auth.openai.com", "chatgpt.com"),
}
# By the variable that chooses it, a cloud's hosts. `{}` is the region.
_CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": (
        *("bedrock-runtime.{}.amazonaws.com", "bedrock.{}.amazonaws.com"),
        *("sts.{}.amazonaws.com", "sts.amazonaws.com", "portal.sso.{}.amazonaws.com"),
    ),
    "CLAUDE_CODE_USE_VERTEX": (
        *("{}-aiplatform.googleapis.com", "aiplatform.googleapis.com", "oauth2.googleapis.com"),
    ),
    "CLAUDE_CODE_USE_FOUNDRY": ("{}.services.ai.azure.com", "login.microsoftonline.com"),
}
_REGIONS = ("AWS_REGION", "AWS_DEFAULT_REGION", "CLOUD_ML_REGION", "ANTHROPIC_FOUNDRY_RESOURCE")
REGISTRIES = (
    *("pypi.org", "files.pythonhosted.org", "releases.astral.sh"),
    *("conda.anaconda.org", "repo.anaconda.com"),
    *("registry.npmjs.org", "registry.yarnpkg.com", "repo.yarnpkg.com", "npm.jsr.io", "nodejs.org"),
    *("crates.io", "index.crates.io", "static.crates.io", "static.rust-lang.org"),
    *("proxy.golang.org", "sum.golang.org", "rubygems.org", "index.rubygems.org"),
    *("repo.maven.apache.org", "repo1.maven.org", "plugins.gradle.org", "services.gradle.org"),
    *(
        "plugins-artifacts.gradle.org",
        "api.nuget.org",
        "repo.packagist.org",
        "repo.hex.pm",
        "pub.dev",
    ),
)
# A worker works without these, so it is not told that they were refused.
TELEMETRY = ("statsig.anthropic.com", "*.datadoghq.com", "*.sentry.io", "ab.chatgpt.com")
_NAMES_A_HOST = re.compile(
    r"BASE_URL|API_BASE|ENDPOINT|URL_OVERRIDE|INDEX|REGISTRY|FIND_LINKS|MIRROR|GOPROXY",
    re.IGNORECASE,
)
_SOURCE_LINE = re.compile(
    r"index|registry|find-links|source|repo\b|url\b|https?://\S+[\"',\s]*$", re.I
)
_PROJECT_SETTINGS = (
    *(".npmrc", ".yarnrc", ".yarnrc.yml", "uv.toml", "uv.lock", "poetry.lock", "requirements.txt"),
    *(".cargo/config.toml", ".pre-commit-config.yaml", ".gitmodules"),
)
_PROJECT_SOURCE = re.compile(
    r"(?:registry\w*|index(?:-url)?|find-links|repo|url)\W+(?:sparse\+)?(https?://\S+)", re.I
)


def hosts_for(profile: Profile, runs: WorkerKind, env: Mapping[str, str]) -> set[str]:
    """Return the hosts that a session needs whatever its card. `runs` is the kind that starts."""
    hosts = {*REGISTRIES, *_PROVIDERS.get(runs, ())}
    regions = [env[name] for name in _REGIONS if name in env] or ["us-east-1", "us-east5"]
    for variable, patterns in _CLOUDS.items():
        hosts.update(p.format(region) for p in patterns for region in regions if env.get(variable))
    texts = [value for name, value in env.items() if _NAMES_A_HOST.search(name)]
    if runs.is_agent:
        cli = claude if runs is WorkerKind.CLAUDE else codex
        servers = json.dumps(cli.mcp_servers(profile, env), default=str)
        texts += [
            *profile.command,
            re.sub(r"\$\{(\w+)\}", lambda name: env.get(name[1], ""), servers),
        ]
    texts += (line for line in _lines(package_settings(env)) if _SOURCE_LINE.search(line))
    return hosts | {host for text in texts for host in hosts_in(text)}


def hosts_of_project(checkout: Path) -> set[str]:
    """Return the registries and hook repositories that the user's own checkout names.

    A worktree's files are never read for this, or a worker could add hosts for its next session.
    """
    lines = _lines(checkout / name for name in _PROJECT_SETTINGS)
    sources = {source for line in lines for source in _PROJECT_SOURCE.findall(line)}
    return {
        host for source in sources for host in hosts_in(source) if not host.startswith("localhost")
    }


def _lines(files: Iterable[Path]) -> Iterator[str]:
    """Yield the lines of these files that hold an address, and are no comment and no proxy."""
    for file in files:
        with suppress(OSError):
            for line in file.read_text(encoding="utf-8", errors="replace").splitlines():
                if "://" in line and not re.match(r"\s*([#;]|(https?-)?proxy\b)", line):
                    yield line
