"""Builders of large homes for the benchmarks."""

import random
import time
from datetime import UTC, datetime, timedelta
from string import ascii_lowercase

from tests.support.rig import TempHome
from tools.bench.timing import STAMPS_SETTLE

FOLDERS = ("triage", "todo", "blocked")
BODY = "A few lines\nof details.\n"
_LETTERS = random.Random(0)
_WORDS = ["".join(_LETTERS.choices(ascii_lowercase, k=3 + n % 6)) for n in range(2000)]


def title_of(number):
    return f"Card {number} of a large board"


def hatched(root):
    """With nothing that would start a model."""
    home = TempHome.hatch(root)
    for routine in root.glob("state/routines/*.yaml"):
        home.run("routine.remove", routine.stem)
    home.configure(settle="0s", heartbeat={"enabled": False})
    return home


def fill(home, cards):
    """Open cards that no worker takes, as if saved by hand."""
    for number in range(cards):
        fields = {"title": title_of(number), "body": BODY, "assignee": "human", "tags": ["bench"]}
        home.card(f"card-{number:05}", FOLDERS[number % len(FOLDERS)], **fields)
    take_in(home)


def take_in(home):
    watcher = home.watcher("--until-idle")
    output, _ = watcher.communicate()
    assert watcher.returncode == 0, output
    time.sleep(STAMPS_SETTLE)


class Life:
    """What Hermit wrote for one real card, from `card.add` to the archive, to be played again."""

    TITLE, BODY, SUMMARY = "TITLE", "BODY", "SUMMARY"

    def __init__(self, root):
        with hatched(root) as home:
            added = ("--body", self.BODY, "--run", f"echo {self.SUMMARY}")
            self._id = home.json("card.add", self.TITLE, *added)["id"]
            home.until_idle()
            (self._session,) = (each["id"] for each in home.json("card.runs", self._id))
            home.configure(archive_after="0s")
            commits = home.git("rev-list", "--reverse", f"--grep={self._id}", "HEAD").split()
            self.steps = [_step(home, commit) for commit in commits]
        self._began = datetime.fromisoformat(self._session[:8])
        self._random = random.Random(1)

    def again(self, at, archived_at):
        """Each step as (author, message, files), for a card of other words at another time."""
        title = self._prose(6)
        id = "-".join([*title.split()[:4], self._suffix()])
        session = f"{at:%Y%m%d-%H%M%S}-{self._suffix()}"
        changes = {
            self._id: id,
            self._session: session,
            f"{self._began:%Y-%m-%d}": f"{at:%Y-%m-%d}",
            f"archived/{self._began:%Y-%m}": f"archived/{archived_at:%Y-%m}",
            self.TITLE: title,
            self.BODY: self._prose(30),
            self.SUMMARY: self._prose(8),
        }

        def retold(text):
            for old, new in changes.items():
                text = text and text.replace(old, new)
            return text

        return [
            (author, retold(message), {retold(path): retold(text) for path, text in files.items()})
            for author, message, files in self.steps
        ]

    def _prose(self, words):
        return " ".join(self._random.choices(_WORDS, k=words))

    def _suffix(self):
        return "".join(self._random.choices(ascii_lowercase, k=5))


def _step(home, commit):
    author, message = home.git("show", "-s", "--format=%an%n%B", commit).split("\n", 1)
    files = {}
    for line in home.git("diff", "--name-status", "--no-renames", f"{commit}^!").splitlines():
        change, path = line.split("\t")
        files[path] = None if change == "D" else home.git("show", f"{commit}:{path}") + "\n"
    return author, message + "\n", files


def archive(home, life, cards):
    """Finished cards with their sessions, 100 a day, in one commit."""
    for number in range(cards):
        at = datetime.now(UTC) - timedelta(days=8 + number / 100)
        files = {}
        for _, _, changed in life.again(at, at):
            files |= changed
        for path, text in files.items():
            if text:
                home.write(path, text)
    home.git("add", "--all")
    home.git("-c", "gc.auto=0", "commit", "--quiet", "--message", "The archive")
    home.git("repack", "-adq")
    take_as_own(home)


def take_as_own(home):
    """As if Hermit had made the commits, which it would otherwise review card by card."""
    (home.private / "seen").write_text(home.git("rev-parse", "HEAD"))
    take_in(home)
