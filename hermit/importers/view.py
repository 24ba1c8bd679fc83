"""Shows the result of an import as text or JSON, and the result of a release as text."""

from collections import Counter

from hermit.importers.batch import ImportWarning
from hermit.importers.releasing import Released, ReleaseRequest
from hermit.importers.writing.context import ImportResult
from hermit.model.cards.powers import power_lines
from hermit.model.fields.field_types import Json
from hermit.model.text import counted, one_line
from hermit.views.board_view import paragraphs

_MOST_LISTED = 40
_MOST_NAMED = 8


def import_json(result: ImportResult, *, dry_run: bool) -> Json:
    def listed(damaged: bool) -> list[Json]:
        chosen = (each for each in result.warnings if each.damaged is damaged)
        return [{"where": each.where, "message": each.message} for each in chosen]

    return {
        "tool": result.tool,
        "dry_run": dry_run,
        "added": {f"{noun.replace(' ', '_')}s": count for noun, count in result.added.items()},
        "known": result.known,
        "to_release": result.to_release,
        "renamed": [{"from": old, "to": new} for old, new in result.renamed],
        "damaged": listed(True),
        "unmapped": listed(False),
    }


def import_lines(result: ImportResult, *, dry_run: bool) -> list[str]:
    most_first = sorted(result.added.items(), key=lambda pair: pair[0] != "card")
    counts = ", ".join(counted(count, noun) for noun, count in most_first) or "nothing"
    heading = [f"{'Would import' if dry_run else 'Imported'} from {result.tool}: {counts}."]
    if result.known:
        heading.append(f"An earlier import brought {counted(result.known, 'record')}.")
    renamed = [ImportWarning(old, f"is {new} here") for old, new in result.renamed]
    parts = [
        _listed("Damaged, and left out", [each for each in result.warnings if each.damaged]),
        _listed("Not as it was", [each for each in result.warnings if not each.damaged]),
        _listed("Under another name", renamed),
    ]
    release = f"Nothing has started. Stop {result.tool}, then: hermit board.release"
    return paragraphs([heading, *parts, [release] if result.to_release and not dry_run else []])


def _listed(heading: str, warnings: list[ImportWarning]) -> list[str]:
    lines = [f"  {one_line(each.where, 120)}: {one_line(each.message)}" for each in warnings]
    if len(lines) > _MOST_LISTED:
        lines[_MOST_LISTED:] = [f"  and {len(lines) - _MOST_LISTED:,} more; --json lists them all"]
    return [f"{heading}:", *lines] if lines else []


def release_lines(released: Released, *, dry_run: bool) -> list[str]:
    folders = Counter(released.cards.values())
    items = [f"{counted(count, 'card')} to {folder}/" for folder, count in folders.items()]
    items += [f"the routine {name}" for name in released.routines]
    heading = [f"{'Would release' if dry_run else 'Released'} {', '.join(items) or 'nothing'}."]
    if released.in_hand:
        heading.append(f"Being edited or unreadable, and still held: {_named(released.in_hand)}")
    for cause, ids in (
        ("Moved since the import, and left alone", released.moved),
        ("A draft in the source or gone from it, and left in triage/", released.drafts),
    ):
        if ids:
            heading += [f"{cause}: {_named(ids)}", "  → to start one: hermit card.move ID todo"]
    for name in released.missing_profiles:
        fix = f"its cards wait for state/profiles/{name}.yaml, or for `hermit card.assign`"
        heading.append(one_line(f"There is no profile {name}: {fix}."))
    if not released.requests:
        return heading
    approval = [
        f"To approve all of these: hermit board.release --approve {released.code}",
        "Or to start just one: hermit card.approve ID, hermit routine.enable NAME",
    ]
    requests = map(_request_lines, released.requests)
    return paragraphs([heading, ["These need your approval:"], *requests, approval])


def _request_lines(request: ReleaseRequest) -> list[str]:
    names = _named([*request.cards, *(f"routine {name}" for name in request.routines)])
    return [names, *(f"  {line}" for line in power_lines(request.powers))]


def _named(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
