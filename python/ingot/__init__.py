"""Ingot compiles ONNX and TFLite models into network binaries, and runs them on edge devices."""

from ingot._native import (
    Buffer,
    Device,
    DeviceTensor,
    Error,
    Executable,
    ToolchainError,
    __version__,
    devices,
    evaluate,
    supported_operators,
)
from ingot.executor import Executor
from ingot.session import InferenceSession, NodeArg, compile

__all__ = [
    "Buffer",
    "Device",
    "DeviceTensor",
    "Error",
    "Executable",
    "Executor",
    "InferenceSession",
    "NodeArg",
    "ToolchainError",
    "__version__",
    "compile",
    "devices",
    "evaluate",
    "supported_operators",
]
