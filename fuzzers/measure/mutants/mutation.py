"""Mechanical one-line mutations of PyTorch's compiler, applied in memory as its modules are imported.

Each place that can be mutated is rewritten to ask a switch, so one import serves any number of mutants.
"""

from __future__ import annotations

import ast
import builtins
import copy
import importlib.abc
import importlib.machinery
import sys
import types
from typing import Any, Callable, Container, NamedTuple


class Area(NamedTuple):
    backend: str
    witnesses: str  # A module of witnesses/.
    modules: tuple[str, ...]
    wanted: int = 10

    @property
    def target(self) -> str:
        return self.backend if self.backend == "triton" else f"torch:{self.backend}"


def _below(package: str, names: str) -> tuple[str, ...]:
    return tuple(f"torch.{package}.{name}" for name in names.split())


AREAS = {
    "aliasing": Area(
        "aot_eager",
        "aliasing",
        (
            *_below("_functorch._aot_autograd", "runtime_wrappers collect_metadata_analysis input_output_analysis"),
            *_below("_functorch._aot_autograd", "functional_utils graph_capture_wrappers"),
            *_below("_functorch", "partitioners"),
            *_below("_higher_order_ops", "auto_functionalize cond invoke_subgraph"),
        ),
    ),
    "codegen": Area(
        "inductor",
        "arithmetic",
        (
            *_below("_inductor.codegen", "cpp cpp_utils common"),
            *_below("_inductor", "scheduler sizevars index_propagation"),
            *_below("utils._sympy", "functions value_ranges"),
        ),
    ),
    "lowerings": Area(
        "inductor",
        "arithmetic",
        (
            *_below("_inductor", "lowering decomposition ir"),
            *_below("_inductor.fx_passes", "joint_graph post_grad split_cat reinplace"),
            *_below("_decomp", "decompositions"),
        ),
    ),
    "dynamo": Area(
        "eager",
        "python",
        (
            *_below("_dynamo", "guards side_effects symbolic_convert codegen"),
            *_below("_dynamo.variables", "builder builtin constant dicts functions iter lists misc sets user_defined"),
        ),
    ),
    "gpu": Area(
        "triton",
        "gpu",
        (
            *_below("_inductor.codegen", "triton triton_combo_kernel triton_split_scan triton_utils simd"),
            *_below("_inductor.runtime", "triton_heuristics"),
        ),
        wanted=15,
    ),
}
AREA_OF = {module: name for name, area in AREAS.items() for module in area.modules}
SWITCH = "_is_mutated_"


class Mutant(NamedTuple):
    module: str
    line: int
    column: int
    # "always" or "never" for a dropped condition, which is how most real fixes are undone. "flip" for a comparison,
    # "skip" for a statement, and "sign" for a sum or a difference.
    kind: str
    function: str

    @property
    def target(self) -> str:
        return AREAS[AREA_OF[self.module]].target

    def __str__(self) -> str:
        return ":".join(map(str, self))

    @staticmethod
    def parse(text: str) -> Mutant:
        module, line, column, kind, function = text.split(":")
        return Mutant(module, int(line), int(column), kind, function)


class Rewriter(ast.NodeTransformer):
    """Numbers each place that `is_wanted` accepts by its position in `found`."""

    def __init__(self, module: str, is_wanted: Callable[[Mutant], bool], found: list[Mutant]) -> None:
        self._module = module
        self._is_wanted = is_wanted
        self._found = found
        self._functions: list[str] = []

    def _choice(self, node: ast.expr | ast.stmt, kind: str, mutated: Any, original: Any) -> Any:
        function = ".".join(self._functions)
        mutant = Mutant(self._module, node.lineno, node.col_offset, kind, function)
        if not function or not self._is_wanted(mutant):
            return original
        self._found.append(mutant)
        switch = ast.Call(ast.Name(SWITCH, ast.Load()), [ast.Constant(len(self._found) - 1)], [])
        is_a_statement = isinstance(node, ast.stmt)
        choice = ast.If(switch, [mutated], [original]) if is_a_statement else ast.IfExp(switch, mutated, original)
        return ast.copy_location(choice, node)

    def _condition(self, node: ast.expr, kinds: tuple[str, ...] = ("always", "never")) -> ast.expr:
        if isinstance(node, ast.BoolOp):
            node.values = [self._condition(value, (_neutral_in(node),)) for value in node.values]
            return node
        result = node
        if isinstance(node, ast.Compare):
            result = self._choice(node, "flip", ast.UnaryOp(ast.Not(), copy.deepcopy(node)), node)
        for kind in kinds:
            result = self._choice(node, kind, ast.Constant(kind == "always"), result)
        return result

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        self._functions.append(node.name)
        self.generic_visit(node)
        self._functions.pop()
        return node

    def visit_If(self, node: ast.If) -> ast.AST:
        test, node.test = node.test, ast.Constant(True)
        self.generic_visit(node)
        node.test = self._condition(test)
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        return self._condition(node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        if not isinstance(node.op, (ast.Add, ast.Sub)) or isinstance(node.left, ast.BinOp):
            return node
        other = ast.Sub() if isinstance(node.op, ast.Add) else ast.Add()
        mutated: ast.AST = self._choice(node, "sign", ast.BinOp(node.left, other, node.right), node)
        return mutated

    def _skippable(self, node: ast.stmt) -> Any:
        is_a_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        return node if is_a_docstring else self._choice(node, "skip", ast.Pass(), node)

    visit_Expr = visit_AugAssign = visit_Continue = visit_Break = _skippable


def _neutral_in(node: ast.BoolOp) -> str:
    return "always" if isinstance(node.op, ast.And) else "never"


def install(
    modules: Container[str], is_wanted: Callable[[Mutant], bool], is_mutated: Callable[[int], bool]
) -> list[Mutant]:
    """Call it before torch is imported. The list that it returns grows as modules are, and `is_mutated` indexes it."""
    found: list[Mutant] = []

    class Loader(importlib.machinery.SourceFileLoader):
        def get_code(self, fullname: str) -> types.CodeType:
            tree = Rewriter(fullname, is_wanted, found).visit(ast.parse(self.get_data(self.path)))
            code: types.CodeType = compile(ast.fix_missing_locations(tree), self.path, "exec", dont_inherit=True)
            return code

    class Finder(importlib.abc.MetaPathFinder):
        def find_spec(self, fullname: str, path: Any = None, *_: object, **__: object) -> Any:
            spec = importlib.machinery.PathFinder.find_spec(fullname, path) if fullname in modules else None
            if spec is not None and spec.origin is not None:
                spec.loader = Loader(fullname, spec.origin)
            return spec

    vars(is_mutated)["_dynamo_marked_constant"] = True  # Dynamo traces some of these modules.
    setattr(builtins, SWITCH, is_mutated)
    sys.meta_path.insert(0, Finder())
    return found


def plant(names: str) -> None:
    """Switches on the mutants that are named, with spaces between them."""
    wanted = {Mutant.parse(name) for name in names.split()}
    install({mutant.module for mutant in wanted}, wanted.__contains__, lambda _: True)
