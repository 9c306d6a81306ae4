"""Trained models from the folder that INGOT_TEST_MODELS names."""

import os
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from tflite_builder import assert_same_results, random_array, run_litert, run_micro, schema, serialized

FOLDER = os.environ.get("INGOT_TEST_MODELS")
STREAMING_MODELS = ["audio/dtln_int8.tflite", "audio/wake_word_int8.tflite"]
MODELS = sorted(Path(FOLDER).glob("*.tflite")) if FOLDER else []


def run_with_float_weights(model, runs):
    """LiteRT quantises the activations of hybrid layers; with the weights expanded it gives what the model means."""
    parsed = schema.ModelT.InitFromPackedBuf(model, 0)
    for tensor in parsed.subgraphs[0].tensors:
        buffer = parsed.buffers[tensor.buffer]
        if tensor.type == schema.TensorType.INT8 and buffer.data is not None:
            shape = np.ones_like(tensor.shape)
            shape[tensor.quantization.quantizedDimension] = -1
            weights = buffer.data.view(np.int8).reshape(tensor.shape) * tensor.quantization.scale.reshape(shape)
            buffer.data, tensor.type, tensor.quantization = (
                weights.ravel().view(np.uint8),
                schema.TensorType.FLOAT32,
                None,
            )
    return run_litert(serialized(parsed), runs)


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_model(path):
    model = path.read_bytes()
    inputs = Interpreter(model_content=model).get_input_details()
    rng = np.random.default_rng(1)
    runs = [{x["name"]: random_array(rng, x["shape"], x["dtype"]) for x in inputs} for _ in range(2)]
    oracles = {np.float32: run_with_float_weights, np.uint8: run_litert}
    assert_same_results(model, runs, oracles.get(inputs[0]["dtype"], run_micro))


@pytest.mark.parametrize("name", STREAMING_MODELS)
def test_streaming_model(public_models, name):
    """The state tensors are outputs too, because on noise the wake word's probability alone is almost constant."""
    parsed = schema.ModelT.InitFromPackedBuf((public_models / name).read_bytes(), 0)
    main = parsed.subgraphs[0]
    for operator in main.operators:
        if parsed.operatorCodes[operator.opcodeIndex].builtinCode == schema.BuiltinOperator.ASSIGN_VARIABLE:
            main.outputs = [*main.outputs, operator.inputs[1]]
    tensor = main.tensors[main.inputs[0]]
    rng = np.random.default_rng(1)
    runs = [{tensor.name.decode(): random_array(rng, tensor.shape, np.int8)} for _ in range(80)]
    assert_same_results(serialized(parsed), runs, run_micro)
