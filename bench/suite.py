"""The models that are timed: how each is built, quantised and fed."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnxruntime import quantization

from bench import convnets, transformers
from bench.builder import Builder, Value
from bench.engines import Feeds, declared_inputs

CALIBRATION_RUNS = 8
TOKENS = 128

# Public models whose free axes must be larger than 1, and inputs that must have one value.
FIXED_FEEDS = {
    "ppocr_cls_fp32": {"x": np.linspace(-1, 1, 3 * 48 * 192, dtype=np.float32).reshape(1, 3, 48, 192)},
    "silero_vad_fp32": {"input": np.sin(np.arange(576, dtype=np.float32) / 9)[None], "sr": np.array(16000)},
}


@dataclass(frozen=True)
class Case:
    name: str
    group: str  # "core", "wide" or "files".
    quantized: bool
    model: Callable[[], Path]  # Builds the file if need be.
    original: Callable[[], Path]  # The model that errors are measured against: the float one, where there is one.
    feeds: Callable[[], Feeds]


def _pictures(shape: tuple[int, ...], seed: int) -> np.ndarray:
    """Noise with a photograph's spectrum, whose amplitude falls as 1/f, normalised as classifiers expect."""
    noise = np.fft.rfft2(np.random.default_rng(seed).standard_normal(shape))
    frequency = np.hypot(np.fft.fftfreq(shape[-2])[:, None], np.fft.rfftfreq(shape[-1]))
    pictures = np.fft.irfft2(noise / np.maximum(frequency, 1 / shape[-1]), shape[-2:])
    return np.asarray(np.clip(pictures / pictures.std(), -2.1, 2.6), dtype=np.float32)


@dataclass(frozen=True)
class Recipe:
    group: str
    build: Callable[[], onnx.ModelProto]
    feeds: Callable[[int], Feeds]  # From a seed.
    dynamic: bool  # Quantise the matrix products dynamically; else everything statically, per channel, as QDQ.


def _built(group: str, define: Callable[[Builder], Value], *shape: int, dynamic: bool = False) -> Recipe:
    def build() -> onnx.ModelProto:
        # Batch norms need a few pictures to calibrate on; transformers have none.
        builder = Builder(_pictures((1 if dynamic else 4, *shape[1:]), seed=100))
        return builder.finish(define(builder), batch=shape[0])

    return Recipe(group, build, lambda seed: {"input": _pictures(shape, seed)}, dynamic)


def _minilm() -> onnx.ModelProto:
    model = onnx.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    for tensor in [*model.graph.input, *model.graph.output]:
        for axis, size in zip(tensor.type.tensor_type.shape.dim, (1, TOKENS), strict=False):
            axis.dim_value = size
    return model


def _sentence(seed: int) -> Feeds:
    tokens = np.random.default_rng(seed).integers(1000, 30000, (1, TOKENS))
    return {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": np.zeros_like(tokens)}


RECIPES = {
    "resnet18": _built("core", partial(convnets.resnet, depth=18), 1, 3, 224, 224),
    "resnet50": _built("core", partial(convnets.resnet, depth=50), 1, 3, 224, 224),
    "mobilenet_v2": _built("core", convnets.mobilenet_v2, 1, 3, 224, 224),
    "mobilenet_v3": _built("core", convnets.mobilenet_v3_large, 1, 3, 224, 224),
    "efficientnet_b0": _built("core", convnets.efficientnet_b0, 1, 3, 224, 224),
    "squeezenet": _built("core", convnets.squeezenet, 1, 3, 224, 224),
    "minilm": Recipe("core", _minilm, _sentence, dynamic=True),
    "vit_base": _built("wide", transformers.vit_base, 1, 3, 224, 224, dynamic=True),
    "whisper_tiny": _built("wide", transformers.whisper_tiny_encoder, 1, 80, 3000, dynamic=True),
    "resnet18_320": _built("wide", partial(convnets.resnet, depth=18), 1, 3, 320, 320),
    "mobilenet_v2_96": _built("wide", convnets.mobilenet_v2, 1, 3, 96, 96),
    "resnet18_batch8": _built("wide", partial(convnets.resnet, depth=18), 8, 3, 224, 224),
    "mobilenet_v2_batch8": _built("wide", convnets.mobilenet_v2, 8, 3, 224, 224),
}


def made_once(path: Path, write: Callable[[Path], object]) -> Path:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_stem(f"unfinished_{path.stem}")
        write(unfinished)
        unfinished.replace(path)
    return path


class _Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, recipe: Recipe) -> None:
        self._feeds = (recipe.feeds(seed) for seed in range(1, CALIBRATION_RUNS + 1))

    def get_next(self) -> Feeds | None:
        return next(self._feeds, None)


def _quantize(recipe: Recipe, source: Path, path: Path) -> None:
    logging.disable(logging.WARNING)  # The quantiser advises a pre-processing that these graphs do not need.
    int8, uint8 = quantization.QuantType.QInt8, quantization.QuantType.QUInt8
    if recipe.dynamic:
        quantization.quantize_dynamic(source, path, op_types_to_quantize=["MatMul", "Gather"], weight_type=int8)
    else:
        quantization.quantize_static(
            source, path, _Calibration(recipe), per_channel=True, activation_type=uint8, weight_type=int8
        )


def _cases_of(name: str, recipe: Recipe, folder: Path) -> Iterator[Case]:
    def floats() -> Path:
        return made_once(folder / f"{name}_f32.onnx", lambda path: onnx.save(recipe.build(), path))

    def integers() -> Path:
        return made_once(folder / f"{name}_int8.onnx", lambda path: _quantize(recipe, floats(), path))

    yield Case(f"{name}_f32", recipe.group, False, floats, floats, partial(recipe.feeds, 0))
    yield Case(f"{name}_int8", recipe.group, True, integers, floats, partial(recipe.feeds, 0))


def _random_feeds(path: Path) -> Feeds:
    random = np.random.default_rng(0)
    feeds = {}
    for name, dtype, shape in declared_inputs(path):
        low, high = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.kind in "iu" else (0, 1)
        feeds[name] = np.asarray(random.uniform(low, high, shape)).astype(dtype)
    return feeds | FIXED_FEEDS.get(path.stem, {})


def _case_of_file(path: Path) -> Case:
    quantized = any(mark in path.stem for mark in ("int8", "int16", "qop", "qdq"))
    return Case(path.name, "files", quantized, lambda: path, lambda: path, partial(_random_feeds, path))


def all_cases(folder: Path, files: list[Path]) -> list[Case]:
    """Built models go into `folder`."""
    built = [case for name, recipe in RECIPES.items() for case in _cases_of(name, recipe, folder)]
    return built + [_case_of_file(path) for path in files]
