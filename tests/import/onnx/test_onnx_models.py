"""Trained models against the numeric promises. The evaluator is the oracle, and is itself held against a peer."""

import numpy as np
import onnx
import pytest
from huggingface_hub import hf_hub_download
from onnx import numpy_helper
from onnx_builder import assert_all_close, run_peer

import ingot

# What a model leaves free, or needs to have one value.
SPECIAL_FEEDS = {
    "ppocr_cls_fp32": {"x": (1, 3, 48, 192)},
    "silero_vad_fp32": {"input": (1, 576), "state": (2, 1, 128), "sr": np.array(16000)},
}


def prepared(path):
    session = ingot.InferenceSession(path)
    rng = np.random.default_rng(1)
    feeds = {}
    for tensor in session.get_inputs():
        given = SPECIAL_FEEDS.get(path.stem, {}).get(tensor.name, tensor.shape)
        feeds[tensor.name] = given if isinstance(given, np.ndarray) else rng.random(given).astype(tensor.dtype)
    return session, feeds


@pytest.mark.parametrize("name", ["dtln1", "fastestdet", "mnist", "ppocr_cls", "silero_vad", "ultraface_rfb320"])
def test_float32_model(public_models, name):
    path = public_models / f"{name}_fp32.onnx"
    session, feeds = prepared(path)
    exact = ingot.evaluate(path, feeds, float64=True)
    assert_all_close(run_peer(path, feeds), exact)
    assert_all_close(session.run(None, feeds), exact)


def test_float16_model_errs_at_most_twice_as_much_as_its_own_runtime(public_models):
    path = public_models / "squeezenet_fp16.onnx"
    model = onnx.load(path)
    session, feeds = prepared(path)
    # The evaluator would round a float16 output, so the exact answer comes from a float32 copy of the model.
    for weights in model.graph.initializer:
        weights.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weights).astype(np.float32), weights.name))
    for tensor in [*model.graph.input, *model.graph.output]:
        tensor.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    (exact,) = ingot.evaluate(model.SerializeToString(), {k: np.float32(x) for k, x in feeds.items()}, float64=True)
    ours, theirs = (np.abs(outputs[0] - exact).max() for outputs in (session.run(None, feeds), run_peer(path, feeds)))
    assert ours <= 2 * theirs


def test_each_layer_of_a_quantized_model_is_within_one_step(public_models, cli):
    cli("verify", public_models / "shufflenet_v2_qop.onnx")


@pytest.mark.slow
def test_one_sentence_encoder_serves_1_to_512_tokens():
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    session = ingot.InferenceSession(ingot.compile(path, shapes={"input_ids": "1x1..512"}))
    for length in 1, 7, 128, 512:
        tokens = np.random.default_rng(length).integers(1000, 30000, (1, length))
        mask = np.int64(np.arange(length) <= length * 0.8)[None]
        feeds = {"input_ids": tokens, "attention_mask": mask, "token_type_ids": np.zeros_like(tokens)}
        exact = ingot.evaluate(path, feeds, float64=True)
        assert_all_close(run_peer(path, feeds), exact)
        assert_all_close(session.run(None, feeds), exact)
