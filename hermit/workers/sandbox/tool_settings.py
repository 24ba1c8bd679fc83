"""Finds the user's settings for package managers, and removes the logins from a worker's copy."""

import json
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hermit.model.secrets.secret_values import is_secret_name
from hermit.system.inline_toml import inline_toml
from hermit.workers.environment import without_logins
from hermit.workers.sandbox.user_paths import config_folder, user_folder

SETTINGS_VARIABLES = ("PIP_CONFIG_FILE", "UV_CONFIG_FILE")
_IN_USERS_FOLDER = (
    *(".npmrc", ".yarnrc", ".yarnrc.yml", ".bunfig.toml", ".pip/pip.conf"),
    *(".cargo/config.toml", ".cargo/config"),
)
_IN_CONFIG = (
    *("pip/pip.conf", "uv/uv.toml", "pypoetry/config.toml", "pnpm/rc", "pnpm/config.yaml"),
    *(".bunfig.toml", "go/env"),
)
_OF_THE_MACHINE = ("/etc/pip.conf", "/etc/xdg/pip/pip.conf", "/etc/uv/uv.toml", "/etc/npmrc")
# Keys that hold logins, or variables of any kind, although their names do not say so.
_MAY_HOLD_A_LOGIN = re.compile(r"env|vars|tasks|key|otp|http-basic|.*headers?|GOAUTH", re.I)
_KEY_OF_A_LINE = re.compile(r"""[\s#;"']*(?://\S*:(?=[_a-z]))?([\w.-]+)""", re.I)
_ADDRESS = re.compile(r"""\w+://[^\s"']+|(?<![^\s="'])[\w.%-]+:[^\s/@]+@[\w.-]+:\d+""")


def registry_settings(env: Mapping[str, str]) -> list[Path]:
    """Return the user's and the machine's files that say where packages come from."""
    user, config = user_folder(env), config_folder(env)
    files = [*(user / name for name in _IN_USERS_FOLDER), *(config / name for name in _IN_CONFIG)]
    files += map(Path, (*_OF_THE_MACHINE, *filter(None, map(env.get, SETTINGS_VARIABLES))))
    # npm's global settings lie in Node's own folder.
    files += (Path(folder).parent / "etc/npmrc" for folder in env["PATH"].split(os.pathsep))
    return [file for file in dict.fromkeys(files) if file.is_absolute() and os.path.isfile(file)]


def tool_settings(env: Mapping[str, str]) -> list[Path]:
    """Return all files of settings that a worker's tools read, and that may hold a login."""
    mise = config_folder(env) / "mise"
    return [*registry_settings(env), *mise.glob("*.toml"), *mise.glob("conf.d/*.toml")]


def text_without_logins(file: Path) -> str | None:
    """Return a file's settings without their logins, or None if it has none.

    Of a file that has one and cannot be parsed, nothing is left.
    """
    text = file.read_text(encoding="utf-8-sig", errors="replace")
    lines = text.splitlines(keepends=True)
    keys = (found[1] if (found := _KEY_OF_A_LINE.match(line)) else "" for line in lines)
    kept = "".join(line for line, key in zip(lines, keys, strict=True) if not _is_login(key))
    plain = _stripped(kept)
    is_yaml = file.suffix in (".yml", ".yaml")
    if not (is_yaml or file.suffix == ".toml" or file.parent.name == ".cargo"):
        return None if plain == text else str(plain)
    try:
        settings = _parse_yaml(text) if is_yaml else tomllib.loads(text)
    except ValueError:
        return ""
    if (stripped := _stripped(settings)) == settings and plain == text:
        return None
    if is_yaml:
        return json.dumps(stripped or {}, default=str)
    return "".join(f"{inline_toml(k)} = {inline_toml(v)}\n" for k, v in stripped.items())


def _parse_yaml(text: str) -> Any:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        return YAML(typ="safe", pure=True).load(text)
    except YAMLError as error:
        raise ValueError(error) from None


def _is_login(key: str) -> bool:
    return is_secret_name(key) or _MAY_HOLD_A_LOGIN.fullmatch(key) is not None


def _stripped(value: Any) -> Any:
    """Return a setting without the keys that hold logins, and without those in its addresses."""
    if isinstance(value, dict):
        return {_stripped(k): _stripped(v) for k, v in value.items() if not _is_login(str(k))}
    if isinstance(value, list):
        return list(map(_stripped, value))
    if isinstance(value, str):
        return _ADDRESS.sub(lambda address: without_logins(address[0]), value)
    return value
