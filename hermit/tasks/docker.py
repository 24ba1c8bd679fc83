"""Commands for running a home in a container."""

import sys
from os.path import expanduser
from pathlib import Path

from invoke.context import Context

from hermit.model.errors import Refusal
from hermit.tasks.cli.command import command, print_json, print_lines, reading


@command(
    repeated=("allow",),
    secure="Also bound its processor and memory, and let it reach only the listed domains.",
    plain="Go back from --secure, which is otherwise remembered.",
    allow="With --secure: a domain to add to the list. Can be repeated.",
    path="The folder for the files. Default: docker/ in the home.",
    force="Replace files that you have edited, and keep a copy of each.",
    yes="Do not ask for a token.",
)
def setup(
    c: Context,
    secure: bool = False,
    plain: bool = False,
    allow: list[str] | None = None,
    path: str | None = None,
    force: bool = False,
    yes: bool = False,
    json: bool = False,
) -> None:
    """Write a hardened Dockerfile and compose file for this home, and arrange its login."""
    from hermit.model.settings.agents import KNOWN_AGENTS, AgentName
    from hermit.setup.docker import container_login, docker_setup
    from hermit.setup.docker import view as docker_view
    from hermit.tasks.token_prompt import offer_token
    from hermit.workers.environment import read_secrets

    if secure and plain:
        raise Refusal("choose --secure or --plain")
    say = (lambda lines: None) if json else print_lines
    with reading() as state:
        folder = Path(expanduser(path)).resolve() if path else state.home.root / "docker"
        chosen = secure if secure or plain else None
        written = docker_setup.set_up(state, folder, secure=chosen, allow=allow or (), force=force)
    say(docker_view.written_lines(written))
    container = written.container
    secrets, _ = read_secrets(state.home)
    lacking = container_login.without_login(state.board, secrets, AgentName.CLAUDE)
    asks = sys.stdin.isatty() and not (yes or json)
    if lacking and offer_token(
        state.home, lacking, docker_view.WHY_A_TOKEN, asks=asks, quietly=json
    ):
        lacking = []
    if lacking:
        say(docker_view.login_lines(AgentName.CLAUDE))
    for agent in (each for each in KNOWN_AGENTS if each is not AgentName.CLAUDE):
        if profiles := container_login.without_login(state.board, secrets, agent):
            say(["", *docker_view.login_lines(agent)])
            lacking += profiles
    warnings = docker_view.warnings(state, written)
    say([*[""] * bool(warnings), *warnings, *docker_view.next_lines(container)])
    if json:
        facts = {"folder": str(folder), "secure": container.secure, "warnings": warnings}
        files = {"changed": written.changed, "kept": written.kept, "backups": written.backups}
        print_json(facts | files | {"without_login": lacking})
