"""What an upgrade, or a pack, does to each file."""

from collections.abc import Sequence

from hermit.actions.proposal_edits import visible
from hermit.actions.shipping import Fate, Shipment
from hermit.model.forms import Json

_REMARKS = {
    Fate.MERGED: " (your changes are in it too)",
    Fate.KEPT: " (yours stays as it is)",
    Fate.CONFLICT: " (you changed the same lines; yours stays, and lacks this)",
}


def shipments_json(shipments: Sequence[Shipment]) -> list[Json]:
    return [{"path": s.path, "fate": s.fate, "missed": s.missed or None} for s in shipments]


def shipment_lines(shipments: Sequence[Shipment]) -> list[str]:
    """Conflicts come last, nearest to the prompt."""
    lines = []
    for each in sorted(shipments, key=lambda shipment: shipment.fate is Fate.CONFLICT):
        lines.append(f"  {each.fate:<9}{each.path}{_REMARKS.get(each.fate, '')}")
        lines += (f"      {line}" for line in visible(each.missed).splitlines()[2:])
    return lines
