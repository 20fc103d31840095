"""Dates and times in text. One that names no zone is taken as UTC."""

import calendar
import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CODES = {
    "Y": r"(?P<year>(?:19|2\d)\d\d)",
    "y": r"(?P<short_year>\d\d)",
    "m": r"(?P<month>\d\d)",
    "b": rf"(?P<month_name>(?i:{'|'.join(_MONTHS)}))",
    "d": r"(?P<day>\d\d)",
    "j": r"(?P<day_of_year>\d{3})",
    "H": r"(?P<hour>\d\d)",
    "M": r"(?P<minute>\d\d)",
    "S": r"(?P<second>\d\d)",
    "f": r"(?P<fraction>\d{1,9})",
    "z": r"(?P<zone>Z|[+-]\d\d:?\d\d)",
    "s": r"(?P<epoch>\d{10})",
    "%": "%",
}

_YEAR = r"(?P<year>19[7-9]\d|20\d\d)"
# Only a dot marks a fraction: what follows an underscore is as often a counter.
_CLOCK = (
    r"(?:[Tt_ .-]?(?P<hour>[01]\d|2[0-3])(?P<colon>[-:_.]?)(?P<minute>[0-5]\d)(?P=colon)"
    r"(?P<second>[0-5]\d)(?:\.?(?P<fraction>\d{1,9}))?(?P<zone>Z|\+\d\d:?\d\d|-\d\d:\d\d)?)?"
)
_USUAL_FORMS = tuple(
    re.compile(form, re.ASCII)
    for form in (
        rf"(?<![A-Za-z0-9])(?:A|doy){_YEAR}{_CODES['j']}"  # MODIS
        r"(?:\.(?P<hour>\d\d)(?P<minute>\d\d))?(?![0-9])",
        rf"(?<![A-Za-z0-9])L[COTEM]\d{{7}}{_YEAR}{_CODES['j']}[A-Z]{{3}}\d\d",  # Landsat scene ID
        rf"(?<!\d){_YEAR}(?P<dash>[-_.:/]?)(?P<month>0[1-9]|1[0-2])(?P=dash)"
        rf"(?P<day>[0-3]\d){_CLOCK}(?!\d)",
    )
)


@lru_cache(maxsize=256)
def compile_time_pattern(pattern: str) -> re.Pattern[str]:
    """Turn strftime codes into an expression that finds them anywhere in a name."""
    pieces = re.split("%(.?)", pattern, flags=re.DOTALL)
    codes = [code for code in pieces[1::2] if code != "%"]
    if not set(codes) <= set(_CODES):
        raise ValueError(f"the codes of a time pattern are {' '.join('%' + c for c in _CODES)}")
    if len(set(codes)) < len(codes):
        raise ValueError("a time pattern may use each code once")
    if not set(codes) & set("Yys"):
        raise ValueError("a time pattern needs a year (%Y or %y) or Unix seconds (%s)")
    body = "".join(_CODES[piece] if i % 2 else re.escape(piece) for i, piece in enumerate(pieces))
    return re.compile(rf"(?<!\d){body}" if pattern.startswith("%") else body, re.ASCII)


def find_time(text: str, pattern: str | None = None) -> datetime | None:
    """The first real date in `text` that fits `pattern` or, without one, a usual form."""
    for form in (compile_time_pattern(pattern),) if pattern else _USUAL_FORMS:
        for match in form.finditer(text):
            try:
                return _time({name: value for name, value in match.groupdict().items() if value})
            except ValueError:
                continue
    return None


def _time(fields: dict[str, str]) -> datetime:
    fraction = timedelta(seconds=float(f"0.{fields.get('fraction', 0)}"))
    if "epoch" in fields:
        return datetime.fromtimestamp(int(fields["epoch"]), UTC) + fraction
    year = int(fields.get("year") or 1970 + (int(fields["short_year"]) - 70) % 100)
    name = fields.get("month_name")
    month = _MONTHS.index(name.lower()) + 1 if name else int(fields.get("month", 1))
    hour, minute, second = (int(fields.get(unit, 0)) for unit in ("hour", "minute", "second"))
    days_on = int(fields.get("day_of_year", 1)) - 1
    if not 0 <= days_on < 365 + calendar.isleap(year):
        raise ValueError("no such day of the year")
    zone = datetime.strptime(fields["zone"], "%z").tzinfo if "zone" in fields else UTC
    if days_on:
        month, fields["day"] = 1, "1"
    start = datetime(year, month, int(fields.get("day", 1)), hour, minute, second, tzinfo=zone)
    return (start + timedelta(days=days_on) + fraction).astimezone(UTC)
