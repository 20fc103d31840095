"""Judging a sampler against exact probabilities, and planting errors in one."""

import inspect
from functools import cache
from types import ModuleType

import numpy as np

BATCHES = 50
RARE = 0.003
# A right sampler is under the first, and a planted error must be over the second.
AGREES, DISAGREES = 4.5, 7.0


def discrepancy(outcomes, exact):
    """The largest error of a frequency, in standard errors that allow for autocorrelation.

    `exact` maps outcomes to unnormalised probabilities. Rare and unknown outcomes are pooled.
    """
    total = sum(exact.values())
    common = [outcome for outcome, weight in exact.items() if weight / total > RARE]
    cell = {outcome: index for index, outcome in enumerate(common)}
    expected = np.array([exact[outcome] / total for outcome in common])
    expected = np.append(expected, max(1 - expected.sum(), 0))
    cells = np.array([cell.get(outcome, len(common)) for outcome in outcomes]).reshape(BATCHES, -1)
    shares = np.array([np.bincount(batch, minlength=len(expected)) / len(batch) for batch in cells])
    independent = np.maximum(expected * (1 - expected), 1 / cells.size) / cells.size
    error = np.sqrt(np.maximum(shares.var(axis=0, ddof=1) / BATCHES, independent))
    return float(np.max(np.abs(shares.mean(axis=0) - expected) / error))


@cache
def with_planted_error(module, right, wrong):
    """A copy of a module in whose source `right` has become `wrong`."""
    source = inspect.getsource(module)
    assert source.count(right) == 1, f"{right!r} must occur once in {module.__name__}"
    # numba cannot cache a function that has no file.
    source = "import numba\n" + source.replace(right, wrong).replace("@kernel", "@numba.njit")
    copy = ModuleType("planted")
    exec(compile(source, "<planted>", "exec"), vars(copy))
    return copy
