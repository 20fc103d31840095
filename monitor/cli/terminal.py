"""Users' text on a terminal."""

import sys


def printable(text: str) -> str:
    """Escape what a terminal would obey, and bytes that are not UTF-8."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def tell(message: str) -> None:
    print(printable(f"srpm-monitor: {message}"), file=sys.stderr)
