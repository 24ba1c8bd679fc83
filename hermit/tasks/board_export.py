"""The board, for use elsewhere."""

from pathlib import Path

from invoke.context import Context

from hermit.model.errors import Refusal
from hermit.tasks.command import command, print_json, print_lines, reading, require_extra


@command(
    html="Write the dashboard, proposals, weekly review and topic pages to this folder.",
    publish="Send them all to the config's `artifacts.backend` now.",
)
def export(c: Context, html: str | None = None, publish: bool = False, json: bool = False) -> None:
    """Write pages that stand by themselves."""
    from hermit.actions.commands import require_operator

    require_operator()
    if bool(html) == publish:
        raise Refusal("say where to: give either --html DIR or --publish")
    require_extra("web", "jinja2", "nh3", "markdown_it")
    done, failures = _write(Path(html).expanduser().absolute()) if html else _publish()
    if json:
        print_json({"pages": done, "failures": failures})
    else:
        print_lines(done)
    if failures:
        raise Refusal("; ".join(failures))


def _write(folder: Path) -> tuple[list[str], list[str]]:
    from hermit.web.published.backends import write_page
    from hermit.web.published.pages import Failed, Rendered, render_pages

    with reading() as survey:
        pages = render_pages(survey, lambda name: True)
    files = [write_page(survey.home, folder, each) for each in pages if isinstance(each, Rendered)]
    return list(map(str, files)), [each.cause for each in pages if isinstance(each, Failed)]


def _publish() -> tuple[list[str], list[str]]:
    from hermit.web.published.sending import publish

    with reading() as survey:
        return publish(survey, again=True)
