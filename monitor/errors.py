"""Failures that are the input's doing. They reach the user as a message, never a traceback."""


class UserError(Exception):
    """The job cannot be done. The message names the cause."""


class BusyError(UserError):
    """It cannot be done now, and may be asked again."""


class FrameRejectedError(UserError):
    """One file cannot be scored; the others go on.

    `kind` is one of a few fixed words, safe as a metric label: unreadable, too_large,
    wrong_shape, no_overlap.
    """

    def __init__(self, reason: str, kind: str = "unreadable") -> None:
        super().__init__(reason, kind)
        self.reason = reason
        self.kind = kind

    def __str__(self) -> str:
        return self.reason


class UnusableBaselineError(UserError):
    """The fault lies with the frames that were given to learn from."""
