"""Recognising the copies that file-sync tools leave when two machines change one file.

Such a copy of a card, a routine or a watch would do its work a second time.
"""

import os
import re
from collections.abc import Container

CONFLICT_COPY = "this copy was left by a conflict; remove it, or rename it"

# No mark fits in such a path, and trying them all would slow every command.
_USUAL = re.compile(r"[a-z0-9/-]+\.(?:yaml|md)")
_MARKED = re.compile(
    r"""
      \.sync-conflict-\d                                   # Syncthing
    | \([^/]*(?:conflicted\ copy|conflicting\ copy)[^/]*\)  # Dropbox, Nextcloud, Tresorit
    | \((?:case|selective\ sync|unicode\ encoding|white\ ?space)\ conflict[^/]*\)  # Dropbox
    # Those in other languages, Seafile, Unison and Proton Drive:
    | \([^/]*(?:confli[ct]|konfli|конфликт|競合|冲突|衝突|충돌)[^/]*\d{4}-\d\d-\d\d[^/]*\)
    | [(\[]conflict(?:ed)?(?:\ \d+)?[)\]]                   # pCloud, Google Drive
    | _conflict-\d{8}-\d{6}                                # ownCloud
    | -\d{6}-\d{4}_\w*conflict                             # Synology Drive
    | \.(?:conflict\d*|\.path[12])(?:\.\w+)?(?:/|$)        # Resilio, rclone
    | (?-i:-(?:DESKTOP|LAPTOP)-[A-Z0-9]{7,8})(?:-\d+)?(?:\.\w+)?(?:/|$)  # OneDrive
    | (?-i:_(?:BACKUP|BASE|LOCAL|REMOTE))_\d+(?:\.\w+)?$    # git mergetool
    """,
    re.VERBOSE | re.IGNORECASE,
)
# What iCloud, Google Drive, MEGA, Box and OneDrive add. People name files like this too.
_MACHINE = re.escape(os.uname().nodename.partition(".")[0].upper())
_NUMBERED = re.compile(
    r"(.+?)(?: \d{1,2}| ?\(\d{1,2}\)| \([^()\s]+@[^()\s]+\)"
    rf"|-(?:[A-Z][^-]*[- ])?(?:MacBook|iMac|Mac-mini).*|-{_MACHINE}(?:-\d)?)"
)


def is_conflict_copy(path: str) -> bool:
    """Whether the name of this file, or of a folder above it, marks it as a conflict copy."""
    return not _USUAL.fullmatch(path) and _MARKED.search(path) is not None


def numbered_copy_problem(path: str, names: Container[str]) -> str | None:
    """Say what is wrong with a file such as `pay 2.yaml`, if `pay` is among the records' names."""
    found = _NUMBERED.fullmatch(path.rpartition("/")[2].rpartition(".")[0])
    if found and (found[1] in names or found[1].lower() in names):
        cause = f"this is named like a file-sync tool's conflict copy of {found[1]}"
        return f"{cause}; remove it, or rename it"
    return None
