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


def follow(episode: Episode, signals: Sequence[Signal]) -> tuple[Episode, list[Signal]]:
    """The episode after one more frame, and the signals that it accounts for.

    It takes the signals near its footprint, then those near them, and so on, so that a long or
    moving object stays one episode.
    """
    waiting = [
        signal
        for signal in signals
        if signal.kind == episode.kind and signal.region in (None, episode.region)
    ]
    taken: list[Signal] = []
    reach = list(episode.footprint)
    while near := [signal for signal in waiting if _is_near(signal, reach)]:
        taken += near
        waiting = [signal for signal in waiting if signal not in near]
        reach += _places(near)
    # Evidence without a place keeps an episode open only if nothing elsewhere accounts for it.
    own = [signal for signal in signals if signal.region == episode.region]
    if not _places(taken) and (_places(own) or not any(signal in taken for signal in own)):
        return episode._replace(quiet=episode.quiet + 1), taken
    return episode._replace(footprint=_places(taken) or episode.footprint, quiet=0), taken


def begin(signal: Signal, recent: Sequence[int], serial: int) -> Episode:
    """A new episode. `recent` holds the ids of the frames that its chart saw, newest first."""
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
        footprint=_places([signal]),
    )


def update(
    episodes: Sequence[Episode], signals: Sequence[Signal], recent: Sequence[int]
) -> tuple[list[Episode], list[Episode], list[Episode]]:
    """The episodes that are open after this frame, those it raised and those it cleared."""
    followed = [follow(episode, signals) for episode in episodes]
    explained = [signal for _, taken in followed for signal in taken]
    raised: list[Episode] = []
    # A named region says most about a change, and a signal with a place more than one without.
    for signal in sorted(signals, key=lambda each: (each.region is None, not each.local)):
        if signal.firing and signal not in explained:
            episode, taken = follow(begin(signal, recent, len(raised)), signals)
            raised.append(episode)
            explained += taken
    still_open = [episode for episode, _ in followed if episode.quiet < QUIET_FRAMES]
    cleared = [episode for episode, _ in followed if episode.quiet >= QUIET_FRAMES]
    return still_open + raised, raised, cleared


def _is_near(signal: Signal, footprint: Sequence[Place]) -> bool:
    if not signal.local or signal.place is None or not footprint:
        return True
    return any(signal.place.gap(place) <= NEARBY for place in footprint)


def _places(signals: Sequence[Signal]) -> tuple[Place, ...]:
    return tuple(signal.place for signal in signals if signal.local and signal.place)
