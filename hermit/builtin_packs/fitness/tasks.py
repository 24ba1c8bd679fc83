"""The commands of the pack `fitness`."""

import re
import sys
from dataclasses import asdict
from datetime import UTC, date, datetime
from typing import Any
from zoneinfo import ZoneInfo

from hermit.pack_api import Pack, Refusal, print_json, print_lines, task

from .activity import StravaActivity
from .analyses import file_analysis, hand_out
from .figures import details, headline, week_lines
from .limits import RateLimited
from .memory import recall
from .settings import Settings
from .strava import connected, is_connected
from .training_load import first_monday, load_of, ratio_of, weeks_of

_ID = "The activity's number."


@task(landed_at="The address that your browser ended at, in quotes.")
def login(pack: Pack, landed_at: str = "") -> None:
    """Connect to Strava. Without --landed-at, it says where to go first."""
    with connected(pack) as strava:
        if landed_at:
            strava.log_in(landed_at)
            print("Connected. `hermit fitness.load` shows your last weeks.")
            return
        print(f"Open this page, and authorize:\n\n  {strava.consent_page()}\n")
        print("Your browser ends at a localhost page that does not load. Copy its address, and run")
        print("\n  hermit fitness.login --landed-at 'ADDRESS'")


@task("list", for_workers=True)
def list_(pack: Pack, json: bool = False) -> None:
    """Show the activities of this week and the five before."""
    with connected(pack) as strava:
        recent = strava.since(first_monday(_today(pack)))
    if json:
        print_json([_as_json(each, strava.settings) for each in recent])
    else:
        lines = [f"{each.id}  {headline(each, strava.settings)}" for each in recent]
        _print_outside_text(pack, lines or ["No activities in these weeks."])


@task(for_workers=True, id=_ID)
def show(pack: Pack, id: str, json: bool = False) -> None:
    """Show an activity's figures and splits."""
    number = _number(id)
    with connected(pack) as strava:
        activity = strava.activity(number)
    if json:
        print_json(_as_json(activity, strava.settings))
    else:
        _print_outside_text(pack, details(activity, strava.settings))


@task(for_workers=True)
def load(pack: Pack, json: bool = False) -> None:
    """Show the training load of this week and the five before."""
    today = _today(pack)
    with connected(pack) as strava:
        weeks = weeks_of(strava.since(first_monday(today)), today, strava.settings)
    if json:
        rows = [asdict(each) | {"monday": str(each.monday)} for each in weeks]
        print_json({"weeks": rows, "ratio": ratio_of(weeks)})
    else:
        print_lines(week_lines(weeks, strava.settings.units))


@task(weekly="For the weekly load, not the analyses.")
def due(pack: Pack, weekly: bool = False) -> None:
    """Print the activities that wait for an analysis, if any, for a routine's precheck."""
    if not is_connected(pack):
        return
    today = _today(pack)
    try:
        with connected(pack) as strava:
            if not weekly:
                print_lines(hand_out(pack, strava, today))
            elif recent := strava.since(first_monday(today)):
                print(f"Activities in these weeks: {len(recent)}.")
    except Refusal as refusal:
        if weekly:
            print(refusal)  # the next slot is far off, so a card tries again, and fails aloud
        elif isinstance(refusal, RateLimited):
            print(refusal, file=sys.stderr)
        else:
            raise


@task(for_workers=True, id=_ID, text="The analysis.")
def analysis(pack: Pack, id: str, text: str) -> None:
    """File and send the analysis of a new activity."""
    with pack.alone():
        print(file_analysis(pack, _number(id), text))


@task(for_workers=True)
def filed(pack: Pack) -> None:
    """Fail while an activity that was handed out has no analysis."""
    if left := recall(pack).in_hand:
        raise Refusal(f"nothing was filed for {', '.join(left)}; run hermit fitness.analysis")


@task()
def check(pack: Pack) -> None:
    """Check that Strava lets the pack read your activities."""
    pack.settings(Settings)
    if not is_connected(pack):
        print("it is not connected yet; run `hermit fitness.login`")
        return
    with connected(pack) as strava:
        strava.since(datetime.now(UTC).date())
    print("Strava answers")


def _number(typed: str) -> int:
    if not re.fullmatch(r"[0-9]{1,19}", typed):
        raise Refusal(f"{typed[:40]!r} is no activity's number; see `hermit fitness.list`")
    return int(typed)


def _today(pack: Pack) -> date:
    zone = pack.hermit("config.get", "timezone")["value"]
    return datetime.now(UTC).astimezone(ZoneInfo(zone) if zone else None).date()


def _print_outside_text(pack: Pack, lines: list[str]) -> None:
    print_lines(pack.as_data("\n".join(lines)).splitlines() if pack.card else lines)


def _as_json(activity: StravaActivity, settings: Settings) -> dict[str, Any]:
    load = round(load_of(activity, settings), 1)
    return asdict(activity) | {"day": str(activity.day), "load": load}
