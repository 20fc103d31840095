"""File counters that wrap. Their names then no longer tell the order in which frames were taken."""

import re
from collections.abc import Container, Sequence
from itertools import groupby

from monitor.ingest.folder import Sighting

# Files that were written out of order lie no further apart than this.
NEIGHBOURS = 8
LOWEST_TOP = 255  # A shorter counter is known by the names that come back.
MOST_WRAPS = 8  # In what one scan finds.

_SERIES, _NUMBER = re.compile(r"(?:.*/)?\D*", re.DOTALL), re.compile(r"\d{1,18}")


def series(name: str) -> str:
    """What the names of one counter share: the folder, and the text before the first digit."""
    match = _SERIES.match(name)
    return match[0] if match else ""


def has_wrapped(before: str, name: str) -> bool:
    """Whether a counter went from its top, such as 9999 or 65535, back to its start."""
    top, start = _counts(before, name)
    is_top = not top & (top + 1) or "1" in (str(top).rstrip("0"), str(top + 1).rstrip("0"))
    return start <= 1 and top >= LOWEST_TOP and is_top and series(before) == series(name)


def in_order_taken(files: Sequence[Sighting], reused: Container[str]) -> list[Sighting]:
    """From natural order. `reused` holds the names that were recorded before."""
    counters = groupby(files, lambda each: series(each.name))
    return [each for _, own in counters for each in _unwrapped(list(own), reused, MOST_WRAPS)]


def _unwrapped(files: list[Sighting], reused: Container[str], wraps: int) -> list[Sighting]:
    """Times only show where a counter wrapped: they swap neighbours, and a copy scrambles them."""
    if len(files) < 2 or not wraps:
        return files
    times = [each.modified for each in files]
    fall, cut = max((times[at - 1] - times[at], at) for at in range(1, len(files)))
    late, early = sorted(times[:cut]), sorted(times[cut:], reverse=True)
    is_reused = files[0].name in reused  # Then one pair may be swapped across the wrap itself.
    if fall <= 0 or late[is_reused and len(late) > 2] < early[is_reused and len(early) > 2]:
        return files
    if not is_reused:
        first, _ = _counts(files[0].name, files[-1].name)
        below, above = _counts(files[cut - 1].name, files[cut].name)
        is_plain = min(len(late), len(early)) > 1 or above - below > NEIGHBOURS
        if first > 1 or not is_plain or fall <= (late[-1] - early[-1]) / 2:
            return files
    return _unwrapped(files[cut:], reused, wraps - 1) + _unwrapped(files[:cut], reused, wraps - 1)


def _counts(first: str, second: str) -> tuple[int, int]:
    """The first number in which two names differ."""
    pairs = zip(*(map(int, _NUMBER.findall(name)) for name in (first, second)), strict=False)
    return next((pair for pair in pairs if pair[0] != pair[1]), (0, 0))
