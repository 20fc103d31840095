"""Finding a backbone's files: in a folder, in Hugging Face's cache, or by downloading them once."""

import hashlib
import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from srpm.arrays import Array
from srpm.errors import BackboneError
from srpm.options import DEFAULT_BACKBONE

CONFIG, WEIGHTS = "config.json", "model.safetensors"
# SHA-256 of the weights that this release was tested with.
KNOWN_HASHES = {
    DEFAULT_BACKBONE: "f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85",
    "timm/resnet18.a1_in1k": "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    "timm/resnet18.tv_in1k": "694f673df6520a3158624e8a89af086f59923ee4cd7436fe5bc3bc71d295ad81",
    "facebook/dinov2-small": "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
}


@dataclass(frozen=True)
class Weights:
    config: dict[str, Any]
    path: Path
    digest: str

    @property
    def is_transformer(self) -> bool:
        return self.config.get("model_type") == "dinov2"

    def tensors(self) -> dict[str, Array]:
        """From safetensors alone, which cannot hold code."""
        from safetensors import SafetensorError
        from safetensors.numpy import load_file

        try:
            return dict(load_file(self.path))
        except SafetensorError as error:
            raise BackboneError(f"{self.path} is damaged: {error}") from error


@cache
def find_weights(backbone: str) -> Weights:
    """`backbone` is a folder or a Hugging Face name."""
    config, path = (_file(backbone, name) for name in (CONFIG, WEIGHTS))
    try:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        weights = Weights(json.loads(config.read_bytes()), path, digest)
    except (OSError, ValueError) as error:
        raise BackboneError(f"backbone {backbone!r} cannot be read: {error}") from error
    if digest != KNOWN_HASHES.get(backbone, digest):
        raise BackboneError(
            f"the weights of {backbone} do not have their known hash. "
            f"Delete {path.resolve()} to download them again"
        )
    return weights


def _file(backbone: str, name: str) -> Path:
    if Path(backbone).is_dir():
        return Path(backbone, name)
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(backbone, name)
        return Path(cached if isinstance(cached, str) else hf_hub_download(backbone, name))
    except Exception as error:  # The hub's client passes on its HTTP library's errors too.
        cause = (str(error) or type(error).__name__).splitlines()[0].rstrip(".")
        raise BackboneError(
            f"these frames need the pretrained network {backbone}, and it cannot be downloaded "
            f"({cause}). Put its {CONFIG} and {WEIGHTS} from huggingface.co in a folder and "
            "give that as `backbone`, or set `features: pixels`"
        ) from error
