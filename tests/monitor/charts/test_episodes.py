import pytest

from monitor.charts import advance, carry_over, start
from monitor.observation import Reading, Spot

SMUDGE, CRACK = Spot((0.1, 0.1, 0.2, 0.2), 6.0), Spot((0.7, 0.7, 0.8, 0.75), 3.0)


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
    assert 1040 < stream.cleared[episode.key] <= 1046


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
    step = stream.feed(10, regions=regions, spots=[SMUDGE._replace(regions=("cap",))])
    assert [episode.region for episode in stream.raised] == ["cap"]
    assert step.statistics["score:cap"].value > step.statistics["score:cap"].limit


def test_unjudged_frames_leave_the_charts_and_their_episodes_alone(stream):
    before = stream.feed(5, score=3).state
    after = stream.feed(10, whole=None, places=None)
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


def test_bad_parts_that_differ_every_time_do_not_raise_an_alert_each(stream):
    for peak in stream.random.random((200, 2)).tolist():
        stream.feed(score=3, psi=0.01, peak=peak)
    assert 1 <= len(stream.raised) <= 8
    assert stream.feed(8).in_control


def test_many_changes_that_begin_together_are_one_alert(stream):
    corners = [(x, y) for x in (0.1, 0.5, 0.9) for y in (0.1, 0.5, 0.9)]
    stream.feed(10, spots=[Spot((x, y, x + 0.02, y + 0.02), 4.0) for x, y in corners])
    [episode] = stream.raised
    assert episode.place.area > 0.6


def test_suspicious_parts_raise_an_alert_though_none_is_extreme(stream):
    stream.feed(20)
    for peak in stream.random.random((8, 2)).tolist():
        stream.feed(whole=Reading(0.0, 1.2, peak))
    [episode] = stream.raised
    assert stream.limits.by_chart["score"] > 1.2
    assert (episode.chart, episode.change_point) == ("psi", 20)
    assert stream.feed(8).in_control


@pytest.mark.parametrize("acknowledged", [False, True])
def test_a_defect_elsewhere_has_its_own_alert_however_weak_beside_the_first(stream, acknowledged):
    stream.feed(20, spots=[SMUDGE])
    if acknowledged:
        stream.acknowledge()
    for _ in range(3):
        stream.feed(spots=[SMUDGE, CRACK])
        stream.feed(9, spots=[SMUDGE])
    assert [(each.frame, each.change_point) for each in stream.raised] == [
        (at, at) for at in (0, 20, 30, 40)
    ]
    assert [each.frame for each in stream.state.episodes] == [0]


def test_a_lasting_marginal_defect_shows_behind_an_acknowledged_one(stream):
    stream.feed(20, spots=[SMUDGE])
    stream.acknowledge()
    stream.feed(20, spots=[SMUDGE, CRACK._replace(score=1.35)])
    assert [each.chart for each in stream.raised] == ["score", "psi"]
    assert stream.raised[1].place == CRACK.box


@pytest.mark.parametrize(
    "worse", [SMUDGE._replace(score=12.0), SMUDGE._replace(box=(0.1, 0.1, 0.2, 0.35))]
)
def test_a_change_is_shown_anew_as_it_grows_unless_it_was_acknowledged(make_stream, worse):
    unseen, seen = make_stream(), make_stream()
    for stream in (unseen, seen):
        stream.feed(5, spots=[SMUDGE])
    seen.acknowledge()
    seen.feed(5, spots=[SMUDGE._replace(score=7.0, box=(0.09, 0.1, 0.21, 0.2))])
    [grown] = unseen.feed(spots=[worse]).grown
    assert (len(unseen.raised), grown.place, grown.strength) == (1, worse.box, worse.score)
    assert len(seen.raised) == 1
    assert seen.feed(spots=[worse]).raised[0].place == worse.box
    seen.feed(5, spots=[SMUDGE])
    assert list(seen.cleared) == [seen.raised[1].key]


def test_min_frames_lets_a_short_visit_pass_also_beside_an_open_alert(make_stream):
    stream = make_stream(min_frames=6)
    stream.feed(5, spots=[CRACK], shifts=[(11, 11, 30)])
    stream.feed(30)
    stream.feed(20, spots=[SMUDGE])
    stream.feed(5, spots=[SMUDGE, CRACK])
    stream.feed(spots=[SMUDGE])
    assert [(each.frame, each.change_point) for each in stream.raised] == [(40, 35)]
