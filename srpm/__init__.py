"""The spatial random partition model (sRPM) and perfect simulation, on arrays.

Each name is imported when first used, so that `srpm.arrays` alone does not load numba.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from srpm.api import fit
    from srpm.errors import AlignmentError, BackboneError, BaselineError
    from srpm.options import Options
    from srpm.perfect.autonormal import sample_autonormal
    from srpm.perfect.errors import CoalescenceError
    from srpm.perfect.ising import sample_ising
    from srpm.perfect.restoration import Restoration, restore
    from srpm.published import (
        Hyperparameters,
        PublishedComparison,
        PublishedReference,
        fit_published,
    )
    from srpm.reference import Reference
    from srpm.result import Result
    from srpm.scenes.reference import SceneReference

_HOMES = {
    "AlignmentError": "errors",
    "BackboneError": "errors",
    "BaselineError": "errors",
    "CoalescenceError": "perfect.errors",
    "Hyperparameters": "published",
    "Options": "options",
    "PublishedComparison": "published",
    "PublishedReference": "published",
    "Reference": "reference",
    "Restoration": "perfect.restoration",
    "Result": "result",
    "SceneReference": "scenes.reference",
    "fit": "api",
    "fit_published": "published",
    "restore": "perfect.restoration",
    "sample_autonormal": "perfect.autonormal",
    "sample_ising": "perfect.ising",
}
__all__ = [
    "AlignmentError",
    "BackboneError",
    "BaselineError",
    "CoalescenceError",
    "Hyperparameters",
    "Options",
    "PublishedComparison",
    "PublishedReference",
    "Reference",
    "Restoration",
    "Result",
    "SceneReference",
    "fit",
    "fit_published",
    "restore",
    "sample_autonormal",
    "sample_ising",
]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
