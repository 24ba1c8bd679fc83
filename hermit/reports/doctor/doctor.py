"""Runs all the checks of a home and its machine.

A check that cannot be made becomes a finding itself, and the other checks still run.
"""

import os
import shlex
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path

from hermit.model.errors import Refusal
from hermit.model.secrets.secret_values import is_env_file
from hermit.model.text import byte_size, counted
from hermit.reports.doctor import (
    board_checks,
    cluster_checks,
    forge_checks,
    login_checks,
    project_checks,
    recall_checks,
    sandbox_checks,
    watcher_checks,
)
from hermit.setup.upgrade import view as upgrade_view
from hermit.setup.upgrade.schema_update import stale_schemas
from hermit.store.git.git import Git, NotARepository
from hermit.store.home import Home
from hermit.store.home_version import require_known
from hermit.store.layout import SECRETS
from hermit.store.local import cleanup_state
from hermit.store.scan.index import Index
from hermit.store.transaction.transaction import HomeBusy, home_lock, read_home
from hermit.system import old_git
from hermit.system.git_calls import GitFailed
from hermit.views.findings import Finding, fault, ok, warning
from hermit.views.overview import Overview
from hermit.views.status import SEE_KEPT, kept_text

_INSTALL_GIT = "install version {}.{} or later".format(*old_git.OLDEST_SUPPORTED)
_DISK_FULL, _DISK_LOW = 50_000_000, 1_000_000_000
_LOCK_TIMEOUT = 5.0


def examine(
    root: Path,
    progress: project_checks.Progress | None = None,
    more: Mapping[str, Callable[[Overview], Iterable[Finding]]] | None = None,
    *,
    is_routine: bool = False,
) -> list[Finding]:
    """Run every check on the home at `root`, and return the findings.

    With `progress`, the project's `setup` and `verify` are run too, which can take minutes. `more`
    adds checks from packages that this one may not import. A routine skips the checks that
    start an agent's CLI or a Windows program, and so does a worker, whose sandbox hides them.
    """
    findings: list[Finding] = []

    def run(name: str, check: Callable[[], Iterable[Finding]]) -> None:
        try:
            findings.extend(check())
        except (Refusal, OSError) as error:
            cause, _, fix = str(error).rpartition("; ")
            message = f"{name} could not be checked: {cause or fix}"
            findings.append(
                fault(name, message, fix if cause else "mend that, then: hermit doctor")
            )

    def check_home() -> Iterator[Finding]:
        home = Home.at(root)
        run("hard_links", partial(_hard_links, home))
        require_known(root)  # taking the lock would already finish another version's transaction
        for name, check in _HOME_CHECKS.items():
            run(name, partial(check, home))
        with Index(home) as index:
            state = read_home(index, cold=True)
            state.cards.load(state.cards.ids)
            overview = Overview(state)
        for name, board_check in {**_BOARD_CHECKS, **(more or {})}.items():
            run(name, partial(board_check, overview))
        if not (is_routine or os.environ.get("HERMIT_SESSION")):
            run("login", partial(login_checks.logins, overview))
            run("wsl", watcher_checks.wsl_stays_up)
        run("cluster", partial(cluster_checks.clusters, overview, progress))
        run("forge", partial(forge_checks.forges, overview, may_ask=progress is not None))
        is_too_old = old_git.version() < old_git.OLDEST_SUPPORTED
        if is_too_old and project_checks.uses_worktrees(overview.board):
            cause = "this git is too old for Hermit's worktrees, so no card can start in one"
            yield fault("worktrees", cause, _INSTALL_GIT)
        else:
            run("project", partial(project_checks.project, overview, progress))
        yield ok("board", f"the board can be read: {counted(len(state.cards.ids), 'card')}")

    run("git", _git_version)
    run("board", check_home)
    return findings


def _git_version() -> Iterator[Finding]:
    version = old_git.version_text()
    if old_git.version() >= old_git.OLDEST_SUPPORTED:
        yield ok("git", version)
    else:
        yield warning(
            "git", f"{version} is older than any that Hermit is tested with", _INSTALL_GIT
        )


def _hard_links(home: Home) -> Iterator[Finding]:
    """Check that hard links work between the home and its .git folder.

    Every change links a file from Hermit's folder in .git to the board.
    """
    fix = "move the home, with its .git, to one local file system that has hard links"
    if home.private.stat().st_dev != home.root.stat().st_dev:
        yield fault("hard_links", "the home and its .git are on different file systems", fix)
        return
    with tempfile.TemporaryDirectory(dir=home.private) as folder:
        Path(folder, "file").touch()
        try:
            os.link(Path(folder, "file"), Path(folder, "link"))
        except OSError as error:
            yield fault("hard_links", f"hard links do not work here: {error.strerror}", fix)
        else:
            yield ok("hard_links", "hard links work")


def _lock(home: Home) -> Iterator[Finding]:
    try:
        with home_lock(home, _LOCK_TIMEOUT):
            pass
    except HomeBusy:
        fix = f"if that lasts, end the process that this shows: lsof {home.private / 'lock'}"
        yield fault("lock", "another hermit process keeps the home locked", fix)
    else:
        yield ok("lock", "the home's lock is free")


def _disk(home: Home) -> Iterator[Finding]:
    by_device = {folder.stat().st_dev: folder for folder in (home.outside, home.root)}
    for folder in by_device.values():
        free = shutil.disk_usage(folder).free
        message = (
            f"{byte_size(free)} free on the disk of {'the home' if folder == home.root else folder}"
        )
        if free >= _DISK_LOW:
            yield ok("disk", message)
        else:
            level = fault if free < _DISK_FULL else warning
            yield level(
                "disk", f"only {message}", "free some space; this may help: hermit board.gc"
            )
    if (kept := cleanup_state.kept(home)).is_much:
        yield warning("kept", kept_text(kept), SEE_KEPT)


def _secrets(home: Home) -> Iterator[Finding]:
    """Check that the secrets file is private, and that git tracks no env file in state/."""
    path, head = home.root / SECRETS, home.git.head().commit
    quoted, found = shlex.quote(str(path)), []
    if path.exists() and path.stat().st_mode & 0o077:
        found.append(fault("secrets", f"other users can use {SECRETS}", f"chmod 600 {quoted}"))
    staged = os.fsdecode(home.git.run("ls-files", "-z", "--", f"{home.git.prefix}state"))
    tracked = {each.removeprefix(home.git.prefix) for each in staged.split("\0")}
    tracked.update(home.git.tree(head, [SECRETS]) if head else ())
    for name in sorted(each for each in tracked if is_env_file(os.path.basename(each))):
        remove = f"git rm --cached {shlex.quote(str(home.root / name))}"
        found.append(
            fault("secrets", f"git tracks {name}", f"replace its keys, and commit after: {remove}")
        )
    if path.exists() and not found:
        yield ok("secrets", f"{SECRETS} is private, and not in git")
    yield from found


def _schemas(home: Home) -> Iterator[Finding]:
    if stale := stale_schemas(home):
        cause = f"schemas/ has {counted(len(stale), 'file')} missing or not of this version"
        yield warning(
            "schemas", f"{cause}, which misleads editors", "hermit doctor --update-schemas"
        )
    else:
        yield ok("schemas", "schemas/ is up to date")


def _state_directory(home: Home) -> Iterator[Finding]:
    """Warn if the state directory, which holds the workspaces, is inside a git work tree."""
    try:
        top = Git.discover(home.outside).top
    except (NotARepository, GitFailed):
        yield ok("state_directory", f"workspaces and logs are in {home.outside}")
    else:
        cause = f"workspaces are inside the git work tree {top}, so a worker's `git` acts on that"
        fix = "set XDG_STATE_HOME to a folder outside it, and restart the watcher"
        yield warning("state_directory", cause, fix)


_HOME_CHECKS = {
    "lock": _lock,
    "disk": _disk,
    "secrets": _secrets,
    "schemas": _schemas,
    "state_directory": _state_directory,
    "recall": recall_checks.recall_model,
    "installation": watcher_checks.installation,
}
_BOARD_CHECKS = {
    "watcher": watcher_checks.liveness,
    "holds": board_checks.holds,
    "problems": board_checks.problems,
    "schemas": board_checks.schemas,
    "profiles": board_checks.profiles,
    "sandbox": sandbox_checks.sandbox,
    "unknown_keys": board_checks.unknown_keys,
    "upgrade": upgrade_view.findings,
}
