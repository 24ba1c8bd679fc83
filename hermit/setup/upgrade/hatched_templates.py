"""The templates of a home that has no pristine copies, from the commit that hatched it.

That commit also holds what hatch filled in. Taken for the template's, it would be replaced.
"""

import re
from collections.abc import Iterable

from hermit.setup.hatch.hatch import HATCHED
from hermit.store.git.git import Git
from hermit.store.layout import CONFIG, HOME_RECORD, OPERATOR_NOTES, PROFILES

# A setting, with the lines that continue it. A suggestion that was declined is a comment.
_IN_CONFIG = re.compile(rb"^(?:# (?=setup:|copy:))?(\w+):.*\n(?:[ -].*\n)*", re.MULTILINE)
_IN_PROFILE = re.compile(rb"^(?:# (?=verify:))?(model|verify):.*\n(?:[ -].*\n)*", re.MULTILINE)


def files_at_hatching(git: Git, commit: str, paths: Iterable[str]) -> dict[str, bytes]:
    """Nothing if history has no such commit, as after a squash: another may hold edits."""
    options = ("-1", "--diff-filter=A", "--no-renames", "--no-follow", "--no-show-signature")
    found = git.run("log", *options, "--format=%H%n%B", commit, "--", git.prefix + HOME_RECORD)
    lines = found.decode(errors="replace").splitlines()
    if f"Event: {HATCHED} home" not in lines:
        return {}
    return {path: git.blob(version) for path, version in git.tree(lines[0], paths).items()}


def without_answers(path: str, hatched: bytes, template: bytes) -> bytes:
    """Each answer gives way to the line that `template` has for its key."""
    if path == OPERATOR_NOTES:
        return b"".join(hatched.partition(b"-->\n")[:2])
    if path != CONFIG and not path.startswith(PROFILES):
        return hatched

    def unanswered(answer: re.Match[bytes]) -> bytes:
        line = re.compile(rb"^(?:# )?%s:.*\n" % answer[1], re.MULTILINE)
        others = hatched[: answer.start()] + hatched[answer.end() :]
        default = line.search(template)
        return default[0] if default and not line.search(others) else b""

    return (_IN_CONFIG if path == CONFIG else _IN_PROFILE).sub(unanswered, hatched)
