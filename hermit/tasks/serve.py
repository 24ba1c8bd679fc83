"""The dashboard's server."""

from importlib.util import find_spec

from invoke.context import Context

from hermit.model.errors import Refusal
from hermit.tasks.command import command, print_json, print_lines, whole_number

_LIBRARIES = ("jinja2", "markdown_it", "nh3", "starlette", "uvicorn")


@command(
    port="The port on loopback; 0 picks a free one. Default: 4376.",
    public_url="The address at which your own tunnel or proxy shows it.",
)
def serve(
    c: Context, port: str = "4376", public_url: str | None = None, json: bool = False
) -> None:
    """Serve the dashboard, and print the address that opens it."""
    from hermit.actions.commands import require_operator
    from hermit.store.home import find_home

    require_operator()
    if not all(map(find_spec, _LIBRARIES)):
        raise Refusal("the dashboard's libraries are missing; pip install 'hermit-board[web]'")
    from hermit.web import server

    def announce(url: str) -> None:
        if json:
            print_json({"url": url})
        print_lines([] if json else [url])

    server.serve(find_home(), whole_number("--port", port), public_url, announce)
