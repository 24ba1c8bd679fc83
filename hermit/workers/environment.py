"""Builds a worker's environment variables.

A worker starts from a clean environment, and gets only what its kind needs and what its profile
passes on.
"""

import os
import re
import shlex
import stat
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from hermit.model.errors import Problem, Refusal
from hermit.model.rules.proxies import PROXY_VARIABLES
from hermit.model.secrets.redaction import Secret
from hermit.model.secrets.secret_values import named_secrets
from hermit.model.sessions.session import Session
from hermit.model.settings.config import Config
from hermit.model.settings.profile import Profile
from hermit.store.home import Home
from hermit.store.layout import SECRETS
from hermit.store.secrets.known_secrets import environment_variables, is_existing_path
from hermit.system.atomic_writes import write_synced
from hermit.system.programs import python_command

_ORDINARY = ("HOME", "USER", "LOGNAME", "SHELL", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR")
_FOLDERS = ("XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME")
_CERTIFICATES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT"),
    *("GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "UV_NATIVE_TLS", "UV_SYSTEM_CERTS", "CARGO_HTTP_CAINFO"),
    *("NODE_EXTRA_CA_CERTS", "NODE_USE_SYSTEM_CA", "npm_config_cafile", "NPM_CONFIG_CAFILE"),
)
_PROXIES = (*PROXY_VARIABLES, "NODE_USE_ENV_PROXY")
# Where packages come from. Without its address, a tool would ask the public index instead.
_PACKAGE_SOURCES = (
    *("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS", "PIP_NO_INDEX", "PIP_TRUSTED_HOST"),
    *("UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS"),
    *("UV_INSECURE_HOST", "UV_PYTHON_INSTALL_MIRROR", "UV_PYTHON_INSTALL_DIR"),
    *("PIP_CONFIG_FILE", "UV_CONFIG_FILE", "npm_config_registry", "NPM_CONFIG_REGISTRY"),
    *("pnpm_config_registry", "COREPACK_NPM_REGISTRY", "YARN_NPM_REGISTRY_SERVER"),
    *("GOPROXY", "GOPRIVATE"),
)
# The parts of a URL that may hold a login: the part before the host, and the query.
_LOGIN = re.compile(r"(?<=://)[^/\s]*@|[^/\s=]+:[^/\s]*@|\?[^\s,]*")
_LONGEST_SOCKET_FOLDER = 70  # macOS allows 104 bytes for the whole path


def read_secrets(home: Home) -> tuple[dict[str, str], list[Problem]]:
    """Return the variables in `state/secrets.env`, and a problem for each unreadable line."""
    path = home.root / SECRETS
    if not path.exists() or path.stat().st_size == 0:
        return {}, []
    from dotenv.parser import parse_stream

    try:
        with open(path, encoding="utf-8-sig") as file:
            lines = list(parse_stream(file))
    except (OSError, UnicodeDecodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        return {}, [Problem(path=SECRETS, message=f"cannot be read ({cause}); mend that")]
    values = {line.key: line.value for line in lines if line.key and line.value is not None}
    problems = [
        Problem(path=SECRETS, line=line.original.line, message="write it as NAME=value")
        for line in lines
        if line.error or (line.key and line.value is None)
    ]
    return values, problems


def worker_environment(home: Home, profile: Profile, secrets: Mapping[str, str]) -> dict[str, str]:
    """Return a worker's environment, with the home's `hermit` script first on its PATH."""
    env = profile_environment(profile, secrets)
    return env | {"PATH": f"{home.outside / 'bin'}{os.pathsep}{env['PATH']}"}


def profile_environment(profile: Profile, secrets: Mapping[str, str]) -> dict[str, str]:
    """Return the part of a worker's environment that needs no home.

    A login reaches a worker only by `pass_env`, except a proxy's, which an agent cannot do without.
    """
    is_agent = profile.kind.is_agent
    env = _inherited(*_ORDINARY, *_FOLDERS, *_CERTIFICATES)
    if is_agent:
        from hermit.agents.base import adapter_of, all_adapters  # most commands need no agent

        # Those of every agent, since the sandbox must find the others' logins to hide them.
        env |= _inherited(*(name for each in all_adapters() for name in each.inherited_variables))
        env |= _inherited(*adapter_of(profile).own_variables)
    env |= {name: url for name, url in _inherited(*_PROXIES).items() if is_agent or "@" not in url}
    env |= {name: without_logins(url) for name, url in _inherited(*_PACKAGE_SOURCES).items()}
    env |= profile_variables(profile, secrets)
    return env | {"PATH": env.get("PATH") or os.environ.get("PATH", os.defpath)}


def in_zone(profile: Profile, config: Config) -> Profile:
    """Return the profile with the config's `timezone` as `TZ`, unless it chooses that itself."""
    if config.timezone is None or "TZ" in profile.pass_env:
        return profile
    return replace(profile, env={"TZ": config.timezone} | profile.env)


def _inherited(*names: str) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}


def without_logins(text: str) -> str:
    """Return the text with each address in it stripped of its user, password and query."""
    return _LOGIN.sub("", text)


def profile_variables(profile: Profile, secrets: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that a profile asks for with `pass_env` and `env`."""
    available = {**os.environ, **secrets}
    return {name: available[name] for name in profile.pass_env if name in available} | profile.env


def ray_variables(secrets: Mapping[str, str]) -> dict[str, str]:
    """Return the `RAY_` variables among the secrets, for the process that talks to Ray alone."""
    return {name: value for name, value in secrets.items() if name.startswith("RAY_")}


def session_variables(session: Session, home: Path, socket: Path, brief: Path) -> dict[str, str]:
    """Return the `HERMIT_` variables, which tell a worker about its session."""
    return {
        "HERMIT_HOME": str(home),
        "HERMIT_CARD": session.card,
        "HERMIT_SESSION": session.id,
        "HERMIT_SOCKET": str(socket),
        "HERMIT_BRIEF": str(brief),
    }


def values_to_hide(profile: Profile, secrets: Mapping[str, str]) -> tuple[str, ...]:
    """Return the secrets that a worker is given, or may find in the watcher's environment."""
    inherited = environment_variables()
    given = [*secrets.items(), *(each for each in inherited if each[0] in profile.pass_env)]
    own = [each for each in profile.env.items() if not is_existing_path(each[1])]
    named = named_secrets([*secrets.items(), *inherited, *own])
    of_login = _login_secrets(profile, secrets)
    return (*(Secret(value, name).packed for name, value in given), *named, *of_login)


def _login_secrets(profile: Profile, secrets: Mapping[str, str]) -> Iterator[str]:
    """Yield the secrets in the files with which an agent would log in under this profile.

    They count for every kind, since a landing's check is a shell with the agent's variables.
    """
    from hermit.agents.base import adapter_for, all_adapters

    env = profile_environment(profile, secrets)
    for adapter in all_adapters():
        yield from adapter.login_secrets(_inherited(*adapter.own_variables) | env)
    if profile.agent_name:
        yield from adapter_for(profile.agent_name).stored_keys(env)


def put_hermit_on_path(home: Home) -> None:
    """Write the `hermit` script into the folder that is first on a worker's PATH."""
    put_hermit_in(home.outside / "bin")


def put_hermit_in(folder: Path) -> None:
    """Write a script called `hermit`, which runs this installation, into a folder."""
    script = folder / "hermit"
    text = os.fsencode(f'#!/bin/sh\nexec {shlex.join(python_command("hermit.__main__"))} "$@"\n')
    if not script.exists() or script.read_bytes() != text:
        script.parent.mkdir(parents=True, exist_ok=True)
        staged = script.with_name(f".hermit.{os.getpid()}")
        write_synced(staged, text, 0o755)
        staged.replace(script)


def socket_path(outside: Path, session_id: str) -> Path:
    """Return the path for a session's socket, and create its folder.

    A socket's path must be short, so a long state directory falls back to /tmp. Raises `Refusal` if
    anyone else can use the folder.
    """
    folder = outside.parent / "sockets"
    if len(os.fsencode(folder)) > _LONGEST_SOCKET_FOLDER:
        folder = Path(f"/tmp/hermit-{os.getuid()}")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077 or stat.S_ISLNK(status.st_mode):
        raise Refusal(f"{folder} must be a folder that only you can use; remove it")
    return folder / session_id
