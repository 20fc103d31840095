"""Alerts as episodes: raised once, followed across the image, and cleared with hysteresis."""

from collections.abc import Sequence
from typing import NamedTuple

from monitor.charts.chart import Place, Signal

# An episode clears on the last of this many frames running without a signal.
QUIET_FRAMES = 3
# Signals no further apart than this share of the image belong to one change.
NEARBY = 0.15


class Episode(NamedTuple):
    """One alert. Frames are named by the ids that were given to `advance`."""

    key: str  # Unique in its stream, and the same when the frames are replayed.
    kind: str  # change, camera_moved, frozen, black, saturated, blurred or light.
    chart: str
    region: str | None
    frame: int
    change_point: int
    change_point_low: int  # The earliest plausible first changed frame.
    change_point_high: int
    place: Place | None  # Where it was raised.
    footprint: tuple[Place, ...] = ()  # Where it was last seen.
    quiet: int = 0


def update(
    episodes: Sequence[Episode], signals: Sequence[Signal], recent: Sequence[int]
) -> tuple[list[Episode], list[Episode], list[Episode]]:
    """The episodes that are open after this frame, those it raised and those it cleared.

    `recent` holds the ids of the frames that the signals' charts saw, newest first.
    """
    episodes = list(episodes)
    taken = [_gather(episode, signals) for episode in episodes]
    known = len(episodes)
    explained = {signal for found in taken for signal in found}
    # A named region says most about a change, and a distinct signal more than a vague one.
    for signal in sorted(signals, key=lambda each: (each.region is None, not each.distinct)):
        if signal in explained:
            continue
        owner = next((at for at, each in enumerate(episodes) if _fits(signal, each)), None)
        if owner is not None and not signal.distinct:
            # It keeps the episode open but does not move it: it may be of another change.
            taken[owner] = taken[owner] or [signal._replace(place=None)]
        elif signal.firing:
            episodes.append(_begin(signal, recent, len(episodes) - known))
            taken.append(_gather(episodes[-1], signals))
            explained.update(taken[-1])
    followed = [_follow(episode, found) for episode, found in zip(episodes, taken, strict=True)]
    return (
        [episode for episode in followed if episode.quiet < QUIET_FRAMES],
        followed[known:],
        [episode for episode in followed if episode.quiet >= QUIET_FRAMES],
    )


def _fits(signal: Signal, episode: Episode) -> bool:
    return signal.kind == episode.kind and signal.region in (None, episode.region)


def _gather(episode: Episode, signals: Sequence[Signal]) -> list[Signal]:
    """The signals near an episode, then those near them, so that a long object stays one."""
    waiting = {signal for signal in signals if _fits(signal, episode)}
    taken: set[Signal] = set()
    reach = episode.footprint
    while near := {signal for signal in waiting if _is_near(signal.place, reach)}:
        taken |= near
        waiting -= near
        reach = tuple(signal.place for signal in near if signal.place) or reach
    return [signal for signal in signals if signal in taken]


def _is_near(place: Place | None, footprint: Sequence[Place]) -> bool:
    return place is None or not footprint or any(place.gap(each) <= NEARBY for each in footprint)


def _follow(episode: Episode, signals: Sequence[Signal]) -> Episode:
    if not signals:
        return episode._replace(quiet=episode.quiet + 1)
    places = tuple(dict.fromkeys(signal.place for signal in signals if signal.place))
    return episode._replace(footprint=places or episode.footprint, quiet=0)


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
