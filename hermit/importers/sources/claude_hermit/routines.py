"""Reads the routines of claude-code-hermit or hermitd for an import.

Its built-in routines are converted to Hermit's own reports and chores.
"""

import re
from dataclasses import replace
from pathlib import Path

from hermit.importers.batch import ImportBatch, ImportedRoutine, fingerprint
from hermit.importers.sources.values import facts_of, text_of, word, words
from hermit.model.errors import Unreadable
from hermit.model.schedules.routine import Chore, Report, Routine
from hermit.model.schedules.schedule import Cron

_OWN, _OWN_IN_HERMITD = "claude-code-hermit:", "hermitd:"  # before the names of its own skills
_NATIVE = {
    "reflect": Routine(chore=Chore.REFLECT),
    "dream": Routine(chore=Chore.DISTIL),
    "brief": Routine(report=Report.BRIEF),
    "weekly-review": Routine(report=Report.WEEKLY),
    "hermit-doctor": Routine(report=Report.DOCTOR),
    "hermit-health": Routine(report=Report.HEALTH),
    "hermit-evolution": Routine(report=Report.EVOLUTION),
    "cost-reflect": Routine(report=Report.COST),
}


def read(entries: object, project: Path, batch: ImportBatch) -> None:
    if not isinstance(entries, list | None):
        raise Unreadable("`routines` is not a list")
    for number, entry in enumerate(entries or [], 1):
        name = word(entry.get("id")) if isinstance(entry, dict) else ""
        with batch.reading(f"routine {name or number}"):
            if not name or not word(entry.get("skill")):
                raise Unreadable("it has no id, or no skill")
            _read_one(name, entry, project, batch)


def _read_one(name: str, entry: dict[str, object], project: Path, batch: ImportBatch) -> None:
    invocation = text_of(entry["skill"]).strip().lstrip("/")
    skill, where = _as_before(word(invocation)).partition(" ")[0], f"routine {name}"
    routine = _NATIVE.get(skill.removeprefix(_OWN))
    if "--scheduled-checks" in invocation or (skill.startswith(_OWN) and routine is None):
        batch.warn(where, f"it is a job of {batch.tool} itself, and is left out")
        return
    if routine is None:
        # Its skill, and the files that it works on, are the project's.
        body = f"Use this skill: /{invocation}\n"
        model = word(entry.get("model")) or None
        routine = Routine(body=body, model=model, workspace=str(project))
        for key in filter(entry.get, ("precheck", "expect_artifact")):
            batch.warn(where, f"its {key} is kept as text, and has no effect")
    name = name.removeprefix(_OWN_IN_HERMITD)
    fingerprints = (
        fingerprint("routine", project.name, name, _as_before(invocation)),
        fingerprint("routine", entry),
    )
    if all(fingerprints[0] != each.fingerprints[0] for each in batch.routines):
        schedule, enabled = _schedule(entry), entry.get("enabled") is True
        routine = replace(routine, title=name, schedule=schedule, enabled=enabled)
        facts = facts_of(entry, without="id schedule enabled")
        batch.routines.append(
            ImportedRoutine(fingerprints=fingerprints, name=name, routine=routine, facts=facts)
        )
    else:
        batch.warn(where, "an earlier one has the same id and skill, so it is left out")


def _as_before(invocation: str) -> str:
    """Return the call of one of hermitd's own skills as claude-code-hermit spelled it."""
    return re.sub(f"^{_OWN_IN_HERMITD}", _OWN, invocation)


def _schedule(entry: dict[str, object]) -> str:
    """Return a routine's cron schedule, from its `schedule` or from its `time` and `days`."""
    typed = word(entry.get("schedule"))
    if not typed and (clock := re.fullmatch(r"(\d\d?):(\d\d)", word(entry.get("time")))):
        days = ",".join(day[:3] for day in words(entry.get("days"))) or "*"
        typed = f"{int(clock[2])} {int(clock[1])} * * {days}"
    try:
        return str(Cron().parse(typed, None))
    except Unreadable as error:
        raise Unreadable(f"its schedule: {error}") from None
