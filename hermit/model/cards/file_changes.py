"""Which files a worker created, changed and deleted."""

from typing import NamedTuple

_NOT_CODE = (
    *(".md", ".markdown", ".rst", ".txt", ".adoc", ".csv", ".log"),
    *(".pdf", ".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp"),
)


class Changes(NamedTuple):
    """The paths of the files that were created, changed and deleted in a workspace."""

    created: list[str]
    changed: list[str]
    deleted: list[str]

    @property
    def names(self) -> list[str]:
        return [*self.created, *self.changed, *self.deleted]

    @property
    def touch_code(self) -> bool:
        """Return whether any of the files is something other than a document, data or an image."""
        return any(not name.lower().endswith(_NOT_CODE) for name in self.names)
