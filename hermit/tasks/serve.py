"""Defines `hermit serve`, which serves the dashboard."""

from invoke.context import Context

from hermit.store.extras import require_extra
from hermit.tasks.cli.command import command, print_json, print_lines, whole_number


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
    require_extra("web")
    from hermit.web import server

    def announce(url: str) -> None:
        if json:
            print_json({"url": url})
        print_lines([] if json else [url])

    server.serve(find_home(), whole_number("--port", port), public_url, announce)
