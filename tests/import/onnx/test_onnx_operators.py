"""What the node tests leave out, on seeded attributes, in the evaluator and against ONNX Runtime."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from onnx import helper
from onnx_builder import Builder, assert_all_close, parse, run_peer

import ingot

SEEDS = range(30)


def window(b, rank):
    sizes = b.rng.integers(1, 4, rank)
    return sizes.tolist(), {
        "strides": b.rng.integers(1, 4, rank).tolist(),
        "dilations": b.rng.integers(1, 3, rank).tolist(),
        "pads": b.rng.integers(0, np.tile(sizes, 2)).tolist(),
    }


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_windows(rank):
    for seed in SEEDS:
        b = Builder(seed=seed)
        x = b.input(b.random(2, 4, *b.rng.integers(5, 9, rank)))
        sizes, how = window(b, rank)
        groups, ceil = int(b.rng.choice([1, 2, 4])), seed % 2
        b.check(
            b.Conv(x, b.random(8, 4 // groups, *sizes), b.random(8), group=groups, **how),
            b.ConvTranspose(
                x,
                b.random(4, 3, *sizes),
                b.random(3 * groups),
                group=groups,
                output_padding=[s - 1 for s in how["strides"]],
                **how,
            ),
            b.AveragePool(x, kernel_shape=sizes, ceil_mode=ceil, count_include_pad=seed // 2 % 2, **how),
            *b.MaxPool(x, kernel_shape=sizes, ceil_mode=ceil, outputs=2, **how),
        )


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("coordinates", ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"])
def test_resize(mode, coordinates):
    b = Builder()
    x = b.input(b.random(1, 2, 4, 8))
    how = {"mode": mode, "coordinate_transformation_mode": coordinates}
    b.check(
        *[b.Resize(x, "", np.float32([1, 1, *scales]), **how) for scales in [(2, 3), (0.5, 1.25), (1, 0.75)]],
        *[b.Resize(x, "", "", [1, 2, *sizes], **how) for sizes in [(8, 16), (7, 3), (2, 19)]],
    )


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_older_opsets(mode):
    b = Builder(7)
    x = b.input(b.random(2, 3, 4, 6))
    b.check(
        b.Upsample(x, scales=[1.0, 1.0, 2.0, 1.5], mode=mode),
        b.Slice(x, starts=[1, -3], ends=[9, -1], axes=[1, 3]),
        b.Pad(x, pads=[0, 0, 1, -1, 0, 1, 0, 2], value=3.0),
        b.Clip(x, min=-0.5),
        b.Squeeze(b.Unsqueeze(x, axes=[0, 5]), axes=[5]),
        b.BatchNormalization(x, *np.abs(b.random(4, 3, 4, 6)), spatial=0),
        *b.Split(x, split=[1, 2], axis=1, outputs=2),
        *b.TopK(x, k=2, axis=2, outputs=2),
    )
    b = Builder(10)
    x = b.input(b.random(1, 2, 5, 7))
    b.check(*[b.Resize(x, np.float32([1, 1, *scales]), mode=mode) for scales in [(2, 1.5), (0.6, 0.7), (0.6, 2)]])


def test_slices_follow_python():
    b = Builder()
    data = np.arange(5)
    x = b.input(data)
    places = [-5, -2, 0, 1, 4, 7]
    cases = list(itertools.product(places, [*places, -(2**63), 2**63 - 1], [-3, -1, 1, 2, 2**62]))
    found = ingot.evaluate(b.model(*[b.Slice(x, [start], [end], [0], [step]) for start, end, step in cases]), b.feeds)
    assert_all_close(found, [data[slice(*case)] for case in cases])


@pytest.mark.parametrize(("op", "gates", "states"), [("RNN", 1, 1), ("GRU", 3, 1), ("LSTM", 4, 2)])
def test_recurrent_layers(op, gates, states):
    for steps, direction, variant in itertools.product((1, 2, 5), ("forward", "reverse", "bidirectional"), (0, 1)):
        b = Builder(seed=steps)
        sides = 2 if direction == "bidirectional" else 1
        weights = [b.random(sides, gates * 4, 3), b.random(sides, gates * 4, 4), b.random(sides, gates * 8)]
        lengths = b.input(np.int32([steps, 1, (steps + 1) // 2])) if variant else ""
        start = [b.input(b.random(sides, 3, 4)) for _ in range(states)]
        how = {
            "RNN": {"activations": ["LeakyRelu"] * sides, "activation_alpha": [0.3] * sides},
            "GRU": {"linear_before_reset": 1, "clip": 1.5},
            "LSTM": {
                "input_forget": 1,
                "activations": ["HardSigmoid", "Tanh", "Softsign"] * sides,
                "activation_alpha": [0.3] * sides,
                "activation_beta": [0.4] * sides,
            },
        }[op]
        peepholes = [b.random(sides, 12)] if op == "LSTM" else []
        b.check(
            *getattr(b, op)(
                b.input(b.random(steps, 3, 3)),
                *weights,
                lengths,
                *start,
                *peepholes,
                outputs=1 + states,
                hidden_size=4,
                direction=direction,
                **(how if variant else {}),
            )
        )


@pytest.mark.parametrize(
    "equation",
    ["bhqd,bhkd->bhqk", "ab,bc,cd->da", "...ab,...b->...a", "aab,bc", "a,b->ba", "abc->", "Ba,aC", "abc,ad->"],
)
def test_einsum(equation):
    b = Builder()
    sizes = {letter: 2 + ord(letter) % 3 for letter in equation}
    arrays = [b.random(*[sizes[letter] for letter in term]) for term in equation.split("->")[0].split(",")]
    found = ingot.evaluate(b.model(b.Einsum(*map(b.input, arrays), equation=equation)), b.feeds)
    assert_all_close(found, [np.einsum(equation, *arrays)])


@pytest.mark.parametrize(
    "name", ["float16", "bfloat16", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_small_floats_convert_exactly_at_every_code_and_tie(name):
    dtype = np.dtype(getattr(ml_dtypes, name, name))
    codes = np.arange(256**dtype.itemsize).astype(f"u{dtype.itemsize}").view(dtype)
    exact = codes.astype(np.float32)
    ties = exact[:-1] / 2 + exact[1:] / 2
    reals = np.concatenate([exact, ties, np.nextafter(ties, np.float32(0)), np.nextafter(ties, 2 * ties), exact * 1.1])
    b = Builder()
    narrowed = b.Cast(b.input(reals), to=helper.np_dtype_to_tensor_dtype(dtype), saturate=0)
    widened, stored, rounded = ingot.evaluate(
        b.model(b.Cast(b.input(codes), to=1), b.Cast(codes, to=1), narrowed), b.feeds
    )
    np.testing.assert_array_equal(widened, exact)
    np.testing.assert_array_equal(stored, exact)
    np.testing.assert_array_equal(rounded.astype(np.float32), reals.astype(dtype).astype(np.float32))


def test_sizes_that_depend_on_data_reach_their_consumers():
    for seed in range(5):
        b = Builder(seed=seed)
        x = b.input(b.random(100))
        positive = b.GatherND(x, b.Transpose(b.NonZero(b.Greater(x, np.float32(seed)))))
        few = b.Min(b.Shape(positive), [3])
        top = b.Unsqueeze(b.ArgMax(x, keepdims=0), [0])
        b.check(
            b.Mul(positive, positive),
            b.ReduceSum(positive),
            b.Slice(positive, [0], few),
            b.Slice(x, top, [-3]),
            *b.TopK(x, b.Add(top, [1]), outputs=2),
        )


def test_suppression_and_regions():
    b = Builder()
    corners = b.rng.uniform(0, 10, (2, 40, 2))
    boxes = np.concatenate([corners, corners + b.rng.uniform(1, 6, corners.shape)], -1).astype(np.float32)
    x, scores, image = b.input(boxes), b.input(b.random(2, 3, 40)), b.input(b.random(2, 3, 12, 12))
    b.check(
        *[b.NonMaxSuppression(x, scores, [most], np.float32([0.3]), np.float32([0.1])) for most in (0, 4, 2**63 - 1)],
        b.RoiAlign(image, b.input(boxes[0]), np.arange(40) % 2, output_height=2, output_width=3),
    )


CONTROL_FLOW = {
    "branch_on_data": """g (float[100] x) => (float[100] y) {
        total = ReduceSum <keepdims = 0> (x)
        zero = Constant <value_float = 0.0> ()
        positive = Greater (total, zero)
        y = If (positive) <then_branch = t () => (float[100] a) { a = Relu (x) },
                           else_branch = e () => (float[100] b) { b = Neg (x) }> }""",
    "while_loop": """g (float[100] x) => (float[100] y, float[n] peaks) <int64 most = {20}, bool go = {1}> {
        y, peaks = Loop (most, go, x) <body = b (int64 i, bool c, float[100] v) => (bool more, float[100] w, float p) {
            w = Add (v, v)
            p = ReduceMax <keepdims = 0> (w)
            limit = Constant <value_float = 100.0> ()
            more = Less (p, limit) }> }""",
    "growing_sequence": """g (float[100] x) => (float[n] y) <int64 trips = {4}, bool go = {1}, int64[1] zero = {0}> {
        empty = SequenceEmpty ()
        parts = Loop (trips, go, empty) <body = b (int64 i, bool c, seq(float[]) s) => (bool d, seq(float[]) t) {
            d = Identity (c)
            end = Unsqueeze (i, zero)
            head = Slice (x, zero, end)
            t = SequenceInsert (s, head) }>
        y = ConcatFromSequence <axis = 0> (parts) }""",
    "functions": """g (float[100] x) => (float[100] y) { a = local.Outer <slope = 0.5> (x)  y = local.Inner (a) }
        <domain: "local", opset_import: ["" : 19, "local" : 1]>
        Outer <slope> (x) => (y) { y = local.Inner <alpha: float = @slope> (x) }
        <domain: "local", opset_import: ["" : 19]>
        Inner <alpha: float = 0.25> (x) => (y) { y = LeakyRelu <alpha: float = @alpha> (x) }""",
}


@pytest.mark.parametrize("name", CONTROL_FLOW)
def test_control_flow(name):
    model = parse(CONTROL_FLOW[name])
    session = ingot.InferenceSession(model, threads=1)
    for shift in -1, 1:
        feeds = {"x": Builder().random(100) + shift}
        expected = run_peer(model, feeds)
        assert_all_close(ingot.evaluate(model, feeds), expected)
        assert_all_close(session.run(None, feeds), expected)
