"""A reference as a JSON tree and named arrays, with no pickles.

`SCHEMA` is the stored format. A record's stored name and those of its fields never change: when an
attribute is renamed, its field becomes "stored=attribute". Any other change needs a new format.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from srpm.arrays import Array
from srpm.clusters.predictive import Clusters, Layers
from srpm.descriptors.learned import LearnedDescriptor
from srpm.descriptors.pixels import PixelDescriptor, Residuals, Standard
from srpm.evidence import Model, Scale
from srpm.niw import Niw
from srpm.noise.pair import PairPrior
from srpm.noise.template import Template
from srpm.preprocess.geometry import Geometry
from srpm.preprocess.light import Photometry
from srpm.preprocess.preprocessor import Preprocessor
from srpm.preprocess.registration import Registration
from srpm.published.reference import PublishedReference
from srpm.reference import Reference
from srpm.scenes.ground import Ground
from srpm.scenes.history import History
from srpm.scenes.reference import SceneReference
from srpm.variants import Variant
from srpm.verdict import GoodScores

AnyReference = Reference | SceneReference | PublishedReference

SCHEMA: dict[str, tuple[type, str]] = {
    "camera": (Reference, "steps channels normal good channel_axis variants"),
    "scenes": (
        SceneReference,
        "geometry radar ground history cover prior ignored channel_axis variants",
    ),
    "variant": (Variant, "top left departure variance usual"),
    "preprocessor": (
        Preprocessor,
        "geometry ceiling ignored registration photometry fixed relights=normalises steady",
    ),
    "geometry": (Geometry, "shape binning mosaic"),
    "registration": (Registration, "landmarks thumbnail finest usual_agreement farthest rotates"),
    "photometry": (Photometry, "template scales ceiling"),
    "model": (Model, "pixels learned clusters usual scale"),
    "pixels": (PixelDescriptor, "residuals windows"),
    "residuals": (Residuals, "rotation standard signed autoregression most_inflation spiky layers"),
    "standard": (Standard, "mean gain"),
    "learned": (LearnedDescriptor, "backbone digest typical black white projections"),
    "clusters": (Clusters, "grid size location descriptor"),
    "niw": (Niw, "mean kappa nu scale"),
    "scale": (Scale, "unit slope"),
    "good": (GoodScores, "scores margin"),
    "template": (Template, "planes prior"),
    "prior": (PairPrior, "grid floor signed"),
    "ground": (Ground, "size planes names sample_size store"),
    "history": (History, "maps days noise reach moments levelled"),
}
SEQUENCES: dict[str, Any] = {"layers": Layers, "tuple": tuple, "list": list}
_NAMES = {kind: name for name, (kind, _) in SCHEMA.items()}
_NAMES |= {kind: name for name, kind in SEQUENCES.items()}


def fields_of(record: str) -> dict[str, str]:
    """From each stored name to its attribute."""
    return {each.split("=")[0]: each.split("=")[-1] for each in SCHEMA[record][1].split()}


def to_tree(value: Any, arrays: dict[str, Array], path: str = "reference") -> Any:
    """JSON values, in which {kind: content} stands for anything else. Arrays go into `arrays`."""
    if isinstance(value, np.ndarray):
        arrays[path] = value
        return {"array": path}
    if isinstance(value, Mapping):
        parts = ((key, np.frombuffer(each, np.uint8)) for key, each in value.items())
        return {"bytes": {key: to_tree(each, arrays, f"{path}.{key}") for key, each in parts}}
    if isinstance(value, PublishedReference):
        named = value.to_arrays().items()
        return {"published": {key: to_tree(each, arrays, f"{path}.{key}") for key, each in named}}
    name = _NAMES.get(type(value))
    if name is None:
        return value.item() if isinstance(value, np.generic) else value
    if name in SEQUENCES:
        return {name: [to_tree(each, arrays, f"{path}.{at}") for at, each in enumerate(value)]}
    fields = fields_of(name).items()
    return {
        name: {key: to_tree(getattr(value, own), arrays, f"{path}.{key}") for key, own in fields}
    }


def from_tree(tree: Any, arrays: Mapping[str, Array]) -> Any:
    """The inverse of `to_tree`. Only the types of the schema are ever built."""
    if not isinstance(tree, dict):
        return tree
    [(name, content)] = tree.items()
    if name == "array":
        return arrays[content]
    if name in SEQUENCES:
        return SEQUENCES[name]([from_tree(each, arrays) for each in content])
    parts = {key: from_tree(each, arrays) for key, each in content.items()}
    if name == "bytes":
        return {key: each.tobytes() for key, each in parts.items()}
    if name == "published":
        return PublishedReference.from_arrays(parts)
    return SCHEMA[name][0](**{own: parts[key] for key, own in fields_of(name).items()})
