"""Triton's element types and arithmetic, on NumPy arrays.

Integers are held signed, pointers as int64, and floats that NumPy lacks as float32.
"""

from __future__ import annotations

from typing import Any, Callable

import numpy as np
import torch

from .faults import Unsupported

Array = Any
Function = Callable[..., Array]

FLOAT8 = {"f8E4M3FN": "float8_e4m3fn", "f8E5M2": "float8_e5m2"}
DTYPES: dict[str, Any] = {
    "i1": np.bool_,
    **{f"i{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"f{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    **dict.fromkeys(("bf16", *FLOAT8), np.float32),
    "ptr": np.int64,
}
WIDTHS = {**{name: np.dtype(dtype).itemsize for name, dtype in DTYPES.items()}, "bf16": 2, **dict.fromkeys(FLOAT8, 1)}


def to_bits(x: Array, element: str) -> Array:
    """As it lies in memory."""
    if element == "bf16":
        x = np.asarray(x, np.float32)
        bits = x.view(np.uint32)
        return np.where(x == x, (bits + 0x7FFF + (bits >> 16 & 1)) >> 16, 0x7FFF).astype(np.int16)
    if element in FLOAT8:  # NVIDIA's conversions saturate.
        dtype = getattr(torch, FLOAT8[element])
        most = torch.finfo(dtype).max
        return torch.from_numpy(np.clip(x, -most, most).astype(np.float32)).to(dtype).view(torch.int8).numpy()
    return np.asarray(x, DTYPES[element]).view(f"i{WIDTHS[element]}")


def from_bits(bits: Array, element: str) -> Array:
    if element == "bf16":
        return (bits.astype(np.int32) << 16).view(np.float32)
    if element in FLOAT8:
        return torch.from_numpy(bits.copy()).view(getattr(torch, FLOAT8[element])).float().numpy()
    return bits != 0 if element == "i1" else bits.view(DTYPES[element])


def cast(x: Array, element: str) -> Array:
    if element == "bf16" or element in FLOAT8:
        return from_bits(to_bits(x, element), element)
    return x.astype(DTYPES[element], copy=False)


def unsigned(x: Array) -> Array:
    return x.view(f"u{x.itemsize}")


def signed(x: Array) -> Array:
    """An i1 that is set is -1."""
    return -x.view(np.int8) if x.dtype == bool else x


def _on(view: Function, function: Function) -> Function:
    return lambda *xs: function(*map(view, xs))


def _wrapping(function: Function) -> Function:
    return lambda a, b: function(a.view(np.int8), b.view(np.int8)) & 1 if a.dtype == bool else function(a, b)


def _high_half_of_product(a: Array, b: Array) -> Array:
    wide = object if a.itemsize == 8 else np.uint64
    return (a.astype(wide) * b.astype(wide) >> 8 * a.itemsize).astype(a.dtype)


def _fma(a: Array, b: Array, c: Array) -> Array:
    return a.astype(np.longdouble if a.itemsize == 8 else np.float64) * b + c


def _ordering_zeros(choose: Function, combine_signs: Function) -> Function:
    """A GPU takes -0 to be less than +0."""

    def function(a: Array, b: Array) -> Array:
        zero = np.where(combine_signs(np.signbit(a), np.signbit(b)), -0.0, 0.0)
        return np.where((a == 0) & (b == 0), zero, choose(a, b))

    return function


def _in_float64(function: Function) -> Function:
    return lambda *xs: function(*(x.astype(np.float64) for x in xs))


def _special(name: str) -> Function:
    return _in_float64(lambda x: getattr(torch.special, name)(torch.from_numpy(x)).numpy())


def _exponent(x: Array) -> Array:
    limits = np.iinfo(np.int32)
    return np.where(np.isinf(x), limits.max, np.where((x == 0) | np.isnan(x), limits.min, np.frexp(x)[1] - 1))


_ELEMENTARY = "exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh sqrt cbrt hypot"
_EXACT = "floor ceil trunc rint copysign fmod nextafter ldexp fabs"
_SPECIAL = {
    **{name: name for name in ("erf", "erfc", "erfcx", "erfinv")},
    **{f"cyl_bessel_{name}": name for name in ("i0", "i1")},
    **{name: f"bessel_{name}" for name in ("j0", "j1", "y0", "y1")},
    "lgamma": "gammaln",
    "normcdf": "ndtr",
    "normcdfinv": "ndtri",
}
_MATH: dict[str, Function] = {
    **{name: _in_float64(getattr(np, name)) for name in _ELEMENTARY.split()},
    **{f"a{name}": _in_float64(getattr(np, f"arc{name}")) for name in ("sin", "cos", "tan", "tan2")},
    **{f"a{name}h": _in_float64(getattr(np, f"arc{name}h")) for name in ("sin", "cos", "tan")},
    **{name: getattr(np, name) for name in _EXACT.split()},
    **{name: _special(ours) for name, ours in _SPECIAL.items()},
    **dict.fromkeys(("nearbyint", "llrint"), np.rint),
    **dict.fromkeys(("pow", "powi"), _in_float64(np.power)),
    "fmax": _ordering_zeros(np.fmax, np.logical_and),
    "fmin": _ordering_zeros(np.fmin, np.logical_or),
    "rsqrt": _in_float64(lambda x: 1 / np.sqrt(x)),
    "ilogb": _exponent,
    "fma": _fma,
}
_ROUNDED_TO_NEAREST: dict[str, Function] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "rcp": np.reciprocal,
    "sqrt": np.sqrt,
}
LIBDEVICE: dict[str, Function] = {
    **{name + suffix: function for name, function in _MATH.items() for suffix in ("", "f")},
    **{f"{kind}{name}_rn": function for name, function in _ROUNDED_TO_NEAREST.items() for kind in "fd"},
    **{name + suffix: getattr(np, name) for name in ("isnan", "isinf", "signbit") for suffix in "fd"},
    **{f"fast_{name}f": _MATH[name] for name in ("exp", "log", "log2", "sin", "cos", "tanh", "pow")},
    **dict.fromkeys(("finitef", "isfinited"), np.isfinite),
    **dict.fromkeys(("fmaf_rn", "fma_rn"), _fma),
    **dict.fromkeys(("abs", "llabs"), np.abs),
    "fast_dividef": np.divide,
}
PTX: dict[str, Function] = {
    **{f"{name}.rn.f32": function for name, function in _ROUNDED_TO_NEAREST.items()},
    **{f"{name}.f32": _ROUNDED_TO_NEAREST[name] for name in ("add", "sub", "mul")},
    **dict.fromkeys(("rcp.approx.f32", "rcp.approx.ftz.f32"), np.reciprocal),
    "tanh.approx.f32": _MATH["tanh"],
    "fma.rn.f32": _fma,
}
ELEMENTWISE: dict[str, Function] = {
    **{f"math.{name}": function for name, function in _MATH.items()},
    **dict.fromkeys(("math.absf", "math.absi"), np.abs),
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    "arith.divf": np.divide,
    "arith.remf": np.fmod,
    "arith.negf": np.negative,
    "arith.addi": _wrapping(np.add),
    "arith.subi": _wrapping(np.subtract),
    "arith.muli": _wrapping(np.multiply),
    "arith.divsi": _on(signed, lambda a, b: (a - np.fmod(a, b)) // b),
    "arith.remsi": _on(signed, np.fmod),
    "arith.divui": _on(unsigned, np.floor_divide),
    "arith.remui": _on(unsigned, np.fmod),
    "arith.andi": np.bitwise_and,
    "arith.ori": np.bitwise_or,
    "arith.xori": np.bitwise_xor,
    "arith.shli": np.left_shift,
    "arith.shrsi": np.right_shift,
    "arith.shrui": _on(unsigned, np.right_shift),
    "arith.maxsi": _on(signed, np.maximum),
    "arith.minsi": _on(signed, np.minimum),
    "arith.maxui": _on(unsigned, np.maximum),
    "arith.minui": _on(unsigned, np.minimum),
    "arith.maximumf": _ordering_zeros(np.maximum, np.logical_and),
    "arith.minimumf": _ordering_zeros(np.minimum, np.logical_or),
    "arith.maxnumf": _MATH["fmax"],
    "arith.minnumf": _MATH["fmin"],
    "arith.select": np.where,
    **dict.fromkeys(("arith.extsi", "arith.sitofp"), signed),
    **dict.fromkeys(("arith.extui", "arith.uitofp"), unsigned),
    **dict.fromkeys(("arith.extf", "arith.truncf", "tt.fp_to_fp", "tt.int_to_ptr", "tt.ptr_to_int"), np.asarray),
    "tt.mulhiui": _on(unsigned, _high_half_of_product),
    "tt.precise_sqrt": np.sqrt,
    "tt.precise_divf": np.divide,
}
ATOMICS: dict[str, Function] = {
    **dict.fromkeys(("add", "fadd"), np.add),
    **{name: ELEMENTWISE[f"arith.{name}i"] for name in ("and", "or", "xor")},
    **{name: ELEMENTWISE[f"arith.{name}si"] for name in ("max", "min")},
    **{f"u{name}": ELEMENTWISE[f"arith.{name}ui"] for name in ("max", "min")},
    "exch": lambda _, new: new,
}
_COMPARISONS: dict[str, Function] = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}


def look_up(table: dict[str, Function], name: str, what: str) -> Function:
    if name not in table:
        raise Unsupported(f"the simulated GPU lacks {what} {name}")
    return table[name]


def comparison_of_integers(predicate: str) -> Function:
    compare = _COMPARISONS[predicate[-2:]]
    return _on(signed if predicate[0] == "s" else unsigned, compare) if len(predicate) == 3 else compare


def comparison_of_floats(predicate: str) -> Function:
    """The first letter says what a NaN gives: "o" false, and "u" true."""
    if predicate in ("ord", "uno"):
        return lambda a, b: (np.isnan(a) | np.isnan(b)) == (predicate == "uno")
    compare = look_up(_COMPARISONS, predicate[1:], "the comparison")
    if predicate == "une" or (predicate[0] == "o" and predicate != "one"):
        return compare
    return lambda a, b: np.where(np.isnan(a) | np.isnan(b), predicate[0] == "u", compare(a, b))
