"""A pytest plugin that saves the models of the importers' tests as seeds, in INGOT_SEEDS, instead of running them."""

import copy
import hashlib
import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from ai_edge_litert import schema_py_generated as schema

import ingot

MAX_SEED_BYTES = 6000
MAX_CONSTANT_ELEMENTS = 8


def save(target, seed):
    if len(seed) <= MAX_SEED_BYTES:
        (Path(os.environ["INGOT_SEEDS"]) / target / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


def with_small_inputs_constant(model, feeds):
    """Shapes, axes and scales are then in the file, where the fuzzer can change them."""
    proto = onnx.load_from_string(model)
    for name, array in list(feeds.items())[1:]:
        if isinstance(array, np.ndarray | np.generic) and array.size <= MAX_CONSTANT_ELEMENTS:
            proto.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
    return proto.SerializeToString()


def single_operators(model):
    """A TFLite model for each operator of the main subgraph, with only the tensors that it uses."""
    from tflite_builder import serialized

    whole = schema.ModelT.InitFromPackedBuf(model)
    main = whole.subgraphs[0]
    for op in copy.deepcopy(main.operators or []):
        used = sorted({*op.inputs, *op.outputs} - {-1})
        tensors = [copy.copy(main.tensors[index]) for index in used]
        op.inputs, op.outputs = ([used.index(i) if i >= 0 else i for i in ids] for ids in (op.inputs, op.outputs))
        free = {i for i in op.inputs if i >= 0 and not tensors[i].buffer and not tensors[i].isVariable}
        buffers = [schema.BufferT()]
        for tensor in filter(lambda tensor: tensor.buffer, tensors):
            buffers.append(whole.buffers[tensor.buffer])
            tensor.buffer = len(buffers) - 1
        code, op.opcodeIndex = whole.operatorCodes[op.opcodeIndex], 0
        graph = schema.SubGraphT(tensors=tensors, inputs=sorted(free), outputs=op.outputs, operators=[op])
        yield serialized(schema.ModelT(version=3, operatorCodes=[code], subgraphs=[graph], buffers=buffers))


def harvest(model, feeds=None, **_):
    if isinstance(model, bytes) and model[4:8] == b"TFL3":
        for seed in model, *single_operators(model):
            save("tflite", seed)
    elif isinstance(model, bytes):
        save("onnx", with_small_inputs_constant(model, feeds or {}))
    raise ingot.Error("the model has been saved, and is not run")


@pytest.fixture(autouse=True)
def instead_of_running(monkeypatch):
    for entry in "InferenceSession", "compile", "evaluate":
        monkeypatch.setattr(ingot, entry, harvest)
