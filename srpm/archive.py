"""Nested dataclasses to named arrays and back, so that a reference is stored without pickles."""

import dataclasses
import types
import typing
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from srpm.arrays import Array

Record = TypeVar("Record")


def to_arrays(value: object, name: str = "") -> dict[str, Array]:
    """Flatten dataclasses, lists, arrays, numbers and text. None leaves no entry.

    A class that has `to_arrays` and `from_arrays` of its own is left to them.
    """
    if value is None:
        return {}
    parts: dict[str, object]
    if hasattr(value, "to_arrays"):
        head, parts = np.array(type(value).__name__), value.to_arrays()
    elif dataclasses.is_dataclass(value):
        head = np.array(type(value).__name__)
        parts = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif isinstance(value, list):
        head, parts = np.array(len(value)), {str(index): item for index, item in enumerate(value)}
    else:
        return {name: np.asarray(value)}
    arrays = {f"{name}.": head}
    for key, part in parts.items():
        arrays |= to_arrays(part, f"{name}.{key}")
    return arrays


def from_arrays(kind: type[Record], arrays: Mapping[str, Array], name: str = "") -> Record:
    """The inverse of `to_arrays`. Only types that the annotations name are ever built."""
    return typing.cast(Record, _build(kind, arrays, name))


def _build(kind: Any, arrays: Mapping[str, Array], name: str) -> object:
    is_union = typing.get_origin(kind) in (types.UnionType, typing.Union)
    options = typing.get_args(kind) if is_union else (kind,)
    if name in arrays:
        if typing.get_origin(options[0]) is np.ndarray:
            return arrays[name]
        value = arrays[name].tolist()
        return tuple(value) if isinstance(value, list) else value
    if type(None) in options and f"{name}." not in arrays:
        return None
    head = arrays[f"{name}."].item()
    if isinstance(head, int):
        (item,) = typing.get_args(options[0])
        return [_build(item, arrays, f"{name}.{index}") for index in range(head)]
    record = {option.__name__: option for option in options}[head]
    if hasattr(record, "from_arrays"):
        own = [key for key in arrays if key.startswith(f"{name}.")]
        return record.from_arrays({key.removeprefix(f"{name}."): arrays[key] for key in own})
    hints = typing.get_type_hints(record)
    names = [field.name for field in dataclasses.fields(record)]
    return record(**{key: _build(hints[key], arrays, f"{name}.{key}") for key in names})
