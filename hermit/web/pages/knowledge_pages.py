"""Gathers the data for the dashboard's knowledge pages: the list, a search, and one page."""

from hermit.knowledge import view as knowledge_view
from hermit.knowledge.recall import search
from hermit.model.errors import Refusal
from hermit.model.knowledge.recall import Hit, RecordType
from hermit.store.layout import MEMORY
from hermit.store.operator_notes import operator_notes
from hermit.store.pages import read_pages
from hermit.web.links import link
from hermit.web.page_context import Context, PageContext, Query
from hermit.web.paging import page_of

_PAGE_SIZE, _MOST_HITS = 50, 30


def knowledge_page(page_context: PageContext, query: Query) -> Context:
    state = page_context.state
    shown = {
        "page": page_of(knowledge_view.in_order(read_pages(state)), query, _PAGE_SIZE),
        "memory": operator_notes(state, MEMORY).strip(),
        "kinds": list(RecordType),
        "hits": None,
        "note": None,
        "refusal": None,
    }
    if not (text := query.get("query", "").strip()):
        return shown
    try:
        question = search.read_query(
            text,
            page_context.now,
            page_context.board.config.zone,
            kind=query.get("kind"),
            limit=_MOST_HITS,
        )
        hits, note = search.recall(state.home, question, may_read_chat=True)
    except Refusal as refusal:
        return shown | {"refusal": str(refusal)}
    return shown | {"hits": [(hit, _address_of(page_context, hit)) for hit in hits], "note": note}


def _address_of(page_context: PageContext, hit: Hit) -> str | None:
    match hit.kind:
        case RecordType.CARD | RecordType.PROPOSAL:
            return link(hit.kind, id=hit.id)
        case RecordType.KNOWLEDGE if hit.path != MEMORY:
            return link("page", id=hit.path)
        case RecordType.SESSION if session := page_context.state.session(hit.id):
            return link("card", id=session.card, session=session.id)
    return None


def topic_page(page_context: PageContext, query: Query) -> Context:
    id = query.get("id", "")
    topic = knowledge_view.find_page(page_context.state, id)
    if id.lower() not in (topic.path.lower(), topic.name.lower()):
        raise Refusal(f"there is no page {id[:200]!r}; it may have been moved or deleted")
    body = knowledge_view.body_of(page_context.state, topic)
    return {"topic": topic, "body": body.removeprefix(f"# {topic.title}\n")}
