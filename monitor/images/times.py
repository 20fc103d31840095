"""Dates and times in text. One that names no zone is taken as UTC."""

import re
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_LAST_SECOND = (23, 59, 59)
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
# A fraction has a dot, or 3 or 6 digits: Landsat follows its date with a second date.
_CLOCK = (
    r"(?:[Tt_ .-]?(?P<hour>\d\d)(?P<colon>[-:_.]?)(?P<minute>\d\d)(?P=colon)(?P<second>\d\d)"
    r"(?:(?:\.|(?=(?:\d{3}){1,2}(?!\d)))(?P<fraction>\d{1,9}))?"
    r"(?P<zone>Z|\+\d\d:?\d\d|-\d\d:\d\d)?)?"
)
_USUAL_FORMS = tuple(
    re.compile(form, re.ASCII)
    for form in (
        rf"(?<![A-Za-z0-9])(?:A|doy){_YEAR}{_CODES['j']}"  # MODIS
        r"(?:\.(?P<hour>\d\d)(?P<minute>\d\d))?(?![0-9])",
        rf"(?<![A-Za-z0-9])L[COTEM]\d{{7}}{_YEAR}{_CODES['j']}[A-Z]{{3}}\d\d",  # Landsat scene ID
        rf"(?<!\d){_YEAR}{_CODES['j']}T{_CODES['H']}{_CODES['M']}{_CODES['S']}(?!\d)",  # HLS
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
    zone = datetime.strptime(fields["zone"], "%z").tzinfo if "zone" in fields else UTC
    clock = [int(fields.get(unit, 0)) for unit in ("hour", "minute", "second")]
    for unit, most in enumerate(_LAST_SECOND):
        # A counter after a date looks like a clock until 000060. Holding it keeps names in order.
        if clock[unit] > most:
            clock[unit:], fraction = _LAST_SECOND[unit:], timedelta(microseconds=999_999)
    start = datetime.combine(_date(fields), time(clock[0], clock[1], clock[2]), zone)
    return (start + fraction).astimezone(UTC)


def _date(fields: dict[str, str]) -> date:
    year = int(fields.get("year") or 1970 + (int(fields["short_year"]) - 70) % 100)
    if "day_of_year" in fields:
        day = date(year, 1, 1) + timedelta(days=int(fields["day_of_year"]) - 1)
        if day.year != year:
            raise ValueError("no such day of the year")
        return day
    name = fields.get("month_name")
    month = _MONTHS.index(name.lower()) + 1 if name else int(fields.get("month", 1))
    return date(year, month, int(fields.get("day", 1)))
