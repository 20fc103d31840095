from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from monitor import charts
from monitor.errors import UserError
from monitor.observation import Observation, Reading, Spot, Vitals

numbers = st.floats(0, 1e9)
shares = st.floats(0, 1)
readings = st.builds(Reading, shares, numbers, st.tuples(shares, shares))
boxes = st.tuples(shares, shares).map(lambda at: (*at, at[0] + 0.1, at[1] + 0.1))
spots = st.builds(Spot, boxes, st.floats(1, 9), st.sampled_from([(), ("cap",)]), st.just(False))
observations = st.builds(
    Observation,
    whole=st.none() | readings,
    vitals=st.none() | st.builds(Vitals, st.integers(0, 2), numbers, numbers, shares, numbers),
    fault=st.sampled_from([None, None, "camera_moved"]),
    p_different=shares,
    regions=st.dictionaries(st.sampled_from(["cap", '"\n×']), readings),
    places=st.none() | arrays(np.float32, (1, 16, 16)),
    light=numbers,
    spots=st.lists(spots, max_size=5).map(tuple),
)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(observations)
def test_observations_round_trip_exactly(observation):
    back = charts.observation_from_bytes(charts.observation_to_bytes(observation))
    assert replace(back, places=None) == replace(observation, places=None)
    np.testing.assert_array_equal(back.places, observation.places, strict=True)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(observations, st.integers(1, 6)), max_size=8))
def test_a_restart_at_every_frame_changes_nothing(make_stream, runs):
    limits = make_stream(frames=30, regions=["cap"], paper_rule=True).limits
    reloaded = charts.Limits.from_bytes(limits.to_bytes())
    state, open_keys = charts.start(limits), set()
    for frame_id, observation in enumerate(each for each, count in runs for _ in range(count)):
        step = charts.advance(state, limits, observation, frame_id, seen := sorted(open_keys)[::2])
        restored = charts.ChartState.from_bytes(state.to_bytes())
        assert charts.advance(restored, reloaded, observation, frame_id, seen) == step
        state = step.state
        for episode in step.cleared:
            open_keys.remove(episode.key)
        for episode in step.raised:
            assert episode.key not in open_keys
            assert episode.change_point_low <= episode.change_point <= episode.change_point_high
            open_keys.add(episode.key)
        assert open_keys == {episode.key for episode in state.episodes}


def test_a_stored_phase_one_gives_the_same_limits(stream):
    phase_one = charts.phase_one_from_bytes(charts.phase_one_to_bytes(stream.phase_one))
    assert charts.set_limits(phase_one, charts.ChartSettings(), "camera") == stream.limits


def test_a_newer_format_is_refused_by_name(stream):
    with pytest.raises(UserError, match="newer release"):
        charts.ChartState.from_bytes(b"\x09" + stream.state.to_bytes()[1:])
