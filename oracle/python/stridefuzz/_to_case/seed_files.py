"""Takes seeds from files that are no programs: what a test file compiles or traces, and a saved `torch.export`."""

from __future__ import annotations

import contextlib
import inspect
import itertools
import unittest
from typing import Any, Callable, Iterator

import torch

from .._program.loading import names_in
from .._torch_internals import CORE, TRACING
from .graph_cases import case_of_call

MOST_SEEDS = 50


def _case_of(function: Callable[..., object], args: Any, keywords: dict[str, Any]) -> str:
    leaves, shape = CORE.flatten((args, keywords))
    places = [place for place, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor)]

    def of_tensors(*tensors: torch.Tensor) -> object:
        given = dict(zip(places, tensors))
        args, keywords = CORE.unflatten([given.get(*pair) for pair in enumerate(leaves)], shape)
        return function(*args, **keywords)

    return case_of_call(of_tensors, [leaves[place] for place in places])


def _with_each_parameter(test: Callable[..., object]) -> Iterator[dict[str, Any]]:
    choices = []
    for mark in getattr(test, "pytestmark", []):
        if mark.name == "parametrize":
            names = mark.args[0].replace(" ", "").split(",") if isinstance(mark.args[0], str) else mark.args[0]
            choices.append([dict(zip(names, row if len(names) > 1 else [row])) for row in mark.args[1]])
    for rows in itertools.product(*choices):
        yield {name: value for row in rows for name, value in row.items()}


def _run_tests(names: dict[str, Any]) -> None:
    """One that fails, or needs a fixture, only gives fewer seeds."""
    for name, found in list(names.items()):
        if inspect.isclass(found) and issubclass(found, unittest.TestCase):
            unittest.defaultTestLoader.loadTestsFromTestCase(found).run(unittest.TestResult())
        elif inspect.isclass(found) and name.startswith("Test"):
            _run_tests({member: getattr(found(), member) for member in vars(found)})
        elif callable(found) and name.startswith("test"):
            for parameters in _with_each_parameter(found):
                with contextlib.suppress(Exception):
                    found(**parameters)


def seeds_in(file: str) -> list[str]:
    if file.lower().endswith(".pt2"):
        exported = torch.export.load(file)
        return [_case_of(exported.module(), *exported.example_inputs)]
    calls: list[tuple[Any, ...]] = []

    def noting(function: Callable[..., object], then: Callable[..., object]) -> Callable[..., object]:
        def noted(*args: object, **keywords: object) -> object:
            calls.append((function, args, keywords))
            return then(*args, **keywords)

        return noted

    def compile_nothing(function: Any = None, **_: object) -> object:
        return compile_nothing if function is None else noting(function, function)

    def make_fx(original: Callable[..., Any], f: Any, *args: object, **keywords: object) -> object:
        return noting(f, original(f, *args, **keywords))

    with TRACING.patch("compile", compile_nothing), TRACING.wrap("make_fx", make_fx):
        _run_tests(names_in(file))
    seeds = []
    for call in calls[:MOST_SEEDS]:
        with contextlib.suppress(Exception):
            seeds.append(_case_of(*call))
    return list(dict.fromkeys(seeds))
