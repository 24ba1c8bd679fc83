"""Chooses where a new home goes, and creates it."""

import os
import shutil
from contextlib import ExitStack, suppress
from os.path import expanduser
from pathlib import Path

from hermit.actions.commands import as_operator, require_operator
from hermit.model.cards.events import OPERATOR
from hermit.model.errors import Refusal
from hermit.model.fields.records import record
from hermit.model.home_names import BESIDE_HERMITD, NESTED
from hermit.model.settings.agents import DEFAULT_AGENT, AgentName
from hermit.projects.git.repo import Repo
from hermit.setup.hatch import answers as hatch_answers
from hermit.setup.hatch import starter_files
from hermit.setup.hatch.answers import HatchAnswers
from hermit.setup.suggestions.suggestions import Suggestion
from hermit.store.git.git import Git, NotARepository, escape_glob
from hermit.store.git.packing import mark_own_repository
from hermit.store.home import Home
from hermit.store.layout import HOME_RECORD, SECRETS
from hermit.store.local import known_homes
from hermit.store.scan.files import Content
from hermit.store.scan.hermitd_folder import is_hermitd_folder
from hermit.store.scan.lost_folders import is_home
from hermit.store.transaction.draft import Draft
from hermit.system.git_calls import GitFailed, run_git

HATCHED = "hatched"
_FOLDERS = ("board", "state", "schemas", ".vscode")


@record
class HomeLocation:
    """Where a new home will be created, and which project it will work on."""

    folder: Path  # as the user named it
    root: Path  # the home itself, which is a subfolder if `folder` is in use
    shares_repository: bool  # it is committed to an existing repository, as with `--here`
    project: Path | None

    @property
    def is_nested(self) -> bool:
        return self.root != self.folder


def choose_location(folder: Path, *, here: bool) -> HomeLocation:
    """Return where to create a home, given the folder that the user named.

    If the folder is already in use, it becomes the project and the home goes in a subfolder. With
    `here`, the home goes in the folder itself and shares its repository.
    """
    folder = Path(expanduser(folder)).resolve()
    if folder.exists() and not folder.is_dir():
        raise Refusal(f"{folder} is a file; name a folder with --path")
    if not str(folder).isprintable():
        raise Refusal(f"{str(folder)!a} has characters that cannot be shown; choose another name")
    for each in (folder, *folder.parents):
        if each.name in ("board", "state") and is_home(each.parent):
            raise Refusal(f"{folder} is a part of the home {each.parent}; hatch somewhere else")
        if each.name == NESTED and is_hermitd_folder(each):
            raise Refusal(f"{each} is hermitd's folder; hatch in its project, {each.parent}")
    if here:
        if not folder.is_dir():
            raise Refusal(f"{folder} does not exist; leave out --here to make a new repository")
        return HomeLocation(
            folder=folder, root=folder, shares_repository=True, project=_shared_project(folder)
        )
    if _is_in_use(folder):
        name = BESIDE_HERMITD if is_hermitd_folder(folder / NESTED) else NESTED
        return HomeLocation(
            folder=folder, root=folder / name, shares_repository=False, project=folder
        )
    project = None if (folder / ".git").exists() else _repository_around(folder)
    return HomeLocation(folder=folder, root=folder, shares_repository=False, project=project)


def _shared_project(folder: Path) -> Path | None:
    """Return the project of a home that shares a repository. A folder with no code is none."""
    if (folder / ".git").exists() or Repo(folder).answer("ls-files"):
        return folder
    return _repository_around(folder)


def _repository_around(folder: Path) -> Path | None:
    """Return the top of the git repository that contains a folder, if there is one.

    A repository at the user's home directory is ignored: it holds their settings, and is no
    project.
    """
    existing = next(each for each in (folder, *folder.parents) if each.is_dir())
    top = Repo(existing).answer("rev-parse", "--show-toplevel")
    return Path(top) if top and Path(top) != Path.home().resolve() else None


def _is_in_use(folder: Path) -> bool:
    """Return whether a folder has files or commits, other than what a killed hatch leaves."""
    if not folder.is_dir():
        return os.path.lexists(folder)
    names = set(os.listdir(folder)) - {".git", ".DS_Store"}
    if any(name not in _FOLDERS or _holds_files(folder / name) for name in names):
        return True
    return (folder / ".git").exists() and Git.discover(folder).head().commit is not None


def _holds_files(path: Path) -> bool:
    if path.is_symlink() or path.is_file():
        return True
    return any(each.is_symlink() or not each.is_dir() for each in path.rglob("*"))


def files_for(
    site: HomeLocation, suggestion: Suggestion | None, *, accepted: bool, agent: AgentName
) -> dict[str, bytes]:
    """Return the files of a new home, or refuse if existing files are in their way."""
    project = os.path.relpath(site.project, site.root) if site.project else None
    files = starter_files.home_files(project, suggestion, accepted=accepted, agent=agent)
    _require_no_conflicts(site, files)
    return files


def hatch(
    site: HomeLocation, suggestion: Suggestion | None, answers: HatchAnswers, *, accepted: bool
) -> Home:
    """Create a home, and remove what was made if that fails.

    The commit comes last, so a home that exists is always complete.
    """
    require_operator()
    agent = answers.agent or DEFAULT_AGENT
    files = files_for(site, suggestion, accepted=accepted, agent=agent)
    beside = starter_files.templates_beside()
    if _tasks_file(site.root):
        del beside[starter_files.TASKS_FILE]
    if site.shares_repository:
        del beside[starter_files.EDITOR_FILE]
    files |= beside | starter_files.pristine_copies(beside)
    with ExitStack() as cleanup:
        undo = _Undo(site.root, cleanup)
        if not site.shares_repository:
            _make_repository(site.root, undo)
            _hide_from_project(site, undo)
        home = Home.at(site.root)
        if not site.shares_repository:
            mark_own_repository(home)
        for name in _FOLDERS:
            undo.if_new(site.root / name)

        def write_all(draft: Draft) -> None:
            for path, data in files.items():
                draft.write(path, Content(data))
            if answers.settings or answers.notes or answers.model is not None:
                made = starter_files.board_of(files)
                draft.board.config, draft.board.profiles = made.config, made.profiles
                hatch_answers.apply(draft, answers)
            draft.note(HATCHED, "home", OPERATOR)

        as_operator(home, write_all)
        cleanup.pop_all()
    (home.root / SECRETS).touch(mode=0o600)
    known_homes.remember(home.root)
    return home


def _require_no_conflicts(site: HomeLocation, files: dict[str, bytes]) -> None:
    wanted = ("board", "state", *(path for path in files if path.startswith("schemas/")))
    taken = [site.root / name for name in wanted if _holds_files(site.root / name)]
    if (site.root / "schemas").is_file():
        taken.append(site.root / "schemas")
    if site.is_nested and _is_in_use(site.root):
        taken.insert(0, site.root)
    if taken:
        raise Refusal(f"{taken[0]} already exists; move it, or hatch somewhere else")


class _Undo:
    """The clean-up of a failed hatch, which is skipped if another process made a home there."""

    def __init__(self, root: Path, stack: ExitStack) -> None:
        self._root, self._stack = root, stack

    def if_new(self, path: Path) -> None:
        """Arrange to remove a path on failure, if it does not exist yet."""
        if not os.path.lexists(path):
            self._stack.callback(self._remove, path)

    def keep_text_of(self, file: Path) -> None:
        """Arrange to restore a file to its current state on failure."""
        if file.exists():
            self._stack.callback(self._restore, file, file.read_bytes())
        self.if_new(file)

    def _remove(self, path: Path) -> None:
        if (self._root / HOME_RECORD).exists():
            return
        with suppress(OSError):
            if not path.is_dir():
                path.unlink()
            elif path.name == ".git" or not _holds_files(path):
                shutil.rmtree(path)

    def _restore(self, file: Path, data: bytes) -> None:
        if not (self._root / HOME_RECORD).exists():
            with suppress(OSError):
                file.write_bytes(data)


def _make_repository(root: Path, undo: _Undo) -> None:
    for path in (*reversed(root.parents), root, root / ".git"):
        undo.if_new(path)
    root.mkdir(parents=True, exist_ok=True)
    if not (root / ".git").exists():
        # Override the user's ref format: even an old git, in cron or a container, reads files.
        as_files = {"GIT_DEFAULT_REF_FORMAT": "files"}
        run_git(root, "init", "--quiet", "--template=", "--initial-branch=main", env=as_files)


def _tasks_file(folder: Path) -> Path | None:
    """Return the tasks file that Invoke would load in a folder, if there is one."""
    candidates = (folder / "tasks.py", folder / "tasks" / "__init__.py")
    return next((each for each in candidates if os.path.lexists(each)), None)


def lacks_tasks(site: HomeLocation) -> bool:
    """Return whether the folder has no Invoke tasks file that includes Hermit's commands."""
    tasks = _tasks_file(site.folder)
    return not (tasks and tasks.is_file() and b"hermit.tasks" in tasks.read_bytes())


def _hide_from_project(site: HomeLocation, undo: _Undo) -> None:
    """Add a home to the git excludes of the repository around it, so it is not untracked there.

    A home in a subfolder also gets a `tasks.py` beside it, if there is none, and that is excluded
    too.
    """
    hidden = [f"{site.root.name}/"]
    if site.is_nested and not _tasks_file(site.folder):
        undo.if_new(site.folder / "tasks.py")
        (site.folder / "tasks.py").write_text(starter_files.TASKS, encoding="utf-8")
        hidden.append("tasks.py")
    try:
        git = Git.discover(site.root.parent)
    except (NotARepository, GitFailed):  # such as another user's, which git will not read
        return
    exclude = git.common / "info" / "exclude"
    undo.if_new(exclude.parent)
    undo.keep_text_of(exclude)
    exclude.parent.mkdir(exist_ok=True)
    with open(exclude, "a+b") as file:
        file.seek(0)
        text = file.read()
        patterns = (os.fsencode(f"/{escape_glob(git.prefix + name)}") for name in hidden)
        lines = [pattern + b"\n" for pattern in patterns if pattern not in text.splitlines()]
        if lines and text and not text.endswith(b"\n"):
            file.write(b"\n")
        file.writelines(lines)
