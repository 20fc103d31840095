"""Pretrained networks as feature extractors. Only this module imports PyTorch."""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import snapshot_download
from huggingface_hub.errors import HfHubHTTPError
from safetensors.torch import load_file
from torch.nn import functional

from monitor.errors import UserError
from srpm.arrays import Float32

STRIDE = 8  # Pixels to a feature.
IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

Layers = Callable[[Any], list[Any]]


def extract(backbone: str, picture: Float32) -> Float32:
    """From RGB planes in 0 to 1, features as (channels, rows / STRIDE, columns / STRIDE)."""
    layers = load_backbone(backbone)
    # Frames are spread over threads; one thread a frame gives the same numbers on any count.
    torch.set_num_threads(1)
    grid = [-(-length // STRIDE) for length in picture.shape[1:]]
    mean, deviation = (
        torch.tensor(each)[:, None, None] for each in (IMAGENET_MEAN, IMAGENET_DEVIATION)
    )
    with torch.inference_mode():
        found = layers(((torch.from_numpy(picture) - mean) / deviation)[None])
        resized = [
            functional.interpolate(each, grid, mode="bilinear", antialias=True) for each in found
        ]
        # Each layer counts alike, whatever its width and scale.
        features: Float32 = torch.cat([functional.normalize(each) for each in resized], 1)[
            0
        ].numpy()
    return features


@cache
def load_backbone(backbone: str) -> Layers:
    """Weights are read from safetensors alone, which cannot hold code."""
    try:
        folder = Path(backbone)
        if not folder.is_dir():
            folder = Path(snapshot_download(backbone, allow_patterns=["*.json", "*.safetensors"]))
        config = json.loads((folder / "config.json").read_bytes())
        if config.get("architecture") in ("resnet18", "resnet34"):
            return _ResNet(load_file(folder / "model.safetensors"))
        if config.get("model_type") == "dinov2":
            return _dinov2(folder)
    except (OSError, ValueError, HfHubHTTPError) as error:
        raise UserError(
            f"backbone {backbone!r} cannot be loaded: {str(error).splitlines()[0]}"
        ) from error
    raise UserError(f"backbone {backbone!r} is neither a timm ResNet-18 or -34 nor a DINOv2")


class _ResNet:
    """The first three stages, from timm's weights. timm itself would bring in torchvision."""

    def __init__(self, weights: dict[str, Any]) -> None:
        self._weights = weights

    def __call__(self, batch: Any) -> list[Any]:
        found = [functional.max_pool2d(self._convolve(batch, "conv1", "bn1", 2).relu(), 3, 2, 1)]
        for stage in (1, 2, 3):
            values, block = found[-1], 0
            while f"layer{stage}.{block}.conv1.weight" in self._weights:
                values, block = self._block(values, f"layer{stage}.{block}"), block + 1
            found.append(values)
        return found[1:]

    def _block(self, values: Any, name: str) -> Any:
        halves = f"{name}.downsample.0.weight" in self._weights
        inner = self._convolve(values, f"{name}.conv1", f"{name}.bn1", 1 + halves).relu()
        if halves:
            values = self._convolve(values, f"{name}.downsample.0", f"{name}.downsample.1", 2)
        return (values + self._convolve(inner, f"{name}.conv2", f"{name}.bn2", 1)).relu()

    def _convolve(self, values: Any, convolution: str, norm: str, stride: int) -> Any:
        weight = self._weights[f"{convolution}.weight"]
        values = functional.conv2d(values, weight, stride=stride, padding=weight.shape[-1] // 2)
        terms = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(values, *(self._weights[f"{norm}.{term}"] for term in terms))


def _dinov2(folder: Path) -> Layers:
    from transformers import Dinov2Model

    model = Dinov2Model.from_pretrained(folder, use_safetensors=True).eval()
    patch, depth = model.config.patch_size, model.config.num_hidden_layers

    def layers(batch: Any) -> list[Any]:
        grid = [max(round(length / patch), 1) for length in batch.shape[2:]]
        batch = functional.interpolate(batch, [patch * cells for cells in grid], mode="bilinear")
        states = model(batch, output_hidden_states=True).hidden_states
        return [states[depth * quarter // 4][:, 1:].mT.unflatten(2, grid) for quarter in (1, 2, 3)]

    return layers
