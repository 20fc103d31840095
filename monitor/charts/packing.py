"""Exact, versioned bytes for what the charts are given and what they remember."""

import json
import struct
import zlib
from collections.abc import Sequence
from dataclasses import astuple
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from monitor.errors import UserError
from monitor.images import Grid
from monitor.observation import Observation, Overpass, PhaseOne, Reading, Spot, Vitals
from srpm.runlength import ROW, Runs
from srpm.scenes.findings import Findings

FORMAT_VERSION = 1
PREFIX = struct.Struct("<BI")  # The format version and the header's length.


def pack(header: Any, blobs: Sequence[bytes]) -> bytes:
    """A JSON header followed by binary blobs. NumPy scalars are written as plain numbers."""
    contents = [header, [len(blob) for blob in blobs]]
    text = json.dumps(contents, separators=(",", ":"), default=np.generic.item).encode()
    return b"".join([PREFIX.pack(FORMAT_VERSION, len(text)), text, *blobs])


def unpack(data: bytes) -> tuple[Any, list[bytes]]:
    version, length = PREFIX.unpack_from(data)
    if version > FORMAT_VERSION:
        raise UserError(f"chart data of format {version} needs a newer release of srpm-monitor")
    header, sizes = json.loads(data[PREFIX.size : PREFIX.size + length])
    edges = accumulate(sizes, initial=PREFIX.size + length)
    return header, [data[start:stop] for start, stop in pairwise(edges)]


def observation_to_bytes(observation: Observation) -> bytes:
    whole, vitals, places = observation.whole, observation.vitals, observation.places
    header: dict[str, Any] = {
        "whole": whole and astuple(whole),
        "vitals": vitals and astuple(vitals),
        "fault": observation.fault,
        "p_different": observation.p_different,
        "regions": {name: astuple(reading) for name, reading in observation.regions.items()},
        "places": None if places is None else places.shape,
        "light": observation.light,
        "spots": observation.spots,
    }
    blobs = [] if places is None else [places.astype("<f4").tobytes()]
    if overpass := observation.overpass:
        header["overpass"] = {
            "look": None,  # The findings are blobs.
            "size": overpass.size,
            "grid": grid_to_json(overpass.grid),
            "time": overpass.time,
            "throughout": overpass.throughout,
            "least_step": overpass.least_step,
            "least_sites": overpass.least_sites,
            "regions": [*overpass.regions],
        }
        blobs += [each.to_bytes() for each in (*overpass.findings, *overpass.regions.values())]
    return pack(header, blobs)


def observation_from_bytes(data: bytes) -> Observation:
    header, blobs = unpack(data)
    rest = blobs[bool(header["places"]) :]
    overpass = _of_cells(header["ground"], *rest) if "ground" in header else None
    if fields := header.get("overpass"):
        runs = [Runs.from_bytes(each) for each in rest]
        overpass = Overpass(
            Findings(*runs[:3]),
            tuple(fields["size"]),
            grid_from_json(fields["grid"]),
            fields["time"],
            fields["throughout"],
            fields["least_step"],
            fields["least_sites"],
            dict(zip(fields["regions"], runs[3:], strict=True)),
        )
    places = None
    if header["places"]:
        places = np.frombuffer(blobs[0], "<f4").reshape(header["places"]).copy()
    return Observation(
        whole=header["whole"] and _reading(*header["whole"]),
        vitals=header["vitals"] and Vitals(*header["vitals"]),
        fault=header["fault"],
        p_different=header["p_different"],
        regions={name: _reading(*fields) for name, fields in header["regions"].items()},
        places=places,
        light=header["light"],
        overpass=overpass,
        spots=tuple(
            Spot(tuple(box), score, tuple(regions))
            for box, score, regions, _ in header.get("spots", ())
        ),
    )


def phase_one_to_bytes(phase_one: PhaseOne) -> bytes:
    header = {"blocks": phase_one.blocks, "wander": phase_one.wander, "repeats": phase_one.repeats}
    observations = [*phase_one.observations, *phase_one.accepted]
    return pack(header, [observation_to_bytes(each) for each in observations])


def phase_one_from_bytes(data: bytes) -> PhaseOne:
    header, blobs = unpack(data)
    observations, count = [observation_from_bytes(blob) for blob in blobs], len(header["blocks"])
    return PhaseOne(observations[:count], accepted=observations[count:], **header)


def grid_to_json(grid: Grid | None) -> list[Any] | None:
    return [grid.crs, grid.transform, grid.height, grid.width] if grid else None


def grid_from_json(stored: list[Any] | None) -> Grid | None:
    return Grid(stored[0], tuple(stored[1]), stored[2], stored[3]) if stored else None


def _of_cells(size: list[int], packed: bytes) -> Overpass:
    """Release 0.1.0 stored a byte for each cell: 0 unseen, 1 unchanged, or ten times a score."""
    codes = np.frombuffer(zlib.decompress(packed), np.uint8).reshape(size)
    changed = Runs.of(codes > 1)
    scores = codes[np.divmod(changed.start, ROW)] / 10
    findings = Findings(Runs.of(codes > 0), changed.carrying(0 * scores, scores), Runs.none(2))
    return Overpass(findings, (size[0], size[1]))


def _reading(psi: float, score: float, peak: list[float]) -> Reading:
    return Reading(psi, score, (peak[0], peak[1]))
