"""Column types that behave alike on SQLite and PostgreSQL."""

import math
import os
import re
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import BigInteger, DateTime, Dialect, Double, Integer, Text, TypeDecorator

# SQLite numbers its rows itself only in a column whose type is spelled INTEGER.
RowId = BigInteger().with_variant(Integer, "sqlite")

_ESCAPED_BYTE = re.compile(rb"\\x([0-9a-f]{2})")


def stored_path(path: str | os.PathLike[str]) -> str:
    r"""A path as printable text: a byte that is not UTF-8 becomes `\xNN`."""
    return os.fsencode(path).replace(b"\\x", b"\\x5cx").decode(errors="backslashreplace")


def disk_path(stored: str) -> str:
    """The inverse of `stored_path`."""
    return os.fsdecode(_ESCAPED_BYTE.sub(lambda byte: bytes([int(byte[1], 16)]), stored.encode()))


def finite(value: Any) -> Any:
    """`value` with None for each NaN or infinity, which JSON cannot hold."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [finite(item) for item in value]
    return value


class Moment(TypeDecorator[datetime]):
    """A time in UTC. SQLite would drop an offset without converting."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        if value is None:
            return None
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


class Number(TypeDecorator[float]):
    """A finite number or NULL. PostgreSQL would keep NaN, and rank it above every limit."""

    impl = Double
    cache_ok = True

    def process_bind_param(self, value: float | None, dialect: Dialect) -> float | None:
        return float(value) if value is not None and math.isfinite(value) else None


class Prose(TypeDecorator[str]):
    """Free text, which may quote a file name or a header that no database would take."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.encode(errors="backslashreplace").decode().replace("\0", r"\x00")
