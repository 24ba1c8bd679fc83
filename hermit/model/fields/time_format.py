"""Parses and formats durations and times, and formats amounts of money."""

import re
from datetime import UTC, datetime, timedelta, tzinfo

from hermit.model.errors import Unreadable

MINUTE, HOUR, DAY = 60.0, 3600.0, 86400.0
_LONGEST = 36500 * DAY

_UNITS = {
    name: seconds
    for seconds, names in {
        0.001: "ms msec millisecond milliseconds",
        1.0: "s sec secs second seconds",
        MINUTE: "m min mins minute minutes",
        HOUR: "h hr hrs hour hours",
        DAY: "d day days",
        7 * DAY: "w wk wks week weeks",
    }.items()
    for name in names.split()
}
_NUMBER = r"\d+(?:\.\d+)?|\.\d+"
_AMOUNT = re.compile(rf"({_NUMBER})\s*([a-z]+)\.?[\s,]*(?:and\s+)?")
_ISO_DURATION = re.compile(r"p((?:[\d.]+[wd])*)(?:t((?:[\d.]+[hms])+))?")
_CLOCK_DURATION = re.compile(r"(\d+):([0-5]\d):([0-5]\d)")


def parse_duration(typed: str) -> float:
    """Parse `90`, `1h 30m`, `2 hours`, `PT90M` or `1:30:00` into seconds."""
    text = typed.strip().lower()
    if re.fullmatch(_NUMBER, text):
        text += "s"
    elif iso := _ISO_DURATION.fullmatch(text):
        text = iso[1] + (iso[2] or "")
    elif clock := _CLOCK_DURATION.fullmatch(text):
        text = f"{clock[1]}h{clock[2]}m{clock[3]}s"
    amounts = _AMOUNT.findall(text)
    if not amounts or _AMOUNT.sub("", text) or any(unit not in _UNITS for _, unit in amounts):
        raise Unreadable(f"{typed!r} is not a duration; write it like 30s, 10m, 1h30m or 7d")
    seconds = sum(float(number) * _UNITS[unit] for number, unit in amounts)
    if seconds > _LONGEST:
        raise Unreadable(f"{typed!r} is more than 100 years; write a shorter time")
    return seconds


def format_duration(seconds: float) -> str:
    """Format a duration exactly, in a form that `parse_duration` reads back."""
    for unit, size in (("d", DAY), ("h", HOUR), ("m", MINUTE)):
        if seconds and seconds % size == 0:
            return f"{int(seconds // size)}{unit}"
    return f"{seconds:.3f}".rstrip("0").rstrip(".") + "s"


def rough_duration(span: timedelta | float) -> str:
    """Format a duration rounded to one unit, such as `45s`, `12m`, `3h` or `9d`."""
    seconds = max(0.0, span.total_seconds() if isinstance(span, timedelta) else span)
    for unit, size in (("d", DAY), ("h", HOUR), ("m", MINUTE)):
        if seconds >= 2 * size:
            return f"{round(seconds / size)}{unit}"
    return f"{round(seconds)}s"


def parse_time(typed: str, zone: tzinfo | None) -> datetime:
    """Parse a date and time, and return it in UTC.

    A time without an offset is in `zone`, and `None` is the machine's zone.
    """
    text = typed.strip()
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = _parse_written_time(text)
    if not 1970 <= moment.year <= 9000:
        raise Unreadable(f"{typed!r} is out of range; write it like 2026-12-31 09:00")
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=zone)
    return moment.astimezone(UTC)


def _parse_written_time(typed: str) -> datetime:
    """Parse a date that is not in ISO form, refusing one that is partial or ambiguous."""
    from dateutil import parser

    def offset_of(name: str | None, offset: int | None) -> int | None:
        if name and offset is None:
            raise Unreadable(f"the zone {name} is ambiguous; write an offset such as +01:00")
        return offset

    # dateutil reads UTC+2 as POSIX does, two hours west. People mean east.
    text = re.sub(r"(?i)\b(?:UTC|GMT)\s*(?=[+-]\d)", "", typed[:100])
    year_first = bool(re.match(r"\d{4}\D", text))

    def read(*, year: int, day_first: bool) -> datetime:
        # A part that was not typed comes from the default, so two defaults expose it.
        default = datetime(year, year % 10, year % 10)  # noqa: DTZ001
        return parser.parse(text, default=default, dayfirst=day_first, tzinfos=offset_of)

    try:
        moment = read(year=2001, day_first=False)
        complete = moment == read(year=2003, day_first=False)
        ambiguous = not year_first and moment != read(year=2001, day_first=True)
        moment.utcoffset()
    except (ValueError, OverflowError):
        raise Unreadable(f"{typed!r} is not a date; write it like 2026-12-31 09:00") from None
    if not complete:
        raise Unreadable(f"{typed!r} lacks a day, month or year; write it like 2026-12-31 09:00")
    if ambiguous or not re.search(r"\d{4}", text):
        raise Unreadable(f"{typed!r} is ambiguous; write the year first, like 2026-12-31")
    return moment


def format_time(moment: datetime) -> str:
    """Format a time as UTC in ISO form, with milliseconds if it has any."""
    precision = "milliseconds" if moment.microsecond >= 1000 else "seconds"
    return moment.astimezone(UTC).isoformat(timespec=precision).replace("+00:00", "Z")


def local_time(moment: datetime, zone: tzinfo | None) -> str:
    """Format a time in `zone` to the minute, such as `2026-12-31 09:00`."""
    return moment.astimezone(zone).strftime("%Y-%m-%d %H:%M")


def to_millisecond(moment: datetime) -> datetime:
    """Cut a time to whole milliseconds, as it will be read back from a file."""
    return moment.replace(microsecond=moment.microsecond // 1000 * 1000)


def moment_in_words(moment: datetime, zone: tzinfo | None) -> str:
    """Return a moment for a model to read, such as `Monday 2027-01-04 22:16 Asia/Tokyo (+0900)`."""
    local = moment.astimezone(zone)
    return f"{local:%A %Y-%m-%d %H:%M} {zone or local.tzname()} ({local:%z})"


def zone_named(name: str | None) -> tzinfo | None:
    """Return the time zone of this name. None stands for the machine's, as in `datetime`."""
    if name is None:
        return None
    from zoneinfo import ZoneInfo

    return ZoneInfo(name)


def dollars(amount: float) -> str:
    """Format an amount of dollars, with four decimals if it is less than a cent."""
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"
