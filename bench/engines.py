"""Ingot and its peers behind one interface, each at its best settings for the precision asked for.

Each library is imported only when it is used, so that the others need not be installed.
"""

import importlib.metadata
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

Feeds = dict[str, np.ndarray]
Run = Callable[[], Any]
"""Runs once on the feeds, and returns the outputs in the model's order."""


@dataclass(frozen=True)
class Settings:
    threads: int = 1
    avx2_only: bool = False
    bf16: bool = False
    tune: bool = False

    @property
    def target(self) -> str:
        return "haswell" if self.avx2_only else "native"


def open_ingot(model: Path, feeds: Feeds, settings: Settings) -> Run:
    import ingot

    target = None if model.suffix == ".ingot" else settings.target
    session = ingot.InferenceSession(
        model,
        threads=settings.threads,
        target=target,
        precision="bf16" if settings.bf16 else "float32",
        tune=settings.tune,
    )
    return lambda: session.run(None, feeds)


def _onnxruntime_session(model: Path, threads: int, optimize: bool = True) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def open_onnxruntime(model: Path, feeds: Feeds, settings: Settings) -> Run:
    session = _onnxruntime_session(model, settings.threads)
    return lambda: session.run(None, feeds)


def open_openvino(model: Path, feeds: Feeds, settings: Settings) -> Run:
    if settings.avx2_only:
        os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"
    import openvino

    core = openvino.Core()
    network = core.read_model(model)
    if network.is_dynamic():
        network.reshape({name: openvino.PartialShape(list(array.shape)) for name, array in feeds.items()})
    configuration = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": settings.threads,
        "INFERENCE_PRECISION_HINT": "bf16" if settings.bf16 else "f32",  # Its default is bfloat16 where the CPU has it.
        "ENABLE_HYPER_THREADING": True,
        "ENABLE_CPU_PINNING": False,  # It would pin the thread that the other engines share.
    }
    compiled = core.compile_model(network, "CPU", configuration)
    if settings.avx2_only:
        kinds = [step.get_rt_info()["primitiveType"].astype(str) for step in compiled.get_runtime_model().get_ops()]
        if uncapped := sorted({kind for kind in kinds if "mlas" in kind or "avx512" in kind}):
            print(f"OpenVINO's cap does not hold for {', '.join(uncapped)} in {model.name}", file=sys.stderr)
    request = compiled.create_infer_request()
    return lambda: request.infer(feeds, share_inputs=True, share_outputs=True).to_tuple()


def _litert_run(model: Path, feeds: Feeds, threads: int, resolver: str) -> Run:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    interpreter = Interpreter(str(model), num_threads=threads, experimental_op_resolver_type=OpResolverType[resolver])
    interpreter.allocate_tensors()
    inputs = [(detail["index"], feeds[detail["name"]]) for detail in interpreter.get_input_details()]
    outputs = [detail["index"] for detail in interpreter.get_output_details()]

    def run() -> list[np.ndarray]:
        for index, array in inputs:
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outputs]

    return run


def open_litert(model: Path, feeds: Feeds, settings: Settings) -> Run:
    """With XNNPACK, its default."""
    return _litert_run(model, feeds, settings.threads, "AUTO")


def convert_for_ncnn(model: Path, feeds: Feeds, folder: Path) -> Path:
    """With ncnn's own converter. It takes no quantised ONNX model: ncnn has a quantiser and a format of its own."""
    if b"QuantizeLinear" in model.read_bytes():
        raise NotImplementedError("it takes only float models")
    if any(array.dtype != np.float32 or array.shape[:1] != (1,) for array in feeds.values()):
        raise NotImplementedError("it takes only float inputs with a batch of one")
    (folder / "model.onnx").symlink_to(model.absolute())
    # Importing the package would load PyTorch, which its program does not need.
    program = str(importlib.metadata.distribution("pnnx").locate_file("pnnx/pnnx"))
    shapes = ",".join(str(list(array.shape)) for array in feeds.values())
    command = [program, "model.onnx", "fp16=0", f"inputshape={shapes.replace(' ', '')}"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / "model.ncnn.bin"


def open_ncnn(weights: Path, feeds: Feeds, settings: Settings) -> Run:
    import ncnn

    net = ncnn.Net()
    net.opt.num_threads = settings.threads
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = net.opt.use_bf16_storage = False
    if net.load_param(str(weights.with_suffix(".param"))) or net.load_model(str(weights)):
        raise NotImplementedError("it lacks a layer of the converted model")
    inputs = {f"in{index}": ncnn.Mat(array[0]) for index, array in enumerate(feeds.values())}
    outputs = sorted(net.output_names())

    def run() -> list[np.ndarray]:
        with net.create_extractor() as extractor:
            for name, mat in inputs.items():
                extractor.input(name, mat)
            return [np.array(extractor.extract(name)[1]) for name in outputs]

    return run


@dataclass(frozen=True)
class Engine:
    open: Callable[[Path, Feeds, Settings], Run]
    module: str
    suffixes: tuple[str, ...]
    is_adjustable: bool = False
    """Whether it can be held to AVX2, and can multiply in bfloat16."""
    convert: Callable[[Path, Feeds, Path], Path] = lambda model, feeds, folder: model
    """Gives the file that `open` takes, and may write it into the folder."""


INGOT = "ingot"
ENGINES = {
    INGOT: Engine(open_ingot, "ingot", (".onnx", ".tflite"), is_adjustable=True),
    "onnxruntime": Engine(open_onnxruntime, "onnxruntime", (".onnx",)),
    "openvino": Engine(open_openvino, "openvino", (".onnx", ".tflite"), is_adjustable=True),
    "litert": Engine(open_litert, "ai_edge_litert.interpreter", (".tflite",)),
    "ncnn": Engine(open_ncnn, "ncnn", (".onnx",), convert=convert_for_ncnn),
}


@contextmanager
def reporting_refusal(engine: str, model: Path) -> Iterator[None]:
    try:
        yield
    except Exception as refusal:  # The engines' errors have no other base in common.
        print(f"{engine} cannot run {model.name}: {' '.join(str(refusal).split())[:300]}", file=sys.stderr)


def reference_outputs(model: Path, feeds: Feeds) -> list[np.ndarray]:
    """From the format's own runtime, without its graph optimisations or tuned kernels."""
    if model.suffix == ".tflite":
        return list(_litert_run(model, feeds, 1, "BUILTIN_REF")())
    return list(_onnxruntime_session(model, 1, optimize=False).run(None, feeds))


def declared_inputs(model: Path) -> list[tuple[str, np.dtype, list[int]]]:
    """Names, types and shapes, in which a free axis has size 1."""
    if model.suffix == ".tflite":
        from ai_edge_litert.interpreter import Interpreter

        details = Interpreter(str(model)).get_input_details()
        return [(detail["name"], np.dtype(detail["dtype"]), list(detail["shape"])) for detail in details]

    import onnx

    graph = onnx.load(model, load_external_data=False).graph
    constants = {tensor.name for tensor in graph.initializer}
    types = {tensor.name: tensor.type.tensor_type for tensor in graph.input if tensor.name not in constants}
    return [
        (
            name,
            onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type),
            [max(axis.dim_value, 1) for axis in kind.shape.dim],
        )
        for name, kind in types.items()
    ]
