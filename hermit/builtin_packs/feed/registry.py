"""The list of sources, `sources.txt`. Adding or removing one leaves its other lines alone."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from hermit.pack_api import Refusal

MOST_SOURCES = 1000
_LONGEST_ADDRESS, _LONGEST_NAME = 2000, 80


@dataclass(frozen=True)
class Source:
    """A feed that the home follows."""

    url: str
    name: str


def source_of(url: str, name: str = "") -> Source:
    """Validate and normalise a feed's address and name, or raise `Refusal`."""
    url = url.strip()
    try:
        parts = urlsplit(url)
        is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_web = False
    if not is_web or not url.isprintable() or len(url) > _LONGEST_ADDRESS:
        raise Refusal(f"{url[:80]!r} is not a feed's address; give one that starts with https://")
    if parts.username is not None:
        raise Refusal(f"the address at {parts.hostname} holds a login, which would be committed")
    name = "".join(filter(str.isprintable, " ".join(name.split()))).lstrip("# ")
    plain = parts._replace(netloc=parts.netloc.lower(), fragment="").geturl().replace(" ", "%20")
    return Source(plain, name[:_LONGEST_NAME].strip() or str(parts.hostname))


class Registry:
    """The sources in `sources.txt`.

    A line that cannot be read is listed in `problems`, and the other lines still count.
    """

    def __init__(self, folder: Path) -> None:
        self._file = folder / "sources.txt"
        self._lines = _read(self._file).splitlines(keepends=True)
        self._on_line: dict[int, Source] = {}
        self.problems: list[str] = []
        for number, line in enumerate(self._lines):
            words = line.split()
            if not words or words[0].startswith("#"):
                continue
            try:
                name = " ".join(["", *words[1:]]).partition(" #")[0]
                self._on_line[number] = source_of(words[0], name)
            except Refusal as refusal:
                self.problems.append(f"sources.txt:{number + 1}: {refusal}")
        self.sources = _without_repeats(self._on_line.values())
        if len(self.sources) > MOST_SOURCES:
            raise Refusal(f"sources.txt has more than {MOST_SOURCES:,} sources; remove some")

    def add(self, sources: Iterable[Source]) -> list[Source]:
        """Append the sources that are not in the file yet, and return those."""
        together = _without_repeats([*self.sources, *sources])
        if len(together) > MOST_SOURCES:
            raise Refusal(f"that makes more than {MOST_SOURCES:,} sources; add fewer")
        new = together[len(self.sources) :]
        if new:
            end = "\r\n" if self._lines and self._lines[0].endswith("\r\n") else "\n"
            is_open = self._lines and not self._lines[-1].endswith("\n")
            with self._file.open("a", encoding="utf-8", newline=end) as file:
                file.write("\n" if is_open else "")
                file.writelines(f"{each.url}  {each.name}\n" for each in new)
        return new

    def remove(self, typed: str) -> Source:
        """Remove the one source with this address or name, and return it."""
        named = [s for s in self.sources if typed == s.url or typed.lower() == s.name.lower()]
        if len(named) != 1:
            raise Refusal(f"{len(named)} sources are {typed[:80]!r}; give an address of feed.list")
        gone = {number for number, each in self._on_line.items() if each.url == named[0].url}
        kept = "".join(line for number, line in enumerate(self._lines) if number not in gone)
        draft = self._file.with_name(".sources.txt.swp")
        draft.write_bytes(kept.encode())
        draft.replace(self._file)
        return named[0]


def _read(file: Path) -> str:
    try:
        return file.read_bytes().decode("utf-8-sig") if file.exists() else ""
    except UnicodeDecodeError:
        raise Refusal(f"{file} is not UTF-8; save it as that") from None


def _without_repeats(sources: Iterable[Source]) -> list[Source]:
    first: dict[str, Source] = {}
    for source in sources:
        first.setdefault(source.url, source)
    return list(first.values())
