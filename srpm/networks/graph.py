"""Writing an ONNX graph layer by layer."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from srpm.arrays import Array

OPSET, IR_VERSION = 20, 9
INPUT = "picture"
BATCH_NORM_EPSILON = 1e-5  # PyTorch's, which timm's checkpoints were trained with.


class OnnxGraph:
    """Each method adds nodes and returns the name of their output."""

    def __init__(self, tensors: dict[str, Array], size: tuple[int, int]) -> None:
        self.tensors, self.size = tensors, size  # Only a transformer is built for one size.
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def add(self, operator: str, *inputs: str | Array, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"node{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def convolve(self, values: str, name: str, norm: str | None = None, stride: int = 1) -> str:
        """With the batch normalisation `norm` folded in. One input a filter means depthwise."""
        weight = self.tensors[f"{name}.weight"]
        if norm:
            gain, shift, mean, variance = (
                self.tensors[f"{norm}.{term}"]
                for term in ("weight", "bias", "running_mean", "running_var")
            )
            gain = gain / np.sqrt(variance + BATCH_NORM_EPSILON)
            weight, bias = weight * gain[:, None, None, None], shift - gain * mean
        else:
            bias = self.tensors[f"{name}.bias"]
        groups = len(weight) if weight.shape[1] == 1 else 1
        pads = [weight.shape[-1] // 2] * 4
        return self.add("Conv", values, weight, bias, strides=[stride] * 2, pads=pads, group=groups)

    def resize(self, values: str, size: tuple[int, int], mode: str = "linear") -> str:
        sizes = np.array(size)
        return self.add("Resize", values, "", "", sizes, mode=mode, axes=[2, 3])

    def enlarge(self, values: str, factor: int) -> str:
        return self.add("Resize", values, "", np.array([1.0, 1.0, factor, factor]), mode="linear")

    def serialised(self, outputs: list[str]) -> bytes:
        graph = helper.make_graph(
            self._nodes,
            "backbone",
            [helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, [1, 3, "rows", "columns"])],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            self._constants,
        )
        opsets = [helper.make_opsetid("", OPSET)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
        data: bytes = model.SerializeToString()
        return data

    def _constant(self, values: Array) -> str:
        name = f"constant{len(self._constants)}"
        values = values.astype(np.float32) if values.dtype.kind == "f" else values
        self._constants.append(numpy_helper.from_array(values, name))
        return name
