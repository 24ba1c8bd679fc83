"""A session's orders for the guard."""

from hermit.model.launch import Launch
from hermit.model.profile import Profile
from hermit.store.survey import Survey


def guarded(launch: Launch, survey: Survey, profile: Profile) -> Launch:
    return launch
