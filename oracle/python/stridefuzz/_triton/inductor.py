"""Has Inductor compile each graph as if its tensors were on the GPU, and moves the generated wrapper to the CPU."""

from __future__ import annotations

import builtins
import contextlib
import re
import types
import weakref
from typing import Any, Callable, Iterator, Sequence
from unittest import mock

import torch

from .._torch_internals import CODE_GENERATION, CORE, INDUCTOR_PASSES, ON_A_SIMULATED_GPU, SIMULATED_GPU
from .faults import Unsupported
from .memory import allocate
from .tuning import Tuning

GPU = torch.device("cuda", 0)
HELPERS = "simulated_gpu"  # A built-in name, by which the wrapper finds them.
EDITS = {
    r"[\w.]+\._empty_strided_cuda\b": f"{HELPERS}.allocate",
    r"from \S+ import _cuda_getCurrentRawStream as (\w+)": r"\1 = lambda device: 0",
    r"torch\.cuda\.(_DeviceGuard|set_device|synchronize)\(": f"{HELPERS}.guard(",
    r"device\(type='cuda'(, index=0)?\)": "device(type='cpu')",
    r"device='cuda(:0)?'": "device='cpu'",
    r"(?m)^(\s+)(assert_size_stride|assert_tensor_metadata)\((.*)\)": rf"\1\2(*{HELPERS}.conform(\3))",
}
SOURCE_OPERATORS = re.compile(r"Original ATen: \[([^\]\n]*)\]\n(?:#.*\n)*(\w+) = async_compile\.triton")
LEAVES_MEMORY_UNWRITTEN = re.compile(r"empty|resize")
MIXES_DEVICES = re.compile(r"at least two devices|two different devices|on the same device")


def _conform(tensor: torch.Tensor, size: Any, stride: Any, *rest: object) -> tuple[object, ...]:
    """A kernel of ATen has run on the CPU, which may lay out its result otherwise than the GPU does."""
    is_atens = bool(rest) and "aten." in str(rest[-1]) and tensor.shape == tuple(size) and tensor.numel() > 0
    if is_atens and any(n > 1 and ours != theirs for n, ours, theirs in zip(size, stride, tensor.stride())):
        tensor.data = torch.empty_strided(size, stride, dtype=tensor.dtype).copy_(tensor)
    return (tensor, size, stride, *rest)


def _on_the_gpu(value: Any) -> Any:
    if isinstance(value, SIMULATED_GPU.FakeTensor) and value.device.type == "cpu":
        with SIMULATED_GPU.as_meta(value.fake_mode):
            return SIMULATED_GPU.FakeTensor(value.fake_mode, value.detach(), GPU)
    return GPU if isinstance(value, torch.device) and value.type == "cpu" else value


class SimulatedInductor:
    def __init__(self, tuning: Tuning) -> None:
        self._tuning = tuning
        # A graph's constants are real tensors, which only seem to be on the GPU.
        self._constants: weakref.WeakValueDictionary[int, torch.Tensor] = weakref.WeakValueDictionary()

    def _move(self, module: Any) -> None:
        for node in module.graph.nodes:
            node.args, node.kwargs = torch.fx.node.map_aggregate((node.args, node.kwargs), _on_the_gpu)
            if "val" in node.meta:
                values, structure = CORE.flatten(node.meta["val"])
                node.meta["val"] = CORE.unflatten([_on_the_gpu(value) for value in values], structure)
            if node.op == "get_attr" and torch.is_tensor(constant := getattr(module, node.target, None)):
                self._constants[id(constant)] = constant
            if node.op == "call_function" and LEAVES_MEMORY_UNWRITTEN.search(str(node.target)):
                self._tuning.may_read_unwritten = True
            # CUDA has no such product, so Inductor's GPU path need not get it right.
            if node.target is torch.ops.aten.mm.default and not node.meta["val"].is_floating_point():
                node.meta["should_fallback"] = True
        module.recompile()

    def _compile_graph(self, module: Any, inputs: Sequence[Any], **keywords: object) -> object:
        mode = SIMULATED_GPU.fake_mode_of(inputs)
        are_real = [torch.is_tensor(x) and not isinstance(x, SIMULATED_GPU.FakeTensor) for x in inputs]
        inputs = [mode.from_tensor(x) if is_real else x for x, is_real in zip(inputs, are_real)]
        config = SIMULATED_GPU.config
        settings = {key: value for key, value in ON_A_SIMULATED_GPU.values.items() if ON_A_SIMULATED_GPU.find(key)}
        settings["max_autotune_pointwise"] = config.max_autotune or config.max_autotune_pointwise
        with SIMULATED_GPU.without_modes(), config.patch(settings):
            for part in module.modules():
                if isinstance(part, torch.fx.GraphModule):
                    self._move(part)
            try:
                return SIMULATED_GPU.compile_graph(module, [_on_the_gpu(x) for x in inputs], **keywords)
            except Exception as error:  # As when a fake kernel makes its result on the CPU.
                if MIXES_DEVICES.search(str(error)):
                    raise Unsupported("the simulated GPU lacks graphs that insist on the CPU") from None
                raise
            finally:
                self._constants.clear()

    def _compile(self, compile_fx: Callable[..., object], *args: object, **keywords: object) -> object:
        """It calls itself, and then passes its `inner_compile` on."""
        return compile_fx(*args, **(keywords if len(args) > 2 else {"inner_compile": self._compile_graph, **keywords}))

    def _fake_of(self, convert: Callable[..., object], converter: object, mode: object, *args: Any, **more: Any) -> Any:
        fake = convert(converter, mode, *args, **more)
        return _on_the_gpu(fake) if args and id(args[0]) in self._constants else fake

    def _lower_constant(self, lower: Callable[..., Any], *args: object) -> object:
        ir, value = SIMULATED_GPU.ir, lower(*args)
        if not isinstance(value, (ir.TensorBox, ir.Constant)):
            return value
        if isinstance(buffer := getattr(getattr(value, "data", None), "data", None), ir.ConstantBuffer):
            buffer.layout.device = GPU
            return value
        moved = value.constant_to_device(GPU)
        return ir.TensorBox.create(moved) if isinstance(moved, ir.Pointwise) else moved

    def _generate(self, generate: Callable[[object], Any], graph: object) -> object:
        wrapper, kernels = generate(graph)
        self._tuning.operators.update((name, ops) for ops, name in SOURCE_OPERATORS.findall(wrapper.value))
        for pattern, replacement in EDITS.items():
            wrapper.value = re.sub(pattern, replacement, wrapper.value)
        return wrapper, kernels

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        helpers = types.SimpleNamespace(allocate=allocate, conform=_conform, guard=contextlib.nullcontext)
        with contextlib.ExitStack() as stack:
            for patch in (
                mock.patch.object(builtins, HELPERS, helpers, create=True),
                INDUCTOR_PASSES.wrap("compile_fx", self._compile),
                CODE_GENERATION.wrap("codegen", self._generate),
                SIMULATED_GPU.wrap("fake_of", self._fake_of),
                SIMULATED_GPU.wrap("lower_constant", self._lower_constant),
                SIMULATED_GPU.patch("name_of_constant", lambda _, name, device_override: name),
                SIMULATED_GPU.wrap("precompile", self._tuning.precompile),
                SIMULATED_GPU.wrap("run_kernel", self._tuning.run),
            ):
                stack.enter_context(patch)
            yield
