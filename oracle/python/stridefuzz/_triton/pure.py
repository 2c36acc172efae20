"""The instructions that touch no memory, each as a function of arrays.

Many blocks run at once, so a value has one more axis than its type: the last, with an entry for each block. Any axis
along which it is constant may have size 1.
"""

from __future__ import annotations

import re
from typing import Callable

import numpy as np

from . import elements
from .elements import WIDTHS, Array, Function, cast, from_bits, look_up, signed, to_bits
from .faults import Unsupported
from .ttir import Operation, Type


def expanded(x: Array, kind: Type, blocks: int = 0) -> Array:
    shape = (*kind.shape, blocks or x.shape[-1])
    return x if x.shape == shape else np.broadcast_to(x, shape)


def together(xs: tuple[Array, ...] | list[Array], kinds: list[Type]) -> list[Array]:
    blocks = max(x.shape[-1] for x in xs)
    return [expanded(x, kind, blocks) for x, kind in zip(xs, kinds)]


def _constant(operation: Operation) -> Function:
    kind = operation.types[-1] if operation.types else Type((), "i1", "")
    text = re.sub(r"\{.*\}", "", operation.text).split()[0] if operation.name == "arith.constant" else "0"
    literal = text[len("dense<") : -1] if text.startswith("dense<") else text
    if literal[0] in '["':
        raise Unsupported("the simulated GPU lacks constants with several values")
    if literal.startswith("0x"):
        width = WIDTHS[kind.element]
        value = from_bits(np.array([int(literal, 16)], f"u{width}").view(f"i{width}"), kind.element)
    elif literal in ("true", "false"):
        value = np.array([literal == "true"])
    else:
        value = cast(np.array([int(literal) if kind.element[0] in "ip" else float(literal)]), kind.element)
    value = value.reshape((1,) * (len(kind.shape) + 1))
    return lambda: value


def _range(operation: Operation) -> Function:
    values = np.arange(int(operation.attribute("start")), int(operation.attribute("end")), dtype=np.int32)[:, None]
    return lambda: values


def _bitcast(operation: Operation) -> Function:
    source, result = operation.types[0].element, operation.types[-1].element
    return lambda x: x if result == "ptr" else from_bits(to_bits(x, source), result)


def _to_integer(operation: Operation) -> Function:
    """Out of range it is undefined, and this does what the CPU's eager does."""
    result = operation.types[-1].element
    via = "i32" if result == "i32" and operation.name == "arith.fptosi" else "i64"
    return lambda x: cast(cast(x, via), result)


def _expand_dims(operation: Operation) -> Function:
    index = (*[slice(None)] * int(operation.attribute("axis")), None)
    return lambda x: x[index]


def _transpose(operation: Operation) -> Function:
    order = [int(axis) for axis in re.findall(r"array<i32: (.*?)>", operation.text)[0].split(",")]
    return lambda x: x.transpose([*order, len(order)])


def _dot(operation: Operation) -> Function:
    """In the precision of its accumulator, as without TF32."""

    def dot(a: Array, b: Array, c: Array) -> Array:
        a, b = (np.moveaxis(expanded(x, kind), -1, 0).astype(c.dtype) for x, kind in zip((a, b), operation.types))
        return np.moveaxis(a @ b, 0, -1) + c

    return dot


def _inline_assembly(operation: Operation) -> Function:
    """Only one instruction, on its operands in their order."""
    code = operation.text.split('"')[1].strip()
    instruction, _, operands = code.partition(" ")
    is_plain = operands == ", ".join(f"${place}" for place in range(len(operation.operands) + 1)) + ";"
    return look_up(elements.PTX, instruction if is_plain else code[:40], "the inline PTX")


def _clamp(operation: Operation) -> Function:
    style = "imumf" if operation.attribute("propagateNan") == "all" else "numf"
    larger, smaller = (elements.ELEMENTWISE[f"arith.{name}{style}"] for name in ("max", "min"))
    return lambda x, low, high: smaller(larger(x, low), high)


Maker = Callable[[Operation], Function]

# Their results are then rounded to the result's type.
ROUNDED: dict[str, Maker] = {
    "tt.extern_elementwise": lambda op: look_up(
        elements.LIBDEVICE, op.attribute("symbol")[len("__nv_") :], "libdevice's"
    ),
    "tt.elementwise_inline_asm": _inline_assembly,
    "tt.clampf": _clamp,
    "tt.dot": _dot,
    "arith.trunci": lambda op: lambda x: x & 1 if op.types[-1].element == "i1" else x,
}
EXACT: dict[str, Maker] = {
    "arith.constant": _constant,
    "ub.poison": _constant,
    "arith.cmpi": lambda op: elements.comparison_of_integers(op.first_word),
    "arith.cmpf": lambda op: elements.comparison_of_floats(op.first_word),
    "arith.bitcast": _bitcast,
    "tt.bitcast": _bitcast,
    "arith.fptosi": _to_integer,
    "arith.fptoui": _to_integer,
    "tt.make_range": _range,
    "tt.addptr": lambda op: lambda pointer, by: pointer + signed(by).astype(np.int64) * WIDTHS[op.types[0].pointee],
    "tt.splat": lambda op: lambda x: x.reshape((1,) * len(op.types[-1].shape) + (-1,)),
    "tt.unsplat": lambda _: lambda x: x.reshape(-1),
    "tt.broadcast": lambda _: np.asarray,
    "tt.expand_dims": _expand_dims,
    "tt.reshape": lambda op: lambda x: expanded(x, op.types[0]).reshape((*op.types[-1].shape, -1)),
    "tt.trans": _transpose,
    "tt.join": lambda op: lambda *xs: np.stack(together(xs, op.types[:1] * 2), -2),
    "tt.cat": lambda op: lambda *xs: np.concatenate(together(xs, op.types[:1] * 2)),
    "tt.gather": lambda op: lambda *xs: np.take_along_axis(*together(xs, op.types), int(op.attribute("axis"))),  # type: ignore[call-overload]
}


def function_of(operation: Operation) -> Function | None:
    if operation.name in EXACT:
        return EXACT[operation.name](operation)
    if operation.name == "tt.fp_to_fp" and operation.attribute("rounding") == "rtz":
        raise Unsupported("the simulated GPU lacks tt.fp_to_fp that rounds towards zero")
    function = ROUNDED[operation.name](operation) if operation.name in ROUNDED else None
    function = function or elements.ELEMENTWISE.get(operation.name)
    if function is None:
        return None
    element = operation.types[-1].element
    return lambda *xs: cast(function(*xs), element)
