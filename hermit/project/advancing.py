"""Moving one of the user's branches forward. Git itself refuses whatever would lose their work."""

import time

from hermit.project.git_calls import GitFailed
from hermit.project.merging import PLAIN_MERGE
from hermit.project.repo import Repo

_LOCK_TRIES = 20


def advance(project: Repo, ref: str, commit: str) -> None:
    checkouts = project.checkouts_of(ref)
    if not checkouts:
        # Unlike update-ref, this refuses a branch that is being rebased or bisected.
        flags = ("--quiet", "--no-write-fetch-head", "--no-recurse-submodules", "--no-tags")
        project.run("fetch", *flags, ".", f"{commit}:{ref}")
        return
    checkout = Repo(checkouts[0])
    for tries_left in reversed(range(_LOCK_TRIES)):
        try:
            checkout.run(*PLAIN_MERGE, "--ff-only", "--no-overwrite-ignore", commit)
        except GitFailed as error:
            # An editor's own look at git holds that lock for a moment.
            if "index.lock" not in str(error) or not tries_left:
                raise
            time.sleep(0.1)
        else:
            return
