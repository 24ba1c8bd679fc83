"""A session's orders for the sandbox."""

from hermit.model.launch import Launch
from hermit.model.profile import Profile
from hermit.store.survey import Survey


def sandboxed(launch: Launch, survey: Survey, profile: Profile) -> Launch:
    return launch
