import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.charts import (
    ChartSettings,
    ChartState,
    Limits,
    advance,
    carry_over,
    observation_from_bytes,
    observation_to_bytes,
    set_limits,
    start,
)
from monitor.charts.tracking import DAY, MOST_ALERTS
from monitor.charts.tracks import Tracks
from monitor.observation import Observation, Overpass, PhaseOne, Reading
from srpm.runlength import Runs
from srpm.scenes.findings import Findings

FIELD, NEIGHBOUR, BESIDE = np.s_[10:20, 10:20], np.s_[26:36, 10:20], np.s_[10:20, 20:30]
WHOLE, UNKNOWN = np.s_[0:100, 0:100], Observation(None)


def sites(*windows):
    return Runs.union([Runs.box(each) for each in windows])


def look(*changed, hidden=(), veiled=(), score=4.0, step=-1.0, **more):
    def described(runs):
        return runs.carrying(np.full(len(runs), step), np.full(len(runs), score))

    seen = sites(WHOLE).without(sites(*hidden, *veiled))
    marks = Findings(seen, described(sites(*changed).within(seen)), described(sites(*veiled)))
    psi = marks.changed.size / seen.size
    return Observation(Reading(psi, score), overpass=Overpass(marks, (100, 100), **more))


def limits_for(baseline=(), **settings):
    phase_one = PhaseOne(list(baseline), [0] * len(baseline))
    return Limits.from_bytes(set_limits(phase_one, ChartSettings(**settings), "radar").to_bytes())


def fold(*observations, baseline=(), state=None):
    """The episodes raised, and the state. Everything passes through its stored form."""
    limits = limits_for(baseline)
    state, raised = state or start(limits), []
    for number, observation in enumerate(observations):
        stored = observation_from_bytes(observation_to_bytes(observation))
        step = advance(state, limits, stored, number)
        state, raised = ChartState.from_bytes(step.state.to_bytes()), raised + step.raised
    return raised, state


def frames(*observations, **options):
    return [each.frame for each in fold(*observations, **options)[0]]


def test_one_date_alone_raises_nothing():
    assert frames(look(FIELD, score=25), look(NEIGHBOUR), look(FIELD), look(), look(FIELD)) == []


def test_a_shadow_and_then_haze_are_not_one_change():
    assert frames(look(FIELD), look(FIELD, step=1), look()) == []


def test_looks_that_could_not_see_the_place_neither_confirm_nor_refute():
    unseen = UNKNOWN, look(hidden=[FIELD]), look(veiled=[FIELD])
    [episode], _ = fold(look(), look(FIELD), *unseen, look(FIELD))
    assert (episode.frame, episode.change_point) == (5, 1)
    assert episode.place == (0.1, 0.1, 0.2, 0.2)


def test_a_change_that_began_under_cloud_has_a_wide_change_point():
    [episode], _ = fold(look(), *[look(hidden=[FIELD])] * 2, look(FIELD), look(FIELD))
    assert (episode.change_point_low, episode.change_point_high) == (1, 3)


@pytest.mark.parametrize("other", [NEIGHBOUR, BESIDE])
def test_new_ground_gets_its_own_alert_even_beside_an_open_one(other):
    raised, state = fold(*[look(FIELD)] * 3, *[look(FIELD, other)] * 4)
    assert [(each.frame, each.change_point) for each in raised] == [(1, 0), (4, 3)]
    assert len(state.episodes) == 2


def test_the_rim_of_an_open_patch_is_no_new_ground_until_it_has_crept_on():
    widths = [10, 10, 11, 11, 12, 12, 14, 14]
    assert frames(*[look(np.s_[10:20, 10 : 10 + width]) for width in widths]) == [1, 7]


def test_the_part_of_a_change_that_cloud_hid_joins_its_alert():
    half = look(FIELD, BESIDE, hidden=[BESIDE])
    raised, state = fold(look(), half, half, *[look(FIELD, BESIDE)] * 2)
    assert len(raised) == 1
    assert state.episodes[0].place == (0.1, 0.1, 0.3, 0.2)


def test_an_alert_outlasts_cloud_and_poor_looks_and_clears_when_the_ground_is_seen_again():
    alerted = [look(FIELD)] * 2 + [look(hidden=[FIELD])] * 5 + [look(least_step=2.0)] * 5
    assert len(fold(*alerted)[1].episodes) == 1
    assert fold(*alerted, *[look()] * 3)[1].episodes == ()
    assert frames(*alerted, *[look()] * 3, *[look(FIELD)] * 2) == [1, 16]


@pytest.mark.parametrize("again", [0, 40, -9 * 3600], ids=["reprocessed", "next row", "no clock"])
def test_one_overpass_is_one_look(again):
    first, later = 100 * DAY + 9 * 3600, 105 * DAY
    twice = look(FIELD, time=first), look(FIELD, time=first + again)
    assert frames(*twice, look(time=later)) == []
    assert frames(*twice, look(FIELD, time=later)) == [2]


def test_pieces_of_one_overpass_add_up():
    pieces = look(hidden=[FIELD], time=50.0), look(FIELD, hidden=[NEIGHBOUR], time=75.0)
    assert frames(*pieces, look(FIELD, time=5.0 * DAY)) == [2]


def test_a_scene_that_changed_throughout_needs_a_third_look():
    wide = look(WHOLE, throughout=True)
    assert frames(wide, look(FIELD), look(), wide, wide, look()) == []
    assert frames(wide, wide, wide) == [2]


def test_so_does_a_wide_change_where_the_baseline_had_such_weather():
    wide = look(np.s_[0:30, 0:100])
    assert frames(wide, wide, wide) == [1]
    assert frames(wide, wide, wide, baseline=[wide, look(), look(), wide, look()]) == [2]


def test_white_ground_is_snow_for_a_winter_and_a_change_after_it():
    looks = [look(veiled=[FIELD], step=1, time=month * 30.0 * DAY) for month in range(1, 10)]
    assert frames(*looks) == [7]


def test_a_scene_with_many_patches_raises_few_alerts_that_cover_them_all():
    many = [np.s_[y : y + 3, x : x + 3] for y in range(0, 99, 10) for x in range(0, 99, 10)]
    raised, state = fold(*[look(*many)] * 2)
    tracks = Tracks.from_bytes(state.memories[0])
    assert len(raised) == MOST_ALERTS
    assert sum(tracks.of_alert(each.key).size for each in raised) == 900


def test_an_alert_names_the_region_that_it_lies_in():
    regions = {"lake": sites(NEIGHBOUR), "quarry": sites(np.s_[0:15, 0:50])}
    [episode], _ = fold(*[look(FIELD, regions=regions)] * 3)
    assert episode.region == "quarry"


def test_new_ground_under_the_least_area_waits_until_it_has_grown():
    assert frames(
        *[look(FIELD, least_sites=150)] * 3, *[look(FIELD, BESIDE, least_sites=150)] * 2
    ) == [4]


def test_a_new_baseline_keeps_the_history_and_raises_nothing_again():
    _, state = fold(*[look(FIELD)] * 2)
    raised, later = fold(*[look(FIELD)] * 3, state=carry_over(state, limits_for()))
    assert (raised, later.episodes) == ([], state.episodes)
    assert len(Tracks.from_bytes(later.memories[0]).patches) == 1


WINDOWS = st.builds(
    lambda top, left, rows, columns: np.s_[top : top + rows, left : left + columns],
    *[st.sampled_from([10, 14, 20, 40])] * 2,
    *[st.integers(3, 12)] * 2,
)


@given(
    st.lists(
        st.tuples(st.lists(WINDOWS, max_size=3), st.lists(WINDOWS, max_size=2)),
        min_size=2,
        max_size=8,
    )
)
@settings(max_examples=40, derandomize=True)
def test_open_ground_was_seen_changed_twice_and_belongs_to_one_open_alert(scenes):
    looks = [look(*changed, hidden=hidden) for changed, hidden in scenes]
    _, state = fold(*looks)
    tracks = Tracks.from_bytes(state.memories[0])
    times = sum(each.overpass.findings.changed.mask(WHOLE).astype(int) for each in looks)
    assert (times[tracks.opened.mask(WHOLE)] >= 2).all()
    assert tracks.opened.size == tracks.opened.mask(WHOLE).sum()
    owners = tracks.patches["alert"][tracks.opened.values[:, 0].astype(int)]
    assert {tracks.alerts[at].key for at in owners} == {each.key for each in state.episodes}


def test_the_limit_follows_the_baseline_and_the_budget_but_cannot_be_blinded():
    assert limits_for().by_chart == {"persistence": 1.5}
    assert limits_for(frames_per_false_alarm=10_000).by_chart["persistence"] > 1.5
    assert limits_for([look(FIELD, score=2.4)] * 10).by_chart == {"persistence": 2.4}
    changed = limits_for([look(FIELD, score=20)] * 10)
    assert changed.by_chart == {"persistence": 3.0}
    assert "lasting change" in changed.notes[0]
