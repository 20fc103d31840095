"""Running a backbone on ONNX Runtime."""

import threading
from functools import lru_cache
from typing import Any

from srpm.arrays import Float32
from srpm.errors import BackboneError
from srpm.networks.weights import find_weights

FINE_STRIDE, COARSE_STRIDE = 8, 16  # Pixels to a site of the two feature maps.
SIDE_MULTIPLE = 32  # The deepest stage's stride.

_BUILDING = threading.Lock()


def extract(backbone: str, picture: Float32) -> list[Float32]:
    """The fine and the coarse features, (channels, 1, rows, columns), of standardised RGB planes.

    The fine ones are the early stages, averaged over 3 × 3 sites. The coarse ones are all stages,
    plus that average of them.
    """
    # One convolutional network serves every size. A transformer's positions depend on it.
    size = picture.shape[1:] if find_weights(backbone).is_transformer else (0, 0)
    with _BUILDING:
        session = _session(backbone, size)
    maps = session.run(None, {session.get_inputs()[0].name: picture[None]})
    return [each[0][:, None] for each in maps]


@lru_cache(maxsize=16)
def _session(backbone: str, size: tuple[int, int]) -> Any:
    import onnxruntime

    from srpm.networks.architectures import architecture_of
    from srpm.networks.graph import OnnxGraph

    def at_stride(stage: tuple[str, int], stride: int) -> str:
        values, own = stage
        if own < stride:
            cell = [stride // own] * 2
            return graph.add("AveragePool", values, kernel_shape=cell, strides=cell)
        return values if own == stride else graph.enlarge(values, own // stride)

    def around(values: str) -> str:
        return graph.add("AveragePool", values, kernel_shape=[3, 3], pads=[1] * 4)

    weights = find_weights(backbone)
    forward, graph = architecture_of(weights.config), OnnxGraph(weights.tensors(), size)
    try:
        stages = forward(graph)
    except KeyError as error:
        raise BackboneError(f"the weights of backbone {backbone!r} lack {error}") from error
    early = [stage for stage in stages if stage[1] <= FINE_STRIDE] or stages[:1]
    early += stages[len(early) : len(early) + 1]
    fine, coarse = (
        graph.add("Concat", *(at_stride(stage, stride) for stage in chosen), axis=1)
        for chosen, stride in ((early, FINE_STRIDE), (stages, COARSE_STRIDE))
    )
    fine, coarse = around(fine), graph.add("Add", coarse, around(coarse))
    options = onnxruntime.SessionOptions()
    # Frames are spread over threads; one thread a frame gives the same numbers on any count.
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(
        graph.serialised([fine, coarse]), options, providers=["CPUExecutionProvider"]
    )
