"""torch.onnx.export, and ONNX Runtime on the CPU with and without its optimizations."""

import copy
import functools
import importlib
import os
from typing import Any, List

import torch

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read as ONNX Runtime loads, which onnxscript may have it do.


def onnx_model(program: Any, optimize: bool) -> bytes:
    exported = torch.onnx.export(program, dynamo=True, optimize=optimize, verbose=False)
    return bytes(exported.model_proto.SerializeToString())


def onnx_session(model: bytes, level: str) -> Any:
    runtime = importlib.import_module("onnxruntime")
    options = runtime.SessionOptions()
    options.graph_optimization_level = getattr(runtime.GraphOptimizationLevel, level)
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    names = [given.name for given in session.get_inputs()]
    return lambda *inputs: list(map(torch.as_tensor, session.run(None, {n: t.numpy() for n, t in zip(names, inputs)})))


def unoptimized(program: Any, optimize: bool) -> Any:
    return onnx_session(onnx_model(program, optimize), "ORT_DISABLE_ALL")


def distance(outputs: List[Any], expected: List[Any]) -> float:
    if [(t.shape, t.dtype) for t in outputs] != [(t.shape, t.dtype) for t in expected]:
        return float("inf")
    gaps = [(a.double() - b.double()).abs()[(a != b) & ~(a.isnan() & b.isnan())] for a, b in zip(outputs, expected)]
    return sum(float(gap.nan_to_num(float("inf")).sum()) for gap in gaps)


class Adapter:
    """A model has no state and writes to no input: a buffer is a constant in it."""

    promises = ("dynamic-sizes",)
    declines = ("complex", "bfloat16", "custom-op")
    devices = ("cpu",)
    needs = ("onnx", "onnxscript", "onnxruntime")
    slow_imports = (
        "onnxscript.optimizer",
        "onnxscript.function_libs.torch_lib.ops",
        "torch.onnx._internal.exporter._compat",
    )
    unsupported = (
        r"No ONNX function found for <OpOverload\(op='([\w.]+)'",
        r"No ONNX function found for <torch\._higher_order_ops\.\w+\.(\w+)",
        r"NotImplementedError: (.*) does not support",
        r"NOT_IMPLEMENTED : Could not find an implementation for (\w+)",
    )
    stages = (
        ("the ONNX exporter, or a kernel of ONNX Runtime", functools.partial(unoptimized, optimize=False)),
        ("the ONNX exporter's optimizer", functools.partial(unoptimized, optimize=True)),
    )
    last_stage = "ONNX Runtime's optimizations"

    def take_shortcuts(self) -> None:
        """Most of an export goes into building the same table of operators."""
        registry = importlib.import_module("torch.onnx._internal.exporter._registration").ONNXRegistry
        registry.from_torchlib = staticmethod(functools.lru_cache(maxsize=None)(registry.from_torchlib))

    def __call__(self, program: Any) -> Any:
        model = onnx_model(program, optimize=True)
        sessions = [onnx_session(model, level) for level in ("ORT_DISABLE_ALL", "ORT_ENABLE_ALL")]

        def worse_of_both(*inputs: Any) -> List[Any]:
            """Both must be right. The exported program only chooses which is compared with eager."""
            results: List[List[Any]] = [session(*inputs) for session in sessions]
            if distance(*results) == 0:
                return results[0]
            expected = copy.deepcopy(program.module())(*copy.deepcopy(inputs))
            return max(results, key=lambda outputs: distance(outputs, expected))

        return worse_of_both
