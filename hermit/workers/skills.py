"""Finds the home's own skills, in `state/skills/`, and gives them to workers."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from hermit.agents.base import adapter_of
from hermit.model.errors import did_you_mean
from hermit.model.settings.profile import Profile, WorkerKind
from hermit.model.text import one_line
from hermit.store.home import Home
from hermit.store.scan.conflict_copies import is_conflict_copy
from hermit.store.scan.home_state import HomeState

PLUGIN = "hermit"  # Claude Code calls each one hermit:NAME
_MOST_LISTED, _LONGEST_READ, _DEEPEST = 40, 20_000, 4


class HomeSkill(NamedTuple):
    """One of the home's skills, with the start of its `SKILL.md` as `text`."""

    name: str
    file: Path
    text: str

    @property
    def description(self) -> str:
        found = re.search(r"^description:[ >|-]*(.*(?:\n[ \t]+.*)*)", self.text, re.MULTILINE)
        return one_line(found[1], 200) if found else ""


def folder_of(home: Home) -> Path:
    return home.root / "state" / "skills"


def skills_of(state: HomeState) -> list[HomeSkill]:
    """Return the home's skills, except those that a pull changed and that await approval.

    A skill is NAME/SKILL.md, in any letter case and also inside other folders, or NAME.md.
    """
    top, skills = folder_of(state.home), dict[str, HomeSkill]()
    for file in _skill_files(top):
        parts = file.relative_to(top).parts
        if parts[0] in state.board.unapproved_skills or any(map(is_conflict_copy, parts)):
            continue
        name = file.parent.name if len(parts) > 1 else file.stem
        name = "-".join(parts[:-1] or [file.stem, "md"]) if name in skills else name
        skills[name] = HomeSkill(name, file, _start_of(file))
    return sorted(skills.values())


def _skill_files(top: Path) -> list[Path]:
    """Return the skills' files, the usual ones first. What lies inside a skill is a part of it."""
    files: dict[Path, Path] = {}
    for depth in range(1, _DEEPEST + 1):
        for file in sorted(top.glob("*/" * depth + "[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]")):
            is_hidden = any(part.startswith(".") for part in file.relative_to(top).parts)
            if file.is_file() and not is_hidden and files.keys().isdisjoint(file.parents):
                files[file.parent] = file
    loose = (each for each in sorted(top.glob("[!.]*.[Mm][Dd]")) if each.is_file())
    return [*files.values(), *(each for each in loose if each.stem.lower() != "readme")]


def _start_of(file: Path) -> str:
    with open(file, encoding="utf-8-sig", errors="replace") as opened:
        return opened.read(_LONGEST_READ)


def catalog(state: HomeState, profile: Profile, named: Sequence[str]) -> str:
    """Return the brief's list of skills: those that the card names, and then the others.

    A CLI that loads skills itself knows the others already.
    """
    if profile.kind is WorkerKind.SHELL:
        return ""
    skills, wanted = skills_of(state), {_plain(name) for name in named}
    own = [each for each in skills if each.name.lower() in wanted]
    is_loaded = _loads_skills(profile) and "Skill" in profile.tools
    others = [] if is_loaded else [each for each in skills if each not in own]
    lines = [f"- {each.file}: {each.description}" for each in (*own, *others[:_MOST_LISTED])]
    if len(others) > _MOST_LISTED:
        lines.append(f"- and {len(others) - _MOST_LISTED:,} more in {folder_of(state.home)}")
    lines[:0] = ["Read and follow one where it fits:"] if lines else []
    return "\n".join([*lines, *(f"Note that {each}." for each in missing(state, named))])


def missing(state: HomeState, named: Sequence[str]) -> list[str]:
    """Return a remark for each skill that a card names, and that the home does not have."""
    known = [each.name.lower() for each in skills_of(state)] if named else []
    return [
        f"state/skills/ has no skill {one_line(name, 80)}{did_you_mean(_plain(name), known)}, so "
        "only the project or the agent itself can provide it"
        for name in named
        if _plain(name) not in known and ":" not in _plain(name)
    ]


def _plain(name: str) -> str:
    return name.lower().removeprefix(f"{PLUGIN}:").removesuffix(".md").rpartition("/")[2]


def plugin_arguments(state: HomeState, profile: Profile, session_folder: Path) -> list[str]:
    """Copy the skills for a session, and return the arguments with which its CLI loads them."""
    copies = copy_for_session(state, session_folder) if _loads_skills(profile) else None
    return adapter_of(profile).skills_arguments(copies.parent) if copies else []


def _loads_skills(profile: Profile) -> bool:
    return profile.kind.is_agent and adapter_of(profile).loads_skills


def copy_for_session(state: HomeState, session_folder: Path) -> Path | None:
    """Copy the skills into a session's folder, and return the copy, or None without skills.

    A session uses its own copy so that a pull cannot change a skill while it runs.
    """
    skills, copies = skills_of(state), session_folder / PLUGIN / "skills"
    for skill in skills:
        copy = copies / skill.name
        if skill.file.parent == folder_of(state.home):
            copy.mkdir(parents=True)
        else:
            shutil.copytree(skill.file.parent, copy, symlinks=True)
        if not (copy / "SKILL.md").exists():  # the one name that a CLI loads
            shutil.copy(skill.file, copy / "SKILL.md")
    return copies if skills else None
