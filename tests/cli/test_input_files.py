"""Each format of --input is decoded or rejected by name, and never read as raw elements."""

import bz2
import ctypes
import gzip
import io
import json
import lzma
import pickle
import struct
import wave
import zipfile
import zlib

import numpy as np
import onnx
import pytest
import safetensors.numpy
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps
from tflite_builder import Builder
from tiny_models import LFS_POINTER, SUM_AND_DIFFERENCE, identity

A = np.arange(6, dtype=np.float32).reshape(2, 3)
PIXELS = np.random.default_rng(0).integers(0, 256, (16, 24, 3), dtype=np.uint8)
# Multiples of 1/128, which every sample format holds exactly. By frame, then by channel.
STEREO = np.random.default_rng(0).integers(-128, 128, (50, 2)) / 128
MONO = STEREO[:, :1]


@pytest.fixture
def run_files(cli, tmp_path):
    """Runs a model on files given by name and content. Returns the outputs, or the message if `status` is 1."""

    def run(model, files, *options, status=0):
        (tmp_path / "model").write_bytes(identity(model) if isinstance(model, str) else model)
        for name, content in files.items():
            (tmp_path / name.rpartition("=")[2]).write_bytes(content)
        result = cli("run", "model", "--input", *files, "--output-dir", "out", *options, status=status)
        return result.stderr if status else [np.load(path) for path in sorted((tmp_path / "out").iterdir())]

    return run


def write_to_bytes(write):
    stream = io.BytesIO()
    write(stream)
    return stream.getvalue()


def encode_image(image, image_format, **options):
    return write_to_bytes(lambda stream: image.save(stream, image_format, **options))


def encode_npz(*arrays, save=np.savez, **named_arrays):
    return write_to_bytes(lambda stream: save(stream, *arrays, **named_arrays))


def encode_zip(entry_name):
    def write_archive(stream):
        with zipfile.ZipFile(stream, "w") as archive:
            archive.writestr(entry_name, b"content")

    return write_to_bytes(write_archive)


def encode_wav(samples, bits=16, is_float=False, is_extensible=False):
    if is_float:
        data = samples.astype(f"<f{bits // 8}").tobytes()
    else:
        integers = (samples * 2 ** (bits - 1) + (128 if bits == 8 else 0)).astype("<i8")
        data = integers.reshape(-1, 1).view(np.uint8)[:, : bits // 8].tobytes()
    format_tag, frame_size = 3 if is_float else 1, samples.shape[1] * bits // 8
    fields = (0xFFFE if is_extensible else format_tag, samples.shape[1], 16000, 16000 * frame_size, frame_size, bits)
    header = struct.pack("<HHIIHH", *fields)
    if is_extensible:
        header += struct.pack("<HHIH", 22, bits, 0, format_tag) + bytes.fromhex("000000001000800000aa00389b71")
    chunks = [(b"fmt ", header), (b"JUNK", bytes(6)), (b"data", data)]
    body = b"WAVE" + b"".join(name + struct.pack("<I", len(content)) + content for name, content in chunks)
    return b"RIFF" + struct.pack("<I", len(body)) + body


def encode_png16(pixels):
    """Pillow cannot write 16-bit RGB."""
    header = struct.pack(">IIBBBBB", pixels.shape[1], pixels.shape[0], 16, 2, 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )


@pytest.mark.parametrize("is_extensible", [False, True])
@pytest.mark.parametrize(
    ("bits", "is_float"), [(8, False), (16, False), (24, False), (32, False), (32, True), (64, True)]
)
def test_wav_sample_formats(run_files, bits, is_float, is_extensible):
    assert_array_equal(run_files("float[1,n]", {"x.wav": encode_wav(MONO, bits, is_float, is_extensible)})[0], MONO.T)


@pytest.mark.parametrize(
    ("declared", "samples", "expected"),
    [
        ("float[n,2]", STEREO, STEREO),
        ("float[batch,2,n]", STEREO, STEREO.T[None]),
        ("float[batch,50,1]", MONO, MONO[None]),
        ("int16[50]", MONO, MONO[:, 0] * 32768),
        ("uint8[50]", MONO, MONO[:, 0] * 128 + 128),
    ],
)
def test_wav_layouts_and_integer_inputs(run_files, declared, samples, expected):
    def write_wav(stream):
        with wave.open(stream, "wb") as audio:
            audio.setparams((samples.shape[1], 2, 16000, 0, "NONE", ""))
            audio.writeframes((samples * 32768).astype("<i2").tobytes())

    assert_array_equal(run_files(declared, {"misnamed.dat": write_to_bytes(write_wav)})[0], expected)


class SoundFileInfo(ctypes.Structure):
    """libsndfile's SF_INFO."""

    _fields_ = (
        ("frames", ctypes.c_int64),
        *((name, ctypes.c_int) for name in ("samplerate", "channels", "format", "sections", "seekable")),
    )


@pytest.mark.parametrize(
    ("format_code", "tolerance"),
    [(0x170002, 1e-4), (0x020002, 1e-4), (0x030002, 1e-4), (0x180002, 1e-4), (0x200060, 0.05), (0x230082, 0.05)],
    ids=["FLAC", "AIFF", "AU", "CAF", "Ogg", "MP3"],
)
def test_other_audio_formats(run_files, tmp_path, format_code, tolerance):
    samples, write_mode = 0.5 * np.sin(np.arange(16000) * 0.1) * np.hanning(16000), 0x20
    library = ctypes.CDLL("libsndfile.so.1")
    library.sf_open.restype = ctypes.c_void_p
    info = SoundFileInfo(samplerate=16000, channels=1, format=format_code)
    encoder = ctypes.c_void_p(library.sf_open(bytes(tmp_path / "encoded"), write_mode, ctypes.byref(info)))
    library.sf_write_double(encoder, ctypes.c_void_p(samples.ctypes.data), ctypes.c_int64(samples.size))
    library.sf_close(encoder)
    assert_allclose(run_files("float[n]", {"x": (tmp_path / "encoded").read_bytes()})[0], samples, atol=tolerance)


def test_wav_for_a_quantised_input(run_files):
    builder = Builder()
    x = builder.input(builder.tensor((1, 50), np.int16, 1 / 1024))
    builder.op("DEQUANTIZE", [x], builder.tensor((1, 50), np.float32))
    assert_array_equal(run_files(builder.bytes(), {"x.wav": encode_wav(MONO)})[0], MONO.T)


@pytest.mark.parametrize(
    ("declared", "content", "words"),
    [
        ("float[1,n]", encode_wav(STEREO), ["2 channel", "1x?"]),
        ("float[1,100]", encode_wav(STEREO), ["2 channel", "1x100"]),
        ("float[1,60]", encode_wav(MONO), ["50 samples", "takes 60"]),
        ("int64[n]", encode_wav(MONO), ["int64", "ambiguous"]),
        ("float[1,n]", encode_wav(MONO)[:-20], ["truncated"]),
    ],
    ids=["stereo", "stereo of the right size", "length", "type", "truncated"],
)
def test_wav_mismatches(run_files, declared, content, words):
    message = run_files(declared, {"x.wav": content}, status=1)
    assert [word for word in words if word not in message] == []


def encode_tensor_proto(array, name=""):
    return onnx.numpy_helper.from_array(array, name).SerializeToString()


@pytest.mark.parametrize(
    "files",
    [
        {"x.npz": encode_npz(b=A * A, a=A)},
        {"x.dat": encode_npz(b=A * A, a=np.asfortranarray(A), save=np.savez_compressed)},
        {"x.npz": encode_npz(A, A * A)},
        {"x.npz": encode_npz(other=A), "y.npz": encode_npz(other=A * A)},
        {"b=x.npz": encode_npz(a=0 * A, b=A * A, label=A[0]), "y.npz": encode_npz(A)},
        {"input_0.pb": encode_tensor_proto(A), "input_1.dat": encode_tensor_proto(A * A, "other")},
        {"first.pb": encode_tensor_proto(A * A, "b"), "second.pb": encode_tensor_proto(A, "a")},
        {"a.pb": onnx.helper.make_tensor("", 1, A.shape, A.ravel()).SerializeToString(), "b.dat": (A * A).tobytes()},
    ],
)
def test_npz_and_tensor_proto(run_files, files):
    assert_array_equal(run_files(SUM_AND_DIFFERENCE, files), [A + A * A, A - A * A])


REJECTED_FILES = {
    "GIF": encode_image(Image.fromarray(PIXELS), "GIF"),
    "WebP": encode_image(Image.fromarray(PIXELS), "WEBP"),
    "TIFF": encode_image(Image.fromarray(PIXELS), "TIFF"),
    "PNM": encode_image(Image.fromarray(PIXELS), "PPM"),
    "HEIC": b"\0\0\0\x18ftypheic\0\0\0\0mif1heic",
    "FLAC": b"fLaC" + bytes(60),
    "Ogg": b"OggS" + bytes(60),
    "MP3": b"ID3\x04" + bytes(60),
    "safetensors": safetensors.numpy.save({"x": A}),
    "pickle": pickle.dumps(A),
    "pickle or PyTorch": pickle.dumps(A, protocol=2),
    "PyTorch": encode_zip("tensor/data.pkl"),
    "no .npz": encode_zip("notes.txt"),
    "gzip": gzip.compress(A.tobytes()),
    "bzip2": bz2.compress(A.tobytes()),
    "xz": lzma.compress(A.tobytes()),
    "CSV": b"\xef\xbb\xbf1.0,2.0\r\n3.0,4.0\r\n",
    "JSON": json.dumps(A.tolist()).encode(),
    "UTF-16": "1.0,2.0\n".encode("utf-16"),
    "Git LFS pointer": LFS_POINTER,
    "no input named 'label'": encode_npz(x=A, label=A),
    "CRC": encode_npz(x=A).replace(A.tobytes(), (A + 1).tobytes()),
    "not a readable .npz": encode_npz(x=A)[:-30],
    "expected 24 bytes": onnx.TensorProto(dims=[6], data_type=1, raw_data=bytes(8)).SerializeToString(),
}


@pytest.mark.parametrize("cause", REJECTED_FILES)
def test_a_container_is_never_read_as_raw_elements(run_files, cause):
    assert cause in run_files("uint8[n]", {"x.dat": REJECTED_FILES[cause]}, status=1)


@pytest.mark.parametrize(("name", "cause"), [("x.raw", "gzip"), ("x.BIN", "JSON")])
def test_raw_and_bin_files_may_start_with_any_signature(run_files, name, cause):
    assert run_files("uint8[n]", {name: REJECTED_FILES[cause]})[0].tobytes() == REJECTED_FILES[cause]


DEEP_PIXELS = np.random.default_rng(0).integers(0, 65536, (5, 6, 3), dtype=np.uint16)


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        ("uint16[5,6,3]", DEEP_PIXELS),
        ("int32[5,6,3]", DEEP_PIXELS),
        ("float[5,6,3]", DEEP_PIXELS / 65535),
        ("uint8[5,6,3]", np.rint(DEEP_PIXELS / 257)),
    ],
)
def test_16_bit_png(run_files, declared, expected):
    assert_allclose(run_files(declared, {"x.png": encode_png16(DEEP_PIXELS)})[0], expected, atol=1e-7)


def test_16_bit_png_is_resized_in_16_bits_and_never_saturated(run_files):
    files = {"x.png": encode_image(Image.fromarray(np.full((9, 9), 40001, np.uint16)), "PNG")}
    assert_array_equal(run_files("uint16[1,1,4,5]", files)[0], np.full((1, 1, 4, 5), 40001))
    assert "40001, which int16 cannot hold" in run_files("int16[1,1,4,5]", files, status=1)


@pytest.mark.parametrize("image_format", ["JPEG", "PNG"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(run_files, image_format, orientation):
    exif = Image.Exif()
    exif.endian, exif[0x0112] = "<>"[orientation % 2], orientation
    content = encode_image(Image.fromarray(PIXELS[..., 0]), image_format, exif=exif)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(content))))
    if image_format == "JPEG":  # Another APP1 segment, as for XMP, may precede that of EXIF.
        content = content[:2] + b"\xff\xe1\0\x06xmp\0" + content[2:]
    assert_allclose(run_files("uint8[1,1,h,w]", {"x": content})[0][0, 0].astype(int), expected, atol=1)


@pytest.mark.parametrize(
    ("mode", "image_format"),
    [*((mode, "PNG") for mode in ("1", "L", "LA", "P", "RGBA")), ("CMYK", "JPEG"), ("L", "JPEG"), ("P", "BMP")],
)
def test_colour_modes_convert_as_in_pillow(run_files, mode, image_format):
    image = Image.fromarray(np.dstack([PIXELS, PIXELS[..., 0]]) if "A" in mode else PIXELS).convert(mode)
    content = encode_image(image, image_format)
    expected = np.asarray(Image.open(io.BytesIO(content)).convert("RGB"))
    assert_allclose(run_files("uint8[16,24,3]", {"x.jpg": content})[0].astype(int), expected, atol=2)


@pytest.mark.parametrize("image_format", ["PNG", "JPEG", "BMP"])
def test_a_truncated_image_is_rejected(run_files, image_format):
    content = encode_image(Image.fromarray(PIXELS), image_format)[:-100]
    assert "cannot use x as input" in run_files("uint8[16,24,3]", {"x": content}, status=1)
