"""What `settings.yaml` holds."""

import re
from dataclasses import dataclass
from enum import StrEnum, auto

from hermit.pack_api import Choice, Flag, Refusal, Text, Whole, Word, key

STRAVA = "https://www.strava.com"
FILE = "state/packs/fitness/settings.yaml"
_SAFE_ADDRESS = re.compile(r"(https://[\w.-]+|http://(127\.0\.0\.1|localhost))(:\d{1,5})?/?")


class Weighting(StrEnum):
    """Which of the training load formula's two curves to use."""

    MALE = auto()
    FEMALE = auto()


class Units(StrEnum):
    """The units in which distances are printed."""

    METRIC = auto()
    IMPERIAL = auto()


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The settings of the `fitness` pack."""

    client_id: int | None = key(Whole(), "Of your Strava application.", None, minimum=1)
    resting_heart_rate: int = key(Whole(), "Beats a minute.", 60, minimum=20, maximum=150)
    max_heart_rate: int = key(Whole(), "Beats a minute.", 190, minimum=80, maximum=250)
    weighting: Weighting = key(Choice(Weighting), "The formula's curve.", Weighting.MALE)
    assumed_effort: int = key(Whole(), "Percent, with no heart rate.", 50, minimum=0, maximum=100)
    units: Units = key(Choice(Units), "For what is printed.", Units.METRIC)
    goals: str | None = key(Text(), "What you train for.", None)
    use_model: bool = key(Flag(), "Whether a model writes an analysis.", True)
    address: str = key(Word(), "Where Strava is.", STRAVA)

    def check(self) -> None:
        """Raise `Refusal` if the heart rates conflict, or the address is unsafe for tokens."""
        if self.max_heart_rate <= self.resting_heart_rate:
            raise Refusal(f"{FILE}: max_heart_rate must be above resting_heart_rate")
        if not _SAFE_ADDRESS.fullmatch(self.address):
            raise Refusal(f"{FILE}: address must be https://HOST, since your tokens go there")
