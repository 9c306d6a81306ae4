"""Nothing in a branch that is not taken, or in a loop of no trips, fails a run or changes state."""

import numpy as np
import pytest
from onnx_builder import assert_all_close, parse, run_peer

import ingot

# The condition has too many elements to be compiled in as a value.
TAKEN, UNTAKEN = np.ones(100, np.float32), -np.ones(100, np.float32)


def create_model(inputs, then_nodes, else_nodes):
    return parse(f"""g (float[100] x, {inputs}) => (float[] y)
        <float zero = {{0}}, int64 first = {{0}}, int64 one = {{1}}> {{
        total = ReduceSum <keepdims = 0> (x)
        condition = Greater(total, zero)
        y = If(condition) <then_branch = t () => (float[] a) {{ {then_nodes} }},
                           else_branch = e () => (float[] b) {{ {else_nodes} }}> }}""")


def check_branches(model, invalid_feeds, valid_feeds, message, **options):
    """The compiled network has the ranges in `options`, whereas the evaluator has each feed's exact shapes."""
    session = ingot.InferenceSession(ingot.compile(model, **options), threads=1)
    for feeds in invalid_feeds | {"x": UNTAKEN}, valid_feeds | {"x": TAKEN}:
        expected = run_peer(model, feeds)
        assert_all_close(session.run(None, feeds), expected)
        assert_all_close(ingot.evaluate(model, feeds), expected)
    with pytest.raises(ingot.Error, match=message):
        session.run(None, invalid_feeds | {"x": TAKEN})


SELECT_POSITIVE = "rows = Gather(data, index) positive = Greater(rows, zero) {} = Compress(rows, positive)"
NESTED = f"""a = If(condition) <then_branch = u () => (float[] c) {{ {SELECT_POSITIVE.format("c")} }},
                                else_branch = v () => (float[] d) {{ d = Neg(data) }}>"""


@pytest.mark.parametrize("then_nodes", [SELECT_POSITIVE.format("a"), NESTED], ids=["flat", "nested"])
def test_an_index_out_of_range_beside_a_size_that_depends_on_data(then_nodes):
    model = create_model(
        "float[4] data, int64[3] index", then_nodes, "kept = Less(data, zero) b = Compress(data, kept)"
    )
    data = {"data": np.float32([-1, 2, 3, -4])}
    check_branches(model, data | {"index": np.int64([0, 9, 1])}, data | {"index": np.int64([2, 0, 1])}, "index")


def test_a_size_above_its_bound():
    then_nodes = """sum = ReduceSum <keepdims = 0> (counts) range = Range(first, sum, one) a = Cast <to = 1> (range)"""
    model = create_model("int64[100] counts", then_nodes, "b = Neg(x)")
    check_branches(model, {"counts": np.full(100, 9)}, {"counts": np.int64(np.arange(100) < 5)}, "bound", max_size=8)


def test_sizes_that_only_the_branch_needs_to_be_equal():
    model = create_model("float[n] u, float[m] v", "a = Add(u, v)", "b = Concat <axis = 0> (u, v)")
    u = {"u": np.float32([1, 2, 3])}
    check_branches(
        model, u | {"v": np.float32([4, 5])}, u | {"v": np.float32([4, 5, 6])}, "fit", shapes={"u": "2..8", "v": "2..8"}
    )


def test_a_loop_of_no_trips():
    model = parse("""g (float[100] x, float[n] u, float[m] v, int64[100] indices) => (float[n] y) <float zero = {0}> {
        total = ReduceSum <keepdims = 0> (x)
        condition = Greater(total, zero)
        trips = Constant <value_int = 3> ()
        y = Loop(trips, condition, u) <body = b (int64 i, bool going, float[n] last) => (bool more, float[n] next) {
            more = Identity(going)
            index = Gather(indices, i)
            element = Gather(x, index)
            scaled = Mul(v, element)
            next = Add(last, scaled) }> }""")
    invalid_feeds = {"u": np.float32([1, 2, 3]), "v": np.float32([4, 5]), "indices": np.full(100, 999)}
    valid_feeds = invalid_feeds | {"v": np.float32([4, 5, 6]), "indices": np.arange(100)}
    check_branches(model, invalid_feeds, valid_feeds, "fit|index", shapes={"u": "2..8", "v": "2..8"})


def test_a_branch_that_cannot_run_with_these_shapes_fails_only_when_taken():
    session = ingot.InferenceSession(create_model("float[3] u, float[2] v", "a = Add(u, v)", "b = Neg(v)"))
    feeds = {"u": np.float32([1, 2, 3]), "v": np.float32([4, 5])}
    assert session.run(None, feeds | {"x": UNTAKEN})[0].tolist() == [-4, -5]
    with pytest.raises(ingot.Error, match="do not fit"):
        session.run(None, feeds | {"x": TAKEN})


def test_other_errors_in_a_branch_reject_the_model():
    with pytest.raises(ingot.Error, match="unknown attribute 'limit'"):
        ingot.compile(create_model("float[2] v", "a = Relu <limit = 6.0> (v)", "b = Neg(v)"))


def test_random_state_advances_only_when_its_branch_is_taken():
    model = create_model("float[4] data", "a = RandomUniformLike <seed = 3.0> (data)", "b = Identity(data)")

    def draw_numbers(conditions):
        session = ingot.InferenceSession(model, threads=1)
        outputs = [session.run(None, {"x": x, "data": np.zeros(4, np.float32)})[0] for x in conditions]
        return [output.tolist() for output, x in zip(outputs, conditions, strict=True) if x is TAKEN]

    expected = draw_numbers([TAKEN, TAKEN])
    assert expected[0] != expected[1]
    assert draw_numbers([UNTAKEN, TAKEN, UNTAKEN, UNTAKEN, TAKEN]) == expected
