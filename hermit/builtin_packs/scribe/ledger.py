"""A SQLite record of the proposals that this machine has filed, or has tried to."""

import sqlite3
from contextlib import closing
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

from hermit.pack_api import Refusal

_TABLE = "CREATE TABLE IF NOT EXISTS filings (proposal PRIMARY KEY, repository, issue, at, url)"


@dataclass(frozen=True)
class Filing:
    """One attempt to file a proposal, with its URL once it is known to have arrived."""

    proposal: str
    repository: str
    issue: int | None
    at: float
    url: str | None = None  # none while nobody knows whether it arrived


class FilingLog:
    """The table of filings. Each change is on the disk before its method returns."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / "filings.sqlite"

    def all(self) -> list[Filing]:
        """Return every filing, oldest first."""
        return [Filing(*row) for row in self._run("SELECT * FROM filings ORDER BY at")]

    def of(self, proposal: str) -> Filing | None:
        """Return the filing of a proposal, if there is one."""
        return next((each for each in self.all() if each.proposal == proposal), None)

    def keep(self, filing: Filing) -> None:
        """Store a filing, replacing any earlier one of its proposal."""
        self._run("REPLACE INTO filings VALUES (?, ?, ?, ?, ?)", *astuple(filing))

    def forget(self, proposal: str) -> None:
        """Delete the filing of a proposal."""
        self._run("DELETE FROM filings WHERE proposal = ?", proposal)

    def _run(self, statement: str, *values: object) -> list[Any]:
        try:
            with closing(sqlite3.connect(self._file, isolation_level=None)) as database:
                database.execute(_TABLE)
                return database.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise Refusal(f"{self._file}: {error}; mend that, or delete the file") from None
