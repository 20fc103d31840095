"""What a baseline catches of known bad parts, and wrongly fails of known good ones."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from srpm.result import Verdict

RATES = (10, 20, 50, 100, 200, 500, 1000, 10_000)  # Of false rejects, in the table.
# Most of a line's parts are good, so a point of false rejects counts as so many of missed defects.
FALSE_REJECT_COST = 5
MOST_MISTAKES = 6  # Of each kind.


class Judged(NamedTuple):
    path: Path
    verdict: Verdict
    score: float | None = None


class Choice(NamedTuple):
    """A limit, and what it would do."""

    limit: float
    frames_per_false_reject: int | None  # The setting that gives about this limit.
    caught: int
    wrongly_failed: int


def _sorted_scores(parts: Sequence[Judged]) -> list[float]:
    judged = (each for each in parts if each.verdict != "unknown")
    return sorted(each.score for each in judged if each.score is not None)


@dataclass(frozen=True)
class Evaluation:
    good: Sequence[Judged]
    bad: Sequence[Judged]
    limit: float  # The present one.
    limits_by_rate: dict[int, float]

    @property
    def scores(self) -> tuple[list[float], list[float]]:
        return _sorted_scores(self.good), _sorted_scores(self.bad)

    def at(self, limit: float, rate: int | None = None) -> Choice:
        good, bad = self.scores
        return Choice(limit, rate, *(sum(each > limit for each in group) for group in (bad, good)))

    @property
    def auroc(self) -> float | None:
        """Mann and Whitney's estimate: P(bad > good) + P(bad = good) / 2."""
        good, bad = self.scores
        if not (good and bad):
            return None
        below = np.searchsorted(good, bad, "left") + np.searchsorted(good, bad, "right")
        return float(below.mean() / 2 / len(good))

    @property
    def recommended(self) -> Choice | None:
        """The least cost of mistakes. The present limit if it is as good."""
        good, bad = self.scores
        if not (good and bad):
            return None
        ordered = np.unique([*good, *bad])
        between = (ordered[1:] + ordered[:-1]) / 2
        limits = np.append(between[between > 0][::-1], self.limit)
        mistakes = np.searchsorted(bad, limits, "right") / len(bad)
        mistakes -= FALSE_REJECT_COST * np.searchsorted(good, limits, "right") / len(good)
        best = self.limit if mistakes[-1] <= mistakes.min() + 1e-12 else limits[mistakes.argmin()]
        # As few digits as change nothing, since it is to be typed.
        rounded = (round(float(best), digits) for digits in range(2, 16))
        limit = next((each for each in rounded if self.at(each)[2:] == self.at(best)[2:]), best)
        rates = [
            rate
            for rate, own in self.limits_by_rate.items()
            if self.at(own)[2:] == self.at(limit)[2:]
        ]
        return self.at(limit, max(rates, default=None))

    @property
    def missed(self) -> list[Judged]:
        """The bad parts that pass, lowest score first."""
        return sorted(
            (each for each in self.bad if each.verdict == "pass"), key=lambda each: each.score or 0
        )

    @property
    def wrongly_failed(self) -> list[Judged]:
        """Highest score first."""
        failed = (each for each in self.good if each.verdict == "fail")
        return sorted(failed, key=lambda each: -(each.score or math.inf))

    def fields(self) -> dict[str, Any]:
        def listed(parts: Sequence[Judged]) -> list[dict[str, Any]]:
            return [{"path": str(each.path), "score": each.score} for each in parts]

        best = self.recommended
        return {
            "limit": self.limit,
            "good": len(self.good),
            "bad": len(self.bad),
            "caught": sum(each.verdict == "fail" for each in self.bad),
            "wrongly_failed": len(self.wrongly_failed),
            "unknown_good": sum(each.verdict == "unknown" for each in self.good),
            "unknown_bad": sum(each.verdict == "unknown" for each in self.bad),
            "auroc": self.auroc,
            "trade_off": [
                self.at(limit, rate)._asdict() for rate, limit in self.limits_by_rate.items()
            ],
            "recommended": best and best._asdict(),
            "missed_parts": listed(self.missed),
            "wrongly_failed_parts": listed(self.wrongly_failed),
        }

    def lines(self) -> list[str]:
        found = self.fields()
        lines = [
            f"At the present limit, {self.limit:.2f}",
            f"  caught          {found['caught']} of {len(self.bad)} bad parts",
            f"  wrongly failed  {found['wrongly_failed']} of {len(self.good)} good parts",
        ]
        if found["unknown_good"] or found["unknown_bad"]:
            lines.append(
                f"  not judged      {found['unknown_bad']} bad and {found['unknown_good']} good"
            )
        if self.auroc is not None:
            lines.append(f"  AUROC           {self.auroc:.3f}")
        row = "{:>23}  {:>6}  {:>6}  {:>14}".format
        if self.limits_by_rate:
            lines += ["", row("frames_per_false_reject", "limit", "caught", "wrongly failed")]
        for rate, limit in self.limits_by_rate.items():
            lines.append(row(rate, f"{limit:.2f}", *self.at(limit)[2:]))
        if best := self.recommended:
            setting = f"limit: {best.limit}"
            if best.frames_per_false_reject:
                setting += f", or frames_per_false_reject: {best.frames_per_false_reject}"
            lines += [
                "",
                f"Choose {setting}",
                f"That catches {best.caught} and wrongly fails {best.wrongly_failed}.",
                "It was chosen on these parts, so expect a little less on others.",
                "If a miss costs you more than many false rejects, go lower.",
            ]
        for title, parts in ("Missed", self.missed), ("Wrongly failed", self.wrongly_failed):
            lines += ["", f"{title}, the worst first"] if parts else []
            lines += [f"  {each.score:6.2f}  {each.path}" for each in parts[:MOST_MISTAKES]]
        return lines
