"""Sizes that only a run can tell: computed ones, and ones that a model needs to be equal."""

import numpy as np
import pytest
from onnx_builder import Builder, assert_all_close, parse, run_compiled, run_peer

import ingot

RNG = np.random.default_rng(0)

# Each element is repeated as often as its duration says, which is how speech models make frames from phonemes.
FRAMES = parse("""g (float[n] x, float[n] durations) => (float[m] y)
    <int64 zero = {0}, int64 one = {1}, int64[1] first = {0}> {
    weights = Constant <value = float[1,1] {1}> ()
    second = Constant <value = int64[1] {1}> ()
    column = Unsqueeze(durations, second)
    predicted = MatMul(column, weights)
    counts = Cast <to = 7> (predicted)
    ends = CumSum(counts, zero)
    total = ReduceSum <keepdims = 0> (counts)
    frames = Range(zero, total, one)
    passed = GreaterOrEqual(frames, ends)
    steps = Cast <to = 7> (passed)
    sources = ReduceSum <keepdims = 0> (steps, first)
    y = Gather(x, sources)
}""")

# One step of attention over a cache. Nothing tells that the mask is as long as the cache and the new tokens together.
DECODER = parse("""g (float[new,4] x, float[past,4] cache, float[total] mask) => (float[new,4] y, float[total,4] kept) {
    kept = Concat <axis = 0> (cache, x)
    keys = Transpose(kept)
    scores = MatMul(x, keys)
    masked = Add(scores, mask)
    shares = Softmax(masked)
    y = MatMul(shares, kept)
}""")


def floats(*shape):
    return RNG.standard_normal(shape).astype(np.float32)


def test_a_session_raises_its_bound_on_a_computed_size():
    session = ingot.InferenceSession(FRAMES, threads=1)
    x = floats(3)
    for durations, loads in [([2, 0, 3], 1), ([0, 0, 0], 1), ([1000, 1, 23], 1), ([1000, 1, 24], 2), ([1, 1, 1], 2)]:
        (y,) = session.run(None, {"x": x, "durations": np.float32(durations)})
        np.testing.assert_array_equal(y, np.repeat(x, durations))
        assert session.networks_loaded == loads
    with pytest.raises(ingot.Error, match="passed the bound"):
        session.run(None, {"x": x, "durations": np.float32([1e12, 1, 1])})
    np.testing.assert_array_equal(session.run(None, {"x": x, "durations": np.ones(3, np.float32)})[0], x)


def test_compiling_asks_for_the_bound_and_the_network_keeps_to_it(cli, tmp_path):
    (tmp_path / "frames.onnx").write_bytes(FRAMES)
    assert "--max-size" in cli("compile", "frames.onnx", "--shape", "x=3", status=1).stderr
    cli("compile", "frames.onnx", "--shape", "x=3", "--max-size", 6)
    for network in (tmp_path / "frames.ingot", ingot.compile(FRAMES, shapes={"x": "3"}, max_size=6)):
        session = ingot.InferenceSession(network)
        assert session.run(None, {"x": [1, 2, 3], "durations": [1, 2, 3]})[0].tolist() == [1, 2, 2, 3, 3, 3]
        with pytest.raises(ingot.Error, match="passed the bound"):
            session.run(None, {"x": [1, 2, 3], "durations": [1, 2, 4]})


def test_a_decoder_loop_compiles_twice():
    session = ingot.InferenceSession(DECODER, threads=1)
    cache = floats(0, 4)
    for new in [6] + [1] * 40:
        feeds = {"x": floats(new, 4), "cache": cache, "mask": floats(len(cache) + new)}
        y, cache = session.run(None, feeds)
        assert_all_close([y, cache], run_peer(DECODER, feeds))
    assert session.networks_loaded == 2


def test_an_assumed_equality_is_checked_by_the_run():
    session = ingot.InferenceSession(DECODER, shapes={"x": "1..4x4", "cache": "0..8x4", "mask": "1..8"})
    feeds = {"x": floats(2, 4), "cache": floats(3, 4), "mask": floats(5)}
    assert_all_close(session.run(None, feeds), run_peer(DECODER, feeds))
    for length in (4, 6):
        with pytest.raises(ingot.Error, match="do not fit each other"):
            session.run(None, feeds | {"mask": floats(length)})


@pytest.mark.parametrize("second", ["n", "m"])
def test_a_session_falls_back_where_its_range_does_not_hold(second):
    """Axes may broadcast in one run and match in another, even if the exporter gave them one name."""
    model = parse(f"""g (float[n] a, float[{second}] b) => (float[k] y) {{
        twice = Concat <axis = 0> (b, b)
        y = Add(a, twice)
    }}""")
    session = ingot.InferenceSession(model, threads=1)
    for a, b in [(6, 3), (8, 4), (12, 6), (1, 5), (10, 5), (1, 5)]:
        feeds = {"a": floats(a), "b": floats(b)}
        np.testing.assert_array_equal(session.run(None, feeds)[0], feeds["a"] + np.tile(feeds["b"], 2))
    with pytest.raises(ingot.Error, match="do not broadcast"):
        session.run(None, {"a": floats(7), "b": floats(5)})


def test_images_of_any_size_through_skips_heads_and_float_arithmetic():
    b = Builder()
    x = b.input(floats(1, 2, 8, 6), [1, 2, "h", "w"])
    small = b.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2])
    skip = b.Concat(b.Resize(small, "", np.float32([1, 1, 2, 2])), x, axis=1)
    tokens = b.Concat(b.Reshape(x, [2, -1]), b.random(2, 1), axis=1)
    heads = b.Reshape(tokens, b.Concat([-1], b.Shape(tokens, start=1), axis=0))
    sizes = b.Cast(b.Floor(b.Mul(b.Cast(b.Shape(x), to=1), np.float32([1, 1, 0.75, 1.5]))), to=7)
    positions = b.Range(np.float32(0), b.Cast(b.Squeeze(b.Shape(x, start=3)), to=1), np.float32(1))
    model = b.model(skip, heads, b.Resize(x, "", "", sizes, mode="linear"), b.Add(x, positions))
    session = ingot.InferenceSession(model, shapes={x: "1x2x2..12x2..12"}, threads=1)
    for shape in [(8, 6), (2, 12)]:
        feeds = {x: floats(1, 2, *shape)}
        assert_all_close(session.run(None, feeds), run_peer(model, feeds))


def test_wide_images_are_resized_by_any_scale_and_sampled():
    b = Builder()
    x = b.input(floats(1, 9, 5, 7), [1, 9, "h", "w"])
    scales = [np.float32([1, 1, *pair]) for pair in [(0.5, 2.25), (0.7, 1.3)]]
    model = b.model(*[b.Resize(x, "", each, mode="linear") for each in scales], b.GridSample(x, floats(1, 3, 4, 2)))
    session = ingot.InferenceSession(model, shapes={x: "1x9x2..10x2..10"}, threads=1)
    for shape in [(5, 7), (10, 10)]:
        feeds = {x: floats(1, 9, *shape)}
        assert_all_close(session.run(None, feeds), run_peer(model, feeds))


def test_a_branch_may_define_sizes():
    model = parse("""g (float[100] x) => (float[n] y) <float zero = {0}, int64 none = {0}, float[1] blank = {7}> {
        positive = Greater(x, zero)
        kept = Compress(x, positive)
        count = Size(kept)
        empty = Equal(count, none)
        y = If(empty) <
            then_branch = a () => (float[1] filler) { filler = Identity(blank) },
            else_branch = b () => (float[m] large) {
                mean = ReduceMean(kept)
                above = Greater(kept, mean)
                large = Compress(kept, above)
            }>
    }""")
    for x in (floats(100), -np.abs(floats(100))):
        assert_all_close(run_compiled(model, {"x": x}), run_peer(model, {"x": x}))


def test_a_loop_appends_rows_made_with_sizes_of_its_own():
    """As Mask R-CNN pastes each mask into an image."""
    model = parse("""g (float[100] x, float[2,1] head) => (float[2,n] y)
        <float zero = {0}, int64[1] first = {0}, int64[1] two = {2}, int64[2] column = {2, 1}, bool yes = {1}> {
        positive = Greater(x, zero)
        kept = Compress(x, positive)
        count = Size(kept)
        y = Loop(count, yes, head) <body = trip (int64 i, bool going, float[2,m] all) => (bool on, float[2,k] more) {
            on = Identity(going)
            level = Gather(kept, i)
            above = Greater(x, level)
            larger = Compress(x, above)
            padded = Concat <axis = 0> (larger, x)
            pair = Slice(padded, first, two)
            rows = Reshape(pair, column)
            more = Concat <axis = 1> (all, rows)
        }>
    }""")
    session = ingot.InferenceSession(model)
    for x in (floats(100), -np.abs(floats(100))):
        feeds = {"x": x, "head": floats(2, 1)}
        assert_all_close(session.run(None, feeds), run_peer(model, feeds))
        assert_all_close(ingot.evaluate(model, feeds), run_peer(model, feeds))


def test_a_loop_whose_sizes_follow_its_trips_needs_no_bound():
    model = parse("""g (float[100] x) => (float[3] y) <int64 zero = {0}, int64 one = {1}, int64 three = {3}> {
        y = Loop(three, "") <body = trip (int64 i, bool going) => (bool on, float total) {
            on = Identity(going)
            places = Range(zero, i, one)
            taken = Gather(x, places)
            total = ReduceSum <keepdims = 0> (taken)
        }>
    }""")
    (y,) = run_compiled(ingot.compile(model), {"x": np.arange(1, 101, dtype=np.float32)})
    assert y.tolist() == [0, 1, 3]


def test_same_padding_with_strides_follows_the_size():
    b = Builder()
    x = b.input(floats(1, 2, 5, 7), [1, 2, "h", "w"])
    outputs = []
    for mode in ("SAME_UPPER", "SAME_LOWER"):
        window = {"kernel_shape": [3, 4], "strides": [2, 3], "auto_pad": mode}
        outputs += [b.Conv(x, floats(3, 2, 3, 4), **window), *b.MaxPool(x, outputs=2, **window)]
        outputs += [b.AveragePool(x, count_include_pad=counted, **window) for counted in (0, 1)]
    model = b.model(*outputs)
    session = ingot.InferenceSession(model, shapes={x: "1x2x1..9x1..9"}, threads=1)
    for shape in [(5, 7), (6, 8), (9, 9), (1, 2)]:
        feeds = {x: floats(1, 2, *shape)}
        assert_all_close(session.run(None, feeds), run_peer(model, feeds))


@pytest.mark.parametrize("shapes", [None, {"x": "1..8x3"}])
def test_squeeze_without_axes_removes_a_dynamic_size_of_1(shapes):
    model = parse("g (float[n,3] x) => (float[] y) { squeezed = Squeeze(x) y = Softmax <axis = 0> (squeezed) }")
    session = ingot.InferenceSession(model, shapes=shapes, threads=1)
    for row_count in 2, 3, 8, 1, 5, 1:
        feeds = {"x": floats(row_count, 3)}
        assert_all_close(session.run(None, feeds), run_peer(model, feeds))


def test_a_fixed_rank_that_squeeze_would_change_fails_the_run():
    ranged = ingot.compile(parse("g (float[n,3] x) => (float[] y) { y = Squeeze(x) }"), shapes={"x": "1..8x3"})
    computed = parse("g (float[100] x) => (int64[] y) { indices = NonZero(x) y = Squeeze(indices) }")
    for model, create_input in (
        (ranged, lambda size: floats(size, 3)),
        (computed, lambda size: np.float32(np.arange(100) < size)),
    ):
        session = ingot.InferenceSession(model, threads=1)
        assert len(session.run(None, {"x": create_input(2)})[0]) == 2
        with pytest.raises(ingot.Error, match="y, size check"):
            session.run(None, {"x": create_input(1)})


@pytest.mark.parametrize("second_shape", ["1..4x3", "4x3"])
def test_a_size_of_1_within_a_range_broadcasts(second_shape):
    model = parse("g (float[n,3] a, float[m,3] b) => (float[] y) { y = Sub(a, b) }")
    session = ingot.InferenceSession(model, shapes={"a": "1..4x3", "b": second_shape}, threads=1)
    for row_count in 4, 1, 4, 1:
        feeds = {"a": floats(row_count, 3), "b": floats(4, 3)}
        np.testing.assert_array_equal(session.run(None, feeds)[0], feeds["a"] - feeds["b"])
    assert session.networks_loaded == 2
