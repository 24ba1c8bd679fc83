"""Reads another tool's Markdown files as knowledge pages, for an import."""

from contextlib import suppress
from pathlib import Path

from hermit.importers.batch import ImportBatch, ImportedPage, fingerprint
from hermit.importers.sources.front_matter import read_document
from hermit.importers.sources.source_files import files_under, read_text
from hermit.importers.sources.values import moment, words
from hermit.model.errors import Unreadable
from hermit.model.fields.time_format import format_time
from hermit.model.knowledge.page import PageFolder
from hermit.store.yaml.page_text import read_front, split
from hermit.store.yaml.rendering import inline

_ENDINGS = (".md", ".markdown", ".txt")


def read_pages(
    batch: ImportBatch, folder: Path, page_folder: PageFolder, project: str, under: str = ""
) -> None:
    """Add every text file under a folder to the batch, with `under` before each page's name."""
    for file in files_under(folder):
        parts = file.relative_to(folder).with_suffix("").parts
        where = str(file.relative_to(folder.parent))
        if file.suffix.lower() not in _ENDINGS:
            batch.warn(where, "it is not a page of text, and is left out")
        elif ".archive" in parts:
            name = "/".join(each for each in (under, *parts) if each not in ("", ".archive"))
            read_page(batch, file, PageFolder.ARCHIVE, project, name)
        elif file.name.lower() != "readme.md" or not under:
            read_page(batch, file, page_folder, project, "/".join(filter(None, (under, *parts))))


def read_page(
    batch: ImportBatch, file: Path, page_folder: PageFolder, project: str, name: str
) -> None:
    with batch.reading(f"{file.parent.name}/{file.name}"):
        text = read_text(file)
        # It is the same page after an edit or an archiving, and after its project is renamed.
        fingerprints = (
            fingerprint("page", project, page_folder, name),
            fingerprint("page", name, text),
        )
        batch.pages.append(
            ImportedPage(
                fingerprints=fingerprints, page_folder=page_folder, name=name, text=_readable(text)
            )
        )


def _readable(text: str) -> str:
    """Return a page's text, with its front matter rewritten if Hermit could not parse it.

    Every value is kept. A key that Hermit does not know gets the prefix `x-`.
    """
    with suppress(Unreadable):
        read_front(split(text), None)
        return text
    keys, body = read_document(text)
    front: dict[str, object] = {}
    for name, value in keys.items():
        if name in ("title", "summary") and isinstance(value, str):
            front[name] = value
        elif name == "tags":
            front[name] = words(value)
        elif name in ("created", "updated") and (at := moment(value)):
            front[name] = format_time(at)
        elif value:
            front[f"x-{name}"] = value
    lines = "".join(f"{name}: {inline(value)}\n" for name, value in front.items())
    return f"---\n{lines}---\n{body}"
