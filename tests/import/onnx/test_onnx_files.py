"""Reading files, binding shapes, and refusing."""

import contextlib
import random

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx_builder import Builder, assert_all_close, parse, run_peer

import ingot

X = {"x": np.float32([1, -2])}


def refusal(model, **options):
    with pytest.raises(ingot.Error) as raised:
        ingot.compile(model, **options)
    return str(raised.value)


def test_a_refusal_lists_every_blocker():
    message = refusal(
        parse("""g (float[2] x, float[3] z, float[2, width] free, bool c) => (float[2] y, float[2] w, float[2] v) {
            a = local.First (x)
            y = local.Second (a)
            w = Add (x, z)
            unused = local.Unneeded (x)
            v = If (c) <then_branch = t () => (float[2] p) { p = local.Third (x) },
                        else_branch = e () => (float[2] q) { q = local.Fourth (x) }> }""")
    )
    for blocker in "'a' (local.First)", "'y' (local.Second)", "'w' (Add): shapes", "--shape free=2x<width>":
        assert message.count(blocker) == 1
    assert (message.count("Third"), message.count("Fourth"), message.count("Unneeded")) == (1, 1, 0)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("g (float[2] x) => (float[2] y) { a = Relu (y)  y = Relu (a) }", "cycle"),
        ("g (float[2] x) => (float[2] y) { y = Relu (nowhere) }", "nothing produces the tensor 'nowhere'"),
        ("g (float[2] x) => (float[2] y) { y = Relu (x)  y = Neg (x) }", "two nodes produce"),
        ("g (float[2] x) => (float[2] y) { y = Softmax <axis = 3> (x) }", "axis 3 is outside"),
        ('g (float[2] x) => (float[2] y) { y = Gelu <approximate = "fast"> (x) }', "'fast' is not supported"),
        ("g (string[2] x) => (string[2] y) { y = Identity (x) }", "STRING is not supported"),
        ("g (float[2] x, int64[1] s) => (float[2] y) { y = Reshape (x, s) }", "depends on the value of 's'"),
        (
            """g (float[2] x) => (float[2] y) { y = local.F (x) }
            <domain: "local", opset_import: ["local" : 1]> F (x) => (y) { y = local.F (x) }""",
            "nest over 64 deep",
        ),
    ],
)
def test_malformed_models_are_refused_with_the_reason(text, reason):
    assert reason in refusal(parse(text))


def test_a_newer_opset_is_refused():
    assert "opset 99 is newer" in refusal(parse("g (float[2] x) => (float[2] y) { y = Relu (x) }", opset=99))


def test_nodes_may_come_in_any_order():
    model = parse("g (float[2] x) => (float[2] y) { y = Neg (a)  a = Relu (x) }")
    assert_all_close(ingot.evaluate(model, X), [np.float32([-1, 0])])


def test_sparse_initializers():
    model = onnx.load_from_string(parse("g (float[2] x) => (float[2, 2] y) { a = Add (x, flat)  y = Add (a, paired) }"))
    for name, indices in ("flat", [1]), ("paired", [[1, 0]]):
        parts = numpy_helper.from_array(np.float32([10]), name), numpy_helper.from_array(np.int64(indices))
        model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2, 2]))
    assert_all_close(ingot.evaluate(model.SerializeToString(), X), [np.float32([[1, 8], [11, -2]])])


def test_damaged_files_are_run_or_refused():
    b = Builder()
    y = b.Conv(b.input(b.random(1, 2, 6, 6)), b.random(4, 1, 1, 1), group=2, pads=[1, 0, 0, 1], strides=[1, 2])
    y = b.Resize(b.MaxPool(y, kernel_shape=[2, 2], ceil_mode=1), "", "", [1, 4, 3, 5], mode="linear")
    y = b.Gather(b.Transpose(b.Reshape(b.DepthToSpace(y, blocksize=2), [0, 6, -1]), perm=[2, 0, 1]), [1, 0, 3])
    model = b.model(b.Softmax(b.Slice(b.Concat(y, y, axis=1), [1], [-1], [2], [2]), axis=1))
    rng = random.Random(1)
    # A changed zero could be the high byte of a size, and would give a valid model that is merely huge.
    places = [place for place, byte in enumerate(model) if byte != 0]
    for _ in range(3000):
        damaged = bytearray(model)
        damaged[rng.choice(places)] = rng.choice([0, 1, 2, 3, 127, 255])
        with contextlib.suppress(ingot.Error, UnicodeDecodeError):
            ingot.evaluate(bytes(damaged), b.feeds)
    for length in range(0, len(model) - 30, 7):
        assert "cut short" in refusal(model[:length])


@pytest.fixture
def external(tmp_path):
    """Writes a model that adds weights from an external file."""
    folder = tmp_path / "model"
    folder.mkdir()
    for path in folder / "weights.bin", tmp_path / "outside.bin":
        path.write_bytes(np.float32([0, 10, 20]).tobytes())
    (folder / "link.bin").symlink_to(tmp_path / "outside.bin")

    def write(**fields):
        model = onnx.load_from_string(parse("g (float[2] x) => (float[2] y) { y = Add (x, w) }"))
        weights = model.graph.initializer.add(name="w", dims=[2], data_type=1, data_location=onnx.TensorProto.EXTERNAL)
        for key, value in fields.items():
            weights.external_data.add(key=key, value=str(value))
        (folder / "model.onnx").write_bytes(model.SerializeToString())
        return folder / "model.onnx"

    return write


def test_external_data(external):
    path = external(location="weights.bin", offset=4, length=8)
    assert_all_close(ingot.evaluate(path, X), [np.float32([11, 18])])
    assert "given by its path" in refusal(path.read_bytes())


def test_external_data_stays_in_the_models_folder(external, tmp_path):
    for location in "../outside.bin", "link.bin", tmp_path / "outside.bin":
        assert "outside the model's folder" in refusal(external(location=location))


def test_a_model_and_its_data_may_both_be_links_into_a_cache(external, tmp_path):
    stored = external(location="named.bin", offset=4)
    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot/model.onnx").symlink_to(stored)
    (tmp_path / "snapshot/named.bin").symlink_to(stored.parent / "weights.bin")
    assert_all_close(ingot.evaluate(tmp_path / "snapshot/model.onnx", X), [np.float32([11, 18])])


@pytest.mark.parametrize("shared", [["model.onnx"], ["weights.bin"], ["model.onnx", "weights.bin"]])
def test_links_may_lead_on_to_the_shared_store_of_a_hugging_face_cache(external, tmp_path, shared):
    folder = external(location="weights.bin", offset=4).parent
    snapshot, blobs, store = (tmp_path / "hub" / name for name in ("repo/snapshots/main", "repo/blobs", "blobs"))
    for made in snapshot, blobs, store / "mo", store / "we":
        made.mkdir(parents=True)
    (store / ".huggingface-shared-blobs").touch()
    for name in "model.onnx", "weights.bin":
        (snapshot / name).symlink_to(f"../../blobs/{name}")
        (folder / name).rename(store / name[:2] / name if name in shared else blobs / name)
        if name in shared:
            (blobs / name).symlink_to(f"../../blobs/{name[:2]}/{name}")
    assert_all_close(ingot.evaluate(snapshot / "model.onnx", X), [np.float32([11, 18])])

    (blobs / "weights.bin").unlink()
    (blobs / "weights.bin").symlink_to(tmp_path / "outside.bin")
    assert "outside the model's folder" in refusal(snapshot / "model.onnx")


def test_external_data_must_be_whole(external):
    assert "needs 8 bytes at offset 8" in refusal(external(location="weights.bin", offset=8))
    assert "expected 8 bytes of data, found 12" in refusal(external(location="weights.bin", length=12))
    assert "not a number" in refusal(external(location="weights.bin", offset=-4))
    assert "missing.bin" in refusal(external(location="missing.bin"))


def test_given_shapes_must_fit():
    model = parse("g (float[n, 3] x) => (float[n, 3] y) { y = Relu (x) }")
    assert "expected shape <n>x3, found 2x4" in refusal(model, shapes={"x": "2x4"})
    assert "the inputs are 'x'" in refusal(model, shapes={"z": "2x3"})


@pytest.mark.parametrize("second", ["length", "other"])
def test_one_network_serves_a_range_of_lengths(second):
    b = Builder()
    x, mask = b.input(b.random(1, 1, 8), ["batch", "length", 8]), b.input(b.random(1, 1), ["batch", second])
    length = b.Gather(b.Shape(x), [1])
    y = b.Add(x, b.Slice(b.random(1, 40, 8), [0], length, [1]))
    heads = b.Transpose(b.Reshape(y, b.Concat([1], length, [-1, 4], axis=0)), perm=[0, 2, 1, 3])
    weights = b.Softmax(b.Add(b.MatMul(heads, b.Transpose(heads, perm=[0, 1, 3, 2])), mask))
    image = b.Conv(b.Transpose(y, perm=[0, 2, 1]), b.random(4, 8, 3), pads=[1, 1], strides=[2])
    model = b.model(
        b.MatMul(weights, heads),
        b.ReduceMean(image, [2]),
        b.Slice(x, [-2], [2**63 - 1], [1]),
        b.Range(0, b.Squeeze(length), 3),
    )
    shapes = {x: "1x1..40x8"} | ({mask: "1x1..40"} if second == "other" else {})
    session = ingot.InferenceSession(ingot.compile(model, shapes=shapes), threads=1)
    for size in 1, 2, 17, 40:
        feeds = {x: b.random(1, size, 8), mask: b.random(1, size)}
        assert_all_close(session.run(None, feeds), run_peer(model, feeds))
