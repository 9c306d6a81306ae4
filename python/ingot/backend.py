"""Ingot as an ONNX backend. It needs the onnx package: `pip install ingot-nn[backend]`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from ingot._native import Error
from ingot.session import InferenceSession


def _as_array(value: Any) -> Any:
    if value is None:
        raise Error("an input is None; optional inputs must be given")
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


class BackendRep(base.BackendRep):
    """A prepared model."""

    def __init__(self, session: InferenceSession) -> None:
        self._session = session

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes one array, a sequence in the model's order, or a mapping by name. Outputs go by position or name."""
        if not isinstance(inputs, Mapping):
            names = [tensor.name for tensor in self._session.get_inputs()]
            values = inputs if isinstance(inputs, Sequence) else [inputs]
            if len(values) != len(names):
                raise Error(f"expected {len(names)} inputs, found {len(values)}")
            inputs = dict(zip(names, values, strict=True))
        outputs = self._session.run(None, {name: _as_array(value) for name, value in inputs.items()})
        named: Any = base.namedtupledict("Outputs", [tensor.name for tensor in self._session.get_outputs()])
        return named(*outputs)  # type: ignore[no-any-return]


class Backend(base.Backend):
    """Runs models through compiled code on this machine's CPU. What it cannot run, it refuses with `ingot.Error`."""

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        """Takes `threads`, as `InferenceSession` does, and ignores the options of other backends."""
        if not cls.supports_device(device):
            raise Error(f"the backend runs on the device 'CPU', not on {device!r}")
        return BackendRep(InferenceSession(model.SerializeToString(), threads=kwargs.get("threads", 0)))

    @classmethod
    def run_node(
        cls, node: onnx.NodeProto, inputs: Any, device: str = "CPU", outputs_info: Any = None, **kwargs: Any
    ) -> tuple[Any, ...]:
        """Takes an array for each input that the node names, and `opset_version`, which defaults to the newest."""
        helper = onnx.helper
        feeds = dict(zip(filter(None, node.input), (np.asarray(_as_array(x)) for x in inputs), strict=True))
        graph = helper.make_graph(
            [node],
            node.op_type,
            [
                helper.make_tensor_value_info(k, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
                for k, x in feeds.items()
            ],
            [helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        opset = helper.make_opsetid("", kwargs.get("opset_version", onnx.defs.onnx_opset_version()))
        return cls.prepare(helper.make_model(graph, opset_imports=[opset]), device, **kwargs).run(feeds)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
