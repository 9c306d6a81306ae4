"""Pre-norm transformer encoders in the shapes of published ones, with seeded random weights."""

import numpy as np

from bench.builder import Builder, Value


def _linear(b: Builder, x: Value, width: int, gain: float = 1.0) -> Value:
    depth = x.sample.shape[-1]
    return b.node("Add", b.normal(0.02, width), b.node("MatMul", x, b.normal(gain * depth**-0.5, depth, width)))


def _norm(b: Builder, x: Value) -> Value:
    width = x.sample.shape[-1]
    return b.node("LayerNormalization", x, 1 + b.normal(0.1, width), b.normal(0.1, width), axis=-1, epsilon=1e-5)


def _gelu(b: Builder, x: Value) -> Value:
    gate = b.node("Add", b.node("Erf", b.node("Div", x, 2**0.5)), 1.0)
    return b.node("Mul", b.node("Mul", x, gate), 0.5)


def _attention(b: Builder, x: Value, heads: int) -> Value:
    _, tokens, width = x.sample.shape

    def project(order: list[int]) -> Value:
        by_head = b.node("Reshape", _linear(b, x, width), np.array([-1, tokens, heads, width // heads]))
        return b.node("Transpose", by_head, perm=order)

    scores = b.node("Div", b.node("MatMul", project([0, 2, 1, 3]), project([0, 2, 3, 1])), (width // heads) ** 0.5)
    mixed = b.node("MatMul", b.node("Softmax", scores, axis=-1), project([0, 2, 1, 3]))
    joined = b.node("Reshape", b.node("Transpose", mixed, perm=[0, 2, 1, 3]), np.array([-1, tokens, width]))
    return _linear(b, joined, width, gain=0.5)


def _encoder(b: Builder, x: Value, layers: int, heads: int) -> Value:
    _, tokens, width = x.sample.shape
    x = b.node("Add", x, b.normal(0.2, 1, tokens, width))
    for _ in range(layers):
        x = b.node("Add", x, _attention(b, _norm(b, x), heads))
        x = b.node("Add", x, _linear(b, _gelu(b, _linear(b, _norm(b, x), 4 * width)), width, gain=0.5))
    return _norm(b, x)


def vit_base(b: Builder) -> Value:
    """With patches of 16 pixels, for a batch of one."""
    patches = b.node("Conv", b.input, b.normal(0.03, 768, 3, 16, 16), b.normal(0.02, 768), strides=[16, 16])
    x = b.node("Transpose", b.node("Reshape", patches, np.array([1, 768, -1])), perm=[0, 2, 1])
    x = _encoder(b, b.node("Concat", b.normal(0.5, 1, 1, 768), x, axis=1), layers=12, heads=12)
    return b.node(
        "Gemm", b.node("Gather", x, np.array(0), axis=1), b.normal(0.03, 1000, 768), b.normal(0.02, 1000), transB=1
    )


def whisper_tiny_encoder(b: Builder) -> Value:
    x = b.input
    for stride in (1, 2):
        depth = x.sample.shape[1]
        kernel = b.normal((3 * depth) ** -0.5, 384, depth, 3)
        x = _gelu(b, b.node("Conv", x, kernel, b.normal(0.02, 384), strides=[stride], pads=[1, 1]))
    return _encoder(b, b.node("Transpose", x, perm=[0, 2, 1]), layers=4, heads=6)
