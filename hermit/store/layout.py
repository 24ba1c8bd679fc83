"""Says what each path in a home is. Paths are relative to the home, with forward slashes."""

import re
from datetime import datetime
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from hermit.model.cards.events import Status
from hermit.model.errors import did_you_mean
from hermit.model.proposals.proposal import ProposalStatus
from hermit.model.secrets.secret_values import is_env_file
from hermit.store.scan.conflict_copies import CONFLICT_COPY, is_conflict_copy, is_unmistakable_copy

ARCHIVE = "board/archived"
CONFIG = "state/config.yaml"
HOME_RECORD = "state/home.yaml"
SECRETS = "state/secrets.env"
OPERATOR_NOTES = "state/OPERATOR.md"
MEMORY = "state/MEMORY.md"
DASHBOARD = "state/dashboard.html"
PROFILES = "state/profiles"
PAUSES = "state/pauses"
PROFILE_PAUSES = "state/pauses/profiles"
SESSIONS = "state/sessions"
LIVE_SESSIONS = "state/sessions/live"
ARTIFACTS = "state/artifacts"
ROUTINES = "state/routines"
WATCHES = "state/watches"
REMINDERS = "state/reminders"
FLOWS = "state/flows"
RESULTS = "state/results"
SKILLS = "state/skills"
PACKS = "state/packs"
SHIPPED = "state/shipped"
PROPOSALS = "state/proposals"
PROPOSED = "state/proposals/proposed"
CHECKLIST = "state/HEARTBEAT.md"
KEEP = ".gitkeep"

MAX_RECORD_BYTES = 1_000_000
MAX_FILE_BYTES = 25_000_000
TOO_LARGE = "the file is over the limit of 1 MB; move the long text to a file of its own"

PROPOSAL_FOLDERS = {f"{PROPOSALS}/{status}": status for status in ProposalStatus}
FOLDERS = (
    *(f"board/{status}" for status in Status),
    *(PROFILES, PAUSES, LIVE_SESSIONS, ARTIFACTS, ROUTINES, WATCHES, REMINDERS, FLOWS, SKILLS),
    *PROPOSAL_FOLDERS,
    *("state/knowledge/raw", "state/knowledge/compiled"),
)
_TEXTS = (OPERATOR_NOTES, MEMORY, CHECKLIST, DASHBOARD)
# The hot paths are all that decides which cards start, and every scan covers them. The cold folders
# only grow, and are scanned on a slow timer.
HOT = (
    *("board", CONFIG, "state/config.yml", HOME_RECORD, *_TEXTS),
    *(PROFILES, PAUSES, LIVE_SESSIONS, ROUTINES, WATCHES, REMINDERS, FLOWS, PROPOSED),
)
COLD = (SESSIONS, ARTIFACTS, SKILLS, PROPOSALS, "state/knowledge", PACKS, SHIPPED, RESULTS)
HOT_WITHIN = {SESSIONS: LIVE_SESSIONS, PROPOSALS: PROPOSED}  # hot folders inside cold ones

_EDITORS_OWN = re.compile(
    r"""\..* | .*~ | \#.*\# | \d{4,5} | sed\w{6} | Thumbs\.db | desktop\.ini
    | .*\.(?:sw[a-p]|swx|tmp|temp|bak|orig|lock|crswap|kate-swp|save(?:\.\d+)?)
    | .*\.tmp[.-][\w.-]*\d | .*___jb_\w+___""",
    re.VERBOSE | re.DOTALL,
)
_GITS_OWN = re.compile(r"/(?:\.git|git~1)[ .]*(?:[/\\:]|$)", re.IGNORECASE)
_RECORD = re.compile(r"(.+)\.ya?ml", re.IGNORECASE | re.DOTALL)
_FOLDER_NAMES = frozenset(map(str, Status))
# No rule above can apply to such a name, and trying them all would slow every command.
_USUAL_CARD = re.compile(rf"board/({'|'.join(Status)})/([a-z0-9-]+)\.yaml")


class FileRole(Enum):
    """The kind of file that a path in a home holds."""

    CARD = auto()
    CONFIG = auto()
    HOME = auto()
    PROFILE = auto()
    ROUTINE = auto()
    WATCH = auto()
    REMINDER = auto()
    FLOW = auto()
    PROPOSAL = auto()
    PAUSE = auto()
    PROFILE_PAUSE = auto()
    LIVE_SESSION = auto()
    PLAIN = auto()  # committed as it is, and not parsed by a scan
    STRAY = auto()  # misplaced or misnamed: reported as a problem, and not committed
    IGNORED = auto()


class PathInfo(NamedTuple):
    """What a path in a home stands for: its role, its name and, for a card, its status."""

    role: FileRole
    name: str = ""  # a record's id, or what is wrong with a stray
    status: Status = Status.TRIAGE  # a card's


_BY_FOLDER = {
    PROFILES: FileRole.PROFILE,
    ROUTINES: FileRole.ROUTINE,
    WATCHES: FileRole.WATCH,
    REMINDERS: FileRole.REMINDER,
    FLOWS: FileRole.FLOW,
    PAUSES: FileRole.PAUSE,
    PROFILE_PAUSES: FileRole.PROFILE_PAUSE,
    LIVE_SESSIONS: FileRole.LIVE_SESSION,
}


@lru_cache(maxsize=200_000)
def classify_path(path: str) -> PathInfo:
    """Classify a path in the home, by its name alone."""
    if usual := _USUAL_CARD.fullmatch(path):
        return PathInfo(FileRole.CARD, usual[2], Status(usual[1]))
    folder, _, file = path.rpartition("/")
    if has_dot_git(path):
        return PathInfo(
            FileRole.STRAY, "git cannot store a file under this name; rename it or remove it"
        )
    if folder.startswith("state/") and is_env_file(file):
        if folder in _BY_FOLDER and _RECORD.fullmatch(file):
            return PathInfo(
                FileRole.STRAY, "an env file is never read or committed; rename this one"
            )
        return PathInfo(FileRole.IGNORED)
    if file == KEEP or path.startswith(ARTIFACTS + "/"):
        return (
            PathInfo(FileRole.STRAY, CONFLICT_COPY)
            if is_unmistakable_copy(path)
            else PathInfo(FileRole.PLAIN)
        )
    if _EDITORS_OWN.fullmatch(file) or file == "secrets.env" or "/." in folder:
        return PathInfo(FileRole.IGNORED)
    if is_conflict_copy(path) and not folder.startswith(PAUSES):  # any file there pauses
        return PathInfo(FileRole.STRAY, CONFLICT_COPY)
    if not path.isprintable():
        return PathInfo(FileRole.STRAY, "its name has characters that cannot be shown; rename it")
    record = _RECORD.fullmatch(file)
    name = record[1] if record else None
    if path.startswith("board/"):
        return _on_the_board(folder.split("/")[1:], name)
    return _in_state(path, folder, name)


def _on_the_board(folders: list[str], name: str | None) -> PathInfo:
    if name is None:
        return PathInfo(
            FileRole.STRAY, "this is not a card; end its name in .yaml, or move it away"
        )
    if not folders:
        return PathInfo(FileRole.STRAY, "a card's folder is its status; move it to board/todo/")
    if folders[0] not in _FOLDER_NAMES:
        hint = did_you_mean(folders[0].lower(), _FOLDER_NAMES)
        return PathInfo(
            FileRole.STRAY, f"{folders[0]}/ is not a status{hint}; move it to board/todo/"
        )
    status = Status(folders[0])
    if len(folders) > (2 if status is Status.ARCHIVED else 1):
        return PathInfo(
            FileRole.STRAY, f"cards are not read in a subfolder; move it to board/{status}/"
        )
    if name != name.strip():
        return PathInfo(FileRole.STRAY, "its name starts or ends with a space; rename it")
    return PathInfo(FileRole.CARD, name, status)


def _in_state(path: str, folder: str, name: str | None) -> PathInfo:
    if folder == "state" and name == "config":
        return PathInfo(FileRole.CONFIG)
    if path == HOME_RECORD:
        return PathInfo(FileRole.HOME)
    if path.startswith(PROPOSALS + "/"):
        return _among_proposals(folder, name)
    role = _BY_FOLDER.get(folder)
    if role is FileRole.PAUSE:
        # Whatever is put here was meant to pause, so it does.
        return PathInfo(role, name or path.rpartition("/")[2])
    if role and name:
        return PathInfo(role, name.lower())
    if role:
        return PathInfo(FileRole.STRAY, "this is not read; end its name in .yaml, or move it away")
    if path in _TEXTS or path.startswith(tuple(each + "/" for each in COLD)):
        return PathInfo(FileRole.PLAIN)
    hint = did_you_mean(path, [CONFIG, *_TEXTS], cutoff=0.85)
    return PathInfo(
        FileRole.STRAY, f"Hermit does not read this file{hint}; rename it or move it away"
    )


def _among_proposals(folder: str, name: str | None) -> PathInfo:
    if name is None:
        return PathInfo(
            FileRole.STRAY, "this is not a proposal; end its name in .yaml, or move it away"
        )
    if folder not in PROPOSAL_FOLDERS:
        return PathInfo(
            FileRole.STRAY, f"a proposal's folder is its status; move it to {PROPOSED}/"
        )
    return PathInfo(FileRole.PROPOSAL, name.strip().upper())


def proposal_status_of(path: str) -> ProposalStatus:
    """Return the status of the proposal at this path, which its folder gives."""
    return PROPOSAL_FOLDERS[path.rpartition("/")[0]]


def has_dot_git(path: str) -> bool:
    """Return whether a path has a part that git takes for `.git`, and so cannot store."""
    return _GITS_OWN.search(path) is not None


def is_scanned(path: str) -> bool:
    """Return whether Hermit scans this path, and commits what is saved there."""
    return (
        path.startswith(("board/", "state/")) and classify_path(path).role is not FileRole.IGNORED
    )


def is_cold(path: str) -> bool:
    """Return whether a path is in a folder that only grows, which ordinary scans skip."""
    return path.startswith(COLD) and not path.startswith((LIVE_SESSIONS, PROPOSED + "/"))


def card_path(card_id: str, status: Status, now: datetime, suffix: str = ".yaml") -> str:
    """Return the path of a card with this status. Archived cards have a folder for each month."""
    folder = f"{status}/{now:%Y-%m}" if status is Status.ARCHIVED else status
    return f"board/{folder}/{card_id}{suffix}"


def result_path(work: str) -> str:
    """Return the path of the file that names the last session to complete a piece of work."""
    return f"{RESULTS}/{work[-2:]}/{work}.yaml"


def live_session_path(session_id: str) -> str:
    """Return the path of a session's file while the session runs."""
    return f"{LIVE_SESSIONS}/{session_id}.yaml"


def ended_session_path(session_id: str) -> str:
    """Return the path of an ended session's file, in the folder of the day on which it began."""
    year, month, day = session_id[:4], session_id[4:6], session_id[6:8]
    return f"{SESSIONS}/{year}-{month}-{day}/{session_id}.yaml"
