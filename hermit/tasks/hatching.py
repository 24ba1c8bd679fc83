"""Runs the steps of `hermit hatch`: inspect, ask, and write the home in one commit.

Afterwards it offers to install the watcher, and to add a first card.
"""

from dataclasses import replace

from hermit.actions.cards import cards
from hermit.actions.commands import as_operator
from hermit.model.board import Board
from hermit.model.cards.card import Card
from hermit.model.errors import Refusal
from hermit.model.fields.records import record
from hermit.model.settings.agents import DEFAULT_AGENT, KNOWN_AGENTS
from hermit.model.settings.profile import plain_profile
from hermit.setup.hatch import answers as hatch_answers
from hermit.setup.hatch import hatch, machine_facts, starter_files
from hermit.setup.hatch import view as hatch_view
from hermit.setup.hatch.answers import (
    BILLED_USE_PAUSES,
    FOR_A_SUBSCRIPTION,
    HatchAnswers,
    profile_for,
)
from hermit.setup.suggestions.suggestions import suggest
from hermit.store.home import Home
from hermit.store.layout import OPERATOR_NOTES
from hermit.store.local import known_homes
from hermit.store.local.installation import installed
from hermit.store.scan.home_state import HomeState
from hermit.store.scan.index import Index
from hermit.store.transaction.transaction import read_home
from hermit.tasks import installing_watcher, wizard
from hermit.tasks.cli import prompts
from hermit.tasks.cli.command import print_lines
from hermit.watcher.service import installing
from hermit.workers.environment import read_secrets


@record
class HatchRequest:
    """The flags given to `hermit hatch`. `None` means that no flag answered that question."""

    answers: HatchAnswers
    asks: bool  # questions may be asked on the terminal
    advanced: bool | None
    suggestions: bool | None
    first_card: str | None
    install_watcher: bool | None


def make(request: HatchRequest, site: hatch.HomeLocation) -> None:
    """Create a new home, asking the open questions first if there is a terminal."""
    suggestion = suggest(site.project) if site.project else None
    found = machine_facts.agents_found()
    agent = request.answers.agent or next(iter(found), DEFAULT_AGENT)
    # Check the place first, so that nobody answers every question only to be refused.
    files = hatch.files_for(site, suggestion, accepted=True, agent=agent)
    answers, accepted, advanced = request.answers, request.suggestions is not False, False
    if request.asks:
        project = [f"Its project is {site.project}"] if site.project else []
        print_lines([f"A new home in {site.root}", *project, *hatch_view.agent_lines(found), ""])
        answers, advanced = _ask_basics(request, starter_files.board_of(files), {})
        if advanced and answers.agent is None:
            agent = wizard.ask_agent(agent)
            files = hatch.files_for(site, suggestion, accepted=True, agent=agent)
    board, answers = starter_files.board_of(files), replace(answers, agent=agent)
    default = board.config.default_profile
    payers = machine_facts.payers(board.profiles, {})
    shown = [each for each in payers if each.profile == default]
    # A profile that nobody chose must not loosen the caps, but it may keep them binding.
    on_subscription = all(map(machine_facts.is_on_subscription, (shown, payers)))
    suggested = FOR_A_SUBSCRIPTION if on_subscription else {}
    if request.asks:
        print_lines(["", *hatch_view.payer_lines(shown)])
    if advanced:
        answers = wizard.ask_advanced(answers, board, suggested)
        if on_subscription and answers.settings.get("budget.action") == "alert":
            answers = replace(answers, settings=answers.settings | BILLED_USE_PAUSES)
    else:
        answers = replace(answers, settings=suggested | answers.settings)
    if request.asks and request.suggestions is None and suggestion and not suggestion.is_empty:
        print_lines(["", *hatch_view.suggestion_lines(suggestion)])
        accepted = prompts.agrees("Use these?")
    if request.asks and not prompts.agrees(f"Make the home in {site.root}?"):
        raise Refusal("nothing was made")

    home = hatch.hatch(site, suggestion, answers, accepted=accepted)
    lines = [""] * request.asks + [f"Made a home in {home.root}"]
    lines += hatch_view.hermitd_lines(site)
    lines += hatch_view.project_lines(site, suggestion, accepted=accepted)
    lines += [""] if request.asks else ["", *hatch_view.payer_lines(shown)]
    lines += hatch_view.budget_lines(_look(home).board.config.budget, shown)
    lines += hatch_view.other_agent_lines(each for each in found if each not in board.profiles)
    if hatch.lacks_tasks(site):
        hint = "To use it through invoke, add this to the end of your tasks.py:"
        lines += ["", hint, f"  {starter_files.TASKS_LINE}"]
    print_lines(lines)
    has_card, is_installed = _offer(request, home, has_cards=False)
    steps = {
        "hermit doctor": suggestion is not None,
        'hermit card.add "Say hello" --run "echo hello"': not has_card,
        "hermit watcher.start      # or watcher.install, to keep it running": not is_installed,
        "hermit board.show": True,
    }
    print_lines(["", f"Next, in {site.folder}:", *(f"  {s}" for s, due in steps.items() if due)])


def revise(request: HatchRequest, home: Home) -> None:
    """Change the answers of an existing home. Whatever is not answered again stays as it is."""
    state, answers = _look(home), request.answers
    has_cards = bool(state.cards.ids)
    if request.asks:
        found = hatch_view.agent_lines(machine_facts.agents_found())
        print_lines([f"{home.root} is already a home. You can change your answers.", *found, ""])
        answers = _ask_again(request, home, state.board)
    changed = []
    if answers != HatchAnswers():
        changed = as_operator(home, lambda draft: hatch_answers.revise(draft, answers))
    known_homes.remember(home.root)
    said = f"Changed {', '.join(changed)}" if changed else "Its settings are as they were."
    lines = ["", said] if request.asks else [f"{home.root} is already a home. {said}"]
    if changed or request.asks:
        board = _look(home).board
        payers = machine_facts.payers(board.profiles, read_secrets(home)[0])
        lines += hatch_view.payer_lines(payers) + hatch_view.budget_lines(
            board.config.budget, payers
        )
    print_lines(lines)
    _offer(request, home, has_cards=has_cards)


def _look(home: Home) -> HomeState:
    with Index(home) as index:
        return read_home(index)


def _ask_basics(
    request: HatchRequest, board: Board, notes: dict[str, str]
) -> tuple[HatchAnswers, bool]:
    advanced = wizard.wants_advanced() if request.advanced is None else request.advanced
    return wizard.ask_zone(wizard.ask_notes(request.answers, notes), board.config), advanced


def _ask_again(request: HatchRequest, home: Home, board: Board) -> HatchAnswers:
    file = home.root / OPERATOR_NOTES
    notes = hatch_answers.notes_in(file.read_bytes()) if file.exists() else {}
    answers, advanced = _ask_basics(request, board, notes)
    default = board.profiles.get(board.config.default_profile)
    if advanced and answers.agent is None and default and default.agent_name in KNOWN_AGENTS:
        answers = replace(answers, agent=wizard.ask_agent(default.agent_name))
    if advanced:
        return wizard.ask_advanced(answers, board, {})
    # The user may have logged in since the home was made.
    is_open = FOR_A_SUBSCRIPTION.keys().isdisjoint(answers.settings)
    if is_open and board.config.budget.max_utilization is None:
        profiles = dict(board.profiles)
        if answers.agent:
            profiles.setdefault(profile_for(board, answers.agent), plain_profile(answers.agent))
        payers = machine_facts.payers(profiles, read_secrets(home)[0])
        if machine_facts.is_on_subscription(payers) and wizard.wants_subscription_settings():
            return replace(answers, settings=answers.settings | FOR_A_SUBSCRIPTION)
    return answers


def _offer(request: HatchRequest, home: Home, *, has_cards: bool) -> tuple[bool, bool]:
    """Offer to install the watcher and to add a first card.

    Return whether a card was added, and whether the watcher is installed.
    """
    title, install = request.first_card, request.install_watcher
    is_installed = installed(home.private, home.root) is not None
    try:
        if request.asks and install is None and not is_installed:
            print_lines([""])
            scheduler = installing.default_scheduler(home)
            question = f"Install the watcher in {scheduler}, so that cards are worked from now on?"
            install = prompts.agrees(question, default=False)
        if request.asks and title is None and not has_cards:
            title = prompts.ask("A first card: what should be done? Enter skips", "", str)
    except KeyboardInterrupt:
        raise Refusal("stopped; the home is complete, and nothing was installed or added") from None
    if title and title.strip():
        _add_card(home, title)
    if install and not is_installed:
        _install(home, asks=request.asks)
    return bool(title), is_installed or bool(install)


def _add_card(home: Home, title: str) -> None:
    """Add the first card, with a key so that repeating the command does not add it twice."""
    typed = {"title": title, "key": f"hatch: {title}"}
    entry = as_operator(
        home, lambda draft: cards.add(draft, Card(**cards.read_fields(draft, typed)))
    )
    print_lines([f"{entry.id} is in {entry.status}/"])


def _install(home: Home, *, asks: bool) -> None:
    try:
        installation = installing_watcher.install(home, None)
    except Refusal as refusal:
        raise Refusal(f"the home is complete, but no watcher was installed: {refusal}") from None
    try:
        installing_watcher.arrange_logins(home, installation, asks=asks)
    except KeyboardInterrupt:
        raise Refusal("stopped; the watcher is installed, and no token was saved") from None
