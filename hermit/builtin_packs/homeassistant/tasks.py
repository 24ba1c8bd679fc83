"""Each task is the command `hermit homeassistant.TASK`."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from json import dumps
from textwrap import indent
from typing import Any

from hermit.pack_api import Pack, Refusal, print_json, print_lines, task

from .calls import typed_call
from .client import TOKEN, Client, connected
from .drafts import as_yaml, checked_id, faults_of, read_draft, read_services, version_of
from .entities import ALWAYS_PROTECTED, ENTITY_ID, Entity, House, read_house
from .permitting import why_ask
from .settings import FILE, Settings

_MOST_ROWS = 300
_MOST_HOURS = 720
# A camera's or a player's attributes hold a key to its pictures.
_WITH_A_KEY = re.compile(r"token|entity_picture")
_MAY_BE_ABSENT = (*ALWAYS_PROTECTED, "siren", "valve")
_TEXT = "The automation, as YAML."


@contextmanager
def _opened(pack: Pack) -> Iterator[tuple[Client, House]]:
    settings = pack.settings(Settings)
    if not settings.url:
        raise Refusal(f"Home Assistant's address is not set; set `url` in {FILE}")
    with connected(settings.url, pack.secret(TOKEN)) as client:
        yield client, read_house(client, settings)


def _show(pack: Pack, data: object, lines: Iterable[str], json: bool) -> None:
    if json:
        print_json(data)
    else:
        text = "\n".join(lines)
        print_lines((pack.as_data(text) if pack.card else pack.clean(text)).splitlines())


def _row(entity: Entity, house: House) -> dict[str, Any]:
    return {
        "entity": entity.id,
        "state": entity.state,
        "unit": entity.attributes.get("unit_of_measurement"),
        "name": entity.name,
        "area": entity.area,
        "changed": entity.changed,
        "protected": entity.id in house.protected,
    }


def _line(row: dict[str, Any]) -> str:
    notes = filter(None, [row["name"], row["area"], row["protected"] and "protected"])
    line = f"{row['entity']}: {row['state']} {row['unit'] or ''} ({', '.join(notes)})"
    return " ".join(line.removesuffix("()").split())[:500]


@task(for_workers=True, match="Part of an id, a name or an area, or a pattern such as light.*")
def states(pack: Pack, match: str = "", json: bool = False) -> None:
    """List entities and their states."""
    with _opened(pack) as (_, house):
        fitting = set(house.matching(match[:200]))
    rows = [
        _row(each, house)
        for each in house.entities.values()
        if each.state is not None
        and (
            each.id in fitting
            or match.lower() in f"{each.id} {each.name} {each.area or ''}".lower()
        )
    ]
    shown = rows[:_MOST_ROWS]
    lines = [*map(_line, shown)] or ["No entity matches."]
    if len(rows) > len(shown):
        lines.append(f"That is {len(shown)} of {len(rows)}; narrow it with --match.")
    _show(pack, {"entities": shown, "total": len(rows)}, lines, json)


@task(for_workers=True, entity="Its id.")
def state(pack: Pack, entity: str, json: bool = False) -> None:
    """Show one entity with its attributes."""
    with _opened(pack) as (_, house):
        found = house.existing(entity)
    shown = {name: each for name, each in found.attributes.items() if not _WITH_A_KEY.search(name)}
    row = _row(found, house) | {"attributes": shown}
    lines = [f"  {name}: {dumps(each, ensure_ascii=False)[:1000]}" for name, each in shown.items()]
    _show(pack, row, [_line(row), f"  since: {found.changed}", *lines], json)


@task(for_workers=True, entity="Its id.", hours="How far back.")
def history(pack: Pack, entity: str, hours: str = "24", json: bool = False) -> None:
    """Show how an entity's state has changed."""
    if not re.fullmatch(r"[0-9]{1,3}", hours) or not 0 < int(hours) <= _MOST_HOURS:
        raise Refusal(f"--hours must be a whole number from 1 to {_MOST_HOURS}")
    with _opened(pack) as (client, house):
        id = house.existing(entity).id
        recorded = client.ask(
            "history/history_during_period",
            start_time=(datetime.now(UTC) - timedelta(hours=int(hours))).isoformat(),
            entity_ids=[id],
            minimal_response=True,
            no_attributes=True,
        ).get(id, [])
    changes = [
        {"at": f"{datetime.fromtimestamp(each['lu'], UTC):%Y-%m-%dT%H:%M:%SZ}", "state": each["s"]}
        for each in recorded[-_MOST_ROWS:]
    ]
    lines = [f"{each['at']} {each['state']}" for each in changes] or ["Nothing was recorded."]
    if len(recorded) > len(changes):
        lines.append(f"Those are the last {len(changes)} of {len(recorded)}.")
    _show(pack, {"entity": id, "changes": changes, "total": len(recorded)}, lines, json)


@task(for_workers=True, domain="Such as light.")
def services(pack: Pack, domain: str, json: bool = False) -> None:
    """List a domain's services and their fields."""
    with _opened(pack) as (client, _):
        known = read_services(client)
    found = {name: each for name, each in known.items() if name.startswith(f"{domain.lower()}.")}
    if not found:
        domains = sorted({name.partition(".")[0] for name in known})
        raise Refusal(f"{domain[:100]!r} has no services; these have: {', '.join(domains)}")
    _show(pack, found, (" ".join([name, *each]) for name, each in found.items()), json)


@task(
    for_workers=True,
    repeated=["entity"],
    service="Such as light.turn_on.",
    entity="An entity to act on. Repeat it for more.",
    data="Its other fields, as a JSON object.",
)
def call(pack: Pack, service: str, entity: list[str] | None = None, data: str = "") -> None:
    """Call a service. A worker's call waits for approval if it may reach what is protected."""
    wanted = typed_call(service, entity or [], data)
    with _opened(pack) as (client, house):
        # Home Assistant reports success for an entity that it does not have.
        for id in filter(ENTITY_ID.fullmatch, wanted.entities):
            house.existing(id)
        if wanted.service not in read_services(client):
            raise Refusal(f"there is no service {wanted.service}; see homeassistant.services")
        automations = {
            each.id: client.ask("automation/config", entity_id=each.id)["config"] or {}
            for each in house.entities.values()
            if each.domain == "automation" and each.state == "on"
        }
        described = f"{wanted.service} {', '.join(wanted.entities)}".strip()
        if reason := why_ask(wanted, house, automations):
            sent = indent(dumps(wanted.service_data, indent=2), "    ")
            details = f"It needs approval because {reason}.\n\nIt sends {wanted.service}:\n\n{sent}"
            if not pack.is_approved(f"Home Assistant: {described}", details):
                print(f"That is because {reason}.")
                return
        domain, _, name = wanted.service.partition(".")
        client.ask("call_service", domain=domain, service=name, service_data=wanted.service_data)
    print(f"Called {described}.")


@task(for_workers=True)
def automations(pack: Pack, json: bool = False) -> None:
    """List the automations."""
    with _opened(pack) as (_, house):
        found = [house[id] for id in house.matching("automation") if house[id].state]
    rows = [_row(each, house) | {"id": each.attributes.get("id")} for each in found]
    lines = [f"{_line(row)}, id {row['id'] or 'none'}" for row in rows]
    _show(pack, rows, lines or ["There are no automations."], json)


@task(for_workers=True, id="The automation's id.")
def automation(pack: Pack, id: str, json: bool = False) -> None:
    """Show an automation's text and its version."""
    with _opened(pack) as (client, _):
        config = client.stored_automation(checked_id(id))
    if config is None:
        raise Refusal(f"automations.yaml has no id {id}; see `hermit homeassistant.automations`")
    version = version_of(config)
    lines = [f"# version {version}", as_yaml(config)]
    _show(pack, {"version": version, "config": config}, lines, json)


def _refuse_faults(draft: dict[str, Any], client: Client, house: House) -> None:
    if faults := list(faults_of(draft, client, house)):
        raise Refusal(f"the automation is not valid: {'; '.join(faults)[:2000]}")


@task(for_workers=True, text=_TEXT)
def validate(pack: Pack, text: str) -> None:
    """Check an automation, and save nothing."""
    draft = read_draft(text)
    with _opened(pack) as (client, house):
        _refuse_faults(draft, client, house)
    print(f"The automation {draft['id']} is valid.")


@task(for_workers=True, text=_TEXT, replaces="The version of the automation that has its id.")
def save(pack: Pack, text: str, replaces: str = "") -> None:
    """Save an automation. A worker's waits for approval of its exact text."""
    draft = read_draft(text)
    id = draft["id"]
    with pack.alone(), _opened(pack) as (client, house):
        _refuse_faults(draft, client, house)
        old = client.stored_automation(id)
        if old == draft:
            print(f"The automation {id} is already saved as that.")
            return
        # The version is part of the approved command, so an edit made meanwhile is not lost.
        if replaces != (version_of(old) if old else ""):
            raise Refusal(
                f"the automation {id} exists, or has changed; read it with `hermit "
                f"homeassistant.automation {id}`, and give its version as --replaces"
            )
        details = f"It saves this, which then runs without asking:\n\n{indent(text, '    ')}"
        if old:
            details += f"\n\nIt replaces this:\n\n{indent(as_yaml(old), '    ')}"
        if pack.is_approved(f"Home Assistant: save the automation {id}", details):
            client.store_automation(id, draft)
            print(f"Saved the automation {id}.")


@task()
def check(pack: Pack) -> None:
    """Check the address, the token, and what is protected."""
    with _opened(pack) as (client, house):
        if not client.ask("auth/current_user")["is_admin"]:
            raise Refusal(f"{TOKEN} cannot read automations; make one as an administrator")
    settings = pack.settings(Settings)
    parts = [id for each in settings.parts.values() for id in each]
    entities = (
        each
        for each in [*settings.protected, *settings.harmless, *parts]
        if each not in _MAY_BE_ABSENT
    )
    if missing := [each for each in entities if not house.matching(each)]:
        raise Refusal(f"no entity matches {', '.join(missing)}; mend that in {FILE}")
    if house.unexplained:
        raise Refusal(
            f"every call needs approval, since any entity might work {', '.join(house.unexplained)}"
            f"; say which do under `made_of` in {FILE}"
        )
    counts = f"{len(house.entities)} entities, {len(house.protected)} of them protected"
    print(f"Home Assistant {client.version} has {counts}")
