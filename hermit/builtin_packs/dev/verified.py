"""Finds the commit of a card that passed its check, and whether the operator approved it."""

from dataclasses import dataclass
from typing import Any

from hermit.pack_api import Refusal


@dataclass(frozen=True, kw_only=True)
class VerifiedWork:
    """A done card's checked commit, with what a pull request needs to know about it."""

    card: str
    title: str
    summary: str
    branch: str
    base: str
    fork: str  # the commit of the base that the branch last shared
    commit: str
    verify: str
    left_out: int  # files that the check saw, and the commit lacks
    is_approved: bool


def verified_work(card: dict[str, Any], sessions: list[dict[str, Any]]) -> VerifiedWork:
    """Return a card's checked work, from the JSON that `card.show` and `card.runs` print.

    Raises `Refusal` unless the card is done, and its last work passed the `verify` that it has now.
    """
    id, status = card["id"], card["status"]
    if card.get("adds_failing_test"):
        raise Refusal(f"{id} only adds a failing test; use the card that has the fix")
    if status == "review":
        raise Refusal(f"{id} waits for review; see `hermit card.diff {id}`, then approve it")
    if status not in ("done", "archived"):
        raise Refusal(f"{id} is in {status}/; a pull request is for a card that is done")
    worked = [each for each in sessions if each["stage"] == "work"]
    if not worked or not (worked[-1]["branch"] and worked[-1]["tip"] and worked[-1]["fork"]):
        raise Refusal(f"{id} has no work on a branch; run it with `workspace: worktree`")
    last = worked[-1]
    again = f"run it again: hermit card.reject {id} --reason TEXT"
    if last["outcome"] != "completed":
        raise Refusal(f"the last attempt at {id} ended as {last['outcome']}; {again}")
    if not last["verify"]:
        raise Refusal(f"{id} ran with no `verify`; set one, and {again}")
    if card["verify"] not in (None, last["verify"]):
        raise Refusal(f"the `verify` of {id} has changed since it passed; {again}")
    if card["base"] not in (None, last["base"]):
        raise Refusal(f"{id} was checked on {last['base']}, and now names {card['base']}; {again}")
    since = _events_since(card["events"], last["id"])
    if any(each["event"] in ("rejected", "cancelled") for each in since):
        raise Refusal(f"the work on {id} was rejected or cancelled; {again}")
    return VerifiedWork(
        card=id,
        title=card["title"],
        summary=last["summary"] or "",
        branch=last["branch"],
        base=last["base"],
        fork=last["fork"],
        commit=last["tip"],
        verify=last["verify"],
        left_out=len(last["not_kept"]),
        is_approved=any(map(_approves_result, since)),
    )


def _events_since(events: list[dict[str, Any]], session: str) -> list[dict[str, Any]]:
    indexes = [index for index, each in enumerate(events) if each.get("session") == session]
    return events[indexes[-1] + 1 :] if indexes else []


def _approves_result(event: dict[str, Any]) -> bool:
    """Return whether an event is the operator's approval of the work.

    An approval that only lets a card run is logged as `approved` too, but does not lead to `done/`.
    """
    return (event["event"], event["by"], event.get("to")) == ("approved", "operator", "done")
