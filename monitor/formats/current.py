"""Format 2. The entry `contents` is JSON, whose reference follows `srpm.storage.SCHEMA`."""

import io
import json
from collections.abc import Mapping

import numpy as np

from monitor.baseline import Baseline
from monitor.charts import phase_one_from_bytes, phase_one_to_bytes
from monitor.charts.packing import grid_from_json, grid_to_json
from monitor.images import Image
from monitor.settings import AnalysisSettings
from srpm.arrays import Array
from srpm.storage import AnyReference, from_tree, to_tree

VERSION = 2


def write(baseline: Baseline) -> bytes:
    picture = baseline.picture
    arrays = {
        "format_version": np.array(VERSION),
        "phase_one": np.frombuffer(phase_one_to_bytes(baseline.phase_one), np.uint8),
        "picture": picture.values,
        **({} if picture.valid is None else {"picture_valid": picture.valid}),
    }
    contents = {
        "settings": baseline.settings.model_dump(mode="json"),
        "reference": to_tree(baseline.reference, arrays),
        "left_out": list(baseline.left_out.items()),
        "grid": grid_to_json(baseline.grid),
        "picture": [grid_to_json(picture.grid), picture.nodata, picture.stored_white],
    }
    arrays["contents"] = np.frombuffer(json.dumps(contents).encode(), np.uint8)
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def read(arrays: Mapping[str, Array]) -> Baseline:
    contents = json.loads(arrays["contents"].tobytes())
    values, valid = arrays["picture"], arrays.get("picture_valid")
    grid, nodata, white = contents["picture"]
    if not isinstance(reference := from_tree(contents["reference"], arrays), AnyReference):
        raise TypeError("it holds no reference")
    return Baseline(
        AnalysisSettings.model_validate(contents["settings"]),
        reference,
        Image(values, valid, grid_from_json(grid), nodata=nodata, stored_white=white),
        phase_one_from_bytes(arrays["phase_one"].tobytes()),
        dict(contents["left_out"]),
        grid_from_json(contents["grid"]),
    )
