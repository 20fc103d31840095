"""anomalib's PatchCore as a peer. `benchmarks.speed` runs this in an environment of its own.

python patchcore.py FOLDER THREADS [learn]

It prints the seconds for one part from file to result, on one thread and on THREADS. With `learn`,
it first prints those for learning the set's good parts on THREADS.
"""

import statistics
import sys
import time
from pathlib import Path

import torch
from anomalib.data.utils import read_image
from anomalib.models import Patchcore

CORESET_SHARE, TIMED_PARTS, BATCH = 0.01, 6, 8


@torch.inference_mode()
def main(folder, threads, learns):
    peer, good = (
        Patchcore(coreset_sampling_ratio=CORESET_SHARE),
        sorted(folder.glob("train/good/*")),
    )

    def batch(paths):
        pictures = (read_image(path, as_tensor=True) for path in paths)
        return torch.stack([*map(peer.pre_processor.transform, pictures)])

    if learns:
        torch.set_num_threads(threads)
        start = time.perf_counter()
        for first in range(0, len(good), BATCH):
            peer.model(batch(good[first : first + BATCH]))
        peer.fit()
        print(time.perf_counter() - start)
    else:  # Which features the coreset holds makes no difference to the time, only how many.
        peer.model.memory_bank = torch.rand(int(CORESET_SHARE * 32 * 32 * len(good)), 1536)
    peer.eval()
    for count in 1, threads:
        torch.set_num_threads(count)
        times = []
        for path in sorted(folder.glob("test/*/*"))[:TIMED_PARTS]:
            start = time.perf_counter()
            peer.model(batch([path]))
            times.append(time.perf_counter() - start)
        print(statistics.median(times))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), "learn" in sys.argv[3:])
