"""Recognising by name the copies that file-sync tools leave when two machines change one file.

Such a copy of a card, a routine or a watch would do its work a second time. `likely_copies.py`
judges the names that people choose too.
"""

import re

CONFLICT_COPY = "this copy was left by a conflict; remove it, or rename it"

# Only one mark fits in such a path, and trying them all would slow every command.
_USUAL = re.compile(r"[a-z0-9/-]+\.(?:yaml|md)")
_UNMISTAKABLE = re.compile(
    r"""
      \.sync-conflict-\d                                   # Syncthing
    | \([^/]*(?:conflicted\ copy|conflicting\ copy)[^/]*\)  # Dropbox, Nextcloud, Tresorit
    | \((?:case|selective\ sync|unicode\ encoding|white\ ?space)\ conflict[^/]*\)  # Dropbox
    # Those in other languages, Seafile and Unison:
    | \([^/]*(?:confli[ct]|konfli|конфликт|競合|冲突|衝突|충돌)[^/]*\d{4}-\d\d-\d\d[^/]*\)
    | \(\#\ (?:name\ clash|\w+\ conflict|temporary\ renamed|deleted)\ [^/]*\#\)  # Proton Drive
    | [-_.]conflict-\d{8}-\d{6}                            # ownCloud
    | -\d{4,6}-\d{4}_\w*conflict                           # Synology Drive
    | (?-i:-(?:DESKTOP|LAPTOP)-[A-Z0-9]{7,8})(?:-\d+)?(?:\.\w+)?(?:/|$)  # OneDrive
    | -safeBackup-\d{4}                                    # OneDrive's client for Linux
    """,
    re.VERBOSE | re.IGNORECASE,
)
# A worker may give a file of its own such a name, as in `merge.conflict`.
_PLAIN_WORDS = re.compile(
    r"""
      [(\[]conflict(?:ed)?(?:\ \d+)?[)\]]                   # pCloud, Google Drive
    | \.(?:conflict\d*|\.path[12])(?:\.\w+)?(?:/|$)        # Resilio, rclone
    | (?-i:_(?:BACKUP|BASE|LOCAL|REMOTE))_\d+(?:\.\w+)?$    # git mergetool
    """,
    re.VERBOSE | re.IGNORECASE,
)


def is_conflict_copy(path: str) -> bool:
    """Whether the name of this file, or of a folder above it, marks it as a conflict copy."""
    if _USUAL.fullmatch(path) and "conflict" not in path:
        return False
    return is_unmistakable_copy(path) or _PLAIN_WORDS.search(path) is not None


def is_unmistakable_copy(path: str) -> bool:
    """Whether the path has a mark that only a file-sync tool would give it."""
    return _UNMISTAKABLE.search(path) is not None
