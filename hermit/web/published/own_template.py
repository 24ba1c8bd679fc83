"""Renders the user's own template for the published dashboard.

An agent may have drafted the template, so its running time and its HTML are restricted.
"""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import nh3
from jinja2 import Environment, TemplateSyntaxError

from hermit.model.errors import Refusal
from hermit.model.fields.field_types import Json
from hermit.model.text import one_line
from hermit.store.layout import DASHBOARD

TIMEOUT = 5.0  # seconds of the processor's time
_SHAPES = {"svg", "g", "path", "rect", "circle", "line", "polyline", "polygon", "text"}
_TAGS = nh3.ALLOWED_TAGS | _SHAPES | {"style", "section", "main", "progress", "meter", "tfoot"}
_GEOMETRY = "viewBox d x y x1 y1 x2 y2 cx cy r rx points fill stroke stroke-width transform"
_ANYWHERE = {"class", "id", "style", "title", "width", "height", "value", "min", "max", "open"}
_ATTRIBUTES = nh3.ALLOWED_ATTRIBUTES | {"*": _ANYWHERE | set(_GEOMETRY.split())}


def rendered(templates: Environment, file: Path, values: Json) -> str:
    """Render a template file, and remove any script and other unsafe HTML from the result."""
    try:
        with _time_limit():
            html = templates.from_string(file.read_text(encoding="utf-8-sig")).render(values)
    except Exception as error:  # a template can raise anything
        line = f":{error.lineno}" if isinstance(error, TemplateSyntaxError) else ""
        cause = one_line(str(error), 300) or type(error).__name__
        raise Refusal(f"{DASHBOARD}{line}: {cause}; mend it, or delete it") from None
    # The page's policy does not stop a `<meta>` from sending the reader, and the board, elsewhere.
    return nh3.clean(html, tags=_TAGS, attributes=_ATTRIBUTES, clean_content_tags={"script"})


@contextmanager
def _time_limit() -> Iterator[None]:
    """Raise `TimeoutError` in the block once it has used too much processor time.

    A template that never ended would hold up every page, and nobody would be told.
    """

    def stop(*_: object) -> None:
        raise TimeoutError(f"it ran past {TIMEOUT:g}s")

    earlier = signal.signal(signal.SIGVTALRM, stop)
    # It repeats, since Jinja swallows an error while it works out a constant.
    signal.setitimer(signal.ITIMER_VIRTUAL, TIMEOUT, 0.1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, earlier)
