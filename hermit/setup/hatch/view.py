"""Builds what `hermit hatch` prints about the project, the agents and the budget."""

from collections.abc import Iterable
from pathlib import Path

from hermit.agents.base import Billing, adapter_for
from hermit.model.home_names import NESTED
from hermit.model.money.budget import Budget, BudgetAction
from hermit.model.settings.agents import KNOWN_AGENTS, AgentName
from hermit.model.settings.profile import WorkerKind
from hermit.model.text import one_line
from hermit.setup.hatch.hatch import HomeLocation
from hermit.setup.hatch.machine_facts import Payer, is_on_subscription
from hermit.setup.hatch.starter_files import CODER_FILE
from hermit.setup.suggestions.suggestions import Suggestion
from hermit.store.layout import CONFIG, PROFILES, SECRETS
from hermit.store.scan.hermitd_folder import is_hermitd_folder

_NO_VERIFY = "No test command was recognised. Until you set `verify`, no work is checked."
_BILLED = (Billing.BY_USE, Billing.OTHER_PLAN)


def agent_lines(found: dict[AgentName, str]) -> list[str]:
    return [
        f"{adapter_for(each).title}: {found.get(each, 'not on the PATH')}" for each in KNOWN_AGENTS
    ]


def payer_lines(payers: list[Payer]) -> list[str]:
    """Return lines that say who pays for each profile, grouping profiles with one account."""
    alike: dict[tuple[object, ...], list[Payer]] = {}
    for each in payers:
        alike.setdefault((each.agent, each.account, each.unpassed, each.problems), []).append(each)
    lines = []
    for group in alike.values():
        first, names = group[0], ", ".join(each.profile for each in group)
        lines.append(f"Who pays for the profile{'s' * (len(group) > 1)} {names}: {_payer(first)}")
        lines += (f"  Note that {cause}. To mend that, {fix}." for cause, fix in first.problems)
        if first.unpassed:
            lines += [
                f"  {first.unpassed[0]} is set, but no worker gets it. To pay with that instead,",
                f"  put it in {SECRETS}, and add its name to the profile's `pass_env`.",
            ]
    return lines


def _payer(payer: Payer) -> str:
    adapter, account = adapter_for(payer.agent), payer.account
    cli = adapter.title
    return {
        Billing.SUBSCRIPTION: account.payer,
        Billing.OTHER_PLAN: f"{account.payer}, which may be billed by the token",
        Billing.BY_USE: f"{account.payer}, for every token",
        Billing.NO_LOGIN: f"nobody yet. {cli} is not logged in; run `{adapter.login_command}`",
        Billing.NOT_INSTALLED: f"nobody yet. {cli} was not found; {adapter.install_hint}",
        Billing.UNKNOWN: f"unknown. Hermit looked at {cli}, but {account.payer}",
    }[account.billing]


def budget_lines(budget: Budget, payers: list[Payer]) -> list[str]:
    pauses = budget.action is BudgetAction.PAUSE
    lines = [
        f"At ${budget.daily_usd:,.2f} in a day, Hermit {'pauses' if pauses else 'only alerts'}."
    ]
    if is_on_subscription(payers):
        lines[0] += " On a subscription, dollars are an estimate."
    if budget.max_utilization:
        lines += [f"No card starts once {budget.max_utilization:.0%} of a plan's limit is used."]
    if budget.pauses_only_on_billed:
        lines += [
            "Use that no flat plan covers is real money, so Hermit pauses at that much of it."
        ]
    elif not pauses and any(each.account.billing in _BILLED for each in payers):
        lines += ["That is real money. To make the cap bind: hermit config.set budget.action pause"]
    return lines


def suggestion_lines(suggestion: Suggestion) -> list[str]:
    settings = {
        "setup": suggestion.setup,
        "copy": ", ".join(suggestion.copy),
        "verify": suggestion.verify,
    }
    kinds = f" ({'; '.join(suggestion.kinds)})" if suggestion.kinds else ""
    rows = (f"  {key + ':':8}{one_line(value or 'none')}" for key, value in settings.items())
    return [f"For its worktrees{kinds}:", *rows, f"  {_landing(suggestion)}"]


def _landing(suggestion: Suggestion) -> str:
    method, reason = suggestion.landing
    return f"landing: {method or 'merge, the default'} ({one_line(reason)})"


def hermitd_lines(site: HomeLocation) -> list[str]:
    """Return the line that offers to import hermitd's state, if the folder has any."""
    if not is_hermitd_folder(site.folder / NESTED):
        return []
    command = f"hermit board.import {NESTED}"
    return [f"{NESTED}/ is hermitd's, and stays as it is. To bring its tasks over: {command}"]


def project_lines(
    site: HomeLocation, suggestion: Suggestion | None, *, accepted: bool
) -> list[str]:
    if site.project is None:
        return [f"It has no project. For work on code, set `project` in {CONFIG}."]
    if suggestion is None and (site.project / ".git").exists():
        return [
            f"Git cannot use {site.project}, so cards run in scratch folders.",
            "`git status` there says why. Then give a profile `workspace: worktree`.",
        ]
    if suggestion is None:
        return [
            f"{site.project} is not a git repository, so cards run in scratch folders.",
            "For worktrees, make it one, commit, and give a profile `workspace: worktree`.",
        ]
    lines = [
        f"Its project is {site.project}",
        "Cards go to the profile coder, which works each on a branch, in its own worktree.",
    ]
    if not suggestion.is_committed:
        lines += ["None of the project's files is committed yet. Commit before coder gets a card."]
    lines += ["", *suggestion_lines(suggestion)] if accepted and not suggestion.is_empty else [""]
    if suggestion.is_empty:
        lines += [f"Cards land with {_landing(suggestion)}."]
    lines += _caveat_lines(suggestion)
    if not accepted:
        lines += ["The suggestions are written as comments, so they have no effect."]
    elif not suggestion.verify:
        lines += [_NO_VERIFY]
    return [
        *lines,
        f"`setup`, `copy` and `landing` are in {(site.root / CONFIG).relative_to(site.folder)}",
        f"`verify` is in {(site.root / CODER_FILE).relative_to(site.folder)}",
        "`hermit doctor` tries them in a throw-away worktree.",
    ]


def other_agent_lines(agents: Iterable[AgentName]) -> list[str]:
    """Return the lines that say how to use the installed agents that the home has no profile for.

    None is written unasked, since workers could then give cards to another provider.
    """
    lines = []
    for agent in agents:
        is_a_kind = str(agent) in map(str, WorkerKind)
        keys = f"kind: {agent}" if is_a_kind else f"kind: acp\\nagent: {agent}"
        lines.append(f"  printf '{keys}\\n' > {PROFILES}/{agent}.yaml")
    intro = "To use your other agents too, as assignees or as a `fallback`, run this in the home:"
    return ["", intro, *lines] if lines else []


def _caveat_lines(suggestion: Suggestion) -> list[str]:
    lines = [f"The project uses {each}, which is not on the PATH." for each in suggestion.missing]
    for cause, fix in (*suggestion.caveats, *suggestion.repository_caveats):
        lines += [f"Note: {one_line(cause)}. To mend that:", f"  {fix}"]
    return lines


def added_project_lines(name: str, folder: Path, suggestion: Suggestion | None) -> list[str]:
    """Return what `project.add` prints."""
    lines = [f"Added the project {name}, in {folder}", ""]
    if suggestion:
        lines += [*suggestion_lines(suggestion), *_caveat_lines(suggestion)]
        lines += [""] if suggestion.verify else [_NO_VERIFY, ""]
    return [
        *lines,
        f"Its settings are under `projects` in {CONFIG}, and `hermit doctor` tries them.",
        f'To give it work: hermit card.add "TITLE" --project {name}',
    ]
