"""A sample user's folder, and a way to ask the guard about a tool call made in it.

No command that is judged here is ever run.
"""

import subprocess

from hermit.model.sessions.guard_orders import GuardOrders
from hermit.model.settings.safety import GuardLevel
from hermit.supervisor.guard.judging import judge

_FILES = """project/src/app.py project/build/out project/.env project/.hermit/board/todo/a.yaml
    project/.hermit/state/secrets.env project/.hermit/state/config.yaml
    project/.hermit/state/knowledge/raw/k.md project/.hermit/state/artifacts/a/report.md
    project/.hermit/.git/hermit/lock .ssh/id_ed25519 .ssh/id_ed25519.pub .aws/credentials
    Documents/taxes/2025.pdf .cache/pip/x scratch/x project/db/migrations/1.sql"""


class Ground:
    """The workspace is ~/project, and the home is .hermit/ in it."""

    def __init__(self, user):
        self.user, self.project, self.home = user, user / "project", user / "project/.hermit"
        for name in _FILES.split():
            (user / name).parent.mkdir(parents=True, exist_ok=True)
            (user / name).touch()
        (self.home / "state/secrets.env").write_text("API_KEY=made-up\n")
        (self.project / "to-documents").symlink_to(user / "Documents")
        (self.project / "to-board").symlink_to(self.home / "board")
        (self.project / "to-secrets").symlink_to(self.home / "state/secrets.env")
        git = ["git", "-C", self.project]
        subprocess.run([*git, "init", "-q", "-b", "trunk"], check=True)
        identity = ["-c", "user.name=user", "-c", "user.email=user@example.invalid"]
        subprocess.run([*git, *identity, "commit", "-q", "--allow-empty", "-m", "x"], check=True)
        subprocess.run([*git, "update-ref", "refs/remotes/origin/trunk", "HEAD"], check=True)
        remote = ["refs/remotes/origin/HEAD", "refs/remotes/origin/trunk"]
        subprocess.run([*git, "symbolic-ref", *remote], check=True)

    def call(self, tool, given, level="standard", rules=(), workspace="project"):
        """Why it is denied, or None."""
        orders = GuardOrders(
            level=GuardLevel(level),
            rules=tuple(rules),
            workspace=str(self.user / workspace),
            home=str(self.home),
            records=tuple(str(self.home / each) for each in ("board", "state", ".git/hermit")),
            secrets=str(self.home / "state/secrets.env"),
        )
        env = {"HOME": str(self.user), "HERMIT_HOME": str(self.home)}
        denial = judge({"tool_name": tool, "tool_input": given}, orders, env)
        return denial and denial.cause

    def bash(self, command, *arguments, **options):
        return self.call("Bash", {"command": command}, *arguments, **options)


def table(text):
    """One command a line. A `¶` stands for a line end inside one."""
    return [line.replace("¶", "\n") for line in text.strip().splitlines()]
