"""Reads and writes git's config files, and tells which settings are safe to pass on."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from hermit.system.git_calls import run_git

Setting = tuple[str, str | None]  # a key that stands alone has no value

_HARMLESS = re.compile(
    r"""core\.(?:repositoryformatversion|filemode|bare|logallrefupdates|worktree|ignorecase
    |precomposeunicode|symlinks|sparsecheckout(?:cone)?) | user\.(?:name|email)
    | extensions\.(?:objectformat|refstorage|worktreeconfig) | lfs\.repositoryformatversion
    | remote\..+\.(?:url|fetch) | branch\..+\.(?:remote|merge) | submodule\..+\.(?:url|active)""",
    re.VERBOSE,
)
# In an address, a web login, whose user may be a token, or any other that has a password.
_LOGIN_IN_ADDRESS = re.compile(r"(?i)(?:(?<=http://)|(?<=https://)|(?<=://)(?=[^/\s@]*:))[^/\s]*@")
_LOGIN_KEY = re.compile(r"(?!alias\.).*(extraheader|token|pass|password|passwd|secret|api-?key)")
_LOGIN_IN_VALUE = re.compile(r"(?i)(password|token|secret)=[^$]|authorization:")


def is_harmless(name: str) -> bool:
    """Return whether a setting can start no program, whatever its value."""
    return _HARMLESS.fullmatch(name) is not None


def without_logins(settings: Iterable[Setting]) -> list[Setting]:
    """Return the settings without those that are logins, and without the logins in addresses."""
    return [
        (_LOGIN_IN_ADDRESS.sub("", name), value and _LOGIN_IN_ADDRESS.sub("", value))
        for name, value in settings
        if not (_LOGIN_KEY.fullmatch(name) or _LOGIN_IN_VALUE.search(value or ""))
    ]


def may_hold_login(text: str) -> bool:
    """Return whether a config file has a login, or something like one, also in a comment."""
    keys = re.findall(r"(?m)(?:^|\])[\s#;]*([\w-]+)\s*=", text.lower())
    in_values = _LOGIN_IN_ADDRESS.search(text) or _LOGIN_IN_VALUE.search(text)
    return bool(in_values) or any(map(_LOGIN_KEY.fullmatch, keys))


def settings_in_text(text: bytes) -> list[Setting]:
    """Return the settings of a config file. Git only parses it, and obeys none."""
    listed = ("config", "--file", "-", "--no-includes", "-z", "--list")
    return parse_listing(os.fsdecode(run_git(Path("/"), *listed, data=text))) if text else []


def parse_listing(listed: str) -> list[Setting]:
    """Return the settings that `git config -z` has printed."""
    entries = (each.partition("\n") for each in listed.split("\0") if each)
    return [(name, value if has_value else None) for name, has_value, value in entries]


def config_text(settings: Iterable[Setting]) -> bytes:
    """Return a config file that has these settings."""
    lines, last_header = [], ""
    for name, value in settings:
        group, _, key = name.rpartition(".")
        section, dot, subsection = group.partition(".")
        header = f"[{section} {_quoted(subsection)}]" if dot else f"[{section}]"
        if header != last_header:
            lines.append(last_header := header)
        lines.append(f"\t{key}" if value is None else f"\t{key} = {_quoted(value)}")
    return os.fsencode("\n".join(lines) + "\n")


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
