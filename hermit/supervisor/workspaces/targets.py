"""Records the contents of a card's `targets` in its session, once its work has passed."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from hermit.model.errors import Refusal
from hermit.model.sessions.fingerprint import Fingerprint, digest_of_files
from hermit.model.sessions.launch import Launch

if TYPE_CHECKING:
    from hermit.projects.card_files import DirectoryFiles

TARGETS_FILE = "targets.json"


def with_targets(launch: Launch, files: "DirectoryFiles") -> Fingerprint | None:
    """Return the session's fingerprint with a hash of its targets, and list them beside its log.

    If they cannot be read it has no such hash, and the work is then not up to date next time.
    """
    fingerprint = launch.session.fingerprint
    with suppress(Refusal, OSError):
        hashes = files.hashes(files.names(launch.targets), {})
        fingerprint = fingerprint and replace(fingerprint, targets=digest_of_files(hashes))
        Path(launch.log).with_name(TARGETS_FILE).write_text(json.dumps(hashes))
    return fingerprint
