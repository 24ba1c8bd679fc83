"""Predicts what a git command would do to files and to a remote."""

import os
import subprocess
from typing import NamedTuple

from hermit.supervisor.guard.command import Arguments, ShellCommand, split
from hermit.supervisor.guard.outputs import top_of
from hermit.supervisor.guard.paths import GuardedPaths, is_within
from hermit.supervisor.guard.shell import ANY_NAME, UNKNOWN, Shell
from hermit.supervisor.guard.touches import Touch, Use

_BEFORE_VERB = "-C -c --git-dir --work-tree --namespace"
_VALUED = {
    "commit": "-m -F -c -C -t --message --file --author --date",
    "push": "-o --push-option --repo",
    "clean": "-e --exclude",
    "checkout": "-b -B",
    "switch": "-c -C --create",
    "grep": "-e",
}
_CHANGING = """add am apply checkout cherry-pick clean commit filter-branch merge mv pull rebase
    reset restore revert rm stash switch update-ref"""
_SHOWING = ("add", "diff", "grep", "blame", "hash-object")


class GitCommand(NamedTuple):
    """A git command line, split into its subcommand, arguments and `-c` settings."""

    verb: str
    given: Arguments
    settings: list[str]
    shell: Shell

    @classmethod
    def of(cls, command: ShellCommand) -> "GitCommand":
        before, shell = command.split(_BEFORE_VERB, in_front=True), command.shell
        for folder in before.values("-C --work-tree"):
            shell = shell.within(folder)
        verb, *rest = before.operands or [""]
        return cls(verb, split(rest, _VALUED.get(verb, "-m --message")), before.values("-c"), shell)

    def touches(self, places: GuardedPaths) -> list[Touch]:
        """Return the paths that the command would read, change or delete."""
        given, locate = self.given, self.shell.locate
        paths = [locate(each) for each in given.operands]
        if self.verb == "clean" and given.has("-n --dry-run"):
            return []
        touches = [Touch(Use.READ, each) for each in paths if self.verb in _SHOWING]
        if self.verb in ("rm", "mv", "checkout", "restore") and not given.has("--cached --staged"):
            touches += (Touch(Use.WRITE, each) for each in paths)
        if self.verb == "clean":
            touches += self._cleaned(paths or [self.shell.directory], places)
        if self._changes_the_home(places):
            touches.append(Touch(Use.WRITE, places.records[0]))
        return touches

    def _cleaned(self, folders: list[str], places: GuardedPaths) -> list[Touch]:
        """Return what `git clean` would delete in these folders."""
        touches = [Touch(Use.DELETE_ALL, os.path.join(each, ANY_NAME)) for each in folders]
        # Only a second `-f` removes a repository inside, and only `-x` what is ignored.
        takes_ignored = self.given.has("-x -X") and not self.given.has("-e --exclude")
        is_forced = len(self.given.values("-f --force")) > 1
        for folder in map(places.resolve, folders if takes_ignored else ()):
            reaches = is_forced or top_of(folder) == top_of(places.home)
            lost = places.home if is_forced else places.secrets
            if reaches and is_within(lost, folder) and os.path.exists(lost):
                touches.append(Touch(Use.REMOVE, lost))
        return touches

    def _changes_the_home(self, places: GuardedPaths) -> bool:
        """Return whether the command would change the home's own repository.

        A repository that the home shares with the workspace does not count, since the worker needs
        it.
        """
        only_reads = self.verb == "stash" and self.given.operands[:1] in (["list"], ["show"])
        if self.verb not in _CHANGING.split() or only_reads:
            return False
        top = top_of(places.resolve(self.shell.directory))
        return top == places.home and top != top_of(places.workspace)

    @property
    def skips_hooks(self) -> bool:
        if any(each.lower().startswith("core.hookspath") for each in self.settings):
            return True
        is_search = self.verb in ("grep", "log", "config")
        return not is_search and self.given.has(
            "--no-verify -n" if self.verb == "commit" else "--no-verify"
        )

    @property
    def pushes(self) -> bool:
        return self.verb == "push" and not self.given.has("-n --dry-run")

    @property
    def forces(self) -> bool:
        is_plus = any(each.startswith("+") for each in self.given.operands)
        return is_plus or self.given.has("-f --force --force-with-lease --mirror")

    @property
    def switches_to(self) -> str | None:
        """Return the branch that the command checks out, if it checks one out."""
        if self.verb not in ("checkout", "switch"):
            return None
        named = self.given.values(_VALUED[self.verb]) or self.given.operands
        is_branch = len(named) == 1 and not os.path.exists(self.shell.locate(named[0]))
        return named[0] if is_branch else None

    def default_branch_pushed(self, base: str | None, switched_to: str | None) -> str | None:
        """Return the default branch that a push may update, or words for it, or else None.

        `base` counts as a default branch. `switched_to` is the branch that an earlier command of
        the same script checked out.
        """
        given = self.given
        heads = self._git_output(
            "for-each-ref", "--format=%(symref:lstrip=3)", "refs/remotes/*/HEAD"
        )
        defaults = {"main", "master", *heads, *filter(None, [base])}
        if given.has("--all --branches"):
            return "every branch"
        for refspec in given.operands[1:] or ([] if given.has("--tags") else ["HEAD"]):
            branch = refspec.rpartition(":")[2].removeprefix("refs/heads/")
            if branch in ("HEAD", "@"):
                current = self._git_output("symbolic-ref", "--short", "HEAD")
                branch = switched_to or next(iter(current), UNKNOWN)
            if branch in defaults:
                return branch
            if branch.startswith(UNKNOWN) or "*" in branch:
                return "a branch that is not named"
        return None

    def _git_output(self, *arguments: str) -> list[str]:
        command = ["git", "-C", self.shell.directory, *arguments]
        return subprocess.run(command, capture_output=True, text=True, timeout=2).stdout.split()
