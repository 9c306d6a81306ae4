"""TVM's compiled models, written from the formats' descriptions."""

import functools
import json
import struct
import subprocess
import tempfile
from pathlib import Path

import numpy as np

CLANG_FLAGS = {
    "cpu": [],
    "local": [],
    "qemu:aarch64": ["--target=aarch64-linux-gnu"],
    "qemu:hexagon": ["--target=hexagon-linux-musl", "-mv66"],
    "qemu:cortex-m4": ["--target=thumbv7em-linux-eabihf", "-mcpu=cortex-m4", "-Wl,-zmax-page-size=128"],
}

X = np.arange(6, dtype=np.float32).reshape(2, 3)
BIAS = np.arange(10, 70, 10, dtype=np.float32).reshape(2, 3)


@functools.cache
def library(device="cpu", *defines):
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "kernels.so"
        flags = ["-O1", "-fPIC", "-shared", "-nostdlib", "-ffreestanding", "-fuse-ld=lld", *CLANG_FLAGS[device]]
        source = Path(__file__).with_name("kernels.c")
        subprocess.run(["clang-22", *flags, *(f"-D{name}" for name in defines), source, "-o", output], check=True)
        return output.read_bytes()


def counted(data):
    return struct.pack("<Q", len(data)) + data


def names_of(parameters):
    return struct.pack("<Q", len(parameters)) + b"".join(counted(name.encode()) for name in parameters)


def tensors_of(parameters):
    return b"".join(
        struct.pack(f"<QQiiiBBH{a.ndim}q", 0xDD5E40F096B4A13F, 0, 1, 0, a.ndim, 2, a.itemsize * 8, 1, *a.shape)
        + counted(a.tobytes())
        for a in parameters.values()
    )


def parameter_blob(**parameters):
    count = struct.pack("<Q", len(parameters))
    return struct.pack("<QQ", 0xF7E58D4F05049CB7, 0) + names_of(parameters) + count + tensors_of(parameters)


def factory_library(graph, device="cpu", kind=b"GraphExecutorFactory", **parameters):
    factory = counted(json.dumps(graph).encode()) + struct.pack("<Q", len(parameters))
    factory += names_of(parameters) + tensors_of(parameters) + counted(b"default")
    tree = struct.pack("<6Q", 3, 0, 1, 1, 1, 1)
    records = struct.pack("<Q", 3) + counted(kind) + factory + counted(b"_lib") + counted(b"_import_tree") + tree
    return library(device, "SLOTS", "BLOB=" + ",".join(map(str, counted(records))))


def graph_of(nodes, heads):
    """Each node is (name, function or None, nodes that it reads, shape, storage id), and has one float output."""

    def node(name, function, inputs, *_):
        if function is None:
            return {"op": "null", "name": name, "inputs": []}
        flatten = str(int(function == "reverse"))
        attrs = {"func_name": function, "num_inputs": str(len(inputs)), "num_outputs": "1", "flatten_data": flatten}
        return {"op": "tvm_op", "name": name, "inputs": [[index, 0, 0] for index in inputs], "attrs": attrs}

    return {
        "nodes": [node(*row) for row in nodes],
        "arg_nodes": [index for index, row in enumerate(nodes) if row[1] is None],
        "heads": [[index, 0, 0] for index in heads],
        "node_row_ptr": list(range(len(nodes) + 1)),
        "attrs": {
            "shape": ["list_shape", [row[3] for row in nodes]],
            "dltype": ["list_str", ["float32"] * len(nodes)],
            "storage_id": ["list_int", [row[4] for row in nodes]],
        },
    }


def chain(last="reverse"):
    """With the default, `expected`. The last node reuses the storage of the first sum."""
    nodes = [
        ("x", None, [], [2, 3], 0),
        ("bias", None, [], [2, 3], 1),
        ("sum", "add", [0, 1], [2, 3], 2),
        ("again", "add", [2, 0], [2, 3], 3),
        ("reshaped", "__nop", [3], [3, 2], 3),
        ("y", last, [4], [3, 2], 2),
    ]
    return graph_of(nodes, [5])


def expected(x=X, bias=BIAS):
    return (2 * x + bias).ravel()[::-1].reshape(3, 2)


def write_model(folder, graph, kernels, **parameters):
    (folder / "model.so").write_bytes(kernels)
    (folder / "model.json").write_text(json.dumps(graph))
    if parameters:
        (folder / "model.params").write_bytes(parameter_blob(**parameters))
    return folder / "model.so"
