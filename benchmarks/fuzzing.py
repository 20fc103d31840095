"""Mangled configurations and odd file names. Anything but a UserError ends it with a traceback.

Configurations are only parsed: nothing is run or connected to on their word.
"""

import csv
import io
import logging
import os
import random
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from benchmarks.plant import Plant
from monitor.config import Config, StreamConfig, load_config, parse_stream
from monitor.daemon.daemon import Daemon
from monitor.errors import UserError
from monitor.images import is_frame_name
from monitor.store.columns import disk_path
from monitor.store.database import database_url
from monitor.store.export import export
from monitor.store.streams import list_streams

EXAMPLES = sorted((Path(__file__).parents[1] / "configs").glob("*.yaml"))
PIECES = [
    *(each.encode() for each in "\0\t\n\r :-#[]{}&*!|>'\"%@`,?~\\/.=+;é\u202e\ufeff²٣"),
    *(b"\xff", b"\xed\xa0\x80", b"\\x41", b"..", b"<script>", b"{scene}", b"%Y%m%d", b"20241399"),
    *(b"1e99", b".nan", b"-1", b"0", b"010", b"no", b"null", b"9" * 40, b"x" * 70, b"2024-02-30"),
    *(
        b"&a ",
        b"*a",
        b"<<: ",
        b"!!int ",
        b"!!float ",
        b"[]",
        b"{}",
        b'"\\ud800"',
        b'"\\0"',
        b"[[1]]",
    ),
]
SETTINGS = [name.encode() for name in (*StreamConfig.model_fields, *Config.model_fields)]
NAMES_A_ROUND = 40


def _noise(chance: random.Random, most: int = 3) -> bytes:
    return b"".join(chance.choices(PIECES, k=chance.randint(1, most)))


def mangle(text: bytes, chance: random.Random) -> bytes:
    text = re.sub(rb"(?m)#.*$", b"", text)
    for _ in range(chance.randint(1, 3)):
        if chance.random() < 0.5:
            line = b"\n" + chance.choice([b"", b"    "]) + chance.choice(SETTINGS)
            text += line + b": " + _noise(chance, 2)
        else:
            at = chance.randrange(len(text))
            text = text[:at] + _noise(chance) + text[at + chance.choice([0, 1, 9]) :]
    return text


def try_configuration(path: Path, chance: random.Random) -> bool:
    """Whether it was accepted. If so, it must also survive being stored."""
    path.write_bytes(mangle(chance.choice(EXAMPLES).read_bytes(), chance))
    try:
        config = load_config(path)
        database_url(config.state, config.database_url)
    except UserError:
        return False
    for stream in config.streams:
        assert parse_stream(stream.stored()).stored() == stream.stored()
    return True


def try_names(plant: Plant, chance: random.Random) -> int:
    """Every frame is recorded once, under a path that leads back to it. Returns how many."""
    for folder in (plant.folder, plant.state):
        shutil.rmtree(folder, ignore_errors=True)
    plant.folder.mkdir()
    names = set()
    for _ in range(NAMES_A_ROUND):
        parts = [_noise(chance, 5).replace(b"/", b"") for _ in range(chance.randint(1, 2))]
        name = os.fsdecode(
            b"/".join(b"a" if each in (b"", b".", b"..") else each for each in parts)
        )
        name += chance.choice([".png", ".PNG", ".tif"])
        with suppress(OSError, ValueError):  # Some names no file system takes.
            (plant.folder / name).parent.mkdir(exist_ok=True)
            (plant.folder / name).write_bytes(plant.picture() if chance.random() < 0.8 else b"junk")
            names.add(name)
    order = chance.choice(["arrival", "acquisition"])
    plant.stream |= {"baseline_frames": 1000, "settle_seconds": 0, "order": order}
    with Daemon(load_config(plant.write_config()), once=True) as daemon:
        daemon.wait()
    frames = sorted(filter(is_frame_name, names))
    assert sorted(disk_path(row["path"]) for row in plant.rows()) == frames
    table = io.BytesIO()
    with plant.store() as store, store.reading() as connection:
        export(connection, table, "frames", list_streams(connection), as_csv=True)
    assert len(list(csv.DictReader(io.StringIO(table.getvalue().decode(), newline="")))) == len(
        frames
    )
    return len(frames)


def fuzz(plant: Plant, seconds: float, seed: int = 0) -> dict[str, Any]:
    chance, deadline = random.Random(seed), time.monotonic() + seconds
    accepted: list[bool] = []
    names = 0
    logging.disable(logging.WARNING)
    try:
        while not names or time.monotonic() < deadline:
            accepted += [try_configuration(plant.root / "fuzzed.yaml", chance) for _ in range(200)]
            names += try_names(plant, chance)
    finally:
        logging.disable(logging.NOTSET)
    return {"configurations": len(accepted), "accepted": sum(accepted), "file names": names}
