"""Logs on standard error: lines for people, or one JSON object a line."""

import json
import logging
import re
import sys
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

Log = logging.LoggerAdapter[logging.Logger]
# Control characters, line separators, marks that reverse text, and bytes that were not UTF-8.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def stream_log(name: str) -> Log:
    return logging.LoggerAdapter(logging.getLogger("monitor"), {"stream": name})


def printable(text: str) -> str:
    """A file name cannot forge a line or drive the terminal."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


class _Text(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        stream = f"{record.stream}: " if hasattr(record, "stream") else ""
        time = self.formatTime(record, "%Y-%m-%d %H:%M:%S")
        return f"{time} {record.levelname:<7} {stream}{printable(record.message)}"


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "stream": getattr(record, "stream", None),
            "message": record.getMessage(),
        }
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry)


class _Stderr(logging.Handler):
    """Looks the stream up each time, since a progress bar replaces it to print above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # A full disk under the log must not stop the work.
            sys.stderr.write(self.format(record) + "\n")


def configure_logs(log_format: str = "text") -> None:
    handler = _Stderr()
    handler.setFormatter(_Json() if log_format == "json" else _Text())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("monitor").setLevel(logging.INFO)
    logging.captureWarnings(True)
