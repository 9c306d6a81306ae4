"""TVM's compiled models as executables, on each kind of device."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tvm_files import BIAS, CLANG_FLAGS, X, chain, expected, factory_library, graph_of, library, write_model

import ingot

on_each_device = pytest.mark.parametrize("device", CLANG_FLAGS)


def run(model, device="cpu", **feeds):
    threads = 1 if "cortex" in device else 3
    return ingot.InferenceSession(model, device=device, threads=threads).run(None, feeds or {"x": X})


@on_each_device
@pytest.mark.parametrize("defines", [(), ("SLOTS",)])
def test_graph_kernels_and_parameters(tmp_path, device, defines):
    model = write_model(tmp_path, chain(), library(device, *defines), bias=BIAS, unused=X)
    assert_array_equal(run(model, device)[0], expected())


@on_each_device
def test_linked_parameters_and_libm(tmp_path, device):
    model = write_model(tmp_path, chain("exponential"), library(device, "LINKED"))
    assert_allclose(run(model, device)[0], np.exp(2 * X + BIAS).reshape(3, 2), rtol=1e-6)


@on_each_device
def test_a_kernel_error_names_the_node(tmp_path, device):
    model = write_model(tmp_path, chain("fails"), library(device), bias=BIAS)
    with pytest.raises(ingot.Error, match=r"step 2 \(y\): fails returned -1: no luck"):
        run(model, device)


@on_each_device
def test_a_missing_import_is_named(tmp_path, device):
    model = write_model(tmp_path, chain(), library(device, "STRANGE_IMPORT"), bias=BIAS)
    with pytest.raises(ingot.Error, match="imports frobnicate, which Ingot cannot supply"):
        run(model, device)


@pytest.mark.parametrize("device", ["cpu", "qemu:hexagon"])
def test_vtcm(tmp_path, device):
    model = write_model(tmp_path, chain("reverse_in_vtcm"), library(device), bias=BIAS)
    assert_array_equal(run(model, device)[0], expected())


@pytest.mark.parametrize("device", ["qemu:hexagon", "qemu:cortex-m4"])
def test_too_little_vtcm(tmp_path, device):
    size = 1 << (21 if "hexagon" in device else 2)
    graph = graph_of([("x", None, [], [size], 0), ("y", "reverse_in_vtcm", [0], [size], 1)], [1])
    with pytest.raises(ingot.Error, match="not enough free VTCM"):
        run(write_model(tmp_path, graph, library(device)), device, x=np.zeros(size, np.float32))


def test_a_factory_library_needs_no_other_file():
    assert_array_equal(run(factory_library(chain(), bias=BIAS))[0], expected())


@pytest.mark.parametrize("offset", range(0, 16, 5))
def test_inputs_need_not_be_aligned(tmp_path, offset):
    x = np.arange(32, dtype=np.float32)[offset : offset + 6].reshape(2, 3)
    model = write_model(tmp_path, chain(), library())
    assert_array_equal(run(model, x=x, bias=x)[0], expected(x, x))


def test_outputs_that_are_inputs_views_copies_or_repeated(tmp_path):
    nodes = [
        ("x", None, [], [2, 3], 0),
        ("flat", "__nop", [0], [6], 0),
        ("twice", "add", [1, 1], [6], 1),
        ("folded", "__nop", [2], [3, 2], 1),
        ("copied", "__copy", [3], [3, 2], 2),
    ]
    outputs = run(write_model(tmp_path, graph_of(nodes, [1, 3, 2, 2, 4]), library()))
    wanted = [X.ravel(), 2 * X.reshape(3, 2), 2 * X.ravel(), 2 * X.ravel(), 2 * X.reshape(3, 2)]
    for output, value in zip(outputs, wanted, strict=True):
        assert_array_equal(output, value, strict=True)


def test_the_executor_takes_it(tmp_path):
    executor = ingot.Executor(ingot.Device("cpu"))
    model = executor.load(write_model(tmp_path, chain(), library(), bias=BIAS))
    y = np.zeros(7, np.float32)[1:].reshape(3, 2)
    model.bind_input("x", X)
    model.bind_output("y", y)
    executor.submit(model)
    executor.trigger()
    assert_array_equal(y, expected())


@pytest.mark.parametrize("device", ["cpu", "qemu:cortex-m4"])
def test_bench_and_profile(cli, tmp_path, device):
    model = write_model(tmp_path, chain(), library(device), bias=BIAS)
    assert json.loads(cli("bench", model, "--device", device, "--runs", 3, "--json").stdout)["median_us"] > 0
    steps = json.loads(cli("profile", model, "--device", device, "--runs", 3, "--json").stdout)["steps"]
    assert [step["layers"] for step in steps] == ["sum", "again", "y"]
    assert all(step["median_us"] > 0 for step in steps)


def test_inspect(cli, tmp_path):
    report = json.loads(cli("inspect", write_model(tmp_path, chain(), library(), bias=BIAS), "--json").stdout)
    assert [tensor["name"] for tensor in report["inputs"]] == ["x"]
    assert report["weight_bytes"] == BIAS.nbytes


def changed(*path, to):
    graph = place = chain()
    for step in path[:-1]:
        place = place[step]
    place[path[-1]] = to
    return graph


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (changed("nodes", 2, "inputs", 0, 0, to=2), r"nodes\[2\].inputs\[0\]\[0\] must be an integer from 0 to 1"),
        (changed("heads", 0, 1, to=1), r"heads\[0\]\[1\] must be an integer from 0 to 0"),
        (changed("arg_nodes", to=[0]), "arg_nodes must list each node"),
        (changed("node_row_ptr", 6, to=7), r"node_row_ptr\[6\]"),
        (changed("attrs", "shape", 1, 4, to=[7]), "'reshaped' is a __nop"),
        (changed("attrs", "shape", 1, 2, to=[2**30] * 3), "not a possible shape"),
        (changed("attrs", "shape", 1, 1, to=[6]), "parameter 'bias' must be float32 6, not float32 2x3"),
        (changed("attrs", "dltype", 1, 0, to="float32x4"), "float32x4"),
        (changed("attrs", "storage_id", 1, to=[0]), r"storage_id\[1\] has 1 items"),
        (chain("absent"), "has no function 'absent'"),
        (chain("calls_outside"), "does not supply the function tvm.contrib.cblas.matmul"),
        ([], "must be an object"),
    ],
)
def test_a_bad_graph_is_refused(tmp_path, graph, message):
    with pytest.raises(ingot.Error, match=message):
        run(write_model(tmp_path, graph, library(), bias=BIAS))


def test_other_kinds_of_library_are_refused(tmp_path):
    with pytest.raises(ingot.Error, match="'AotExecutorFactory'"):
        run(factory_library(chain(), kind=b"AotExecutorFactory"))
    with pytest.raises(ingot.Error, match="without a graph"):
        run(library())
    with pytest.raises(ingot.Error, match="is for Cortex-M, but the device cpu"):
        run(write_model(tmp_path, chain(), library("qemu:cortex-m4")))


@pytest.mark.parametrize("name", ["model.so", "model.json", "model.params"])
def test_files_that_are_cut_short_are_refused(tmp_path, name):
    model = write_model(tmp_path, chain(), library(), bias=BIAS)
    whole = (tmp_path / name).read_bytes()
    for length in range(4, len(whole), len(whole) // 40):
        (tmp_path / name).write_bytes(whole[:length])
        with pytest.raises(ingot.Error, match=name):
            run(model)
