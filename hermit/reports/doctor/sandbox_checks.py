"""Doctor's check that workers can be confined on this machine."""

import errno
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from hermit.model.errors import Refusal
from hermit.model.settings.profile import Profile
from hermit.model.settings.sandbox import SandboxMode
from hermit.views.findings import Finding, fault, ok, warning
from hermit.views.overview import Overview
from hermit.workers.sandbox.sandbox_orders import MACOS_LIMIT, needs_sandbox, sandbox_program


def sandbox(overview: Overview) -> Iterator[Finding]:
    """Yield whether each profile's workers are confined.

    Profiles with the same result share one finding.
    """
    private = overview.state.home.private
    if "HERMIT_SESSION" in os.environ and _is_read_only(private):
        cause = "this runs in a sandbox, where the home is read-only, so checks that write fail"
        yield warning("sandbox", cause, "have the operator run `hermit doctor`")
        return
    board, names = overview.board, defaultdict(list)
    for name, profile in sorted(board.profiles.items()):
        if profile.cluster:
            continue  # each session tries it on its node
        if finding := _finding(profile, profile.sandbox_under(board.config)):
            names[finding].append(name)
    for finding, named in names.items():
        about = f"profile{'s' if len(named) > 1 else ''} {', '.join(named)}"
        yield Finding(finding.check, finding.level, f"{about}: {finding.message}", finding.fix)


def _is_read_only(folder: Path) -> bool:
    """Return whether no file can be created in a folder.

    Only trying shows what Landlock refuses.
    """
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        return error.errno in (errno.EROFS, errno.EACCES)
    return False


def _finding(profile: Profile, mode: SandboxMode) -> Finding | None:
    if mode is SandboxMode.OFF:
        return ok("sandbox", "`sandbox` is off") if profile.kind.is_agent else None
    try:
        program = sandbox_program(profile)
    except Refusal as refusal:
        cause, _, fix = str(refusal).rpartition("; ")
        if needs_sandbox(profile, mode):
            return fault("sandbox", f"no worker starts, since {cause}", fix)
        return warning("sandbox", f"workers run without a sandbox, since {cause}", fix)
    return ok("sandbox", f"workers are confined by {program}" if program else MACOS_LIMIT)
