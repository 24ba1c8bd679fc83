"""The home's own skills, in `state/skills/NAME/SKILL.md`."""

import re
from pathlib import Path
from typing import NamedTuple

from hermit.model.profile import Profile, WorkerKind
from hermit.model.text import one_line
from hermit.store.home import Home

PLUGIN = "hermit"  # Claude Code calls each one hermit:NAME
_MOST_LISTED, _LONGEST_READ = 40, 20_000


class HomeSkill(NamedTuple):
    name: str
    file: Path
    text: str

    @property
    def description(self) -> str:
        found = re.search(r"^description:[ >|-]*(.*(?:\n[ \t]+.*)*)", self.text, re.MULTILINE)
        return one_line(found[1], 200) if found else ""


def folder_of(home: Home) -> Path:
    return home.root / "state" / "skills"


def skills_of(home: Home) -> list[HomeSkill]:
    files = sorted(each for each in folder_of(home).glob("*/SKILL.md") if each.is_file())
    return [HomeSkill(file.parent.name, file, _start_of(file)) for file in files]


def _start_of(file: Path) -> str:
    with open(file, encoding="utf-8-sig", errors="replace") as opened:
        return opened.read(_LONGEST_READ)


def catalog(home: Home, profile: Profile) -> str:
    """For a worker whose CLI does not load them."""
    if profile.kind not in (WorkerKind.CODEX, WorkerKind.COMMAND):
        return ""
    lines = [f"- {each.file}: {each.description}" for each in skills_of(home)[:_MOST_LISTED]]
    return "\n".join(["Read and follow one where it fits:", *lines]) if lines else ""


def plugin_arguments(home: Home, profile: Profile, session_folder: Path) -> list[str]:
    if profile.kind is not WorkerKind.CLAUDE or not skills_of(home):
        return []
    plugin = session_folder / PLUGIN
    plugin.mkdir()
    (plugin / "skills").symlink_to(folder_of(home))
    return ["--plugin-dir", str(plugin)]
