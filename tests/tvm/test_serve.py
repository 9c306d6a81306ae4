"""`ingot serve`, for a client of the old encoding and for `tcp://`, and its guards."""

import json
import random
import struct

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from servers import CPU, INGOT, MAGIC, OldClient, RemoteError, Typed, eventually, greet, sequence, serving, tensor
from tiny_models import SUM_AND_DIFFERENCE
from tvm_files import BIAS, X, chain, expected, factory_library, library, parameter_blob

import ingot

WRONG_KEY = 0xFF273
BUSY = 0xFF272


@pytest.fixture
def server(tmp_path):
    with serving(tmp_path, "--threads", 3, "--max-packet", "1M", "--max-clients", 3) as started:
        yield started


@pytest.fixture
def client(server):
    return OldClient(server)


def create(client):
    return client.call("tvm.graph_executor.create", json.dumps(chain()), client.load(library()), 1, 0)


def output_of(client, executor):
    client.method(executor, "run")
    return client.read(client.method(executor, "get_output", 0))


def assert_works(client, device="cpu"):
    executor = client.method(client.load(factory_library(chain(), device, bias=BIAS)), "default", CPU)
    client.write(client.method(executor, "get_input", "x"), X)
    assert_array_equal(output_of(client, executor), expected())


def test_a_factory_library(client):
    assert_works(client)


def test_the_stand_alone_server(tmp_path):
    with serving(tmp_path, command=[INGOT.with_name("ingot-serve")]) as server:
        assert_works(OldClient(server))


def test_a_first_request_that_is_an_allocation(client):
    assert_array_equal(client.read(client.array(X)), X)


def test_the_executors_functions(client):
    executor = create(client)
    assert [client.method(executor, f"get_num_{kind}") for kind in ("inputs", "outputs")] == [2, 1]
    assert [client.method(executor, "get_input_index", name) for name in ("bias", "absent")] == [1, -1]
    assert client.method(executor, "get_input", "absent") is None
    client.method(executor, "load_params", parameter_blob(bias=BIAS, unused=X))
    client.method(executor, "set_input", 0, client.array(X))
    assert_array_equal(output_of(client, executor), expected())
    copy = client.array(np.zeros((3, 2), np.float32))
    client.method(executor, "get_output", 0, copy)
    assert_array_equal(client.read(copy), expected())


def test_shared_parameters_and_zero_copy_use_the_same_memory(client):
    owner, sharer = create(client), create(client)
    x, y = client.array(0 * X), client.array(np.zeros((3, 2), np.float32))
    client.method(sharer, "share_params", owner, parameter_blob(bias=BIAS))
    client.method(sharer, "set_input_zero_copy", "x", x)
    client.method(sharer, "set_output_zero_copy", 0, y)
    client.method(owner, "load_params", parameter_blob(bias=-BIAS))
    client.write(x, X)
    client.method(sharer, "run")
    assert_array_equal(client.read(y), expected(X, -BIAS))

    client.method(sharer, "set_input", "x", client.array(3 * X))
    assert_array_equal(output_of(client, sharer), expected(3 * X, -BIAS))
    assert_array_equal(client.read(x), X)


def test_indices_names_and_shapes_are_checked(client):
    executor, x, flat = create(client), client.array(X), client.array(X.ravel())
    for call, message in [
        (("set_input", 2, x), "no input 2"),
        (("set_input", "z", x), 'no input "z"'),
        (("set_input", "x", flat), "2x3"),
        (("set_input", "x"), "argument 1 must be a tensor, but is missing"),
        (("set_input_zero_copy", -1, x), "no input -1"),
        (("set_output_zero_copy", 1, x), "no output 1"),
        (("get_output", 1), "no output 1"),
        (("get_output", 0, flat), "3x2"),
        (("load_params", parameter_blob(bias=X.ravel())), "parameter 'bias'"),
        (("load_params", b"?" * 32), "cannot read the parameters"),
    ]:
        with pytest.raises(RemoteError, match=message):
            client.method(executor, *call)


@pytest.mark.parametrize("defines", [(), ("SLOTS",)])
def test_kernels_are_called_directly(client, defines):
    module, x, y = client.load(library("cpu", *defines)), client.array(X), client.array(0 * X)
    client.method(module, "__tvm_main__", x, x, y)
    assert_array_equal(client.read(y), 2 * X)
    assert client.method(module, "plus_offset", 5) == 1005
    assert [client.method(module, "tasks", wanted) for wanted in (0, 2, 7)] == [3, 2, 3]
    with pytest.raises(RemoteError, match="add takes three tensors"):
        client.method(module, "add", x)


@pytest.mark.parametrize("later_settings", [(), (0, 1), (100, 0, 1), (100, 0, 1, 4096)])
def test_each_form_of_the_time_evaluator(client, later_settings):
    timer = client.call("runtime.RPCTimeEvaluator", create(client), "run", 1, 0, 2, 3, 1, *later_settings, "")
    times = np.frombuffer(client.call(timer))
    assert times.size == 3
    assert (times > 0).all()


@pytest.mark.parametrize("device", ["cpu", "local", "qemu:hexagon"])
def test_tcp_reaches_the_served_device(tmp_path, monkeypatch, device):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    with serving(tmp_path, "--device", device) as server:
        session = ingot.InferenceSession(SUM_AND_DIFFERENCE, device=f"tcp://127.0.0.1:{server.port}")
        assert_array_equal(session.run(None, {"a": X, "b": BIAS}), [X + BIAS, X - BIAS])


def test_the_key_is_private_and_never_sent(server, client):
    assert server.key_file.stat().st_mode & 0o777 == 0o600
    assert len(server.key) == 32
    assert server.key.encode() not in client.server_name
    for text in ("client:", f"client:{server.key[:-1]}", f"client:{server.key}0", f"server:{server.key}"):
        with server.dial() as connection:
            assert greet(connection, text) == WRONG_KEY
            assert connection.recv(1) == b""


@pytest.mark.parametrize(("key", "mode", "message"), [("k" * 32, 0o640, "chmod 600"), ("short", 0o600, "fewer than")])
def test_a_weak_key_file_is_refused(cli, tmp_path, key, mode, message):
    (tmp_path / "key").write_text(key)
    (tmp_path / "key").chmod(mode)
    assert message in cli("serve", "--listen", "127.0.0.1:0", "--key-file", "key", status=1, timeout=60).stderr


def test_no_name_or_link_leaves_the_folder(server, client, tmp_path):
    outside = tmp_path / "outside"
    outside.write_text("kept")
    (folder,) = server.folders()
    assert folder.stat().st_mode & 0o777 == 0o700
    (folder / "link").symlink_to(outside)
    for name in (str(outside), "../../outside", "..", "", "a\0b", "link"):
        for function in ("upload", "download", "remove", "load_module"):
            with pytest.raises(RemoteError, match=r"not a (plain|regular) file"):
                client.call(f"tvm.rpc.server.{function}", name, b"changed")
    assert outside.read_text() == "kept"


def test_folders_are_private_and_removed(server, client):
    client.call("tvm.rpc.server.upload", "mine", b"data")
    other = OldClient(server)
    with pytest.raises(RemoteError, match="no file 'mine'"):
        other.call("tvm.rpc.server.download", "mine")
    other.close()
    eventually(lambda: len(server.folders()) == 1)
    server.process.terminate()
    server.process.wait()
    assert server.folders() == []


def test_a_crash_ends_only_its_own_session(server, client):
    other = OldClient(server)
    with pytest.raises(ConnectionError):
        other.method(other.load(library()), "crashes")
    eventually(lambda: len(server.folders()) == 1)
    assert_works(client)
    assert_works(OldClient(server))


def test_a_stuck_worker_ends_when_its_client_leaves(server, client):
    function = client.call("tvm.rpc.server.ModuleGetFunction", client.load(library()), "never_ends", 0)
    client.connection.sendall(struct.pack("<Qi", 16, 3) + function.data + sequence())
    assert_works(OldClient(server))
    client.close()
    eventually(lambda: not server.folders())


def test_stalled_connections_hold_up_nobody(server, client):
    silent = [server.dial() for _ in range(300)]
    silent[-1].sendall(struct.pack("<ii", MAGIC, 100) + b"client:")
    client.connection.sendall(struct.pack("<Q", 1000))
    assert_works(OldClient(server))


def test_garbage_is_refused(server, client):
    with server.dial() as connection:
        connection.sendall(b"GET / HT")
        assert connection.recv(1) == b""
    x, generator = client.array(X), random.Random(7)
    upload = Typed(10, struct.pack("<Q", client.handle(9, "tvm.rpc.server.upload")))
    requests = [(3, upload.data + sequence("a", b"b")), (16, sequence(x, x, None)), (6, x.data + bytes(8))]
    for _ in range(600):
        code, body = generator.choice(requests)
        damaged = bytearray(body[: generator.randrange(1, len(body))])
        damaged[generator.randrange(len(damaged))] = generator.randrange(256)
        with pytest.raises(RemoteError):
            client.request(code, bytes(damaged))
    assert_works(client)


def test_handles_and_ranges_are_checked(client):
    handle = client.handle(17, tensor(0, [6]), None)
    with pytest.raises(RemoteError, match="do not fit"):
        client.read(tensor(handle, [7]))
    with pytest.raises(RemoteError, match="of another kind"):
        client.call(Typed(10, struct.pack("<Q", handle)))
    client.request(14, sequence(CPU, Typed(3, struct.pack("<Q", handle))))
    with pytest.raises(RemoteError, match="stale"):
        client.read(tensor(handle, [6]))


def test_packets_and_clients_are_bounded(server, client):
    with pytest.raises(RemoteError, match="--max-packet"):
        client.call("tvm.rpc.server.upload", "large", bytes(2 << 20))
    assert_works(client)
    others = [OldClient(server), OldClient(server)]
    with server.dial() as connection:
        assert greet(connection, f"client:{server.key}") == BUSY
    others[0].connection.sendall(struct.pack("<Q", 1 << 60))
    assert others[0].connection.recv(1) == b""
    assert_works(OldClient(server))


@pytest.mark.parametrize(("idle", "option"), [(1, ""), (1, " -ingot"), (3600, " -timeout=1")])
def test_time_is_bounded(tmp_path, idle, option):
    with serving(tmp_path, "--idle-timeout", idle) as server, server.dial() as connection:
        assert greet(connection, f"client:{server.key}{option}") == MAGIC
        assert connection.makefile("rb").read()[4:] == b"server:ingot"
        eventually(lambda: not server.folders())
