"""What is wrong with each channel just now. `doctor` reads it."""

from contextlib import suppress
from pathlib import Path

from hermit.model.fields.field_types import Text, key
from hermit.model.fields.records import record
from hermit.model.notice import Notice, Topic
from hermit.store.home import Home
from hermit.store.local import outbox, private_records
from hermit.store.transaction.transaction import clock


@record
class _Trouble:
    text: str = key(Text(), "The cause, and the fix.")


def of(home: Home, name: str) -> str | None:
    found = private_records.load(_Trouble, _file(home, name))
    return found.text if found else None


def all_in(home: Home) -> dict[str, str]:
    names = (file.stem for file in sorted(_file(home, "any").parent.glob("*.trouble")))
    return {name: text for name in names if (text := of(home, name))}


def note(home: Home, name: str, text: str, *, alert: bool = False) -> None:
    """An alert goes by another channel, or else shows on the board."""
    with suppress(OSError):
        if of(home, name) != text:
            print(f"{name}: {text}", flush=True)
            private_records.save(_Trouble(text=text), _file(home, name))
        if alert:
            now, told = clock(), f"The channel {name} does not work: {text}"
            key = f"channel {name} {now:%G-%V} {text}"
            notice = Notice(at=now, topic=Topic.ALERT, text=told, fix="hermit doctor", key=key)
            outbox.post(home, notice)


def clear(home: Home, name: str) -> None:
    """An alert that has not gone yet would now be untrue."""
    if _file(home, name).exists():
        for notice in outbox.notices(home):
            if notice.key.startswith(f"channel {name} "):
                outbox.withdraw(home, notice)
        _file(home, name).unlink(missing_ok=True)


def _file(home: Home, name: str) -> Path:
    return home.private / "channels" / f"{name}.trouble"
