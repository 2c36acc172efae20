"""Names a place in source code in a way that does not depend on where PyTorch is installed."""

from __future__ import annotations

import functools
import inspect
import os
from types import CodeType
from typing import Any, NamedTuple

import torch

TORCH = os.path.dirname(torch.__file__) + os.sep


class Place(NamedTuple):
    file: str
    function: str


def file_name(path: str) -> str:
    return "torch/" + path[len(TORCH) :] if path.startswith(TORCH) else path


def place_in(code: CodeType) -> Place:
    return Place(file_name(code.co_filename), getattr(code, "co_qualname", code.co_name).replace(".<locals>", ""))


def place_of(function: Any) -> Place | None:
    while isinstance(function, functools.partial):
        function = function.func
    code = getattr(inspect.unwrap(function), "__code__", None) if callable(function) else None
    if code is not None and code.co_freevars == ("partial_func",):  # The wrapper of each pattern of attention.
        return place_of(function.__closure__[0].cell_contents)
    return None if code is None else place_in(code)
