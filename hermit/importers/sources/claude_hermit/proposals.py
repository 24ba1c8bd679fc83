"""Reads the proposal files of claude-code-hermit, which hermitd keeps in an archive."""

import re
from pathlib import Path

from hermit.importers.batch import (
    ImportBatch,
    ImportedProposal,
    Progress,
    fingerprint,
    with_progress,
)
from hermit.importers.sources.claude_hermit.markdown import read_record
from hermit.importers.sources.source_files import files_under, saved_at
from hermit.importers.sources.values import facts_of, moment, word
from hermit.model.errors import Unreadable
from hermit.model.proposals.proposal import Category, ProposalStatus
from hermit.store.yaml.page_text import first_heading

_NUMBER = re.compile(r"PROP-(\d{1,9})\b", re.IGNORECASE)
_HEADING_START = re.compile(r"^(?:Proposal:\s*)?(?:PROP-\S+\s*[—:-]?\s*)?")
_CATEGORIES = {each.value: each for each in Category} | {"constraint": Category.GUARDRAIL}


def read(folder: Path, batch: ImportBatch, progress: Progress) -> None:
    for file in with_progress(files_under(folder), "reading proposals", progress):
        where = f"proposals/{file.name}"
        if file.suffix == ".md" and (numbered := _NUMBER.match(file.name)):
            with batch.reading(where):
                batch.proposals.append(_proposal(file, int(numbered[1]), folder.parent.parent.name))
        else:
            batch.warn(where, "it is not named like a proposal, and is left out")


def category_of(value: object) -> Category:
    return _CATEGORIES.get(word(value).lower(), Category.IMPROVEMENT)


def _proposal(file: Path, number: int, project: str) -> ImportedProposal:
    keys, body = read_record(file)
    title = word(keys.get("title")) or _HEADING_START.sub("", word(first_heading(body)))
    status = word(keys.get("status")).lower()
    if not title:
        raise Unreadable("it has no title")
    if status not in set(ProposalStatus):
        raise Unreadable(f"its status must be one of {', '.join(ProposalStatus)}, not {status!r}")
    created = keys.get("created")
    created_at = moment(created) or saved_at(file)
    return ImportedProposal(
        # Numbers repeat, so a proposal is identified by its whole file name.
        fingerprints=(fingerprint("proposal", file.stem, created or project),),
        id=file.stem,
        number=number,
        title=title,
        category=category_of(keys.get("category")),
        text=f"{body or title}\n",
        status=ProposalStatus(status),
        created_at=created_at,
        decided_at=moment(keys.get(f"{status}_date")) or created_at,
        facts=facts_of(keys, without="id title status created"),
    )
