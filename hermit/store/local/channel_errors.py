"""Records what is wrong with each channel at present, for `hermit doctor` to read."""

from contextlib import suppress
from pathlib import Path

from hermit.model.fields.field_types import Text, key
from hermit.model.fields.records import record
from hermit.model.notice import Notice, Topic
from hermit.store.home import Home
from hermit.store.local import outbox, private_records
from hermit.store.transaction.transaction import clock


@record
class _ChannelError:
    """A channel's present error."""

    text: str = key(Text(), "The cause, and the fix.")


def of(home: Home, name: str) -> str | None:
    """Return a channel's present error, if it has one."""
    found = private_records.load(_ChannelError, _file(home, name))
    return found.text if found else None


def all_in(home: Home) -> dict[str, str]:
    """Return the present error of each channel that has one, by the channel's name."""
    names = (file.stem for file in sorted(_file(home, "any").parent.glob("*.trouble")))
    return {name: text for name in names if (text := of(home, name))}


def note(home: Home, name: str, text: str, *, alert: bool = False) -> None:
    """Record and print a channel's error, if it is new.

    With `alert`, a notice is posted too. It goes by another channel, or else shows on the board.
    """
    with suppress(OSError):
        if of(home, name) != text:
            print(f"{name}: {text}", flush=True)
            private_records.save(_ChannelError(text=text), _file(home, name))
        if alert:
            now, message = clock(), f"The channel {name} does not work: {text}"
            key = f"channel {name} {now:%G-%V} {text}"
            notice = Notice(at=now, topic=Topic.ALERT, text=message, fix="hermit doctor", key=key)
            outbox.post(home, notice)


def clear(home: Home, name: str) -> None:
    """Forget a channel's error, and withdraw any alert about it that is not delivered yet."""
    if _file(home, name).exists():
        for notice in outbox.notices(home):
            if notice.key.startswith(f"channel {name} "):
                outbox.withdraw(home, notice)
        _file(home, name).unlink(missing_ok=True)


def _file(home: Home, name: str) -> Path:
    return home.private / "channels" / f"{name}.trouble"
