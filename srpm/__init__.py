"""The spatial random partition model (sRPM) and perfect simulation, on arrays.

Each name is imported when first used, so that `srpm.arrays` alone does not load numba.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from srpm.clusters import Clusters, fit_clusters
    from srpm.fitting import fit
    from srpm.moves import Moves, sample_moves
    from srpm.options import Options
    from srpm.perfect.autonormal import sample_autonormal
    from srpm.perfect.errors import CoalescenceError
    from srpm.perfect.ising import sample_ising
    from srpm.perfect.restoration import Restoration, restore
    from srpm.prepare.preparer import AlignmentError
    from srpm.published import (
        Hyperparameters,
        PublishedComparison,
        PublishedReference,
        fit_published,
    )
    from srpm.reference import Reference
    from srpm.result import Result

_HOMES = {
    "AlignmentError": "prepare.preparer",
    "Clusters": "clusters",
    "CoalescenceError": "perfect.errors",
    "Hyperparameters": "published",
    "Moves": "moves",
    "Options": "options",
    "PublishedComparison": "published",
    "PublishedReference": "published",
    "Reference": "reference",
    "Restoration": "perfect.restoration",
    "Result": "result",
    "fit": "fitting",
    "fit_clusters": "clusters",
    "fit_published": "published",
    "restore": "perfect.restoration",
    "sample_autonormal": "perfect.autonormal",
    "sample_ising": "perfect.ising",
    "sample_moves": "moves",
}
__all__ = [
    "AlignmentError",
    "Clusters",
    "CoalescenceError",
    "Hyperparameters",
    "Moves",
    "Options",
    "PublishedComparison",
    "PublishedReference",
    "Reference",
    "Restoration",
    "Result",
    "fit",
    "fit_clusters",
    "fit_published",
    "restore",
    "sample_autonormal",
    "sample_ising",
    "sample_moves",
]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
