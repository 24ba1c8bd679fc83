"""What the home remembers: its pages, and recall."""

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

_A_PAGE, _MOST_HITS = 50, 30


def knowledge_page(sight: PageContext, query: Query) -> Context:
    survey = sight.survey
    shown = {
        "page": page_of(knowledge_view.in_order(read_pages(survey)), query, _A_PAGE),
        "memory": operator_notes(survey, MEMORY).strip(),
        "kinds": list(RecordType),
        "hits": None,
        "refusal": None,
    }
    if not (text := query.get("query", "").strip()):
        return shown
    try:
        question = search.read_question(
            text, sight.now, sight.board.config.zone, kind=query.get("kind"), limit=_MOST_HITS
        )
        hits = search.recall(survey.home, question, may_read_chat=True)
    except Refusal as refusal:
        return shown | {"refusal": str(refusal)}
    return shown | {"hits": [(hit, _address_of(sight, hit)) for hit in hits]}


def _address_of(sight: PageContext, hit: Hit) -> str | None:
    match hit.kind:
        case RecordType.CARD | RecordType.PROPOSAL:
            return link(hit.kind, id=hit.id)
        case RecordType.KNOWLEDGE if hit.path != MEMORY:
            return link("page", id=hit.path)
        case RecordType.SESSION if session := sight.survey.session(hit.id):
            return link("card", id=session.card, session=session.id)
    return None


def topic_page(sight: PageContext, query: Query) -> Context:
    topic = knowledge_view.find_page(sight.survey, query.get("id", ""))
    body = knowledge_view.body_of(sight.survey, topic)
    return {"topic": topic, "body": body.removeprefix(f"# {topic.title}\n")}
