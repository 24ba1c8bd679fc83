"""A small real git repository to use as a home's project, and scripts for its workers."""

import json
import shlex
import subprocess
from pathlib import Path

COMPLETE = "hermit worker.complete --summary done"


def answering(answer):
    return f"{COMPLETE} --answer {shlex.quote(json.dumps(answer))}"


def last_run(home, id):
    return home.json("card.runs", id)[-1]


def brief_of(home, user, session):
    (brief,) = user.glob(f".local/state/hermit/*/sessions/{session['id']}/brief.md")
    return brief.read_text()


class Project:
    def __init__(self, root, files=None):
        self.root = root
        root.mkdir(parents=True)
        self.git("init", "-q", "-b", "main")
        self.commit(files or {"a.txt": "a\n", "b.txt": "b\n", ".gitignore": ".env\nout/\n"})

    def git(self, *arguments, at=None):
        identity = ("-c", "user.name=user", "-c", "user.email=user@example.invalid")
        result = subprocess.run(
            ["git", *identity, *map(str, arguments)],
            cwd=at or self.root,
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stderr
        return result.stdout.rstrip("\n")

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)

    def commit(self, files):
        self.write(files)
        self.git("add", *files)
        self.git("commit", "-qm", f"Write {', '.join(files)}")

    def show(self, branch, name):
        return self.git("show", f"{branch}:{name}")

    def files_on(self, branch):
        return set(self.git("ls-tree", "-r", "--name-only", branch).split()) - {".gitignore"}

    def subjects(self, revisions):
        """Oldest first."""
        return self.git("log", "--topo-order", "--reverse", "--format=%s", revisions).splitlines()

    def hook(self, name, script, folder=".git/hooks"):
        self.write({f"{folder}/{name}": f"#!/bin/sh\n{script}\n"})
        (self.root / folder / name).chmod(0o755)

    def worktrees(self):
        lines = self.git("worktree", "list", "--porcelain").splitlines()
        return [Path(line.split(" ", 1)[1]) for line in lines if line.startswith("worktree ")][1:]

    def state(self):
        """All that the user would notice of their own checkout."""
        files = (each for each in self.root.rglob("*") if ".git" not in each.parts)
        contents = {each: each.read_bytes() for each in files if each.is_file()}
        return contents, self.git("status", "-sb"), self.git("rev-parse", "HEAD")
