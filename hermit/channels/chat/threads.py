"""Records which notice each sent chat message carried, so that a reply to it can be understood."""

from hashlib import sha256
from pathlib import Path

from hermit.model.notice import Notice
from hermit.model.settings.channels import ChatService
from hermit.store.home import Home
from hermit.store.local import outbox
from hermit.system.atomic_writes import replace_synced


def folder(home: Home) -> Path:
    return home.private / "channels" / "sent"


def remember(home: Home, service: ChatService, message_id: str, notice: Notice) -> None:
    """Record that the chat message with this id carried `notice`."""
    folder(home).mkdir(parents=True, exist_ok=True)
    replace_synced(_file(home, service, message_id), notice.id.encode())


def notice_of(home: Home, service: ChatService, message_id: str) -> Notice | None:
    """Return the notice that the chat message with this id carried, if that is still known."""
    file = _file(home, service, message_id)
    return outbox.recall(home, file.read_text(encoding="ascii")) if file.exists() else None


def _file(home: Home, service: ChatService, message_id: str) -> Path:
    return folder(home) / sha256(f"{service} {message_id}".encode()).hexdigest()[:24]
