"""Checks whether the optional libraries are installed, and says how to install them.

Hermit is on no package index, so its name is never given to an installer, which could find a
stranger's package.
"""

import re
import shlex
import sys
from collections.abc import Iterable
from importlib import metadata
from importlib.util import find_spec

from hermit.model.errors import Refusal, did_you_mean

DISTRIBUTION = "hermit-board"
MODULES = {
    "telegram": ["telegram"],
    "discord": ["aiohttp_socks", "discord"],
    "push": ["apprise"],
    "web": ["jinja2", "markdown_it", "nh3", "starlette", "uvicorn"],
    "mcp": ["mcp"],
    "feed": ["feedparser", "httpx"],
    "scribe": ["httpx"],
    "homeassistant": ["httpx", "websockets"],
    "fitness": ["stravalib"],
    "forge": ["httpx"],
    "semantic": ["huggingface_hub", "numpy", "threadpoolctl", "tokenizers"],
    "ray": ["ray"],
}


def is_installed(extra: str) -> bool:
    """Return whether an extra's libraries are there, without importing them."""
    return all(map(find_spec, MODULES[extra]))


def require_extra(extra: str, error: type[BaseException] = Refusal) -> None:
    """Raise `error`, with the command that installs it, unless an extra is installed."""
    if not is_installed(extra):
        raise error(f"the extra `{extra}` is not installed; run `hermit extra.add {extra}`")


def how_to_install(package: str) -> str:
    """Return the command that installs a package, or an extra such as `hermit-board[feed]`."""
    if ours := re.fullmatch(rf"{DISTRIBUTION}\[([a-z,]+)\]", package.replace(" ", "")):
        return f"hermit extra.add {ours[1]}"
    return shlex.join(install_command([package]))


def install_command(requirements: Iterable[str]) -> list[str]:
    """Return the command that installs packages into the environment that Hermit runs in.

    An environment that uv made has no pip, so uv is used there.
    """
    if (own_distribution().read_text("INSTALLER") or "").strip() == "uv":
        return ["uv", "pip", "install", "--python", sys.executable, *requirements]
    return [sys.executable, "-P", "-m", "pip", "install", *requirements]


def requirements_of(extras: Iterable[str]) -> list[str]:
    """Return the requirements of these extras, and refuse an unknown extra."""
    from packaging.requirements import Requirement

    known, found = [*MODULES, "all"], set()
    for extra in extras:
        if extra not in known:
            cause = f"there is no extra {extra!r}{did_you_mean(extra, known)}"
            raise Refusal(f"{cause}; they are {', '.join(known)}")
        if extra not in (own_distribution().metadata.get_all("Provides-Extra") or ()):
            raise Refusal(
                f"this installation is older than the extra {extra}; install Hermit again"
            )
        for each in map(Requirement, own_distribution().requires or []):
            if each.marker and each.marker.evaluate({"extra": extra}):
                each.marker = None
                found.add(str(each))
    return sorted(found)


def own_distribution() -> metadata.Distribution:
    """Return the metadata of Hermit's own package, and refuse if it is not installed."""
    try:
        return metadata.distribution(DISTRIBUTION)
    except metadata.PackageNotFoundError:
        raise Refusal(
            "Hermit is not installed as a package; see its docs/start/install.md"
        ) from None
