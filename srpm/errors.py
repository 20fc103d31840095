"""Failures that are the input's doing."""


class BaselineError(ValueError):
    """The frames cannot serve as a baseline."""


class AlignmentError(ValueError):
    """The frame does not show the reference's scene, or lies too far from it."""


class BackboneError(ValueError):
    """The pretrained network cannot be had, or is not the one that was learned with."""
