"""The seconds that anomalib's PatchCore takes from file to result, on one thread.

Run by `benchmarks.speed` in an environment of its own: python patchcore.py FOLDER
"""

import statistics
import sys
import time
from pathlib import Path

import torch
from anomalib.data.utils import read_image
from anomalib.models import Patchcore

CORESET_SHARE, TIMED_PARTS = 0.01, 6


def main(folder):
    torch.set_num_threads(1)
    peer = Patchcore(coreset_sampling_ratio=CORESET_SHARE).eval()
    # Which features the coreset holds makes no difference to the time, only how many.
    patches = 32 * 32 * len(list(folder.glob("train/good/*")))
    peer.model.memory_bank = torch.rand(int(CORESET_SHARE * patches), 1536)
    times = []
    for path in sorted(folder.glob("test/*/*"))[:TIMED_PARTS]:
        start = time.perf_counter()
        with torch.inference_mode():
            peer.model(peer.pre_processor.transform(read_image(path, as_tensor=True))[None])
        times.append(time.perf_counter() - start)
    print(statistics.median(times))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
