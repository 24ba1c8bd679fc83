"""Merges proposals in a sync. If both sides used one number, ours gets the next free number."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from hermit.model.cards.events import WATCHER
from hermit.model.cards.log_merge import ending_with, interleave
from hermit.model.errors import Unreadable
from hermit.model.proposals.proposal import (
    Proposal,
    ProposalEvent,
    ProposalEventType,
    ProposalStatus,
    number_in,
    proposal_id,
)
from hermit.proposals.numbers import next_number
from hermit.store.git.git import Version
from hermit.store.layout import FileRole, classify_path, proposal_status_of
from hermit.store.yaml.proposal_text import with_log
from hermit.sync.merge.sides import Side, Sides
from hermit.sync.merge.yaml_merge import merge_keys

# An accepted proposal has been applied already, so that wins over the other clone's dismissal.
_PRECEDENCE = (
    *(ProposalStatus.RESOLVED, ProposalStatus.ACCEPTED),
    *(ProposalStatus.DISMISSED, ProposalStatus.DEFERRED, ProposalStatus.PROPOSED),
)


class _Copy(NamedTuple):
    path: str
    version: Version
    proposal: Proposal | None

    @property
    def log(self) -> tuple[ProposalEvent, ...]:
        return self.proposal.log if self.proposal else ()


def merge_proposals(sides: Sides) -> set[str]:
    """Merge the proposals that both sides have changed, and return the paths dealt with."""
    dealt_with = set()
    for id in sorted(_ids(sides.ours.changed) & _ids(sides.theirs.changed)):
        base, ours, theirs = (_copy(sides, x, id) for x in (sides.base, sides.ours, sides.theirs))
        paths = {copy.path for copy in (base, ours, theirs) if copy}
        dealt_with |= paths
        sides.result |= dict.fromkeys(paths)
        if not (ours and theirs) or ours == theirs:
            if only := ours or theirs:
                sides.result[only.path] = only.version
        elif base is None and not _are_same_proposal(ours, theirs):
            sides.result[theirs.path] = theirs.version
            _renumber(sides, id, ours)
        else:
            _merge(sides, id, base, ours, theirs)
    return dealt_with | sides.result.keys()


def _ids(paths: set[str]) -> set[str]:
    return {place.name for place in map(classify_path, paths) if place.role is FileRole.PROPOSAL}


def _copy(sides: Sides, side: Side, id: str) -> _Copy | None:
    paths = (path for path in side.files if classify_path(path)[:2] == (FileRole.PROPOSAL, id))
    copies = (_Copy(p, side.files[p], sides.read(Proposal, p, side.files[p])) for p in paths)
    return max(copies, key=lambda copy: len(copy.log), default=None)


def _are_same_proposal(ours: _Copy, theirs: _Copy) -> bool:
    if not (ours.proposal and theirs.proposal):
        return False
    return replace(ours.proposal, log=()) == replace(theirs.proposal, log=())


def _renumber(sides: Sides, id: str, copy: _Copy) -> None:
    taken = (number_in(each) or 0 for each in _ids({*sides.theirs.files, *sides.result}))
    new_id = proposal_id(max(next_number(sides.state), *(number + 1 for number in taken)))
    path = f"{copy.path.rpartition('/')[0]}/{new_id}.yaml"
    text = f"it was {id}, which another clone had given out too"
    sides.result[path] = copy.version
    with suppress(Unreadable):
        data = sides.content(copy.version).data
        sides.put(path, _with_remark(sides, data, copy.log, text), copy.version)
    sides.note(new_id, text)


def _merge(sides: Sides, id: str, base: _Copy | None, ours: _Copy, theirs: _Copy) -> None:
    moved = [each for each in (ours, theirs) if base is None or each.path != base.path]
    winner = min(moved or [ours], key=lambda each: _PRECEDENCE.index(proposal_status_of(each.path)))
    log = ending_with(interleave(ours.log, theirs.log), winner.log[-1:])
    remarks = []
    if len(moved) == 2 and proposal_status_of(ours.path) is not proposal_status_of(theirs.path):
        remarks.append(f"two clones moved it, and {proposal_status_of(winner.path)}/ wins")
    other = f"(the other: {sides.show_command(sides.theirs, theirs.path)})"
    old, own, new = (sides.content(x.version).data if x else b"" for x in (base, ours, theirs))
    try:
        data, conflicts = merge_keys(old, own, new, ["log"])
        if conflicts:
            remarks.append(f"two clones changed {', '.join(conflicts)} {other}")
        data = _with_remark(sides, data, tuple(log), "; ".join(remarks))
    except Unreadable:
        winner, data, remarks = ours, own, [f"two clones' changes do not fit together {other}"]
    sides.put(winner.path, data, winner.version)
    if remarks:
        sides.note(id, "; ".join(remarks))


def _with_remark(sides: Sides, data: bytes, log: tuple[ProposalEvent, ...], text: str) -> bytes:
    state = sides.state
    if text and log:
        log = (
            *log,
            ProposalEvent(
                at=state.now, event=ProposalEventType.MERGED, by=WATCHER, to=log[-1].to, text=text
            ),
        )
    return with_log(data, log, state.board.config.zone)[0]
