"""Creates the weekly card in which an agent turns chat and raw notes into memory and pages."""

from datetime import datetime, timedelta

from hermit.actions.cards import cards
from hermit.model.cards.card import DISTILLATION, SCRATCH, Card
from hermit.model.cards.events import QUEUED, WATCHER, Status
from hermit.model.fields.field_types import Time, key
from hermit.model.fields.past_times import is_ahead
from hermit.model.fields.records import record
from hermit.model.fields.time_format import format_time
from hermit.model.ids import new_card_id
from hermit.model.knowledge.page import PageFolder
from hermit.model.text import one_line, quoted
from hermit.periodic_job import Transact
from hermit.reflection.cards import reflecting_profile
from hermit.routines.cards import supersede
from hermit.store.local import private_records
from hermit.store.pages import read_pages
from hermit.store.scan.home_state import HomeState
from hermit.store.transaction.draft import Draft
from hermit.workers.briefs.distillation import KEY_PREFIX, chat_since

_DEFAULT_LOOKBACK = timedelta(days=14)
_MOST_NOTES = 60
_TASK = """\
Distil what is new since {since}: the raw notes listed here, and any chat at the end of this brief.

Use `learn` for what will stay true, on a topic page that exists if one fits, and name the raw note
that it comes from. Use `remember` only for a fact or a preference that the operator stated in the
chat, in so many words. If it outdates a fact that is remembered, give that fact as `replaces`.
Leave out what is passing, what is known already, and what is private to the chat and of no use to
later work. Change nothing else. In your summary, name the pages that you changed, and do not repeat
the chat."""


@record
class _Distilled:
    at: datetime = key(Time(), "When the last distillation was begun.")


def distil(state: HomeState, transact: Transact) -> str | None:
    """Create a distillation card and return its id, or return None if none is needed.

    No card is made if nothing is new, if an earlier one is still queued, or if there is no agent
    profile.
    """
    file, config = state.home.private / "distilled.json", state.board.config
    own = [each for each in state.board.cards.values() if each.source == DISTILLATION]
    failed = [each for each in own if each.has_failed]
    last = private_records.load(_Distilled, file)
    last = None if last and is_ahead(last.at, state.now) else last
    # After a failed distillation, its notes and chat must be covered again.
    since = last.at if last and not failed else state.now - _DEFAULT_LOOKBACK
    assignee = reflecting_profile(state.board)
    if assignee is None:
        return None
    notes = [page for page in read_pages(state, [PageFolder.RAW]).readable if page.at > since]
    # A note that is dated ahead would be new every week, until its day.
    notes = [page for page in notes if page.at <= state.now]
    if any(each.status in QUEUED for each in own) or not (notes or chat_since(state, since)):
        return None
    newest = sorted(notes, key=lambda page: page.at)[-_MOST_NOTES:]
    listed = "\n".join(f"{state.home.root}/{p.path}: {one_line(p.title, 100)}" for p in newest)
    card = Card(
        title="Distil the week's chat and notes",
        body=f"{_TASK.format(since=since.date())}\n\n{quoted(listed)}".strip() + "\n",
        assignee=assignee,
        workspace=SCRATCH,
        priority=-1,
        failure_limit=1,
        max_runtime=1800.0,
        max_cost_usd=min(2.0, config.max_cost_usd),
        key=KEY_PREFIX + format_time(since),
    )
    card_id = new_card_id(DISTILLATION)

    def make(draft: Draft) -> None:
        entry = cards.create(draft, card, Status.TODO, WATCHER, DISTILLATION, card_id)
        earlier = (each for each in draft.board.cards.values() if each.source == DISTILLATION)
        supersede(draft, [each for each in earlier if each.has_failed], entry)

    transact(make)
    private_records.save(_Distilled(at=state.now), file)
    return card_id
