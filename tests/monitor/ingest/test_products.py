"""Products in a watched folder."""

import shutil
from pathlib import Path

import numpy as np

from benchmarks.plant import wait_for
from monitor.config import load_config
from monitor.images import list_frames
from tests.products import ground, landsat, safe


def test_a_product_waits_for_its_last_file_and_is_scored_once(rig):
    for day in range(1, 4):
        landsat(rig.root / "quiet", ground(day), "LE07", f"2023060{day}")
    del rig.stream["baseline_frames"]
    rig.stream |= {"preset": "satellite", "baseline": str(rig.root / "quiet")}
    top = safe(rig.folder, ground(4, cleared=np.s_[20:36, 20:36]))
    mask = next(top.rglob("*_SCL_20m.jp2"))
    held = mask.rename(rig.root / "held")
    safe(rig.folder, ground(5), "20230620")
    with rig.running():
        wait_for(rig.recorded)
        assert rig.column("verdict") == ["pass"]
        held.rename(mask)
        rig.wait_until_recorded(2)
    assert rig.column("verdict") == ["pass", "fail"]
    offsets = (f'<BOA_ADD_OFFSET band_id="{i}">-1000</BOA_ADD_OFFSET>' for i in range(13))
    (top / "MTD_MSIL2A.xml").write_text(f"<a>{''.join(offsets)}</a>")
    rig.run_once()
    rig.stream["index"] = "nbr"  # It takes another file of each product.
    rig.run_once()
    assert [rig.folder / path for path in rig.column("path")] == list_frames(rig.folder)


def test_a_product_that_stays_incomplete_is_rejected(rig):
    rig.stream |= {"preset": "satellite", "scene_wait_seconds": 0}
    next(landsat(rig.folder, ground()).glob("*_B4.TIF")).unlink()
    rig.run_once()
    [row] = rig.rows()
    assert row["path"].endswith("_B4.TIF") and "No such file" in row["reason"]


def test_the_example_reads_a_safe_tree(tmp_path):
    example = shutil.copy(Path(__file__).parents[3] / "configs/satellite.yaml", tmp_path)
    [stream] = load_config(example).streams
    safe(stream.folder, ground())
    assert len(list_frames(stream.folder, stream)) == 1 and not stream.spells_out_layout
