import numpy as np
import pytest

from monitor.charts import ChartSettings, Place, advance, set_limits, start
from monitor.observation import Observation, PhaseOne, Reading, Spot, Vitals


class Stream:
    """Synthetic observations, and charts whose limits come from the first of them."""

    def __init__(
        self, seed=0, frames=200, correlation=0.0, regions=(), preset="camera", **settings
    ):
        self.random = np.random.default_rng(seed)
        self.correlation, self.regions = correlation, regions
        self.cells = self.random.normal(size=(1, 16, 16))
        self.phase_one = PhaseOne([self.observe() for _ in range(frames)], [0] * frames)
        self.limits = set_limits(self.phase_one, ChartSettings(**settings), preset, regions)
        self.state = start(self.limits)
        self.steps, self.acknowledged = [], set()

    def reading(self, score=0.0, psi=0.0, peak=(0.5, 0.5)):
        return Reading(psi, 1 + 0.05 * self.random.gumbel() + score, peak)

    def observe(self, score=0.0, psi=0.0, peak=(0.5, 0.5), shifts=(), vitals=None, **fields):
        """`shifts` holds (top, left, shift) for squares of 4 × 4 cells."""
        fresh = self.random.normal(size=self.cells.shape)
        self.cells = self.correlation * self.cells + (1 - self.correlation**2) ** 0.5 * fresh
        places = self.cells.astype(np.float32)
        for top, left, shift in shifts:
            places[0, top : top + 4, left : left + 4] += shift
        healthy = {
            "fingerprint": int(self.random.integers(2**63)),
            "brightness": 100 + self.random.normal(),
            "contrast": 30.0,
            "saturated_share": 0.0,
            "sharpness": 1 + 0.01 * self.random.normal(),
        }
        usual = {
            "whole": self.reading(score, psi, peak),
            "vitals": Vitals(**healthy | (vitals or {})),
            "places": places,
        }
        usual["regions"] = {
            name: min(usual["whole"], self.reading(), key=lambda each: each.score)
            for name in self.regions
        }
        if score > 0.5:
            usual["spots"] = (Spot(Place.around(peak), usual["whole"].score),)
        if "spots" in fields:
            usual["whole"] = Reading(0.1, max(spot.score for spot in fields["spots"]))
        return Observation(**usual | fields)

    def feed(self, count=1, **changes):
        """Chart more frames, whose ids count from 0, and return the last step."""
        for _ in range(count):
            step = advance(
                self.state, self.limits, self.observe(**changes), len(self.steps), self.acknowledged
            )
            self.state = step.state
            self.steps.append(step)
        return step

    def acknowledge(self):
        self.acknowledged |= {each.key for each in self.state.episodes}

    @property
    def raised(self):
        return [episode for step in self.steps for episode in step.raised]

    @property
    def cleared(self):
        return {each.key: frame for frame, step in enumerate(self.steps) for each in step.cleared}


@pytest.fixture(scope="session")
def make_stream():
    return Stream


@pytest.fixture
def stream():
    return Stream()
