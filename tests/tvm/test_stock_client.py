"""The current apache-tvm, unmodified, against `ingot serve`."""

import socket

import numpy as np
import pytest
import tvm
from numpy.testing import assert_array_equal
from servers import eventually, greet, serving
from tiny_models import SUM_AND_DIFFERENCE, parsed
from tvm import rpc
from tvm.rpc.tracker import Tracker
from tvm_files import BIAS, X, library


@pytest.fixture
def server(tmp_path):
    with serving(tmp_path, "--max-packet", "1M") as started:
        yield started


def connect(server, **options):
    return rpc.connect("127.0.0.1", server.port, key=server.key, **options)


def load(remote, cli, tmp_path, model, target="native"):
    (tmp_path / "model.onnx").write_bytes(model)
    cli("compile", "model.onnx", "--target", target)
    remote.upload(str(tmp_path / "model.ingot"))
    return remote.load_module("model.ingot")


@pytest.mark.parametrize(("device", "target"), [("cpu", "native"), ("qemu:hexagon", "hexagonv66")])
def test_uploads_runs_and_times_a_network_binary(cli, tmp_path, device, target):
    with serving(tmp_path, "--device", device) as server:
        remote = connect(server)
        where = remote.cpu() if device == "cpu" else remote.hexagon()
        assert where.exist
        loaded = load(remote, cli, tmp_path, SUM_AND_DIFFERENCE, target)
        for network in (loaded, loaded["default"](where)):
            network["set_input"]("a", tvm.runtime.tensor(X, where))
            network["get_input"](1).copyfrom(BIAS)
            network["run"]()
            assert_array_equal([network["get_output"](index).numpy() for index in (0, 1)], [X + BIAS, X - BIAS])
            times = network.time_evaluator("run", where, number=2, repeat=3)().results
            assert len(times) == 3
            assert min(times) > 0


def test_booleans(server, cli, tmp_path):
    remote = connect(server)
    network = load(remote, cli, tmp_path, parsed("invert (bool[2] x) => (bool[2] y) { y = Not(x) }"))
    network["set_input"](0, tvm.runtime.tensor(np.array([True, False]), remote.cpu()))
    network["run"]()
    assert_array_equal(network["get_output"]("y").numpy(), np.array([False, True]), strict=True)


def test_scopes_and_kernels_on_the_dsp(tmp_path):
    with serving(tmp_path, "--device", "qemu:hexagon") as server:
        remote = connect(server)
        x = tvm.runtime.tensor(X, remote.hexagon(), mem_scope="global.vtcm")
        y = tvm.runtime.empty(X.shape, "float32", remote.hexagon(), mem_scope="global")
        remote.upload(bytearray(library("qemu:hexagon")), "kernels.so")
        kernels = remote.load_module("kernels.so")
        kernels["reverse_in_vtcm"](x, y)
        assert_array_equal(y.numpy(), X[::-1, ::-1])
        assert kernels["plus_offset"](1) == 1001
        assert kernels.time_evaluator("add", remote.hexagon())(x, x, y).mean > 0


def test_tensors_larger_than_a_packet(server):
    remote = connect(server)
    values = np.arange(1 << 20, dtype=np.int32)
    copy = tvm.runtime.tensor(values, remote.cpu()).copyto(remote.cpu())
    assert_array_equal(copy.numpy(), values)


def test_files(server):
    remote = connect(server)
    remote.upload(bytearray(b"tiny"), "a")
    remote.upload(bytearray(100), "b")
    assert bytes(remote.download("a")) == b"tiny"
    assert remote.listdir(".") == "a,b"
    remote.remove("a")
    assert remote.listdir(".") == "b"


def test_refusals_reach_the_client(server):
    with pytest.raises(Exception, match="cannot find server that matches key"):
        rpc.connect("127.0.0.1", server.port)
    with pytest.raises(Exception, match=r"no session constructor 'rpc\.Connect'"):
        connect(server, session_constructor_args=["rpc.Connect", "127.0.0.1", server.port, "", False])
    remote = connect(server)
    with pytest.raises(Exception, match="no memory scope"):
        tvm.runtime.empty([1], "float32", remote.cpu(), mem_scope="global.vtcm")
    remote.upload(bytearray(b"text"), "notes.txt")
    with pytest.raises(Exception, match=r"notes\.txt is neither"):
        remote.load_module("notes.txt")
    assert not remote.cuda().exist


def test_a_tracker_gets_keys_that_work_once(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    tracker = Tracker("127.0.0.1", port, port + 1, silent=True)
    try:
        with serving(tmp_path, "--tracker", f"127.0.0.1:{port}", "--tracker-key", "board") as server:
            session = rpc.connect_tracker("127.0.0.1", port)
            rpc.base.sendjson(session._sock, [rpc.base.TrackerCode.REQUEST, "board", "", 1])
            _, (host, offered_port, key) = rpc.base.recvjson(session._sock)
            assert (host, offered_port) == ("127.0.0.1", server.port)
            assert server.key not in key + str(session.summary())
            with server.dial() as first, server.dial() as second:
                assert [greet(connection, f"client:{key}") for connection in (first, second)] == [0xFF271, 0xFF273]
                assert session.summary()["queue_info"]["board"]["free"] == 0
            eventually(lambda: session.summary()["queue_info"]["board"]["free"] == 1)
            assert_array_equal(tvm.runtime.tensor(X, session.request("board").cpu()).numpy(), X)
    finally:
        tracker.terminate()
