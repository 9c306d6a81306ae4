"""Resource variables, and their use in branches and loops."""

import numpy as np
import pytest
from tflite_builder import Builder, run_litert, schema

import ingot


def add_resource(b):
    resource = b.tensor((), np.int32)
    b.graph.tensors[resource.index].type = schema.TensorType.RESOURCE
    return resource


def add_handle(b, name="total"):
    return b.op("VAR_HANDLE", [], add_resource(b), "VarHandle", is_output=False, container="", sharedName=name)


def initialize_variable(b, data, name="total", **quantization):
    initializer = Builder(b)
    initializer.op("ASSIGN_VARIABLE", [add_handle(initializer, name), initializer.constant(data, **quantization)], [])
    b.op("CALL_ONCE", [], [], "CallOnce", initSubgraphIndex=initializer.index)


def update_variable(b, handle, name, x):
    previous = b.op("READ_VARIABLE", [handle], b.like(x), is_output=False)
    b.op("ASSIGN_VARIABLE", [handle, b.op(name, [previous, x], b.like(x), name.title(), is_output=False)], [])


def add_if(b, condition, operands, result, then_branch, else_branch):
    options = dict(thenSubgraphIndex=then_branch.index, elseSubgraphIndex=else_branch.index)
    return b.op("IF", [condition, *operands], result, "If", **options)


def build_branch(b, x, name, *operands, shape=None, table=None):
    branch = Builder(b)
    branch.op(name, [branch.input(branch.like(x)), *operands], branch.like(x, shape), table)
    return branch


def test_variables_in_branches():
    b = Builder()
    initialize_variable(b, np.float32([1.5, -2, 0]))
    initialize_variable(b, np.float32([1, 2, 3]), "product")
    x = b.input(b.tensor((3,), np.float32))
    branches = [build_branch(b, x, "NEG"), build_branch(b, x, "ABS")]
    for branch, name, operator in [
        (branches[0], "total", "ADD"),
        (branches[1], "product", "MUL"),
        (branches[1], "total", "SUB"),
    ]:
        update_variable(branch, add_handle(branch, name), operator, branch.feeds["t0"][0])
    add_if(b, b.input(b.tensor((1,), np.bool_)), [x], b.like(x), *branches)
    for name in ("total", "product"):
        b.op("READ_VARIABLE", [add_handle(b, name)], b.like(x))
    b.check(run_litert, runs=8)


def test_variables_in_a_loop_and_its_condition():
    b = Builder()
    initialize_variable(b, np.int32(5))
    initialize_variable(b, np.int32(0), "tests")
    count = b.input(b.tensor((), np.int32))
    condition, body = Builder(b), Builder(b)
    condition.op("LESS", [condition.input(condition.like(count)), 20], condition.tensor((), np.bool_))
    condition.input(add_resource(condition))
    update_variable(condition, add_handle(condition, "tests"), "ADD", condition.constant(1, np.int32))
    index, handle = body.input(body.like(count)), body.input(add_resource(body))
    body.op("ADD", [index, 7], body.like(count), "Add")
    body.graph.outputs.append(handle.index)
    update_variable(body, handle, "ADD", index)
    options = dict(condSubgraphIndex=condition.index, bodySubgraphIndex=body.index)
    b.op("WHILE", [count, add_handle(b)], [b.like(count), add_resource(b)], "While", is_output=False, **options)
    for name in ("total", "tests"):
        b.op("READ_VARIABLE", [add_handle(b, name)], b.like(count))
    b.check(run_litert, runs=6)


@pytest.mark.parametrize(("dtype", "zero_point"), [(np.int8, -100), (np.uint8, 77), (np.int16, 300)])
def test_quantized_variables_keep_their_real_values(dtype, zero_point):
    b = Builder()
    initialize_variable(b, np.array([8, 16], dtype), "initialized", scale=0.125)
    x = b.input(b.tensor((2,), dtype, 1.0, 3), [5, 13])
    for name in ("uninitialized", "initialized"):
        b.op("READ_VARIABLE", [add_handle(b, name)], b.tensor((2,), dtype, 0.5, zero_point))
        b.op("ASSIGN_VARIABLE", [add_handle(b, name), x], [])
    session = ingot.InferenceSession(b.bytes())
    for expected in ([[0, 0], [2, 4]], [[4, 20], [4, 20]]):
        np.testing.assert_array_equal(session.run(None, b.random_feeds()), np.add(expected, zero_point))


def test_subgraph_boundaries_requantize():
    b = Builder()
    x = b.input(b.tensor((2,), np.int8, 1.0, 3), [5, -7])
    inner = b.tensor((2,), np.int8, 0.5, -10)
    condition = b.input(b.tensor((), np.bool_), True)
    add_if(
        b,
        condition,
        [x],
        b.tensor((2,), np.int8, 0.25, 1),
        build_branch(b, inner, "ABS"),
        build_branch(b, inner, "RELU"),
    )
    np.testing.assert_array_equal(ingot.evaluate(b.bytes(), b.random_feeds()), [[9, 41]])


def test_untaken_branch_does_not_fail():
    b = Builder()
    x, index = b.input(b.tensor((3,), np.float32), [1, 2, 3]), b.input(b.tensor((1,), np.int32))
    lookup, default = Builder(b), Builder(b)
    lookup.op(
        "GATHER",
        [lookup.constant([4, 5], np.float32), lookup.input(lookup.like(index))],
        lookup.like(x, (1,)),
        "Gather",
    )
    default.input(default.like(index))
    default.graph.outputs = [default.constant([-1], np.float32).index]
    is_valid = b.op("LESS", [index, 2], b.tensor((1,), np.bool_), is_output=False)
    add_if(b, is_valid, [index], b.like(x, (1,)), lookup, default)
    # The second branch cannot be compiled for this shape, so the session compiles for the condition's value.
    add_if(
        b,
        b.input(b.tensor((), np.bool_), True),
        [x],
        b.like(x),
        build_branch(b, x, "NEG"),
        build_branch(b, x, "RESHAPE", [2, 2]),
    )
    session = ingot.InferenceSession(b.bytes())
    for value, expected in [(1, 5), (9, -1)]:
        outputs = session.run(None, b.random_feeds() | {"t1": np.int32([value])})
        assert [output.tolist() for output in outputs] == [[expected], [-1, -2, -3]]


def test_branches_with_different_result_shapes():
    b = Builder()
    x = b.input(b.tensor((3,), np.float32))
    total = b.op("SUM", [x, [0]], b.like(x, ()), "Reducer", is_output=False)
    condition = b.op("LESS", [total, b.constant(0, np.float32)], b.tensor((), np.bool_))
    add_if(b, condition, [x], b.like(x), build_branch(b, x, "NEG"), build_branch(b, x, "TILE", [2], shape=(6,)))
    b.check(run_litert, runs=6)


def test_case_composite_and_stablehlo_while():
    b = Builder()
    x = b.input(b.tensor((1,), np.float32), [-3])
    branches = [build_branch(b, x, name).index for name in ("SQUARE", "NEG", "ZEROS_LIKE")]
    for index in (0, 1, -1, 3):
        operands = [b.input(b.tensor((), np.int32), index), x]
        b.op("STABLEHLO_CASE", operands, b.like(x), "StablehloCase", branchSubgraphIndices=branches)
    b.op("STABLEHLO_COMPOSITE", [x], b.like(x), "StableHLOComposite", decompositionSubgraphIndex=1)
    condition = Builder(b)
    operands = [condition.input(condition.like(x)), condition.constant(50, np.float32)]
    condition.op("LESS", operands, condition.tensor((1,), np.bool_))
    b.op("STABLEHLO_WHILE", [x], b.like(x), "StablehloWhile", condSubgraphIndex=condition.index, bodySubgraphIndex=1)
    assert np.ravel(ingot.evaluate(b.bytes(), b.random_feeds())).tolist() == [9, 3, 0, 0, 9, 81]
