"""Change followed for each piece of ground: first seen, confirmed, and over.

Ground is *pending* while every look at it shows change in one direction. A patch of it is
*confirmed* once that has gone on long enough, and is *open* until it looks as before again.
"""

from dataclasses import replace

import numpy as np

from monitor.charts.tracks import (
    CALM,
    FIRST,
    PATCH,
    PATCHES,
    SHARED,
    TOLD,
    WEIGHT,
    Alert,
    Tracks,
)
from monitor.images import hectares_at
from monitor.observation import Overpass
from srpm.arrays import Array, Bools
from srpm.runlength import ROW, Runs
from srpm.scenes.findings import MAGNITUDE, SCORE, Findings

DAY = 86_400  # In seconds.
# Two looks confirm. Of those that may show only weather, three are needed.
CONFIRMING, LOOK_WEIGHT, DOUBTFUL_WEIGHT = 6, 3, 2
WINTER = 200 * DAY  # Whitened ground is taken for haze or snow until it has lasted so long.
FEWEST_SITES = 4
# Sites this near belong to one patch. So near an open patch, they are its rim and not new ground.
JOINED = 2
# A patch is over after so many looks with under this share of it.
QUIET_LOOKS, QUIET_SHARE = 3, 0.1
CLEAR_STEP = 1.5  # A look can refute a patch whose magnitude is this many times the least it shows.
MOST_ALERTS = 10  # Of one scene. Its further, smaller patches share the last.
SAME_OVERPASS = 1200  # In seconds.


def take_in(tracks: Tracks, overpass: Overpass, limit: float, weather_share: float = 1.0) -> float:
    """In place. Returns the highest score that two looks running share in one patch."""
    findings, number = _unseen_part(tracks, overpass), len(tracks.times)
    tracks.times.append(overpass.time)
    is_doubtful = overpass.throughout or findings.changed.size > weather_share * findings.seen.size
    weight = DOUBTFUL_WEIGHT if is_doubtful else LOOK_WEIGHT
    tracks.pending = _advanced(tracks.pending, findings.changed, findings.seen, weight, tracks)
    tracks.whitened = _advanced(tracks.whitened, findings.veiled, findings.seen, 1, tracks)
    seen = Runs.union([findings.seen, findings.veiled])
    tracks.last_seen = Runs.joined(
        [tracks.last_seen.without(seen), seen.carrying(np.full(len(seen), number))]
    )
    _follow_open(tracks, findings, overpass.least_step)
    lasting = tracks.pending.take(tracks.pending.values[:, WEIGHT] >= CONFIRMING)
    fewest = max(FEWEST_SITES, overpass.least_sites)
    strong = lasting.take(lasting.values[:, SHARED] > limit)
    ready = Runs.joined([strong, _outlasting_winter(tracks).without(strong)])
    _confirm(tracks, ready.within(seen).without(tracks.opened), fewest, overpass)
    labels = lasting.labels(JOINED)
    large = np.bincount(labels, lasting.lengths)[labels] >= fewest
    return float(lasting.values[large, SHARED].max(initial=0))


def close(tracks: Tracks, patches: Bools) -> None:
    """Their ground may be confirmed anew."""
    over = patches[tracks.opened.values[:, PATCH].astype(int)]
    if over.any():
        ground, tracks.opened = tracks.opened.take(over), tracks.opened.take(~over)
        tracks.closed.append(ground.to_bytes())
        tracks.pending = tracks.pending.without(ground)
        tracks.whitened = tracks.whitened.without(ground)


def _is_same_overpass(first: float | None, second: float | None) -> bool:
    if first is None or second is None:
        return False
    lacks_clock = first % DAY == 0 or second % DAY == 0
    return first // DAY == second // DAY if lacks_clock else abs(first - second) <= SAME_OVERPASS


def _unseen_part(tracks: Tracks, overpass: Overpass) -> Findings:
    """An overpass is one look, however often and in however many pieces it is delivered."""
    same = [at for at, time in enumerate(tracks.times) if _is_same_overpass(time, overpass.time)]
    if not same:
        return overpass.findings
    known = tracks.last_seen.take(np.isin(tracks.last_seen.values[:, 0], same))
    return Findings(*(each.without(known) for each in overpass.findings))


def _advanced(pending: Runs, marks: Runs, seen: Runs, weight: int, tracks: Tracks) -> Runs:
    """Ground that was not seen waits. What was seen goes on, begins or ends."""
    both, number = pending.within(marks), len(tracks.times) - 1
    both = both.take((both.values[:, MAGNITUDE] > 0) == (both.values[:, -2] > 0))
    values = both.values[:, :-2].copy()
    values[:, SHARED] = np.minimum(values[:, SCORE], both.values[:, -1])
    values[:, :SHARED] = both.values[:, -2:]
    values[:, WEIGHT] += weight
    fresh = marks.without(both)
    dated, first = fresh.within(tracks.last_seen), fresh.without(tracks.last_seen)
    first = first.carrying(*first.values.T, np.full(len(first), -1))
    magnitude, score, calm = (begun := Runs.joined([dated, first])).values.T
    one = np.ones(len(begun))
    return Runs.joined(
        [
            pending.without(Runs.union([seen, marks])),
            replace(both, values=values),
            begun.carrying(magnitude, score, 0 * one, weight * one, number * one, calm),
        ]
    )


def _outlasting_winter(tracks: Tracks) -> Runs:
    whitened, times = tracks.whitened, np.array(tracks.times, float)
    since = times[-1] - times[whitened.values[:, FIRST].astype(int)]
    return whitened.take((whitened.values[:, WEIGHT] >= CONFIRMING) & (since >= WINTER))


def _follow_open(tracks: Tracks, findings: Findings, least_step: float) -> None:
    patches = tracks.patches
    seen, changed = (
        np.bincount(part.values[:, PATCH].astype(int), part.lengths, len(patches))
        for part in map(tracks.opened.within, (findings.seen, findings.changed))
    )
    is_shown = changed > QUIET_SHARE * seen
    is_seen = 2 * seen >= patches["sites"]
    is_quiet = ~is_shown & is_seen & (abs(patches["magnitude"]) > CLEAR_STEP * least_step)
    patches["looks"] += is_seen
    patches["shown"] += is_seen & is_shown
    patches["quiet"] = (patches["quiet"] + is_quiet) * ~is_shown
    close(tracks, patches["quiet"] >= QUIET_LOOKS)


def _confirm(tracks: Tracks, ready: Runs, fewest: float, overpass: Overpass) -> None:
    """New ground becomes patches. What is too small waits, unless it is the rim of an open one."""
    if not len(ready):
        return
    opened, number, lengths = tracks.opened, len(tracks.times) - 1, ready.lengths
    # Where cloud hid one look, the ground that is still pending holds a patch together.
    linked = Runs.union([ready, tracks.pending.without(opened)])
    links, told = linked.labels(JOINED), opened.take(opened.values[:, TOLD] > 0)
    labels = links[ready.meeting(linked)[1]]
    beyond = ready.carrying(labels).without(told.dilated(JOINED))
    sites = np.bincount(labels, lengths, links.max() + 1)
    is_large = np.bincount(beyond.values[:, 0].astype(int), beyond.lengths, len(sites)) >= fewest
    patch_of, (touching, neighbours) = np.full(len(sites), -1), linked.near(told, JOINED)
    patch_of[links[touching]] = told.values[neighbours, PATCH]
    # Ground that cloud has hidden since its neighbour changed is more of the same change.
    began = np.append(tracks.patches["first"], -1)[patch_of]
    hidden = np.bincount(labels, lengths * (ready.values[:, CALM] < began[labels]), len(sites))
    is_more = 2 * hidden > sites
    is_new = is_large & ~is_more
    patch_of[is_new] = len(tracks.patches) + np.arange(is_new.sum())
    if (new := is_new[labels]).any():
        _add_patches(tracks, ready.take(new), patch_of[labels[new]] - len(tracks.patches), overpass)
    kept = (patch_of[labels] >= 0) & (is_large[labels] | ~np.isin(labels, beyond.values[:, 0]))
    added, owners, large = ready.take(kept), patch_of[labels[kept]], is_large[labels[kept]]
    tracks.patches["sites"] += np.bincount(owners, added.lengths, len(tracks.patches))
    tracks.opened = Runs.joined(
        [opened, added.carrying(owners, np.full(len(added), number), large)]
    )
    for at, own in added.take(large).split(tracks.patches["alert"][owners[large]]).items():
        (rows, columns), (top, bottom, left, right) = own.window, tracks.alerts[at].window
        window = [
            min(top, rows.start),
            max(bottom, rows.stop),
            min(left, columns.start),
            max(right, columns.stop),
        ]
        tracks.alerts[at] = tracks.alerts[at]._replace(window=window, grown=number)


def _add_patches(tracks: Tracks, ground: Runs, labels: Array, overpass: Overpass) -> None:
    lengths, number = ground.lengths, len(tracks.times) - 1
    sites = np.bincount(labels, lengths)
    patches = np.zeros(len(sites), PATCHES)

    def mean(values: Array) -> Array:
        return np.asarray(np.bincount(labels, values * lengths) / sites)

    patches["magnitude"] = mean(ground.values[:, MAGNITUDE])
    np.maximum.at(patches["score"], labels, ground.values[:, SHARED])
    for name, column in ("first", FIRST), ("calm", CALM):
        order = np.lexsort((ground.values[:, column], labels))
        middle = np.searchsorted(lengths[order].cumsum(), sites.cumsum() - sites / 2)
        patches[name] = ground.values[order[middle], column]
    patches["confirmed"], patches["looks"], patches["shown"] = number, 2, 2
    patches["site_hectares"] = np.nan
    if tracks.grid:
        centre = mean(ground.start // ROW + 0.5), mean(ground.start % ROW + lengths / 2)
        patches["site_hectares"] = hectares_at(tracks.grid, *centre)
    ranks = np.minimum(np.argsort(np.argsort(-sites, kind="stable")), MOST_ALERTS - 1)
    patches["alert"] = len(tracks.alerts) + ranks
    for own in ground.split(ranks[labels]).values():
        shares = {name: own.within(region).size for name, region in overpass.regions.items()}
        region = max(shares, key=shares.__getitem__) if any(shares.values()) else None
        # By time and place, so that it stays the same when a late scene has the looks replayed.
        key = f"ground-{int(overpass.time or number)}-{own.start[0]}"
        edges = [end for span in own.window for end in (span.start, span.stop)]
        tracks.alerts.append(Alert(key, region, edges, number))
    tracks.patches = np.concatenate([tracks.patches, patches])
