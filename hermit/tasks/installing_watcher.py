"""Installs the watcher for `watcher.install` and `hatch`, and says what is left for the user."""

from hermit.actions.commands import require_operator
from hermit.agents.claude.adapter import SUBSCRIPTION_TOKEN
from hermit.model.settings.agents import AgentName
from hermit.reports.doctor import login_checks, watcher_checks
from hermit.store.home import Home
from hermit.store.layout import SECRETS
from hermit.store.local.installation import Installation
from hermit.store.scan.index import Index
from hermit.store.transaction.transaction import read_home
from hermit.system import machine
from hermit.tasks.cli.command import print_lines
from hermit.watcher.service import installing, launchd, saved_environment, units


def install(home: Home, chosen: str | None) -> Installation:
    """Install the watcher with the chosen scheduler, or else the default one, and print how."""
    require_operator()
    proxies = saved_environment.save_proxy_logins(home)
    left_behind = saved_environment.unsaved_variables(home)
    installation, changed = installing.install(home, chosen or installing.default_scheduler(home))
    where = installation.unit or "your crontab"
    lines = [f"Installed in {where}" if changed else f"Already installed in {where}"]
    if chosen is None and installation.scheduler == "cron" and machine.is_macos():
        lines.append("launchd was not used, since you are not logged in at this Mac's desktop.")
    lines += _how_it_starts(installation)
    lines.append("`hermit doctor` checks that your agents can log in there.")
    for name, is_saved in proxies.items():
        if is_saved:
            lines.append(f"{name} holds a password, so the watcher reads it from {SECRETS}.")
        else:
            lines.append(f"The watcher uses the {name} in {SECRETS}, which is not this shell's.")
    if left_behind:
        lines += [
            "",
            f"Not saved, since they may be secret: {', '.join(left_behind)}",
            f"Put them in {SECRETS}, and name them in the profile's pass_env.",
        ]
    for finding in watcher_checks.wsl_stays_up():
        lines += ["", f"{finding.message}:", f"  {finding.fix}"] if finding.fix else []
    print_lines(lines)
    return installation


def _how_it_starts(installation: Installation) -> list[str]:
    scheduler = installation.scheduler
    if scheduler == "cron" or (scheduler == "launchd" and launchd.has_desktop_session()):
        return [
            f"{scheduler} starts the watcher within a minute; `hermit watcher.status` shows it."
        ]
    lines = ["To turn it on:", *(f"  {each}" for each in units.commands_to_enable(installation))]
    if scheduler == "launchd":
        lines[0] = "It starts when you next log in at the Mac's desktop. That does the same as:"
        lines.append("To run with nobody logged in: hermit watcher.install --cron")
    return lines


def arrange_logins(home: Home, installation: Installation, *, asks: bool) -> None:
    """Offer a subscription token to the Claude profiles whose login the scheduler cannot reach."""
    with Index(home) as index:
        state = read_home(index)
    cut_off = login_checks.cut_off_from_keychain(state, installation)
    profiles = [x for x in cut_off if state.board.profiles[x].agent_name is AgentName.CLAUDE]
    if not profiles:
        return
    from hermit.tasks.token_prompt import offer_token  # its prompts are slow to import

    reason = "cron cannot reach the Keychain, where Claude Code keeps its login."
    if not offer_token(home, profiles, reason, asks=asks):
        print_lines(
            [
                f"Add the token to {SECRETS} as {SUBSCRIPTION_TOKEN}=..., and run",
                "`hermit watcher.install --cron` again. Or use launchd, at the Mac's desktop.",
            ]
        )
