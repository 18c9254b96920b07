"""Reading times as people and providers write them: `07:30`, `11pm (UTC)`, `Jan 5th, 3:45 PM`, `3h12m5s`."""

import re
from datetime import UTC, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

_CLOCK = r"(?<![\d:])(\d{1,2})(?::(\d\d)(?::\d\d)?\s?([ap]m)?|\s?([ap]m))\b"
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
_WEEKDAYS = "mon tue wed thu fri sat sun".split()
_DATE = rf"\b({'|'.join(_MONTHS)})[a-z]*\.? (\d{{1,2}})(?:st|nd|rd|th)?\b(?:,? (\d{{4}}))?"
_WEEKDAY = rf"\b({'|'.join(_WEEKDAYS)})(?:day|sday|nesday|rsday|urday)?\b"
_ISO = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?"
_ZONE = r"\(([A-Za-z_]+(?:/[\w+-]+){1,2})\)|\b(UTC|GMT)\b"
_SPAN_PART = r"(\d{1,9}(?:\.\d+)?) ?(ms|milliseconds?|d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)"
_SPAN = rf"(?:{_SPAN_PART}(?![a-z])(?:,? and |,? )?)+"
_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_JUST_PAST = timedelta(minutes=5)


def time_span(text: str) -> float | None:
    """The seconds in the duration that `text` starts with."""
    found = re.match(_SPAN, text.lower())
    if not found:
        return None
    seconds = 0.0
    for count, unit in re.findall(_SPAN_PART, found[0]):
        is_milliseconds = unit.startswith(("ms", "milli"))
        seconds += float(count) * (0.001 if is_milliseconds else _UNITS[unit[0]])
    return seconds


def next_time_of_day(text: str, now: float) -> float | None:
    """When the local clock next shows this time, if `text` is a time of day and no more."""
    clock = _clock(text) if re.fullmatch(_CLOCK, text.strip().lower()) else None
    if clock is None:
        return None
    today = datetime.combine(datetime.fromtimestamp(now), clock)
    return (today if today.timestamp() > now else today + timedelta(days=1)).timestamp()


def clock_moment(text: str, now: float) -> float | None:
    """The coming moment that `text` names. One that has only just passed is not put off to its next turn."""
    try:
        if exact := re.search(_ISO, text):
            stamp = datetime.fromisoformat(exact[0])
            return stamp.replace(tzinfo=stamp.tzinfo or _zone(text)).timestamp()
        earliest = datetime.fromtimestamp(now, _zone(text)) - _JUST_PAST
        return _first_match(text.lower(), earliest)
    except (ValueError, OverflowError):  # The text names a day that does not exist.
        return None


def _first_match(text: str, earliest: datetime) -> float | None:
    clock = _clock(text)
    moment = datetime.combine(earliest, clock or time(), earliest.tzinfo)
    date = re.search(_DATE, text)
    if date:
        return _on_date(moment, date, earliest).timestamp()
    weekday = re.search(_WEEKDAY, text)
    if weekday:
        return _on_weekday(moment, weekday[1], earliest).timestamp()
    if clock is None:
        return None
    if moment < earliest or "tomorrow" in text:
        moment += timedelta(days=1)
    return moment.timestamp()


def _on_date(moment: datetime, date: re.Match[str], earliest: datetime) -> datetime:
    """A date that has no year, and has passed, means next year's."""
    month, day, year = date[1], date[2], date[3]
    named = moment.replace(year=int(year or moment.year), month=_MONTHS.index(month) + 1, day=int(day))
    if not year and named.date() < earliest.date():
        return named.replace(year=named.year + 1)
    return named


def _on_weekday(moment: datetime, weekday: str, earliest: datetime) -> datetime:
    days_ahead = (_WEEKDAYS.index(weekday) - moment.weekday()) % 7
    named = moment + timedelta(days=days_ahead)
    if named < earliest:
        return named + timedelta(days=7)
    return named


def _clock(text: str) -> time | None:
    found = re.search(_CLOCK, text.lower())
    if not found:
        return None
    hour, minute, half = int(found[1]), int(found[2] or 0), found[3] or found[4]
    if minute > 59 or hour > (12 if half else 23):
        return None
    if half:
        hour = hour % 12 + (12 if half == "pm" else 0)
    return time(hour, minute)


def _zone(text: str) -> tzinfo | None:
    """None is the local zone, in which a CLI on this machine writes unless it says otherwise."""
    found = re.search(_ZONE, text)
    if not found:
        return None
    if found[2]:
        return UTC
    try:
        return ZoneInfo(found[1])
    except (ZoneInfoNotFoundError, OSError):
        return None
