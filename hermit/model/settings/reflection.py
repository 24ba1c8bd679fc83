"""The settings of reflection."""

from hermit.model.fields.field_types import Duration, Integer, Name, Word, key
from hermit.model.fields.records import record
from hermit.model.fields.time_format import HOUR, MINUTE


@record
class ReflectionSettings:
    """The settings of reflection, in which an agent reads sessions to suggest improvements."""

    graduation_min_sessions: int = key(
        Integer(), "In how many different sessions a pattern must show.", 2, minimum=1, maximum=20
    )
    max_open: int = key(Integer(), "How many proposals may wait for you.", 10, minimum=0)
    delay: float = key(
        Duration(), "How long after a session's end Hermit checks whether to reflect.", 10 * MINUTE
    )
    min_gap: float = key(
        Duration(), "The least time between two reflections that Hermit starts.", 4 * HOUR
    )
    profile: str | None = key(Name(), "Who reflects and judges. Default: `default_profile`.", None)
    triage_model: str | None = key(
        Word(),
        "The model that judges whether a candidate is worth proposing. Default: `haiku`, for a "
        "Claude profile.",
        None,
    )
