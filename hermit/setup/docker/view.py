"""Builds the output of `hermit docker.setup`: what it wrote, any warnings, and the next steps."""

import shlex

from hermit.agents.base import adapter_for
from hermit.model.settings.agents import AgentName
from hermit.setup.docker.docker_setup import DockerFiles
from hermit.setup.docker.texts import DOMAINS, Container
from hermit.store.local.installation import installed
from hermit.store.scan.home_state import HomeState
from hermit.workers.sandbox.sandbox_orders import needs_sandbox

WHY_A_TOKEN = "Your own Claude login stays outside the container."


def written_lines(written: DockerFiles) -> list[str]:
    folder = written.container.folder
    done = f"Wrote {', '.join(written.changed)} in" if written.changed else "Nothing was new for"
    lines = [f"{done} {folder}"]
    lines += [f"Kept {name}, with your edits." for name in written.kept]
    lines += [f"Your edited version is now {name}" for name in written.backups]
    if written.container.secure:
        lines.append(f"It can reach only the hosts in {DOMAINS}. That needs Docker Engine 28.")
    return lines


def login_lines(agent: AgentName) -> list[str]:
    return list(adapter_for(agent).container_login)


def warnings(state: HomeState, written: DockerFiles) -> list[str]:
    home, board, container, found = state.home, state.board, written.container, []
    if installed(home.private, home.root):
        found.append("A watcher is installed outside the container: hermit watcher.uninstall")
    if home.root.stat().st_uid != container.uid:
        mounts = shlex.join(map(str, container.mounts))
        owner = f"{container.uid}:{container.gid}"
        found.append(f"The home is root's, and the container is not: chown -R {owner} {mounts}")
    profiles = board.profiles.values()
    if any(needs_sandbox(each, each.sandbox_under(board.config)) for each in profiles):
        cause = "Docker's rules leave no sandbox in this container, and agents need one"
        found.append(f"{cause}: set `sandbox: off` in the config, and in each profile that has it")
    for setting in written.unlisted:
        fix = "give it with --allow. Only HTTPS on port 443 gets through"
        found.append(f"Hermit could not list the host of {setting}: {fix}")
    if board.config.channels and board.config.channels.imessage:
        found.append("iMessage needs the Mac itself, so it cannot work here: use another channel")
    return found


def next_lines(container: Container) -> list[str]:
    return [
        "",
        "Next:",
        "  hermit watcher.stop      # if one runs outside",
        f"  cd {shlex.quote(str(container.folder))}",
        "  docker compose up --build --detach",
        "  docker compose exec hermit hermit doctor",
    ]
