"""Names for what is imported. A source's own is kept wherever it can be."""

import re
import unicodedata
from collections.abc import Iterable

from hermit.importers.batch import Mark, mark
from hermit.store.layout import FileRole, place_of

_SAFE = re.compile(r"[A-Za-z0-9](?:[\w-]|\.(?=\w)){0,59}", re.ASCII)


class Names:
    """Letter case does not count, since on some file systems it does not."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = {each.casefold() for each in taken}

    def is_free(self, name: str) -> bool:
        is_card = place_of(f"board/triage/{name}.yaml").role is FileRole.CARD
        return bool(_SAFE.fullmatch(name)) and is_card and name.casefold() not in self._taken

    def take(self, wanted: str, own: Mark) -> str:
        """The other name follows from the record alone, so it is the same in every home."""
        name = wanted
        while not self.is_free(name):
            name, own = f"{slug(wanted)}-{own.hex()[:5]}", mark(own)
        self._taken.add(name.casefold())
        return name


def slug(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return "-".join(re.findall(r"[a-z0-9]+", plain.lower()))[:40].rstrip("-") or "imported"
