"""Suggests the settings for a project's worktrees, without running any of the project's code."""

import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from hermit.model.errors import Refusal
from hermit.model.fields.records import record
from hermit.projects.git.repo import Repo, listing
from hermit.projects.worktrees.worktree import base_commit
from hermit.setup.suggestions.landing_history import LandingHabit, landing_habit
from hermit.setup.suggestions.project_facts import Caveat, ProjectFiles, facts_of
from hermit.setup.suggestions.python_facts import PythonProject
from hermit.setup.suggestions.recipes import LANGUAGES, LAST_RESORT, WORTH_COPYING, Recipe
from hermit.system.git_calls import GitFailed


@record
class Suggestion:
    """The `setup`, `copy`, `verify` and landing method that hatch suggests for a project."""

    kinds: tuple[str, ...] = ()  # the recipes that fit, such as "Python with uv"
    setup: str | None = None
    copy: tuple[str, ...] = ()
    verify: str | None = None
    missing: tuple[str, ...] = ()  # programs that it uses, and that are not on the PATH
    caveats: tuple[Caveat, ...] = ()  # about the environment
    repository_caveats: tuple[Caveat, ...] = ()
    landing: LandingHabit
    is_committed: bool = True

    @property
    def is_empty(self) -> bool:
        return not (self.setup or self.copy or self.verify or self.landing.method)


def suggest(folder: Path) -> Suggestion | None:
    """Return the suggested settings for a project, or None if it is not in a git checkout."""
    git = Repo(folder)
    if git.answer("rev-parse", "--is-inside-work-tree") != "true":
        return None
    branch = _base_branch(git)
    committed = _committed_files(git, base_commit(git, branch) if branch else "HEAD")
    files = committed or _files_to_commit(git)
    python = PythonProject(files)
    facts, missing = facts_of(files) | python.facts(), list[str]()
    chosen = [each for recipes in LANGUAGES if (each := _first(recipes, files, facts, missing))]
    if not any(_filled(each.verify, facts) for each in chosen):
        chosen += filter(None, [_first(LAST_RESORT, files, facts, missing)])
    return Suggestion(
        kinds=tuple(each.name for each in chosen),
        setup=_joined([each.setup for each in chosen], facts),
        copy=_ignored_files(git),
        verify=_joined([each.verify for each in chosen], facts),
        missing=tuple(dict.fromkeys(missing)),
        caveats=tuple(python.caveats()),
        repository_caveats=tuple(reftable_caveats(git)),
        landing=landing_habit(git, branch) if branch else LandingHabit(None, "there is no branch"),
        is_committed=committed is not None,
    )


def reftable_caveats(git: Repo) -> Iterator[Caveat]:
    """Yield what cannot work in a repository that only git 2.45 or later can read."""
    if git.answer("config", "--local", "extensions.refStorage") == "reftable":
        yield Caveat(
            "the project's refs are in a reftable, which git before 2.45 cannot read, "
            "such as that in the image of docker.setup",
            f"git -C {shlex.quote(str(git.top))} refs migrate --ref-format=files",
        )


def _base_branch(git: Repo) -> str | None:
    try:
        return git.default_branch()
    except Refusal:
        return None


def _committed_files(git: Repo, base: str) -> ProjectFiles | None:
    """Return the files of the base, which need not be what is checked out."""
    names = git.names("ls-tree", "-r", "-z", "--name-only", base) if git.commit(base) else []
    if not names:
        return None

    def read(name: str) -> bytes:
        with suppress(GitFailed):  # such as a submodule
            return git.run("cat-file", "blob", f"{base}:./{name}")
        return b""

    return ProjectFiles(folder=git.top, names=frozenset(names), read=read)


def _files_to_commit(git: Repo) -> ProjectFiles:
    listed = git.names("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    tools_own = (".venv/", "venv/", "node_modules/")
    names = (name for name in listed if not name.startswith(tools_own))
    present = frozenset(name for name in names if (git.top / name).is_file())
    return ProjectFiles(
        folder=git.top, names=present, read=lambda name: (git.top / name).read_bytes()
    )


def _first(
    recipes: Sequence[Recipe], files: ProjectFiles, facts: Mapping[str, str], missing: list[str]
) -> Recipe | None:
    """Return the first recipe that fits the project and whose program is installed.

    The program of each earlier recipe that fits but is not installed is added to `missing`.
    """
    for recipe in recipes:
        if not files.has(*recipe.marker_files) or files.has(*recipe.excluded_by):
            continue
        has_use = _filled(recipe.setup, facts) or _filled(recipe.verify, facts)
        if has_use and (recipe.needs is None or recipe.needs in facts):
            if shutil.which(recipe.program):
                return recipe
            missing.append(recipe.program)
    return None


def _filled(command: str | None, facts: Mapping[str, str]) -> str | None:
    try:
        return command and command.format_map(facts)
    except KeyError:
        return None


def _joined(commands: Sequence[str | None], facts: Mapping[str, str]) -> str | None:
    return " && ".join(filter(None, (_filled(each, facts) for each in commands))) or None


def _ignored_files(git: Repo) -> tuple[str, ...]:
    present = [name for name in WORTH_COPYING if (git.top / name).is_file()]
    # This one command refuses literal pathspecs, and fails if nothing is ignored.
    plain = {"GIT_LITERAL_PATHSPECS": "0"}
    with suppress(GitFailed):
        ignored = git.text("check-ignore", "-z", "--stdin", data=listing(present), env=plain)
        return tuple(ignored.split("\0")[:-1])
    return ()
