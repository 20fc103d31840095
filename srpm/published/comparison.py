"""What stage 2 finds: the posterior of ψ, and the test of equation (9)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from srpm.arrays import Float32, Float64
from srpm.diagnostics import Diagnostics, diagnose

PSI_STAR = 0.15
LEAST_SAMPLE_SIZE, MOST_R_HAT = 40, 1.1


class BayesFactor(NamedTuple):
    """Different against similar, at equal prior odds.

    When all L draws fall on one side, `value` is L or 1 / L, and `bound` says which kind it is.
    """

    value: float
    bound: Literal["lower", "upper"] | None


@dataclass(frozen=True, eq=False)
class PublishedComparison:
    """`chains` holds each chain's draws of ψ, the share of pixels whose label changed (8).

    `new_draws` holds the share in new clusters, which the paper's stage 2b also calls ψ.
    `change_map` is each pixel's probability of a changed label, and NaN where it was left out.
    """

    chains: tuple[Float64, ...]
    new_draws: Float64
    change_map: Float32

    @cached_property
    def draws(self) -> Float64:
        return np.concatenate(self.chains)

    @property
    def psi(self) -> float:
        return float(self.draws.mean())

    @property
    def psi_new(self) -> float:
        return float(self.new_draws.mean())

    @property
    def psi_low(self) -> float:
        """The lower end of the central 95% interval."""
        return float(np.quantile(self.draws, 0.025))

    @property
    def psi_high(self) -> float:
        return float(np.quantile(self.draws, 0.975))

    def probability_above(self, threshold: float = PSI_STAR) -> float:
        return float(np.mean(self.draws > threshold))

    @property
    def different(self) -> bool:
        """The paper's rule at ψ* = 0.15."""
        return self.probability_above() > 0.5

    def bayes_factor_at(self, threshold: float) -> BayesFactor:
        count, above = len(self.draws), int(np.count_nonzero(self.draws > threshold))
        if above == count:
            return BayesFactor(float(count), "lower")
        if above == 0:
            return BayesFactor(1 / count, "upper")
        return BayesFactor(above / (count - above), None)

    @property
    def bayes_factor(self) -> float:
        """At ψ* = 0.15. It is always finite; `bayes_factor_bound` says when it is a bound."""
        return self.bayes_factor_at(PSI_STAR).value

    @property
    def bayes_factor_bound(self) -> Literal["lower", "upper"] | None:
        return self.bayes_factor_at(PSI_STAR).bound

    @cached_property
    def _diagnostics(self) -> Diagnostics:
        return diagnose(self.chains)

    @property
    def effective_sample_size(self) -> float:
        return self._diagnostics.effective_sample_size

    @property
    def r_hat(self) -> float:
        return self._diagnostics.r_hat

    @property
    def poor(self) -> bool:
        """Whether the chains are too short or too far apart to trust the interval of ψ."""
        return not (self.effective_sample_size >= LEAST_SAMPLE_SIZE and self.r_hat <= MOST_R_HAT)
