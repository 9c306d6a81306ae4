"""Recurrent layers, variables, control flow and detection."""

import numpy as np
import pytest
from flatbuffers import flexbuffers
from tflite_builder import RELU, TANH, Builder, run_litert, run_litert_optimized, run_micro, schema

UNITS = 6


def state(b, shape, dtype, scale=None, zero=0):
    return b.tensor(shape, dtype, scale, zero, variable=True)


def lstm_operands(b, x, hidden, cell, weight_type):
    inputs = [b.weights((UNITS, x.shape[-1]), weight_type) for _ in range(4)]
    recurrent = [b.weights((UNITS, hidden.shape[1]), weight_type) for _ in range(4)]
    biases = [b.bias(UNITS, x, weights) for weights in inputs]
    return [x, *inputs, *recurrent, None, None, None, *biases, None, None, hidden, cell, None, None, None, None]


@pytest.mark.parametrize("dtype", [np.int8, np.int16])
def test_integer_lstm(dtype):
    b = Builder()
    x = b.input(b.ranged((3, 3, 5), dtype, 2))
    for time_major, cell_scale, clip in [(False, 2.0**-11, 0), (True, 2.0**-14, 1.1)]:
        result = b.ranged((3, 3, UNITS), dtype, 1)
        hidden = state(b, (3, UNITS), dtype, result.scale, result.zero)
        operands = lstm_operands(b, x, hidden, state(b, (3, UNITS), np.int16, cell_scale), np.int8)
        options = dict(fusedActivationFunction=TANH, timeMajor=time_major, cellClip=clip)
        b.op("UNIDIRECTIONAL_SEQUENCE_LSTM", operands, result, "UnidirectionalSequenceLSTM", **options)
    b.check(run_micro, runs=3)


def test_integer_lstm_with_peepholes_projection_and_normalisation():
    b = Builder()
    x = b.input(b.ranged((2, 5, 7), np.int8, 2))
    step = b.input(b.like(x, (2, 7)))
    for features, cell_scale in [
        ("coupled peepholes", 2.0**-11),
        ("projection", 2.0**-9),
        ("norms projection", 2.0**-12),
        ("", 2.0**-15),
    ]:
        size = 4 if "projection" in features else UNITS
        result = b.ranged((2, 5, size) if features else (2, size), np.int8, 1)
        hidden = state(b, (2, size), np.int8, result.scale, result.zero)
        inner = b.ranged((0,), np.int8, 0.3) if "projection" in features else b.like(result, (0,))
        operands = lstm_operands(
            b, x if features else step, hidden, state(b, (2, UNITS), np.int16, cell_scale), np.int8
        )
        if "peepholes" in features:
            operands[9:12] = [b.weights((UNITS,), np.int16) for _ in range(3)]
        if "coupled" in features:
            operands[1] = operands[5] = operands[9] = operands[12] = None
        if "projection" in features:
            operands[16] = b.weights((size, UNITS), np.int8)
            operands[17] = b.bias(size, inner, operands[16])
        if "norms" in features:
            operands[20:24] = [b.weights((UNITS,), np.int16) for _ in range(4)]
        kind = ("UNIDIRECTIONAL_SEQUENCE_LSTM", "UnidirectionalSequenceLSTM") if features else ("LSTM", "LSTM")
        b.op(kind[0], operands, result, kind[1], fusedActivationFunction=TANH, cellClip=1.5, projClip=0.8)
        b.graph.operators[-1].intermediates = [b.ranged((0,), np.int16, 9).index for _ in range(4)] + [inner.index]
    b.check(run_litert, runs=4)


def test_float_recurrences():
    b = Builder()
    x = b.input(b.tensor((2, 4, 5), np.float32))
    step = b.input(b.like(x, (2, 5)))

    def weights(*shape):
        return b.weights(shape, np.float32)

    def memory(size):
        return state(b, (2, size), np.float32)

    plain = lstm_operands(b, step, memory(UNITS), memory(UNITS), np.float32)
    b.op("LSTM", plain, b.like(x, (2, UNITS)), "LSTM", fusedActivationFunction=TANH)

    # No input gate; peepholes, a projection and layer normalisation.
    full = lstm_operands(b, x, memory(3), memory(UNITS), np.float32)
    full[1] = full[5] = full[12] = None
    for index in (10, 11, 21, 22, 23):
        full[index] = weights(UNITS)
    full[16:18] = weights(3, UNITS), weights(3)
    options = dict(fusedActivationFunction=TANH, cellClip=0.9, projClip=0.7)
    b.op("UNIDIRECTIONAL_SEQUENCE_LSTM", full, b.like(x, (2, 4, 3)), "UnidirectionalSequenceLSTM", **options)

    cell = [weights(UNITS, 5), weights(UNITS, UNITS), weights(UNITS)]
    b.op("RNN", [step, *cell, memory(UNITS)], b.like(x, (2, UNITS)), "RNN", fusedActivationFunction=RELU)
    result = b.like(x, (2, 4, UNITS))
    b.op("UNIDIRECTIONAL_SEQUENCE_RNN", [x, *cell, memory(UNITS)], result, "SequenceRNN", fusedActivationFunction=TANH)
    b.op("SVDF", [step, weights(6, 5), weights(6, 4), weights(3), memory(24)], b.like(x, (2, 3)), "SVDF", rank=2)
    b.check(run_litert, runs=3)


def test_integer_svdf():
    b = Builder()
    x = b.input(b.ranged((2, 5), np.int8))
    memory = state(b, (2, 24), np.int16, 2.0**-9)
    in_time = b.weights((6, 4), np.int16)
    operands = [x, b.weights((6, 5), np.int8), in_time, b.bias(3, memory, in_time, np.int32), memory]
    b.op("SVDF", operands, b.ranged((2, 3), np.int8, 20), "SVDF", rank=2, fusedActivationFunction=RELU)
    b.check(run_micro, runs=5)


def test_variables_start_from_call_once_and_persist():
    def handle(builder):
        resource = builder.tensor((), np.int32)
        builder.graph.tensors[resource.index].type = schema.TensorType.RESOURCE
        return builder.op("VAR_HANDLE", [], resource, "VarHandle", is_output=False, container="", sharedName="total")

    b = Builder()
    start = Builder(b)
    start.op("ASSIGN_VARIABLE", [handle(start), start.constant([1.5, -2, 0], np.float32)], [])
    x = b.input(b.tensor((3,), np.float32))
    b.op("CALL_ONCE", [], [], "CallOnce", initSubgraphIndex=start.index)
    total = handle(b)
    old = b.op("READ_VARIABLE", [total], b.like(x))
    b.op("ASSIGN_VARIABLE", [total, b.op("ADD", [old, x], b.like(x), "Add")], [])
    b.check(run_litert, runs=3)


def test_if_and_while():
    b = Builder()
    x = b.input(b.tensor((4,), np.float32))
    branches = [Builder(b), Builder(b)]
    for branch, name in zip(branches, ("NEG", "SQUARE"), strict=True):
        branch.op(name, [branch.input(branch.like(x))], branch.like(x))
    for answer in (True, False):
        condition = b.input(b.tensor((1,), np.bool_), [answer])
        b.op("IF", [condition, x], b.like(x), "If", thenSubgraphIndex=1, elseSubgraphIndex=2)

    count = b.input(b.tensor((), np.int32), 2)
    test, body = Builder(b), Builder(b)
    test.op("LESS", [test.input(test.like(count)), 5], test.tensor((), np.bool_))
    test.input(test.like(x))
    body.op("ADD", [body.input(body.like(count)), 1], body.like(count), "Add")
    body.op("SIN", [body.input(body.like(x))], body.like(x))
    b.op("WHILE", [count, x], [b.like(count), b.like(x)], "While", condSubgraphIndex=3, bodySubgraphIndex=4)
    b.check(run_litert, runs=1)


def test_a_loop_collects_its_steps_as_keras_does():
    b = Builder()
    test, body = Builder(b), Builder(b)
    count, rows = b.tensor((), np.int32), b.input(b.tensor((5, 1, 3), np.float32))
    test.op("LESS", [test.input(test.like(count)), 5], test.tensor((), np.bool_))
    test.input(test.like(rows))

    def inner(name, inputs, like, shape, table=None):
        return body.op(name, inputs, body.like(like, shape), table, is_output=False)

    def joined(first, rest):
        return inner("CONCATENATION", [inner("RESHAPE", [first, [1]], count, (1,)), rest], count, (3,), "Concatenation")

    trip, items = body.input(body.like(count)), body.input(body.like(rows))
    following = body.op("ADD", [trip, 1], body.like(count), "Add")
    row = inner("SUM", [items, [0]], rows, (1, 3), "Reducer")
    head = inner("SLICE", [items, [0, 0, 0], joined(trip, [-1, -1])], rows, (1, 1, 1))
    tail = inner("SLICE", [items, joined(following, [0, 0]), [-1, -1, -1]], rows, (1, 1, 3))
    for part in (head, tail):
        body.graph.tensors[part.index].shapeSignature = [-1, -1, -1]
    parts = [head, inner("RESHAPE", [row, [1, 1, 3]], rows, (1, 1, 3)), tail]
    body.op("CONCATENATION", parts, body.like(rows), "Concatenation")
    b.op("WHILE", [0, rows], [count, b.like(rows)], "While", condSubgraphIndex=1, bodySubgraphIndex=2)
    b.check(run_litert)


@pytest.mark.parametrize(("dtype", "class_by_class"), [(np.float32, False), (np.float32, True), (np.uint8, False)])
def test_detection_post_process(dtype, class_by_class):
    b = Builder()
    encodings, scores = b.input(b.ranged((1, 60, 4), dtype)), b.input(b.ranged((1, 60, 4), dtype))
    anchors = b.rng.uniform(0.2, 0.8, (60, 4))
    anchors = b.constant(anchors * 255, dtype, scale=1 / 255) if dtype == np.uint8 else b.constant(anchors, dtype)
    options = dict(max_detections=6, max_classes_per_detection=1, detections_per_class=3, num_classes=3)
    options |= dict(use_regular_nms=class_by_class, nms_score_threshold=0.1, nms_iou_threshold=0.3)
    options |= dict(y_scale=10.0, x_scale=9.0, h_scale=5.0, w_scale=6.0)
    results = [b.tensor(shape, np.float32) for shape in [(1, 6, 4), (1, 6), (1, 6), (1,)]]
    b.op("TFLite_Detection_PostProcess", [encodings, scores, anchors], results, custom=flexbuffers.Dumps(options))
    b.check(run_litert_optimized)


def test_non_max_suppression():
    b = Builder()
    corners = b.rng.uniform(0, 0.4, (20, 4)) + np.array([0, 0, 0.4, 0.4])
    boxes, scores = b.input(b.tensor((20, 4), np.float32), corners), b.input(b.tensor((20,), np.float32))
    operands = [boxes, scores, 12, *(b.constant(x, np.float32) for x in (0.4, -0.5, 0))]
    b.op("NON_MAX_SUPPRESSION_V4", operands[:5], [b.tensor((12,), np.int32), b.tensor((), np.int32)])
    for settings in [operands[3:], [b.constant(x, np.float32) for x in (0.7, 0.1, 0.5)]]:
        results = [b.tensor((12,), np.int32), b.like(scores, (12,)), b.tensor((), np.int32)]
        b.op("NON_MAX_SUPPRESSION_V5", operands[:3] + settings, results)
    b.check(run_litert)


# LiteRT's batch-major RNN ignores a separate input for the backward direction, so that case is time-major.
@pytest.mark.parametrize(("time_major", "auxiliary"), [(False, None), (False, "weighted"), (True, "backward")])
def test_bidirectional_layers(time_major, auxiliary):
    b = Builder()
    x = b.input(b.tensor((3, 3, 5), np.float32))
    other = b.input(b.like(x)) if auxiliary else None

    def add_weights(*shape):
        return b.weights(shape, np.float32)

    def add_auxiliary_weights(count):
        return [add_weights(UNITS, 5) if auxiliary == "weighted" else None for _ in range(count)]

    def add_results():
        return [b.like(x, (3, 3, 2 * UNITS))] if time_major else [b.like(x, (3, 3, UNITS)) for _ in range(2)]

    states = [state(b, (3, UNITS), np.float32) for _ in range(6)]
    options = dict(fusedActivationFunction=TANH, timeMajor=time_major, mergeOutputs=time_major)
    forward, backward = (lstm_operands(b, x, states[0], states[1], np.float32)[1:18] for _ in range(2))
    operands = [x, *forward, *backward, *states[:4], other, *add_auxiliary_weights(8)]
    b.op("BIDIRECTIONAL_SEQUENCE_LSTM", operands, add_results(), "BidirectionalSequenceLSTM", cellClip=0.9, **options)
    forward, backward = ([add_weights(UNITS, 5), add_weights(UNITS, UNITS), add_weights(UNITS), s] for s in states[4:])
    operands = [x, *forward, *backward, other, *add_auxiliary_weights(2)]
    b.op("BIDIRECTIONAL_SEQUENCE_RNN", operands, add_results(), "BidirectionalSequenceRNN", **options)
    b.check(run_litert)


def test_lstm_with_diagonal_recurrent_weights():
    b = Builder()
    x = b.input(b.tensor((2, 3, 5), np.float32))
    operands = lstm_operands(b, x, *(state(b, (2, UNITS), np.float32) for _ in range(2)), np.float32)
    operands[5:9] = [b.weights((UNITS,), np.float32) for _ in range(4)]
    options = dict(fusedActivationFunction=TANH, diagonalRecurrentTensors=True)
    b.op("UNIDIRECTIONAL_SEQUENCE_LSTM", operands, b.like(x, (2, 3, UNITS)), "UnidirectionalSequenceLSTM", **options)
    b.check(run_litert)
