"""The optional libraries: whether they are here, and how this copy of Hermit gets them.

No index has Hermit, so its name is never given to an installer: it could find a stranger's package.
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
    "discord": ["discord"],
    "push": ["apprise"],
    "web": ["jinja2", "markdown_it", "nh3", "starlette", "uvicorn"],
    "mcp": ["mcp"],
    "feed": ["feedparser", "httpx"],
    "scribe": ["httpx"],
    "homeassistant": ["httpx", "websockets"],
    "fitness": ["stravalib"],
    "forge": ["httpx"],
    "ray": ["ray"],
}


def require_extra(extra: str, error: type[BaseException] = Refusal) -> None:
    if not all(map(find_spec, MODULES[extra])):
        raise error(f"the extra `{extra}` is not installed; run `hermit extra.add {extra}`")


def how_to_install(package: str) -> str:
    """The command for what a pack needs: an extra, as in `hermit-board[feed]`, or any package."""
    if ours := re.fullmatch(rf"{DISTRIBUTION}\[([a-z,]+)\]", package.replace(" ", "")):
        return f"hermit extra.add {ours[1]}"
    return shlex.join(install_command([package]))


def install_command(requirements: Iterable[str]) -> list[str]:
    """Into the environment that Hermit runs in. One that uv made has no pip."""
    if (own_distribution().read_text("INSTALLER") or "").strip() == "uv":
        return ["uv", "pip", "install", "--python", sys.executable, *requirements]
    return [sys.executable, "-P", "-m", "pip", "install", *requirements]


def requirements_of(extras: Iterable[str]) -> list[str]:
    from packaging.requirements import Requirement

    known, found = [*MODULES, "all"], set()
    for extra in extras:
        if extra not in known:
            cause = f"there is no extra {extra!r}{did_you_mean(extra, known)}"
            raise Refusal(f"{cause}; they are {', '.join(known)}")
        for each in map(Requirement, own_distribution().requires or []):
            if each.marker and each.marker.evaluate({"extra": extra}):
                each.marker = None
                found.add(str(each))
    return sorted(found)


def own_distribution() -> metadata.Distribution:
    try:
        return metadata.distribution(DISTRIBUTION)
    except metadata.PackageNotFoundError:
        raise Refusal(
            "Hermit is not installed as a package; see its docs/start/install.md"
        ) from None
