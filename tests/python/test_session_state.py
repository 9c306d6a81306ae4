"""Recurrent and random state belongs to the session, and only a successful run changes it."""

import copy
import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from tflite_builder import Builder, schema
from tiny_models import parsed

import ingot

# Two random states, and a Gather that faults if `index` is out of range.
DRAW_AND_GATHER = parsed("""g (float[n] x, int64[1] index) => (float[n] first, float[n] second, float[1] element) {
    first = RandomUniformLike(x) second = RandomUniformLike(x) element = Gather(first, index) }""")


def build_summing_rnn(batch_size=1, is_length_free=True):
    """Returns a model whose output is the sum of all inputs so far."""
    builder = Builder()
    x = builder.input(builder.tensor((batch_size, 1, 1), np.float32))
    weights = [builder.constant(np.float32(values)) for values in ([[1]], [[1]], [0])]
    total = builder.tensor((batch_size, 1), np.float32, variable=True)
    builder.op("UNIDIRECTIONAL_SEQUENCE_RNN", [x, *weights, total], builder.like(x), "SequenceRNN")
    if is_length_free:
        builder.graph.tensors[x.index].shapeSignature = [batch_size, -1, 1]
    return builder.bytes()


def add_ones(session, length):
    return session.run(None, {"t0": np.ones((1, length, 1), np.float32)})[0].ravel()[-1]


def draw_numbers(session, length, index=0):
    first, second, _ = session.run(None, {"x": np.zeros(length, np.float32), "index": np.int64([index])})
    return first[0], second[0]


@pytest.fixture(scope="module")
def expected_draws():
    session = ingot.InferenceSession(DRAW_AND_GATHER, threads=1)
    draws = [draw_numbers(session, 4) for _ in range(8)]
    assert len(set(draws)) == 8
    return draws


@pytest.mark.parametrize("device", ["cpu", "qemu:cortex-m4"])
def test_recurrent_state_follows_exact_cached_and_ranged_networks(device):
    session = ingot.InferenceSession(build_summing_rnn(), device=device)
    lengths = [4, 4, 2, 4, 7, 5, 2, 6]
    assert [add_ones(session, length) for length in lengths] == list(itertools.accumulate(lengths))
    assert session.networks_loaded > 3
    session.reset_state()
    assert [add_ones(session, length) for length in (2, 4)] == [2, 6]


def test_threads_with_different_shapes_lose_no_update():
    session = ingot.InferenceSession(build_summing_rnn(), threads=1)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda length: add_ones(session, length), [2, 4, 7] * 100))
    assert add_ones(session, 2) == 1302


def test_random_state_follows_shape_changes(expected_draws):
    session = ingot.InferenceSession(DRAW_AND_GATHER, threads=1)
    assert [draw_numbers(session, length) for length in (4, 6, 9, 4, 12, 6, 11, 4)] == expected_draws


@pytest.mark.parametrize(
    ("device", "length"), [("cpu", 4), ("cpu", 1 << 18), ("qemu:hexagon", 4), ("qemu:cortex-m4", 4)]
)
def test_an_index_fault_leaves_the_state_unchanged(expected_draws, device, length):
    session = ingot.InferenceSession(DRAW_AND_GATHER, device=device, threads=2 if device == "cpu" else 1)
    for expected in expected_draws[:3]:
        with pytest.raises(ingot.Error, match="out of range"):
            draw_numbers(session, length, index=length)
        assert draw_numbers(session, length) == expected


def test_a_retry_with_a_larger_max_size_advances_the_state_once():
    model = parsed("""g (float[4] x, float[2] counts) => (float[4] draw, float[m] steps)
        <float zero = {0}, float one = {1}> {
        draw = RandomUniformLike(x) limit = ReduceSum <keepdims = 0> (counts) steps = Range(zero, limit, one) }""")

    def collect_draws(counts):
        session = ingot.InferenceSession(model, threads=1)
        feeds = [{"x": np.zeros(4, np.float32), "counts": np.float32([count, 0])} for count in counts]
        return [session.run(None, feed)[0].tolist() for feed in feeds], session.networks_loaded

    expected, actual = collect_draws([5, 5, 5]), collect_draws([5, 3000, 5])
    assert (expected[1], actual[1]) == (1, 2)
    assert actual[0] == expected[0]


@pytest.mark.parametrize("threads", [1, 2])
def test_a_missed_deadline_leaves_the_state_unchanged(threads):
    """The deadline grows in small steps, so that it expires in each part of the run, the state's update included."""
    batch_size = 1 << 21
    model = build_summing_rnn(batch_size, is_length_free=False)
    network = ingot.Executor(ingot.Device("cpu", threads=threads)).load(model)
    ones = np.ones((batch_size, 1, 1), np.float32)
    for milliseconds in itertools.count(1):
        try:
            (total,) = network.run([ones], deadline=milliseconds / 1000)
            break
        except ingot.Error as error:
            assert "deadline" in str(error)
    np.testing.assert_array_equal(total, ones)


@pytest.mark.parametrize("is_compiled", [False, True])
def test_a_pickle_and_a_copy_start_from_the_initial_state(is_compiled):
    model = build_summing_rnn()
    session = ingot.InferenceSession(ingot.compile(model, shapes={"t0": "1x1..8x1"}) if is_compiled else model)
    add_ones(session, 4)
    for duplicate in (pickle.loads(pickle.dumps(session)), copy.deepcopy(copy.deepcopy(session))):
        assert add_ones(duplicate, 2) == 2
    assert add_ones(session, 4) == 8


def test_state_of_another_shape_is_rejected_until_it_is_reset():
    builder = Builder()
    x = builder.input(builder.tensor((1, 3, 1), np.float32))
    handle = builder.tensor((), np.int32)
    builder.graph.tensors[handle.index].type = schema.TensorType.RESOURCE
    builder.op("VAR_HANDLE", [], handle, "VarHandle", is_output=False, container="", sharedName="latest")
    builder.op("ASSIGN_VARIABLE", [handle, x], [])
    builder.op("READ_VARIABLE", [handle], builder.like(x))
    session = ingot.InferenceSession(builder.bytes(), threads=1)
    add_ones(session, 3)
    with pytest.raises(ingot.Error, match=r"is float32 1x3x1, but these inputs need float32 1x2x1.*reset_state"):
        add_ones(session, 2)
    session.reset_state()
    assert add_ones(session, 2) == 1
