"""How each channel fared when it was last used. Nothing is sent, and no service is asked."""

from dataclasses import dataclass

from hermit.model.channels import Channels, Service
from hermit.store import troubles
from hermit.store.survey import Survey


@dataclass(frozen=True, kw_only=True)
class ChannelState:
    name: str
    trouble: str | None


def channel_states(survey: Survey) -> list[ChannelState]:
    """Those in trouble come first. One that was taken out of the config has no trouble left."""
    config = survey.board.config
    channels = config.channels or Channels()
    is_set_up = {str(service): service in channels.bots for service in Service}
    is_set_up["push"] = any(":" in each or "$" in each for each in channels.push or ())
    is_set_up["ping_url"] = bool(config.ping_url)
    noted = troubles.all_in(survey.home)
    return [
        ChannelState(name=name, trouble=noted.get(name))
        for name in dict.fromkeys([*noted, *is_set_up])
        if is_set_up.get(name, True)
    ]
