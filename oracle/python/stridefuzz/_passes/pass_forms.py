"""Makes one function out of a pass in any usual form. It needs only torch, since a gate's repro.py includes it."""

import functools
import inspect
from typing import Any, Callable, List, NamedTuple, Optional

import torch

FORMS = (
    "a function of a torch.fx.Graph, or of a torch.fx.GraphModule if it is annotated so; a CustomGraphPass, "
    "CustomInferenceAwareGraphPass, CustomGraphModulePass, PatternMatcherPass or PassBase; a list of those; "
    "or a class or a function without arguments that makes one"
)


class UnknownForm(Exception):
    def __init__(self, problem: str) -> None:
        super().__init__(f"{problem}. A pass is {FORMS}")


class AdaptedPass(NamedTuple):
    run: Callable[[Any, bool], None]  # It takes a Graph, which it edits, and whether that is for inference.
    instances: List[Any]
    is_inductors: bool


def is_a(value: object, *class_names: str) -> bool:
    """By name, since not every release has these classes."""
    return any(base.__name__ in class_names for base in type(value).__mro__)


def take_over(graph: Any, result: Any) -> None:
    """Gives `graph` the nodes of what a pass has returned, if that is another graph."""
    result = getattr(result, "graph_module", result)
    new = getattr(result, "graph", result)
    if not isinstance(new, torch.fx.Graph) or new is graph:
        return
    for node in new.nodes:
        if node.op in ("get_attr", "call_module") and new.owning_module is not None:
            name = node.target.partition(".")[0]
            setattr(graph.owning_module, name, getattr(new.owning_module, name))
    inputs = [node for node in graph.nodes if node.op == "placeholder"]
    *body, output = [node for node in graph.nodes if node.op != "placeholder"]
    with graph.inserting_before(output):
        copied = graph.graph_copy(new, dict(zip((node for node in new.nodes if node.op == "placeholder"), inputs)))
    output.args = (copied,)
    for node in reversed(body):
        graph.erase_node(node)


def required_parameters(function: Any) -> "List[inspect.Parameter]":
    parameters = list(inspect.signature(function).parameters.values())
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    required = [p for p in named if p.default is p.empty]
    # A function of `*args` or of an optional graph is no factory.
    takes_a_graph = parameters and (parameters[0].kind == parameters[0].VAR_POSITIONAL or parameters[0].name == "graph")
    return required or (parameters[:1] if takes_a_graph else [])


def adapt_function(given: Any, parameters: "List[inspect.Parameter]") -> AdaptedPass:
    first, *others = parameters
    if any(other.name != "is_inference" for other in others):
        raise UnknownForm(f"the pass wants the arguments {', '.join(p.name for p in parameters)}")
    takes_module = "Module" in str(first.annotation)
    takes_module = takes_module or is_a(given, "PassBase", "PassManager", "CustomGraphModulePass")

    def run(graph: Any, is_inference: bool) -> None:
        keywords = {"is_inference": is_inference} if others else {}
        if takes_module:
            graph.owning_module.recompile()
        try:
            take_over(graph, given(graph.owning_module if takes_module else graph, **keywords))
        except AttributeError as error:
            if not takes_module and any(
                f"'Graph' object has no attribute '{name}'" in str(error) for name in dir(graph.owning_module)
            ):
                raise UnknownForm(f"the pass takes its Graph for a GraphModule: {error}") from None
            raise

    return AdaptedPass(run, [given], is_a(given, "CustomGraphPass", "CustomGraphModulePass", "PatternMatcherPass"))


def adapt(given: Any, maker: Optional[object] = None) -> AdaptedPass:
    """Throws UnknownForm."""
    if isinstance(given, (list, tuple)) and given:
        parts = [adapt(part) for part in given]

        def run_all(graph: Any, is_inference: bool) -> None:
            for part in parts:
                part.run(graph, is_inference)

        instances = [instance for part in parts for instance in part.instances]
        return AdaptedPass(run_all, instances, any(part.is_inductors for part in parts))
    if is_a(given, "PatternMatcherPass") and not callable(given):
        return AdaptedPass(lambda graph, _: given.apply(graph), [given], True)
    if not callable(given):
        raise UnknownForm(f"{'what it makes' if maker else 'the pass'} is of type {type(given).__name__}")
    parameters = required_parameters(given)
    if parameters and not isinstance(given, type):
        return adapt_function(given, parameters)
    try:
        if maker is not None and not isinstance(given, (type, functools.partial)):
            raise TypeError("what it makes takes no graph")
        made = given()
    except Exception as error:
        raise UnknownForm(f"the pass cannot be made: {type(error).__name__}: {error}") from None
    return adapt(made, given)
