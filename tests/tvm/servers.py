"""An `ingot serve` on loopback, and a client that speaks the encoding of TVM up to 0.19."""

import contextlib
import os
import socket
import struct
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tvm_files import counted

INGOT = Path(__file__).parents[2] / "build/bin/ingot"
MAGIC = 0xFF271


@dataclass
class Server:
    process: subprocess.Popen
    port: int
    key_file: Path
    scratch: Path

    @property
    def key(self):
        return self.key_file.read_text().strip()

    def folders(self):
        return list(self.scratch.glob("ingot-*"))

    def dial(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=60)


@contextlib.contextmanager
def serving(folder, *options, command=(INGOT, "serve")):
    (folder / "scratch").mkdir()
    environment = os.environ | {"XDG_CONFIG_HOME": str(folder), "TMPDIR": str(folder / "scratch")}
    command = [*command, "--listen", "127.0.0.1:0", *map(str, options)]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            port = int(process.stdout.readline().split()[3].rpartition(":")[2])
            yield Server(process, port, folder / "ingot/key", folder / "scratch")
        finally:
            process.terminate()
    assert process.returncode == 0


def eventually(condition):
    limit = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < limit
        time.sleep(0.02)


def greet(connection, text):
    """The first number of the answer."""
    connection.sendall(struct.pack("<ii", MAGIC, len(text)) + text.encode())
    return struct.unpack("<i", connection.recv(4, socket.MSG_WAITALL))[0]


class RemoteError(Exception):
    pass


@dataclass
class Typed:
    code: int
    data: bytes


CPU = Typed(6, struct.pack("<ii", 1, 0))


def tensor(data, shape):
    return Typed(7, struct.pack(f"<QiiiBBH{len(shape)}qQ", data, 1, 0, len(shape), 2, 32, 1, *shape, 0))


def typed(value):
    match value:
        case None:
            return Typed(4, b"")
        case bool() | int():
            return Typed(15 if isinstance(value, bool) else 0, struct.pack("<q", value))
        case str():
            return Typed(11, counted(value.encode()))
        case bytes():
            return Typed(12, counted(value))
    return value


def sequence(*values):
    items = [typed(value) for value in values]
    codes = struct.pack(f"<{len(items) + 1}i", len(items), *(item.code for item in items))
    return codes + b"".join(item.data for item in items)


class OldClient:
    def __init__(self, server, options=""):
        self.connection = server.dial()
        self.incoming = self.connection.makefile("rb")
        assert greet(self.connection, f"client:{server.key}{options}") == MAGIC
        self.server_name = self.incoming.read(struct.unpack("<i", self.incoming.read(4))[0])
        self.request(2, counted(b"0.8.0") + sequence())

    def close(self):
        self.incoming.close()
        self.connection.close()

    def request(self, code, body):
        self.connection.sendall(counted(struct.pack("<i", code) + body))
        if not (size := self.incoming.read(8)):
            raise ConnectionError
        reply = self.incoming.read(struct.unpack("<Q", size)[0])
        if reply[:4] == struct.pack("<i", 5):
            raise RemoteError(reply[20:].decode(errors="replace"))
        return reply[4:]

    def handle(self, code, *arguments):
        count, kind, handle = struct.unpack("<iiQ", self.request(code, sequence(*arguments)))
        assert (count, kind) == (1, 3)
        return handle

    def call(self, function, *arguments):
        if isinstance(function, str):
            function = Typed(10, struct.pack("<Q", self.handle(9, function)))
        reply = self.request(3, function.data + sequence(*arguments))
        (count,) = struct.unpack_from("<i", reply)
        (code,) = struct.unpack_from("<q", reply, 4 + 4 * count)
        data = reply[12 + 4 * count :]
        if code == 0:
            return struct.unpack("<q", data)[0]
        if code in (11, 12):
            return data[8:]
        return None if code == 4 else Typed(code, data[:-8] if code == 7 else data)

    def load(self, content):
        self.call("tvm.rpc.server.upload", "module.so", content)
        return self.call("tvm.rpc.server.load_module", "module.so")

    def method(self, module, name, *arguments):
        return self.call(self.call("tvm.rpc.server.ModuleGetFunction", module, name, True), *arguments)

    def array(self, values):
        made = tensor(self.handle(17, tensor(0, values.shape), None), values.shape)
        self.write(made, values)
        return made

    def write(self, remote, values):
        self.request(7, remote.data + counted(values.tobytes()))

    def read(self, remote):
        shape = np.frombuffer(remote.data[24:-8], np.int64)
        data = self.request(6, remote.data + struct.pack("<Q", 4 * shape.prod()))
        return np.frombuffer(data, np.float32).reshape(shape)
