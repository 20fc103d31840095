"""Alerts as episodes: raised once, followed across the image, and cleared with hysteresis.

Until it is acknowledged, an episode follows its change and shows it anew as it grows. From then on
it stands for what it showed, and anything more is another episode.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from monitor.charts.chart import Place, Signal

# An episode clears on the last of this many frames running without a signal.
QUIET_FRAMES = 3
# Signals no further apart than this share of the image belong to one change.
NEARBY = 0.15
# A change is shown anew when its strength, or its box's area, has grown by this factor.
GROWN = 1.25
# An acknowledgement covers a change up to this many times as strong. Its outline may reach beyond
# what was shown by this share of the image, and this share of its own shorter side.
WORSE, MARGIN, OWN_MARGIN = 1.5, 1 / 32, 0.25
BY_GROUND = "persistence"  # The chart that follows each change itself, and gives it a key.
MOST_AT_ONCE = 3  # More changes than this that begin together are one.


class Episode(NamedTuple):
    """One alert. Frames are named by the ids that were given to `advance`."""

    key: str  # Unique in its stream, and the same when the frames are replayed.
    kind: str  # change, or one of the input faults.
    chart: str
    region: str | None
    frame: int
    change_point: int
    change_point_low: int  # The earliest plausible first changed frame.
    change_point_high: int
    place: Place | None  # Around what it shows.
    footprint: tuple[Place, ...] = ()  # Where it was last seen.
    quiet: int = 0
    shown: tuple[Place, ...] = ()
    strength: float = 0.0  # Of what it shows.
    scattered: bool = False  # Whether it stands for changes that come all over the image.


class News(NamedTuple):
    opened: list[Episode]  # All that are open after this frame.
    raised: list[Episode]
    grown: list[Episode]  # Those that this frame shows better.
    cleared: list[Episode]


def belonging(
    episodes: Sequence[Episode], signals: Sequence[Signal], acknowledged: Collection[str]
) -> list[list[Signal]]:
    """The signals in each episode's own place. What is acknowledged belongs to no other."""
    covered = [
        [signal for signal in signals if _covers(each, signal)]
        if each.key in acknowledged
        else None
        for each in episodes
    ]
    rest = [signal for signal in signals if not any(signal in found for found in covered if found)]
    return [
        _gather(each, rest) if found is None else found
        for each, found in zip(episodes, covered, strict=True)
    ]


def update(
    episodes: Sequence[Episode],
    signals: Sequence[Signal],
    recent: Sequence[int],
    acknowledged: Collection[str] = (),
) -> News:
    """`recent` holds the ids of the frames that the signals' charts saw, newest first."""
    episodes, known = list(episodes), len(episodes)
    taken = belonging(episodes, [each for each in signals if not each.scattered], acknowledged)
    # A named region says most about a change, and a strong signal more than a faint one.
    for signal in sorted(
        signals, key=lambda s: (s.scattered, s.region is None, -(s.strength or 0))
    ):
        if any(signal in found for found in taken):
            continue
        owner = _owner(episodes, signal, acknowledged)
        if owner is None and signal.firing and len(episodes) - known >= MOST_AT_ONCE:
            episodes[known:] = [episodes[known]._replace(scattered=True)]
            taken[known:] = [[each for found in taken[known:] for each in found]]
            owner = known
        if owner is not None:
            is_another = owner >= known and any(
                each.key not in acknowledged for each in episodes[:known]
            )
            if signal.firing and (
                is_another or not _is_near(signal.place, episodes[owner].footprint)
            ):
                episodes[owner] = episodes[owner]._replace(scattered=True)
            taken[owner].append(signal)
        elif signal.firing:
            episodes.append(_begin(signal, recent, len(episodes) - known))
            free = [each for each in signals if not any(each in found for found in taken)]
            taken.append(list(dict.fromkeys([signal, *_gather(episodes[-1], free)])))
    news = News([], [], [], [])
    for index, (episode, found) in enumerate(zip(episodes, taken, strict=True)):
        followed = _follow(episode, found)
        if index >= known:
            news.raised.append(followed := _showing(followed, found))
        elif episode.key not in acknowledged and _has_grown(followed, found):
            news.grown.append(followed := _showing(followed, found))
        (news.opened if followed.quiet < QUIET_FRAMES else news.cleared).append(followed)
    return news


def update_by_key(
    episodes: Sequence[Episode], signals: Sequence[Signal], recent: Sequence[int]
) -> News:
    """For a chart that follows each change itself. An episode lasts as long as its signal."""
    news, known = News([], [], [], []), {each.key: each for each in episodes}
    for signal in signals:
        episode = known.pop(signal.key or "", None)
        if signal.key and signal.firing:
            into = news.grown if episode else news.raised
            episode = _showing(
                episode or _begin(signal, recent, 0)._replace(key=signal.key), [signal]
            )
            into.append(episode)
        news.opened.extend([episode] if episode else [])
    return news._replace(cleared=[*known.values()])


def _fits(signal: Signal, episode: Episode) -> bool:
    return signal.kind == episode.kind and signal.region in (None, episode.region)


def _owner(
    episodes: Sequence[Episode], signal: Signal, acknowledged: Collection[str]
) -> int | None:
    """The episode that accounts for a signal outside its place, newest first."""
    for index, episode in reversed(list(enumerate(episodes))):
        if episode.key in acknowledged:
            accounts = signal.scattered and (episode.scattered or _covers(episode, signal))
        else:
            is_own = signal.firing or signal.chart == episode.chart
            accounts = episode.scattered or (signal.scattered and is_own)
        if accounts and _fits(signal, episode):
            return index
    return None


def _covers(episode: Episode, signal: Signal) -> bool:
    """Whether a signal tells of nothing more than an episode showed."""
    shown = episode.shown or episode.footprint
    if not _fits(signal, episode) or signal.place is None or not shown:
        return _fits(signal, episode)
    if signal.strength is None:
        return _is_near(signal.place, shown)
    if episode.shown and signal.strength > WORSE * max(episode.strength, 1):
        return False
    # The outline of one change may come whole in one frame and in pieces in the next.
    touched = [each for each in shown if signal.place.gap(each) <= NEARBY]
    if not touched or not episode.strength:
        return bool(touched)
    box = Place.bounding(touched)
    side = min(box.right - box.left, box.bottom - box.top)
    return box.holds(signal.place, MARGIN + OWN_MARGIN * side)


def _gather(episode: Episode, signals: Sequence[Signal]) -> list[Signal]:
    """The signals near an episode, then those near them, so that a long object stays one."""
    waiting = {signal for signal in signals if _fits(signal, episode) and not signal.scattered}
    taken: set[Signal] = set()
    reach = episode.footprint
    while near := {signal for signal in waiting if _is_near(signal.place, reach)}:
        taken |= near
        waiting -= near
        reach = tuple(_places([signal for signal in signals if signal in taken])) or reach
    return [signal for signal in signals if signal in taken]


def _is_near(place: Place | None, footprint: Sequence[Place]) -> bool:
    return place is None or not footprint or any(place.gap(each) <= NEARBY for each in footprint)


def _places(signals: Sequence[Signal]) -> list[Place]:
    """The outlines among them or, failing those, the windows."""
    outlined = [signal for signal in signals if signal.strength is not None]
    return list(dict.fromkeys(signal.place for signal in outlined or signals if signal.place))


def _follow(episode: Episode, signals: Sequence[Signal]) -> Episode:
    if not signals:
        return episode._replace(quiet=episode.quiet + 1)
    places = _places([signal for signal in signals if not signal.scattered])
    return episode._replace(footprint=tuple(places) or episode.footprint, quiet=0)


def _has_grown(episode: Episode, signals: Sequence[Signal]) -> bool:
    signals = [
        each for each in signals if each.strength or not (each.scattered or episode.strength)
    ]
    now = _showing(episode, signals)
    if not (now.place and episode.place) or now.strength * GROWN < episode.strength:
        return False
    return now.strength > GROWN * episode.strength or now.place.area > GROWN * episode.place.area


def _showing(episode: Episode, signals: Sequence[Signal]) -> Episode:
    if not (places := _places(signals)):
        return episode
    strength = max(signal.strength or 0.0 for signal in signals)
    return episode._replace(place=Place.bounding(places), shown=tuple(places), strength=strength)


def _begin(signal: Signal, recent: Sequence[int], serial: int) -> Episode:
    likeliest, earliest, latest = (recent[min(age, len(recent) - 1)] for age in signal.onset)
    return Episode(
        key=f"{signal.kind}-{recent[0]}-{serial}",
        kind=signal.kind,
        chart=signal.chart,
        region=signal.region,
        frame=recent[0],
        change_point=likeliest,
        change_point_low=earliest,
        change_point_high=latest,
        place=signal.place,
        footprint=(signal.place,) if signal.place else (),
    )
