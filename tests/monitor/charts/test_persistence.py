from dataclasses import replace

import numpy as np

from monitor.charts import (
    ChartSettings,
    ChartState,
    Limits,
    advance,
    observation_from_bytes,
    observation_to_bytes,
    set_limits,
    start,
)
from monitor.observation import UNCHANGED, Observation, PhaseOne, Reading

FIELD, NEIGHBOUR = np.s_[10:20, 10:20], np.s_[26:36, 10:20]
UNLIKE, UNKNOWN = Observation(Reading(0.9, 9.0)), Observation(None)


def look(*changed, hidden=np.s_[:0], code=40):
    ground = np.full((100, 100), UNCHANGED, np.uint8)
    for window in changed:
        ground[window] = code
    ground[hidden] = 0
    return Observation(Reading(0.01, code / 10 if changed else 1.0), ground=ground)


def limits_for(baseline=(), **settings):
    phase_one = PhaseOne(list(baseline), [0] * len(baseline))
    return Limits.from_bytes(set_limits(phase_one, ChartSettings(**settings), "radar").to_bytes())


def fold(*observations):
    """The episodes raised, and those still open. Everything passes through its stored form."""
    limits = limits_for()
    state, raised = start(limits), []
    for number, observation in enumerate(observations):
        stored = observation_from_bytes(observation_to_bytes(observation))
        step = advance(state, limits, stored, number)
        state, raised = ChartState.from_bytes(step.state.to_bytes()), raised + step.raised
    return raised, state.episodes


def test_one_date_alone_raises_nothing():
    assert fold(look(FIELD, code=255), look(NEIGHBOUR), look(FIELD), look(), look(FIELD))[0] == []


def test_looks_that_could_not_see_the_place_neither_confirm_nor_refute():
    [episode], _ = fold(look(), look(FIELD), UNKNOWN, look(hidden=FIELD), UNLIKE, look(FIELD))
    assert (episode.frame, episode.change_point) == (5, 1)
    assert episode.place == (0.1, 0.1, 0.2, 0.2)


def test_a_change_that_began_under_cloud_has_a_wide_change_point():
    [episode], _ = fold(look(), look(hidden=FIELD), look(hidden=FIELD), look(FIELD), look(FIELD))
    assert (episode.change_point_low, episode.change_point_high) == (1, 3)


def test_a_second_place_close_by_gets_its_own_alert():
    raised, still_open = fold(*[look(FIELD)] * 3, *[look(FIELD, NEIGHBOUR)] * 4)
    assert [(each.frame, each.change_point) for each in raised] == [(1, 0), (4, 3)]
    assert len(still_open) == 2


def test_an_alert_outlasts_cloud_and_clears_when_the_ground_is_seen_again():
    alerted = [look(FIELD)] * 2 + [look(hidden=FIELD)] * 5
    assert len(fold(*alerted)[1]) == 1
    assert fold(*alerted, *[look()] * 3)[1] == ()


def test_ground_that_stays_unrecognisable_is_alerted():
    assert fold(*[UNLIKE] * 5, look(), *[UNLIKE] * 5)[0] == []
    assert [each.frame for each in fold(*[UNLIKE] * 8)[0]] == [5]


def test_an_alert_names_the_region_that_it_lies_in():
    regions = {"quarry": Reading(0.3, 4.0, (0.15, 0.15)), "lake": Reading(0.0, 1.0, (0.8, 0.8))}
    [episode], _ = fold(*[replace(look(FIELD), regions=regions)] * 3)
    assert episode.region == "quarry"


def test_the_limit_follows_the_baseline_and_the_budget_but_cannot_be_blinded():
    assert limits_for().by_chart == {"persistence": 1.5}
    assert limits_for(frames_per_false_alarm=10_000).by_chart["persistence"] > 1.5
    assert limits_for([look(FIELD, code=24)] * 10).by_chart == {"persistence": 2.4}
    changed = limits_for([look(FIELD, code=200)] * 10)
    assert changed.by_chart == {"persistence": 3.0}
    assert "lasting change" in changed.notes[0]
