"""Scoring the baseline's own frames with references that did not see them."""

from collections.abc import Callable
from functools import partial

from monitor.observation import Observation, PhaseOne
from srpm.fitting import Fitting
from srpm.lazy import map_in_order
from srpm.reference import Reference


def observe_held_out(
    fitting: Fitting, observe: Callable[[Reference, int], Observation], threads: int
) -> PhaseOne:
    """`observe` scores the baseline frame of that index against that reference."""
    observations: list[Observation] = []
    blocks: list[int] = []
    for block, held_out in enumerate(fitting.held_out()):
        observations += map_in_order(
            partial(observe, held_out.reference), held_out.indices, threads
        )
        blocks += [block] * len(held_out.indices)
    return PhaseOne(observations, blocks, fitting.wander())
