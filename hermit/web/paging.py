"""Splits a long list into pages."""

import math
import re
from collections.abc import Sequence
from typing import Generic, TypeVar

from hermit.model.fields.records import record
from hermit.web.page_context import Query

T = TypeVar("T")


@record
class ListPage(Generic[T]):
    """One page of a long list, with the list's length and the number of its last page."""

    shown: Sequence[T]
    total: int
    number: int
    last: int


def page_of(every: Sequence[T], query: Query, size: int) -> ListPage[T]:
    """Return the page of a list that the query asks for.

    A list can shrink while someone reads it, so a page past the end gives the last page.
    """
    typed, last = query.get("page", ""), max(math.ceil(len(every) / size), 1)
    number = min(int(typed), last) if re.fullmatch(r"[1-9][0-9]{0,8}", typed) else 1
    shown = every[(number - 1) * size : number * size]
    return ListPage(shown=shown, total=len(every), number=number, last=last)
