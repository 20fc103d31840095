from dataclasses import replace

import numpy as np
import pytest
from scipy import signal, stats

from monitor.charts import ChartSettings, set_limits
from monitor.charts.arithmetic import run_length
from monitor.charts.tails import upper_limit
from monitor.observation import Reading


def test_siegmunds_run_lengths_are_near_the_published_ones():
    assert run_length(0.5, 3) == pytest.approx(117.6, rel=0.02)
    assert run_length(0.5, 4) / 2 == pytest.approx(168, rel=0.02)
    assert run_length(0.5, 4, shift=1) == pytest.approx(8.38, rel=0.02)


@pytest.mark.parametrize(
    ("law", "frames", "correlation", "least", "most"),
    [
        (stats.gumbel_r(1, 0.05), 200, 0.0, 0.1, 1),
        (stats.gumbel_r(1, 0.05), 20, 0.0, 0.01, 1),
        (stats.gumbel_r(1, 0.05), 200, 0.9, 0.1, 1),
        (stats.invweibull(8), 200, 0.0, 0.1, 2.5),
    ],
    ids=["light tail", "short", "correlated", "heavy tail"],
)
def test_limits_keep_their_rate_on_average_over_baselines(law, frames, correlation, least, most):
    noise = np.random.default_rng(0).normal(size=(100, frames + 50))
    noise = signal.lfilter([(1 - correlation**2) ** 0.5], [1, -correlation], noise)[:, 50:]
    limits = [upper_limit(scores, 1e-3) for scores in law.ppf(stats.norm.cdf(noise))]
    assert least < law.sf(limits).mean() / 1e-3 < most


@pytest.mark.parametrize("stream_kind", [{}, {"correlation": 0.8}, {"regions": list("abcdef")}])
def test_one_budget_covers_all_charts_and_regions(make_stream, stream_kind):
    alerts = 0
    for seed in range(8):
        stream = make_stream(seed, frames_per_false_alarm=200, **stream_kind)
        stream.feed(1000)
        alerts += len(stream.raised)
    assert 4 <= alerts <= 8 * 1000 / 200


def test_wander_widens_the_limit_and_is_reported(stream):
    assert stream.limits.notes == ()
    wide = set_limits(replace(stream.phase_one, wander=1.5), ChartSettings(), "camera")
    assert wide.by_chart["score"] >= 1.5 * stream.limits.by_chart["score"]
    assert "widened 1.50 times" in wide.notes[0]


def test_a_short_baseline_errs_on_the_quiet_side_and_says_what_would_do(stream, make_stream):
    short = make_stream(frames=15).limits
    assert short.by_chart["score"] > stream.limits.by_chart["score"]
    needed = int(short.notes[0].split("About ")[1].split()[0])
    assert make_stream(frames=needed).limits.notes == ()


def test_without_a_phase_one_the_score_has_a_fixed_limit(make_stream):
    stream = make_stream(frames=0)
    assert stream.limits.by_chart == {"score": 1.5}
    assert not stream.feed(whole=Reading(0, 1.49)).alarm
    assert stream.feed(whole=Reading(0.1, 1.51)).alarm


def test_the_published_preset_goes_by_the_papers_rule_alone(make_stream):
    stream = make_stream(frames=0, preset="published")
    assert not stream.feed(score=9, p_different=0.4).alarm
    assert stream.feed(p_different=0.6).raised[0].chart == "paper_rule"


def test_default_budgets_follow_the_preset(make_stream):
    assert make_stream(frames=0).limits.frames_per_false_alarm == 10_000
    assert make_stream(frames=0, preset="radar").limits.frames_per_false_alarm == 100


def test_masked_and_constant_places_neither_alert_nor_blind_the_rest(stream):
    for observation in stream.phase_one.observations:
        observation.places[0, :4] = np.nan
        observation.places[0, 4:6] = 0
    stream.limits = set_limits(stream.phase_one, ChartSettings(), "camera")
    for observation in stream.phase_one.observations[:20]:
        observation.places[0, :4] = 9
        observation.places[0, 11:, 11:] = np.nan
        stream.feed(places=observation.places)
    assert not stream.raised
    assert stream.feed(10, shifts=[(4, 0, np.nan), (10, 3, 1)]).alarm
    assert any(episode.place.top > 0.5 for episode in stream.raised)


def test_a_baseline_without_noise_still_gives_a_usable_limit(stream):
    still = [stream.observe(whole=Reading(0.0, 0.0), places=np.zeros((1, 16, 16), "f4"))] * 50
    limits = set_limits(replace(stream.phase_one, observations=still), ChartSettings(), "camera")
    assert 1 < limits.by_chart["score"] < 2
