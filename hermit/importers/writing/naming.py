"""Chooses names for imported records, keeping the other tool's name wherever possible."""

import re
import unicodedata
from collections.abc import Iterable

from hermit.importers.batch import Fingerprint, fingerprint
from hermit.store.layout import FileRole, classify_path

_SAFE = re.compile(r"[A-Za-z0-9](?:[\w-]|\.(?=\w)){0,59}", re.ASCII)


class Names:
    """The set of names that are in use, from which imported records get free ones.

    Names are compared without letter case, since some file systems ignore it.
    """

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = {each.casefold() for each in taken}

    def is_free(self, name: str) -> bool:
        """Return whether a name is unused, and is valid as the name of a card's file."""
        is_card = classify_path(f"board/triage/{name}.yaml").role is FileRole.CARD
        return bool(_SAFE.fullmatch(name)) and is_card and name.casefold() not in self._taken

    def take(self, wanted: str, own: Fingerprint) -> str:
        """Reserve and return the wanted name or, if that is not free, one with a hash added.

        The hash comes from the record's fingerprint alone, so it is the same in every home.
        """
        name = wanted
        while not self.is_free(name):
            name, own = f"{slug(wanted)}-{own.hex()[:5]}", fingerprint(own)
        self._taken.add(name.casefold())
        return name


def slug(text: str) -> str:
    """Return text as up to 40 lower-case ASCII letters, digits and hyphens, for a file name."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return "-".join(re.findall(r"[a-z0-9]+", plain.lower()))[:40].rstrip("-") or "imported"
