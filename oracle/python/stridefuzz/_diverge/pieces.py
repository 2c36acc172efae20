"""Cuts some nodes out of a graph, and writes them as a Python program that needs nothing else."""

from __future__ import annotations

import itertools
import math
import operator
import os
import re
from typing import Any, Callable, Iterable, Mapping, NamedTuple, Sequence

import torch
from torch import Tensor
from torch.fx import Node

from .._observe.measure import has_history, is_strided, whole_storage
from .._program.program import tensors_in
from .._program.state import is_foundation_file, is_wrapper
from .._torch_internals import WATCHING
from .graph_call import DEVICES, Modes

SMALL_SIZES = (2, 3, 4)
MOST_WRITTEN_OUT = 64  # Elements of one tensor.
FRAME = re.compile(r'File "([^"]*)", line (\d+), in .*\n(.*)')
ORIGIN = re.compile(r"  # from (\S*) at (.*)$")


class CannotCut(Exception):
    pass


def origin_of(node: Node) -> tuple[str, str]:
    """The path of its module, and the innermost line outside PyTorch. A piece has both in a comment."""
    modules = [str(path) for path, _ in node.meta.get("nn_module_stack", {}).values()]
    path = re.sub(r"\._modules\['(.*?)'\]", r".\1", modules[-1]) if modules else ""
    path = re.sub(r"getattr\((.*?), '(\w+)'\)", r"\1.\2", path)
    path = re.sub(r"^[LG]\['(self|fn)'\]\.?|^[LG]\['(\w+)'\]", lambda found: found[2] or "", path)
    frames = [frame for frame in FRAME.findall(node.meta.get("stack_trace") or "") if not is_foundation_file(frame[0])]
    if frames and (noted := ORIGIN.search(frames[-1][2])):
        return noted[1], noted[2]
    return path, f"{frames[-1][0]}:{frames[-1][1]}" if frames else ""


def operator_of(node: Node) -> str:
    while node.target is operator.getitem and not isinstance(node.args[0].meta.get("example_value"), Tensor):
        node = node.args[0]
    name = str(getattr(node.target, "__name__", node.target))
    return name[: -len(".default")] if name.endswith(".default") else name


def computing_nodes(module: Any) -> list[Node]:
    return [node for node in module.graph.nodes if node.op.startswith("call_")]


def smaller_sizes(shapes: Iterable[Sequence[int]]) -> dict[int, int]:
    """A size that is the product of two others stays so, which keeps most reshapes valid."""
    sizes = sorted({size for shape in shapes for size in shape if size > 1})
    small = itertools.cycle(SMALL_SIZES)
    chosen = {size: size for size in SMALL_SIZES}
    for size in (size for size in sizes if size not in chosen):
        factors = [a for a in chosen if size % a == 0 and size // a in chosen and a in sizes and a not in SMALL_SIZES]
        factor = max(factors, key=lambda a: (a in sizes) + (size // a in sizes), default=0)
        chosen[size] = chosen[factor] * chosen[size // factor] if factor else next(small)
    return chosen


def _text_of(value: Any, names: Mapping[Node, str], sizes: Mapping[int, int]) -> str:
    def of(part: Any) -> str:
        return _text_of(part, names, sizes)

    if isinstance(value, Node):
        return names[value]
    if isinstance(value, (list, tuple)):
        items = ", ".join(map(of, value))
        return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
    if isinstance(value, slice):
        return f"slice({of(value.start)}, {of(value.stop)}, {of(value.step)})"
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if isinstance(value, torch.device):
        return f'"{value}"'
    if type(value) is int:
        return str(sizes.get(value, value))
    plain = (bool, float, complex, str, type(None), type(...), torch.dtype, torch.layout, torch.memory_format)
    if not isinstance(value, plain):
        raise CannotCut(f"it has a {type(value).__name__}")
    return repr(value)


def _callee_of(node: Node) -> str:
    if node.op == "call_module":
        raise CannotCut("it calls a module")
    name = str(WATCHING.name_of_target(node.target))
    public = f"torch.nn.functional.{name.rpartition('.')[2]}"
    is_public = getattr(torch.nn.functional, name.rpartition(".")[2], None) is node.target
    return (
        public
        if is_public
        else re.sub(r"^_operator\.|^builtins\.", lambda found: "operator." * ("_" in found[0]), name)
    )


class Piece(NamedTuple):
    nodes: Sequence[Node]
    values: Mapping[Node, Any]  # Of the nodes outside it that it uses.
    modes: Modes

    @property
    def inputs(self) -> dict[Node, Tensor]:
        return {node: value for node, value in self.values.items() if isinstance(value, Tensor)}

    def function(self, sizes: Mapping[int, int] | None = None, with_origins: bool = True) -> str:
        """The imports, and `fn`."""
        sizes = sizes or {}
        names = {node: f"x{place}" for place, node in enumerate(self.inputs)}
        parameters = ", ".join(names.values())
        names.update({node: _text_of(value, {}, sizes) for node, value in self.values.items() if node not in names})
        lines, imports = [], {"torch"}
        for place, node in enumerate(self.nodes):
            given = [_text_of(value, names, sizes) for value in node.args]
            given += [f"{key}={_text_of(value, names, sizes)}" for key, value in node.kwargs.items()]
            callee = f"{given.pop(0)}.{node.target}" if node.op == "call_method" else _callee_of(node)
            if node.op != "call_method" and "." in callee and not callee.startswith("torch."):
                imports.add(callee.rpartition(".")[0])
            module, line = origin_of(node)
            origin = f"  # from {module} at {line}".replace("\n", " ") if line and with_origins else ""
            names[node] = f"v{place}"
            lines.append(f"    v{place} = {callee}({', '.join(given)}){origin}")
        inside = set(self.nodes)
        results = [
            names[node]
            for node in self.nodes
            if isinstance(node.meta.get("example_value"), Tensor)
            and (node.users.keys() - inside or node is self.nodes[-1])
        ]
        heading = "".join(f"import {name}\n" for name in sorted(imports))
        return "\n".join([f"{heading}\n\ndef fn({parameters}):", *lines, f"    return [{', '.join(results)}]\n"])

    def program(self, arguments: Sequence[str], sizes: Mapping[int, int] | None = None) -> str:
        """`arguments` are statements that define x0, x1 and so on."""
        contexts = [f'torch.autocast("{on}", {to})' for on, (is_on, to) in zip(DEVICES, self.modes.autocasts) if is_on]
        contexts += ["torch.inference_mode()"] if self.modes.is_inference else []
        wants_grad = any(tensor.requires_grad for tensor in self.inputs.values())
        contexts += ["torch.no_grad()"] if wants_grad and not self.modes.has_grad else []
        caller = f"\n\ndef CALLER(fn, *args):\n    with {', '.join(contexts)}:\n        return fn(*args)\n"
        passed = "".join(f"x{place}, " for place in range(len(self.inputs))).rstrip()
        body = "".join(f"    {line}\n" for line in [*arguments, f"return [({passed})]"])
        return f"{self.function(sizes)}{caller * bool(contexts)}\n\ndef calls():\n{body}"


def cut(nodes: Sequence[Node], value_of: Callable[[Node], Any], modes: Modes) -> Piece:
    """A node that only picks from a tuple outside the piece stays outside too."""
    inside: list[Node] = []
    values = {}
    for node in nodes:
        source = node.args[0] if node.target is operator.getitem else None
        if isinstance(source, Node) and source not in inside and isinstance(value_of(source), (tuple, list)):
            values[node] = value_of(source)[node.args[1]]
            continue
        inside.append(node)
        values.update({used: value_of(used) for used in node.all_input_nodes if used not in (*inside, *values)})
    if not inside or any(is_wrapper(tensor) or not is_strided(tensor) for tensor in tensors_in(list(values.values()))):
        raise CannotCut("it has a tensor subclass, or a tensor that is not strided")
    return Piece(inside, values, modes)


def _literal(tensor: Tensor) -> str:
    digits = "{!r}" if tensor.dtype == torch.float64 or not tensor.is_floating_point() else "{:.7g}"
    values = ", ".join(digits.format(value) for value in tensor.reshape(-1).tolist())
    values = re.sub(r"-?(inf|nan)\b", r'float("\g<0>")', values)
    return f"torch.tensor([{values}], dtype={tensor.dtype}{_device_of(tensor)})"


def _device_of(tensor: Tensor) -> str:
    return "" if tensor.is_cpu else f', device="{tensor.device}"'


def _as_leaves(piece: Piece, expressions: Iterable[str], with_gradients: bool) -> list[str]:
    return [
        f"x{place} = {expression}{'.requires_grad_()' * (with_gradients and tensor.requires_grad)}"
        for place, (tensor, expression) in enumerate(zip(piece.inputs.values(), expressions))
    ]


def corners(piece: Piece, sizes: Mapping[int, int], focus: Mapping[int, int], with_gradients: bool) -> list[str]:
    """A small part of each real input, written out. Along a dim of a size in `focus`, it takes in that place."""

    def corner(tensor: Tensor) -> str:
        for dim, size in enumerate(tensor.shape):
            length = min(sizes.get(size, size), size)
            tensor = tensor.narrow(dim, min(focus.get(size, 0), size - length), length)
        if tensor.numel() > MOST_WRITTEN_OUT:
            raise CannotCut("it is too large")
        is_an_index = not tensor.is_floating_point() and tensor.dtype in (torch.int32, torch.int64)
        return f"{_literal(tensor % 2 if is_an_index and sizes else tensor)}.view({list(tensor.shape)})"

    return _as_leaves(piece, (corner(tensor.detach()) for tensor in piece.inputs.values()), with_gradients)


def likenesses(piece: Piece, sizes: Mapping[int, int], with_gradients: bool) -> list[str]:
    """Random inputs of about the size of the real ones."""

    def likeness(tensor: Tensor) -> str:
        shape = [sizes.get(size, size) for size in tensor.shape]
        if not tensor.is_floating_point():
            return f"torch.randint(2, {shape}, dtype={tensor.dtype}{_device_of(tensor)})"
        spread = float(tensor.detach().float().nan_to_num(0, 0, 0).clamp(-1e4, 1e4).square().mean().sqrt())
        return f"torch.randn({shape}, dtype={tensor.dtype}{_device_of(tensor)}).mul({spread:.2g})"

    return ["torch.manual_seed(0)", *_as_leaves(piece, map(likeness, piece.inputs.values()), with_gradients)]


def exact_inputs(piece: Piece, file: str) -> list[str]:
    """With their layouts and aliasing. Unless they are small, their memory goes into `file`, beside the program."""
    tensors = list(piece.inputs.values())
    storages = list(dict.fromkeys(tensor.untyped_storage()._cdata for tensor in tensors))
    firsts = [next(t for t in tensors if t.untyped_storage()._cdata == storage) for storage in storages]
    memories = [whole_storage(first.untyped_storage(), first.dtype) for first in firsts]
    if all(len(memory) <= MOST_WRITTEN_OUT for memory in memories):
        lines = [f"memory = [{', '.join(map(_literal, memories))}]"]
    else:
        torch.save(memories, file)
        lines = [
            f'memory = torch.load(__file__.rpartition("/")[0] + "/" * ("/" in __file__) + "{os.path.basename(file)}")'
        ]
    for place, tensor in enumerate(tensors):
        number = storages.index(tensor.untyped_storage()._cdata)
        if tensor is firsts[number] and has_history(tensor):
            lines.append(f"memory[{number}] = memory[{number}].requires_grad_().clone()")
        memory = f"memory[{number}]" + f".view({tensor.dtype})" * (tensor.dtype != firsts[number].dtype)
        view = f"{memory}.as_strided({list(tensor.shape)}, {list(tensor.stride())}, {tensor.storage_offset()})"
        leaf = "" if has_history(tensor) else ".detach()" + ".requires_grad_()" * tensor.requires_grad
        lines.append(f"x{place} = {view}{leaf}")
    return lines
