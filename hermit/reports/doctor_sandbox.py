"""Whether workers can be confined on this machine."""

from collections.abc import Iterator

from hermit.reports.findings import Finding
from hermit.reports.overview import Overview


def sandbox(overview: Overview) -> Iterator[Finding]:
    yield from ()
