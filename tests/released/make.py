"""Makes 0.1.0.tar.xz: a state folder, what it exports, and each stream's exported baseline.

Run it with release 0.1.0 and its `learned` extra importable, in an empty working folder:

    python -m tests.released.make ARCHIVE
"""

import json
import subprocess
import sys
import tarfile
from pathlib import Path

from tests.released.frames import STREAMS, fill


def command(*arguments):
    arguments = [sys.executable, "-m", "monitor", *arguments]
    return subprocess.run(arguments, check=True, stdout=subprocess.PIPE).stdout


def main(archive):
    for stream in STREAMS:
        fill(Path(stream), stream)
    streams = [{"folder": name, **settings} for name, settings in STREAMS.items()]
    Path("line.yaml").write_text(json.dumps({"streams": streams}))
    command("run", "line.yaml", "--once")
    command("ack", "--stream", "camera", "--note", "Seen")
    kept = Path("exported")
    kept.mkdir()
    for what in ("frames", "alerts"):
        (kept / f"{what}.jsonl").write_bytes(command("export", what))
    for stream in STREAMS:
        command("baseline", "export", str(kept / f"{stream}.zip"), "--stream", stream)
        history = command("baseline", "history", "--stream", stream, "--json")
        (kept / f"{stream}-history.jsonl").write_bytes(history)
    with tarfile.open(archive, "w:xz") as packed:
        for folder in (kept, "srpm-state"):
            packed.add(folder)


if __name__ == "__main__":
    main(sys.argv[1])
