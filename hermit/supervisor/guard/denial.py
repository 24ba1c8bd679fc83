"""The exception with which the guard denies a tool call."""

from hermit.model.fields.field_types import Json

ASK = "Do not work around this. If the card cannot be done without it, block and say so."
SIMPLIFY = "Write it more simply, or as several smaller calls."


class Denial(Exception):
    """Raised to deny a tool call. It has the cause, and advice for the agent."""

    def __init__(self, cause: str, advice: str = ASK) -> None:
        super().__init__(cause)
        self.cause, self.advice = cause, advice

    @property
    def for_the_model(self) -> str:
        return f"Hermit's guard denied this call, and none of it ran: {self.cause}. {self.advice}"


def call_text(event: Json) -> str:
    """Return a tool call as one text for the record: the tool's name and its input."""
    given, tool = event.get("tool_input"), str(event.get("tool_name"))
    values = given.values() if isinstance(given, dict) else ()
    text = " ".join(value for value in values if isinstance(value, str))
    return f"{tool}: {text}" if text else tool
