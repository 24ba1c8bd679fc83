"""Reports each channel's last recorded error, without contacting any service."""

from hermit.model.fields.records import record
from hermit.model.settings.channels import ChannelSettings, ChatService
from hermit.store.local import channel_errors
from hermit.store.scan.home_state import HomeState


@record
class ChannelState:
    """A channel's name, and its error if its last use failed."""

    name: str
    trouble: str | None


def channel_states(state: HomeState) -> list[ChannelState]:
    """Return the state of each channel that is set up, failing ones first.

    The error of a channel that has been removed from the config is left out.
    """
    config = state.board.config
    channels = config.channels or ChannelSettings()
    is_set_up = {str(service): service in channels.bots for service in ChatService}
    is_set_up["push"] = any(":" in each or "$" in each for each in channels.push or ())
    is_set_up["ping_url"] = bool(config.ping_url)
    noted = channel_errors.all_in(state.home)
    return [
        ChannelState(name=name, trouble=noted.get(name))
        for name in dict.fromkeys([*noted, *is_set_up])
        if is_set_up.get(name, True)
    ]
