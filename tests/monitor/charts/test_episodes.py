import pytest

from monitor.charts import advance, carry_over, start
from monitor.observation import Reading


def test_one_bad_part_is_one_short_alert(stream):
    stream.feed(30)
    assert stream.feed(score=3, peak=(0.25, 0.75), shifts=[(2, 10, 50)]).alarm
    stream.feed(30)
    [episode] = stream.raised
    assert (episode.kind, episode.chart, episode.frame) == ("change", "score", 30)
    assert episode.change_point_low == episode.change_point == episode.change_point_high == 30
    assert episode.place.left < 0.75 < episode.place.right
    assert episode.place.top < 0.25 < episode.place.bottom
    assert stream.cleared == {episode.key: 33}


@pytest.mark.parametrize(
    ("chart", "fault"),
    [
        ("score", {"score": 3, "psi": 0.06, "shifts": [(6, 6, 20)]}),
        ("places", {"shifts": [(6, 6, 1)]}),
        ("psi", {"whole": Reading(0.05, 1.4)}),
    ],
)
def test_a_long_fault_is_raised_once_and_clears_soon_after_it_ends(stream, chart, fault):
    stream.feed(40)
    stream.feed(1000, **fault)
    stream.feed(40)
    [episode] = stream.raised
    assert episode.chart == chart
    assert 40 <= episode.frame <= 45
    assert episode.change_point_low <= 40 <= episode.change_point_high
    assert abs(episode.change_point - 40) <= 1
    assert 1040 < stream.cleared[episode.key] <= 1045


def test_a_score_that_hovers_about_its_limit_is_one_alert(stream):
    limit = stream.limits.by_chart["score"]
    for _ in range(5):
        stream.feed(whole=Reading(0.0, 1.02 * limit))
        stream.feed(6, whole=Reading(0.0, 0.97 * limit))
    assert len(stream.raised) == 1
    assert not stream.cleared


def test_a_slow_rise_is_dated_before_it_crosses_the_limit(stream):
    stream.feed(50)
    for step in range(1, 30):
        stream.feed(score=0.06 * step)
    [episode] = stream.raised
    assert 50 <= episode.change_point < episode.frame


def test_a_faint_change_elsewhere_gets_its_own_alert_and_its_own_end(stream):
    strong = {"score": 3, "psi": 0.06, "peak": (0.1, 0.1)}
    stream.feed(20, **strong, shifts=[(0, 0, 20)])
    stream.feed(20, **strong, shifts=[(0, 0, 20), (11, 11, -1)])
    stream.feed(20, **strong, shifts=[(0, 0, 20)])
    first, second = stream.raised
    assert second.place.left > 0.5 and second.place.top > 0.5
    assert first.key != second.key
    assert list(stream.cleared) == [second.key]


def test_an_object_that_crosses_the_image_is_one_alert(stream):
    for left in range(13):
        stream.feed(4, score=3, psi=0.06, peak=(0.5, (left + 2) / 16), shifts=[(6, left, 20)])
    assert len(stream.raised) == 1


def test_a_change_in_a_named_region_is_one_alert_that_names_it(make_stream):
    stream = make_stream(regions=["cap", "label"])
    regions = {"cap": stream.reading(score=3), "label": stream.reading()}
    step = stream.feed(10, score=3, regions=regions)
    assert [episode.region for episode in stream.raised] == ["cap"]
    assert step.statistics["score:cap"].value > step.statistics["score:cap"].limit


def test_unjudged_frames_leave_the_charts_and_their_episodes_alone(stream):
    before = stream.feed(5, score=3).state
    after = stream.feed(20, whole=None, places=None)
    assert after.alarm and not after.statistics
    assert (after.state.memories, after.state.episodes) == (before.memories, before.episodes)
    assert stream.feed(3).in_control
    unknown = stream.feed(whole=None, places=None)
    assert not unknown.alarm and not unknown.in_control


def test_change_points_are_the_ids_of_judged_frames(stream):
    state, raised = start(stream.limits), []
    frames = [(70, {}), (12, {"whole": Reading(0.1, 1.4)}), (99, {"whole": None})]
    for frame_id, changes in frames + [
        (each, {"whole": Reading(0.1, 1.4)}) for each in (5, 300, 41)
    ]:
        step = advance(state, stream.limits, stream.observe(**changes), frame_id)
        state, raised = step.state, raised + step.raised
    assert [(episode.frame, episode.change_point) for episode in raised] == [(41, 12)]


def test_an_episode_carried_to_new_limits_is_not_raised_again(stream, make_stream):
    stream.feed(5, score=3)
    stream.limits = make_stream(seed=1, frames=6).limits
    stream.state = carry_over(stream.state, stream.limits)
    stream.feed(5, score=30)
    assert stream.feed(3).in_control
    assert [episode.key for episode in stream.raised] == list(stream.cleared)
    assert len(stream.raised) == 1


def test_a_peak_that_hops_about_is_one_alert_until_the_score_leaps(stream):
    for peak in stream.random.random((50, 2)).tolist():
        stream.feed(score=1.5, psi=0.3, peak=(peak[0], peak[1] / 2))
    assert len(stream.raised) == 1
    assert stream.feed(score=5, psi=0.3, peak=(0.5, 0.95)).raised[0].place.left > 0.9
