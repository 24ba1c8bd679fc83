"""The guard's rules, in order: those of every level, the operator's denials, then the level's."""

import os
import shlex
from collections.abc import Mapping
from fnmatch import fnmatchcase

from hermit.model.sessions.guard_orders import GuardOrders
from hermit.model.settings.guard_rules import GuardRule
from hermit.model.settings.safety import GuardLevel
from hermit.supervisor.guard import levels
from hermit.supervisor.guard.command import ShellCommand
from hermit.supervisor.guard.denial import Denial
from hermit.supervisor.guard.git import GitCommand
from hermit.supervisor.guard.paths import GuardedPaths, is_within
from hermit.supervisor.guard.searching import would_print
from hermit.supervisor.guard.shell import is_unknown, shown
from hermit.supervisor.guard.touches import Touch, Use, touches_of

_USE_THE_BOARD = "Change cards with the board's tools, and leave your files in your own directory."
_NAME_IT = "Write the path out."
_WHOLE = (Use.REMOVE, Use.CHANGE_ALL, Use.DELETE_ALL)


class Policy:
    """The guard's rules, applied to one tool call. Each `check_` method raises `Denial` to deny."""

    def __init__(self, orders: GuardOrders, env: Mapping[str, str]) -> None:
        self._orders, self._rules, self._level = orders, orders.rules, orders.level
        self._places = GuardedPaths(orders, env)
        self._switched_to: str | None = None

    def check_tool(self, tool: str) -> None:
        """Deny a tool that a rule of the operator's names."""
        for rule in self._rules:
            for name in rule.deny_tool:
                # A server's name stands for all of its tools.
                if any(fnmatchcase(tool.lower(), name.lower() + end) for end in ("", "__*")):
                    raise _by_rule(rule, f"the tool {name}")

    def allows(self, command: ShellCommand) -> bool:
        """Return whether a rule of the operator's allows the command explicitly."""
        allowed = (words for rule in self._rules for words in rule.allow)
        return any(command.begins(self._words(each)) for each in allowed)

    def _words(self, typed: str) -> list[str]:
        user = self._places.user
        return [user + each[1:] if each.startswith("~/") else each for each in shlex.split(typed)]

    def check_command(self, command: ShellCommand, *, is_wrapper: bool) -> None:
        """Deny a shell command that a rule forbids, or that would use a forbidden path.

        For a wrapper, such as `env`, the paths are checked later, with the command that it runs.
        """
        git = GitCommand.of(command) if command.program == "git" else None
        touches = git.touches(self._places) if git else [] if is_wrapper else touches_of(command)
        for touch in touches:
            command.shell.check_time()
            self.check_touch(touch)
        if would_print(command, self._places.secrets):
            cause = "it would print a line of the home's secrets"
            raise Denial(cause, "Add --exclude=secrets.env to it.")
        for rule in self._rules:
            for words in rule.deny:
                if command.begins(self._words(words)):
                    raise _by_rule(rule, f"`{words}`")
        if not self.allows(command):
            if denied := levels.denied_as(command, self._level):
                raise Denial(f"the {denied[0]} guard denies {denied[1]}")
            if git and self._level is GuardLevel.STRICT:
                self._check_git(git)
        self._switched_to = (git and git.switches_to) or self._switched_to

    def _check_git(self, git: GitCommand) -> None:
        if git.skips_hooks:
            raise Denial("the strict guard denies skipping git's hooks", "Mend what they report.")
        if git.pushes and git.forces:
            raise Denial("the strict guard denies a force-push")
        if git.pushes and (to := git.default_branch_pushed(self._orders.base, self._switched_to)):
            cause = f"the strict guard denies pushing to the default branch, and this pushes {to}"
            raise Denial(cause, "If the card asks for a push, name a branch of your own.")

    def check_touch(self, touch: Touch) -> None:
        """Deny a use of a path that the rules forbid."""
        use, is_standard = touch.use, self._level.includes(GuardLevel.STANDARD)
        if is_unknown(touch.path):
            if use is Use.DELETE_ALL and is_standard:
                raise Denial(
                    "it deletes recursively, and where is only known once it runs", _NAME_IT
                )
            return
        if "\0" in touch.path:
            return  # no file has such a name
        # A link's own name counts as well as where it leads, unless only the link is removed.
        named = self._places.resolve(touch.path, last_link=False)
        only_link = use in (Use.REMOVE, Use.DELETE_ALL)
        for path in dict.fromkeys([named, named if only_link else self._places.resolve(named)]):
            self._check_home(use, path)
            self._check_operator_rules(use, path)
            allowed = (pattern for rule in self._rules for pattern in rule.allow_path)
            if is_standard and not any(self._places.fits(each, path) for each in allowed):
                self._check_standard(use, path)

    def _check_home(self, use: Use, path: str) -> None:
        """Deny any use of the home's secrets, and any change to its records."""
        places = self._places
        holds_secrets = path == os.path.dirname(places.secrets) and os.path.exists(places.secrets)
        if places.is_secrets(path):
            raise Denial(f"{shown(path)} holds the home's secrets")
        if use is Use.READ_ALL and holds_secrets:
            raise Denial(f"{path} holds the home's secrets", "Name the files or subfolders.")
        for records in places.records if use.changes else ():
            if is_within(path, records) or (use in _WHOLE and is_within(records, path)):
                raise Denial(f"it would change the home's records in {records}", _USE_THE_BOARD)

    def _check_operator_rules(self, use: Use, path: str) -> None:
        """Deny a path that a rule of the operator's names."""
        for rule in self._rules:
            for pattern in (*rule.deny_path, *(rule.deny_write if use.changes else ())):
                if self._places.fits(pattern, path) or self._reaches(use, path, pattern):
                    raise _by_rule(rule, f"{'changing' if use.changes else 'reading'} {pattern}")

    def _reaches(self, use: Use, path: str, pattern: str) -> bool:
        """Return whether an action on a whole folder would reach a path that a rule names."""
        is_search = use is Use.READ_ALL and not is_within(path, self._places.workspace)
        if use not in _WHOLE and not is_search:
            return False
        place, rest = self._places.start_of(pattern)
        is_one_place = not rest or place != self._places.workspace
        return is_one_place and is_within(place, path) and os.path.exists(place)

    def _check_standard(self, use: Use, path: str) -> None:
        """Deny the use of credentials, and a recursive delete of what is not disposable."""
        places = self._places
        inside = (each for each in places.credentials if is_within(each, path))
        is_search = use is Use.READ_ALL and not is_within(path, places.workspace)
        if places.is_credential(path, reading=not use.changes) or (
            is_search and any(map(os.path.exists, inside))
        ):
            raise Denial(f"the standard guard denies the credentials in {shown(path)}")
        if use is Use.DELETE_ALL and not places.is_disposable(path):
            cause = f"the standard guard denies a recursive delete of {shown(path)}"
            raise Denial(cause, f"Delete only inside {places.workspace} or the temporary folder.")


def _by_rule(rule: GuardRule, what: str) -> Denial:
    reason = f": {rule.reason.strip().rstrip('.')}" if rule.reason else ""
    return Denial(f"a rule of the operator's denies {what}{reason}")
