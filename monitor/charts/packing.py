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
from monitor.observation import Observation, PhaseOne, Reading, Spot, Vitals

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
    header = {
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
    if observation.ground is not None:
        header["ground"] = observation.ground.shape
        blobs.append(zlib.compress(observation.ground.tobytes(), 1))
    return pack(header, blobs)


def observation_from_bytes(data: bytes) -> Observation:
    header, blobs = unpack(data)
    ground = None
    if "ground" in header:
        ground = np.frombuffer(zlib.decompress(blobs.pop()), np.uint8).reshape(header["ground"])
    return Observation(
        whole=header["whole"] and _reading(*header["whole"]),
        vitals=header["vitals"] and Vitals(*header["vitals"]),
        fault=header["fault"],
        p_different=header["p_different"],
        regions={name: _reading(*fields) for name, fields in header["regions"].items()},
        places=np.frombuffer(blobs[0], "<f4").reshape(header["places"]).copy() if blobs else None,
        light=header["light"],
        ground=ground,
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


def _reading(psi: float, score: float, peak: list[float]) -> Reading:
    return Reading(psi, score, (peak[0], peak[1]))
