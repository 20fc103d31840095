"""The backbones' forward passes. Each returns its stages' outputs, with the stride of each."""

from collections.abc import Callable
from itertools import count, takewhile
from typing import Any

import numpy as np

from srpm.errors import BackboneError
from srpm.networks.graph import INPUT, OnnxGraph

Stages = list[tuple[str, int]]

# Of MobileNetV3-Large's stages (Howard et al. 2019, table 1).
MOBILENET_STRIDES = (1, 2, 2, 2, 1, 2)
MOBILENET_RELU_STAGES = 3
TOKEN_STRIDE = 16  # A transformer's picture is scaled so that a patch covers this many pixels.


def architecture_of(config: dict[str, Any]) -> Callable[[OnnxGraph], Stages]:
    if config.get("architecture") == "mobilenetv3_large_100":
        return _mobilenet_v3
    if config.get("architecture") in ("resnet18", "resnet34"):
        return _resnet
    if config.get("model_type") == "dinov2" and not config.get("use_swiglu_ffn"):
        return lambda graph: _dinov2(graph, config)
    raise BackboneError("a backbone is timm's MobileNetV3-Large, ResNet-18 or -34, or a DINOv2")


def _blocks(graph: OnnxGraph, stage: str) -> list[str]:
    names = (f"{stage}.{block}" for block in count())
    return list(takewhile(lambda name: f"{name}.bn1.weight" in graph.tensors, names))


def _mobilenet_v3(graph: OnnxGraph) -> Stages:
    def hard_sigmoid(values: str) -> str:
        return graph.add("HardSigmoid", values, alpha=1 / 6)

    def activate(values: str, stage: int) -> str:
        if 0 <= stage < MOBILENET_RELU_STAGES:
            return graph.add("Relu", values)
        return graph.add("Mul", values, hard_sigmoid(values))

    def bottleneck(values: str, name: str, stage: int, stride: int) -> str:
        values = activate(graph.convolve(values, f"{name}.conv_pw", f"{name}.bn1"), stage)
        values = activate(graph.convolve(values, f"{name}.conv_dw", f"{name}.bn2", stride), stage)
        if f"{name}.se.conv_reduce.weight" in graph.tensors:  # Squeeze and excitation.
            gate = graph.convolve(graph.add("GlobalAveragePool", values), f"{name}.se.conv_reduce")
            gate = graph.convolve(graph.add("Relu", gate), f"{name}.se.conv_expand")
            values = graph.add("Mul", values, hard_sigmoid(gate))
        return graph.convolve(values, f"{name}.conv_pwl", f"{name}.bn3")

    values = activate(graph.convolve(INPUT, "conv_stem", "bn1", 2), -1)
    inner = activate(graph.convolve(values, "blocks.0.0.conv_dw", "blocks.0.0.bn1"), 0)
    values = graph.add("Add", values, graph.convolve(inner, "blocks.0.0.conv_pw", "blocks.0.0.bn2"))
    stages = [(values, 2)]
    for stage, stride in enumerate(MOBILENET_STRIDES[1:], 1):
        first, *others = _blocks(graph, f"blocks.{stage}")
        values = bottleneck(values, first, stage, stride)
        for name in others:
            values = graph.add("Add", values, bottleneck(values, name, stage, 1))
        stages.append((values, stages[-1][1] * stride))
    return stages[1:]


def _resnet(graph: OnnxGraph) -> Stages:
    values = graph.add("Relu", graph.convolve(INPUT, "conv1", "bn1", 2))
    values = graph.add("MaxPool", values, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    stages = []
    for stage in (1, 2, 3):
        for name in _blocks(graph, f"layer{stage}"):
            halves = f"{name}.downsample.0.weight" in graph.tensors
            inner = graph.convolve(values, f"{name}.conv1", f"{name}.bn1", 1 + halves)
            inner = graph.convolve(graph.add("Relu", inner), f"{name}.conv2", f"{name}.bn2")
            if halves:
                values = graph.convolve(values, f"{name}.downsample.0", f"{name}.downsample.1", 2)
            values = graph.add("Relu", graph.add("Add", values, inner))
        stages.append((values, 2 << stage))
    return stages


def _dinov2(graph: OnnxGraph, config: dict[str, Any]) -> Stages:
    """The tokens after a quarter, a half and three quarters of the layers."""
    tensors, heads, width = graph.tensors, config["num_attention_heads"], config["hidden_size"]
    patch, layers = config["patch_size"], config["num_hidden_layers"]
    rows, columns = (length // TOKEN_STRIDE for length in graph.size)

    def reshaped(values: str, order: list[int], *shape: int) -> str:
        return graph.add("Transpose", graph.add("Reshape", values, np.array(shape)), perm=order)

    def linear(values: str, name: str) -> str:
        product = graph.add("MatMul", values, tensors[f"{name}.weight"].T)
        return graph.add("Add", product, tensors[f"{name}.bias"])

    def normalised(values: str, name: str) -> str:
        terms = tensors[f"{name}.weight"], tensors[f"{name}.bias"]
        return graph.add("LayerNormalization", values, *terms, epsilon=config["layer_norm_eps"])

    def attend(values: str, name: str) -> str:
        query, key, value = (
            reshaped(linear(values, f"{name}.attention.{part}"), order, -1, heads, width // heads)
            for part, order in (("query", [1, 0, 2]), ("key", [1, 2, 0]), ("value", [1, 0, 2]))
        )
        logits = graph.add("Mul", graph.add("MatMul", query, key), np.array(heads / width) ** 0.5)
        mixed = graph.add("MatMul", graph.add("Softmax", logits), value)
        mixed = graph.add("Transpose", mixed, perm=[1, 0, 2])
        return linear(graph.add("Reshape", mixed, np.array([-1, width])), f"{name}.output.dense")

    first, positions = np.split(tensors["embeddings.position_embeddings"][0], [1])
    side = round(len(positions) ** 0.5)
    embedded = graph.add("Identity", positions.T.reshape(1, width, side, side))
    terms = (tensors[f"embeddings.patch_embeddings.projection.{t}"] for t in ("weight", "bias"))
    picture = graph.resize(INPUT, (rows * patch, columns * patch))
    patches = graph.add("Conv", picture, *terms, strides=[patch] * 2)
    patches = graph.add("Add", patches, graph.resize(embedded, (rows, columns), "cubic"))
    first = first + tensors["embeddings.cls_token"][0]
    values = graph.add("Concat", first, reshaped(patches, [1, 0], width, -1), axis=0)
    stages = []
    for layer in range(3 * layers // 4):
        name = f"encoder.layer.{layer}"
        step = attend(normalised(values, f"{name}.norm1"), f"{name}.attention")
        step = graph.add("Mul", step, tensors[f"{name}.layer_scale1.lambda1"])
        values = graph.add("Add", values, step)
        step = graph.add("Gelu", linear(normalised(values, f"{name}.norm2"), f"{name}.mlp.fc1"))
        step = linear(step, f"{name}.mlp.fc2")
        step = graph.add("Mul", step, tensors[f"{name}.layer_scale2.lambda1"])
        values = graph.add("Add", values, step)
        if (layer + 1) % (layers // 4) == 0:
            tokens = graph.add("Gather", values, 1 + np.arange(rows * columns))
            stages.append((reshaped(tokens, [0, 3, 1, 2], 1, rows, columns, width), TOKEN_STRIDE))
    return stages
