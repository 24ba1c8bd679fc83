"""Routes the dashboard's URLs to the code that answers them."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from urllib.parse import parse_qsl

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from hermit.model.errors import Refusal
from hermit.model.text import one_line
from hermit.store.home import Home
from hermit.web import rendering
from hermit.web.changes import carry_out
from hermit.web.chat import DashboardChat
from hermit.web.feed import ChangeFeed
from hermit.web.flow_forms import preview_flow
from hermit.web.forms import Outcome, PostedForm
from hermit.web.page_context import Context, PageContext, Query
from hermit.web.pages import artifacts
from hermit.web.pages.board_page import board_page
from hermit.web.pages.card_page import card_page, entry_named
from hermit.web.pages.cost_page import cost_page
from hermit.web.pages.flow_pages import flows_page, run_page
from hermit.web.pages.knowledge_pages import knowledge_page, topic_page
from hermit.web.pages.needs import needs_page
from hermit.web.pages.output import output_part
from hermit.web.pages.picker import picker_choices
from hermit.web.pages.proposal_pages import proposal_page, proposals_page
from hermit.web.pages.reports_page import reports_page
from hermit.web.pages.review.page import review_page
from hermit.web.pages.review.pictures import served_picture
from hermit.web.pages.routines_page import routines_page
from hermit.web.reader import Reader
from hermit.web.stale import Stale

# Each page is rendered with the template of the same name.
_PAGES: Mapping[str, Callable[[PageContext, Query], Context]] = {
    "board": board_page,
    "needs": needs_page,
    "card": card_page,
    "review": review_page,
    "proposals": proposals_page,
    "proposal": proposal_page,
    "cost": cost_page,
    "flows": flows_page,
    "run": run_page,
    "routines": routines_page,
    "knowledge": knowledge_page,
    "page": topic_page,
    "reports": reports_page,
}
_LARGEST_FORM = 1_000_000


class Dashboard:
    """The dashboard's web application: its pages, form posts, live events and files."""

    def __init__(self, home: Home, feed: ChangeFeed, reader: Reader) -> None:
        self._home, self._feed, self._reader = home, feed, reader
        self._chat = DashboardChat(home)
        self._pages = {**_PAGES, "chat": self._chat.page}

    def app(self) -> Starlette:
        routes = [
            Route("/", partial(self._page, "board")),
            *(Route(f"/{name}", partial(self._page, name)) for name in self._pages),
            Route("/do", self._change, methods=["POST"]),
            Route("/choices", self._choices),
            Route("/events", self._events),
            Route("/output", self._output),
            Route("/artifact", self._artifact),
            Route("/picture", self._picture),
            Mount("/static", _Static(packages=[("hermit.web", "static")])),
        ]
        app = Starlette(routes=routes, exception_handlers={Refusal: _failed, OSError: _failed})
        app.router.redirect_slashes = False  # its redirects would not know a proxy's path
        return app

    async def _page(self, name: str, request: Request) -> Response:
        query = dict(request.query_params)

        def draw(page_context: PageContext) -> Response:
            try:
                context = self._pages[name](page_context, query) | {"query": query}
            except Refusal as refusal:
                missing = rendering.page("missing", page_context, {"cause": _error_text(refusal)})
                return HTMLResponse(missing, _status(request, 404))
            return HTMLResponse(rendering.page(name, page_context, context))

        return await self._reader.read(draw)

    async def _change(self, request: Request) -> Response:
        try:
            form = await _form_of(request)
            if form["dry_run"]:
                return await run_in_threadpool(self._preview, form)
            outcome = await run_in_threadpool(self._carry_out, form)
        except (Refusal, OSError) as error:
            refusal = rendering.fragment("refusal", cause=_error_text(error))
            headers = _event("refused", stale=isinstance(error, Stale))
            return HTMLResponse(refusal, _status(request, 409), headers)
        finally:
            self._feed.note_change()
        return HTMLResponse("", headers=_event("done", **outcome._asdict()))

    def _preview(self, form: PostedForm) -> Response:
        preview = rendering.fragment("flow_preview", **preview_flow(self._home, form))
        return HTMLResponse(preview, headers={"HX-Retarget": "find .preview"})

    def _carry_out(self, form: PostedForm) -> Outcome:
        return self._chat.send(form) if form["do"] == "chat" else carry_out(self._home, form)

    async def _choices(self, request: Request) -> Response:
        found = await self._reader.read(partial(picker_choices, query=request.query_params))
        return HTMLResponse(rendering.fragment("choices", **found))

    async def _events(self, request: Request) -> Response:
        stream = self._feed.stream(request.query_params.get("seen", ""))
        unbuffered = {"X-Accel-Buffering": "no"}
        return StreamingResponse(stream, media_type="text/event-stream", headers=unbuffered)

    async def _output(self, request: Request) -> Response:
        def draw(page_context: PageContext) -> Response:
            template, context = output_part(page_context.state, dict(request.query_params))
            return HTMLResponse(rendering.fragment(template, **context))

        return await self._reader.read(draw)

    async def _artifact(self, request: Request) -> Response:
        def find(page_context: PageContext) -> Response:
            query = request.query_params
            try:
                entry = entry_named(page_context, query)
                return artifacts.served(self._home.root, entry, query.get("name", ""))
            except Refusal as refusal:
                return PlainTextResponse(_error_text(refusal), 404)

        return await self._reader.read(find)

    async def _picture(self, request: Request) -> Response:
        query = dict(request.query_params)
        return await self._reader.read(lambda page_context: served_picture(page_context, query))


class _Static(StaticFiles):
    def file_response(self, *arguments: object, **options: object) -> Response:
        response = super().file_response(*arguments, **options)  # type: ignore[arg-type]
        response.headers["Cache-Control"] = "no-cache"  # kept, and checked for a newer one
        return response


async def _form_of(request: Request) -> PostedForm:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > _LARGEST_FORM:
            raise Refusal("that is over the limit of 1 MB; move the long text to a file of its own")
    fields = parse_qsl(body.decode(errors="replace"), keep_blank_values=True)
    return PostedForm((name, text.replace("\r\n", "\n")) for name, text in fields)


def _status(request: Request, failure: int) -> int:
    """Return the HTTP status for a refusal, which is 200 for a request from htmx.

    The page shows such a refusal itself, and a browser would log any other status as an error.
    """
    return 200 if "hx-request" in request.headers else failure


def _event(name: str, **detail: object) -> dict[str, str]:
    """Return the header that makes htmx fire an event in the page."""
    return {"HX-Trigger": json.dumps({f"hermit:{name}": detail})}


def _error_text(error: Exception) -> str:
    return one_line(str(error)) + ("" if isinstance(error, Refusal) else "; mend that, and retry")


def _failed(request: Request, error: Exception) -> Response:
    """Return the response for when the home cannot be read at all."""
    return PlainTextResponse(_error_text(error), 503)
