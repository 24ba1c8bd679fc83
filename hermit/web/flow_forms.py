"""Carries out the dashboard's forms that preview a flow, start it, and cancel a run."""

from hashlib import sha256

from hermit.actions.commands import as_operator, rehearse_as_operator
from hermit.flows import runs, view
from hermit.flows.preview import predict
from hermit.flows.starting import RunRequest, find_flow, start
from hermit.model.errors import Refusal
from hermit.model.flows.runs import FlowRun
from hermit.store.home import Home
from hermit.store.scan.home_state import HomeState
from hermit.store.transaction.draft import Draft
from hermit.system.display import shown
from hermit.web import stale
from hermit.web.forms import Outcome, PostedForm, UndoOffer
from hermit.web.links import link
from hermit.web.page_context import Context

PARAMETER = "param."  # how the name of a parameter's field begins


def flow_stamp(state: HomeState, name: str, current: list[FlowRun]) -> str:
    """Return the stamp of a flow's form: a hash of its file's version and its `current` runs.

    Starting a run changes the stamp, so a form that is sent twice starts one run.
    """
    version = stale.path_stamp(state, state.flows[name].file.path)
    ids = sorted(each.id for each in current if each.flow == name)
    return sha256(repr((version, ids)).encode()).hexdigest()[:16]


def exact_run(state: HomeState, id: str) -> FlowRun:
    """Return the run with this whole id. A command would settle for a part of another's id."""
    if id:
        state.cards.load(state.cards.made_as([id]))
    if not any(each.flow_run == id for each in state.board.cards.values()):
        raise Refusal("there is no such run; its cards may have been deleted")
    return runs.find_run(state, id)


def _request_of(state: HomeState, form: PostedForm) -> RunRequest:
    if form["id"] not in state.flows:  # `find_flow` would settle for a longer name
        raise stale.Stale(form["id"])
    _, flow = find_flow(state, form["id"])
    # Enter in a field is more often a wish to go on than a part of the value.
    typed = {
        field.removeprefix(PARAMETER): text.strip("\n")
        for field, text in form.items()
        if field.startswith(PARAMETER)
    }
    drawn = {name: shown(each.default).strip("\n") for name, each in flow.params.items()}
    return RunRequest(
        flow=form["id"],
        params={name: text for name, text in typed.items() if text != drawn.get(name)},
        force=bool(form["force"]),
        defaults={"project": form["project"]} if form["project"] else {},
    )


def preview_flow(home: Home, form: PostedForm) -> Context:
    """Rehearse the run that a form describes, and return what its preview shows."""
    run, state = rehearse_as_operator(
        home, lambda draft: (start(draft, _request_of(draft.state, form)), draft.state)
    )
    predictions = predict(state, run)
    return {"run": run, "predictions": predictions, "summary": view.preview_summary(predictions)}


def start_flow(home: Home, form: PostedForm) -> Outcome:
    """Start the run that a form describes, and lead to its page."""
    offer = UndoOffer()

    def work(draft: Draft) -> FlowRun:
        request = _request_of(draft.state, form)
        if flow_stamp(draft.state, request.flow, draft.state.current_runs()) != form["stamp"]:
            raise stale.Stale(f"the flow {request.flow}, or its list of runs,")
        return start(offer.watching(draft), request)

    run = as_operator(home, work)
    said = "; ".join(view.start_summary(run))
    return Outcome(f"{said}.", offer.form, leads_to=link("run", id=run.id))


def cancel_run(home: Home, form: PostedForm) -> Outcome:
    """Cancel a run. The form has no stamp, since a run's cards move all the time."""
    offer = UndoOffer()

    def work(draft: Draft) -> FlowRun:
        return runs.cancel(offer.watching(draft), exact_run(draft.state, form["id"]).id)

    return Outcome(f"{as_operator(home, work).id} is cancelled.", offer.form)
