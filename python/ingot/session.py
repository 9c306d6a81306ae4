"""Compiling a model, and running one the way ONNX Runtime's users know."""

from __future__ import annotations

import functools
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ingot import _native

Source = str | os.PathLike[str] | bytes
Shape = str | Sequence[int | tuple[int, int]]
"""Either "1x1..512" or [1, (1, 512)]: a pair is a range of sizes that includes both ends."""
Precision = Literal["float32", "bf16"]

_ONNX_TYPE_NAMES = {"float32": "float", "float64": "double"}


class _ModelSnapshot(NamedTuple):
    """What a session loaded: the content of the file, and that of its external data by location."""

    content: bytes
    external_data: dict[bytes, bytes]


def _source(model: Source) -> str | bytes:
    return bytes(model) if isinstance(model, bytes | bytearray | memoryview) else str(Path(model).absolute())


def _shape_text(shape: Shape) -> str:
    if isinstance(shape, str):
        return shape
    return (
        "x".join("..".join(map(str, axis)) if isinstance(axis, Sequence) else str(axis) for axis in shape) or "scalar"
    )


def _shape_texts(shapes: Mapping[str, Shape] | None) -> dict[str, str]:
    return {name: _shape_text(shape) for name, shape in (shapes or {}).items()}


def compile(
    model: Source,
    output: str | os.PathLike[str] | None = None,
    *,
    target: str | None = None,
    signature: str | None = None,
    shapes: Mapping[str, Shape] | None = None,
    max_size: int | None = None,
    ram: int | None = None,
    precision: Precision = "float32",
    tune: bool = False,
    device: Any = "cpu",
    threads: int = 0,
) -> bytes:
    """Compiles an ONNX or TFLite model, given by path or as bytes, and returns the network binary.

    It is also written to `output`, if that is given. `ram` bounds the bytes of working memory, and `max_size` the
    sizes that the model computes without bounding them. The target is the device's unless one is named. `tune`
    measures other kernels on the device, with that many threads. `signature` selects a signature of a TFLite model.
    """
    options = _native.Options(target or "", _shape_texts(shapes), max_size, ram, precision, tune, signature)
    return _native.compile(_source(model), output, device, threads, options)


@dataclass(frozen=True)
class NodeArg:
    """An input or output. An axis whose size is not fixed is its name, or None; so is a shape of unknown rank."""

    name: str
    dtype: str
    shape: list[int | str | None] | None

    @property
    def type(self) -> str:
        """The type as ONNX spells it, such as "tensor(float)"."""
        return f"tensor({_ONNX_TYPE_NAMES.get(self.dtype, self.dtype.replace('_', ''))})"


class InferenceSession(_native.Session):
    """Runs an ONNX model, a TFLite model or a network binary, given by path or as bytes.

    A model is compiled when its shapes are known: here, or else by the first `run` that brings a new shape.
    `threads` is 0 for all of the device's processors. `providers` is accepted for ONNX Runtime's callers, and ignored.
    """

    def __init__(
        self,
        model: Source | _ModelSnapshot,
        *,
        threads: int = 0,
        device: Any = "cpu",
        target: str | None = None,
        signature: str | None = None,
        shapes: Mapping[str, Shape] | None = None,
        precision: Precision = "float32",
        tune: bool = False,
        providers: object = None,
    ) -> None:
        source = model if isinstance(model, _ModelSnapshot) else _source(model)
        options = _native.Options(target or "", _shape_texts(shapes), None, None, precision, tune, signature)
        super().__init__(source, device, threads, options)
        self._settings = {
            "threads": threads,
            "device": device,
            "target": target,
            "signature": signature,
            "shapes": shapes,
            "precision": precision,
            "tune": tune,
        }
        self._prepare()

    def get_inputs(self) -> list[NodeArg]:
        return [NodeArg(tensor.name, tensor.dtype, tensor.shape) for tensor in self._inputs()]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """Inputs of an ONNX model that have a default value. `run` takes them, but does not need them."""
        return [NodeArg(tensor.name, tensor.dtype, tensor.shape) for tensor in self._overridable_inputs()]

    def get_outputs(self) -> list[NodeArg]:
        return [NodeArg(tensor.name, tensor.dtype, tensor.shape) for tensor in self._outputs()]

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the loaded model with its external data and the settings, but no state."""
        constructor = functools.partial(type(self), **self._settings)
        return constructor, (_ModelSnapshot(*self._get_model()),)
