"""Finds small programs on which a pass fires, without being given any.

They come from the examples of its `register_replacement` calls, from the trees of its other patterns, and from short
chains of the operators that it names. Arguments that none of those fixes are guessed from the schemas. A guess is kept
if the pass changes its traced graph, which takes a tenth of the time of a check.
"""

from __future__ import annotations

import contextlib
import copy
import inspect
import random
from typing import Any, Callable, Iterator

import torch
from torch import Tensor

from .._program.loading import load_named
from .._to_case.graph_cases import case_of_call, case_of_pattern
from .._torch_internals import CORE, REPLACEMENTS, TRACING, TRACING_AS_INDUCTOR
from .draft import SHAPES, Draft, overloads_of
from .fx_pass import FxPass
from .libraries import is_pytorchs
from .pass_survey import Survey

MOST_SEEDS = 12
MOST_TRIES = 400
TRIES_AFTER_A_SEED = 60
TRIES_FOR_A_PATTERN = 12


@contextlib.contextmanager
def _noting_replacements() -> Iterator[list[dict[str, Any]]]:
    calls: list[dict[str, Any]] = []

    def noted(register: Callable[..., object], *args: object, **keywords: object) -> object:
        calls.append(dict(inspect.signature(register).bind(*args, **keywords).arguments))
        return register(*args, **keywords)

    with REPLACEMENTS.wrap("register", noted) if REPLACEMENTS.is_present() else contextlib.nullcontext():
        yield calls


def _as_dynamo_would_write(module: torch.fx.GraphModule, inputs: list[Tensor], prefers_methods: bool) -> Any:
    """Before AOTAutograd, an operator is a function of torch or a method."""
    written = torch.fx.GraphModule(torch.nn.Module(), copy.deepcopy(module.graph))
    interpreter = torch.fx.Interpreter(written, garbage_collect_values=False)
    interpreter.run(*(tensor.clone() for tensor in inputs))
    for node in written.graph.nodes:
        node.meta["example_value"] = interpreter.env[node]
        name = node.target._opname if isinstance(node.target, CORE.Overload) else ""
        function = getattr(torch, name, None) or getattr(torch.nn.functional, name, None)
        if hasattr(Tensor, name) and (prefers_methods or function is None):
            node.op, node.target = "call_method", name
        elif function is not None:
            node.target = function
    return written


class SeedSearch:
    def __init__(self, spec: str, stage: str) -> None:
        TRACING.require()  # The search takes any error for a bad guess.
        if stage != "pre-grad":
            TRACING_AS_INDUCTOR.require()
        known = set(CORE.operator_names())
        with _noting_replacements() as self._replacements:
            load_named(spec, "pass")
            loaded = set(CORE.operator_names())
            self._pass = FxPass(spec)
        self._defined = {op for op in CORE.operator_names() if op not in known and not is_pytorchs(op)}
        self._library = spec.rpartition(":")[0] if self._defined <= loaded else spec
        self._stage = stage
        self._survey = Survey(spec, self._pass.adapted.instances)
        self._rng = random.Random(0)
        self._seeds: dict[tuple[str, ...], str] = {}  # By their operators.
        self._inserted: set[str] = set()

    def _fires_on(self, function: Callable[..., object], inputs: list[Tensor]) -> bool:
        if self._stage == "pre-grad":
            # A registered example is the user's own Python, which only Dynamo can trace, so the gate has to see.
            return not isinstance(function, torch.fx.GraphModule) or any(
                self._changes(_as_dynamo_would_write(function, inputs, methods).graph) for methods in (False, True)
            )
        table = TRACING_AS_INDUCTOR.decompositions() if self._stage else {}
        module = TRACING.make_fx(torch.func.functionalize(function), table, tracing_mode="fake")(*inputs)
        if self._stage == "post-grad":
            TRACING_AS_INDUCTOR.view_to_reshape(module)
        before = {node.target for node in module.graph.nodes}
        fake_mode = next(iter(module.graph.nodes)).meta["val"].fake_mode
        with TRACING_AS_INDUCTOR.set_fake_mode(fake_mode):
            has_fired = self._changes(module.graph)
        for node in module.graph.nodes:
            for op in (node.target, *node.args[:1]):  # One that writes is the operand of auto_functionalized.
                if isinstance(op, CORE.Overload) and op not in before and op.name() in self._defined:
                    self._inserted.add(op.name())
        return has_fired

    def _changes(self, graph: torch.fx.Graph) -> bool:
        """A graph on which it raises is worth a look too."""
        self._pass.begin(enabled=True)
        try:
            self._pass(graph, True)
        except Exception:
            return True
        return self._pass.changed_graphs > 0

    def _try(self, write: Callable[[Draft], object]) -> bool:
        """A single row has no layout to get wrong, so it is taken only where a matrix will not do."""
        shape = self._rng.choice(SHAPES)
        shapes = [SHAPES[0], shape] if len(shape) == 1 or 1 in shape else [shape]
        seed = self._rng.random()
        return any(
            self._keep_if_it_fires(Draft(random.Random(seed), self._survey.numbers, one), write) for one in shapes
        )

    def _keep_if_it_fires(self, draft: Draft, write: Callable[[Draft], object]) -> bool:
        with contextlib.suppress(Exception):  # Most guesses are no valid call.
            write(draft)
            module = draft.finish()
            operators = tuple(str(node.target) for node in module.graph.nodes if node.op == "call_function")
            is_longer = any(set(known) < set(operators) or known == operators for known in self._seeds)
            if not is_longer and self._fires_on(module, [t.clone() for t in draft.inputs]):
                self._seeds[operators] = case_of_call(module, draft.inputs)
                return True
        return False

    def _from_examples(self) -> None:
        for call in self._replacements:
            owners = call["pass_dicts"] if isinstance(call["pass_dicts"], (list, tuple)) else [call["pass_dicts"]]
            if not any(owner is matcher for owner in owners for matcher in self._survey.matchers):
                continue
            with contextlib.suppress(Exception):  # The tree of its pattern may still do.
                text, search, inputs = case_of_pattern(
                    call["search_fn"], call["example_inputs"], call.get("scalar_workaround") or {}
                )
                self._seeds[(text,)] = text
                self._fires_on(search, inputs)

    def _from_patterns(self) -> None:
        patterns = {id(e.pattern): e.pattern for m in self._survey.matchers for es in m.patterns.values() for e in es}
        for pattern in list(patterns.values())[: MOST_TRIES // TRIES_FOR_A_PATTERN]:
            any(self._try(lambda draft, tree=pattern: draft.grow(tree)) for _ in range(TRIES_FOR_A_PATTERN))  # type: ignore[misc]

    def _from_operators(self) -> None:
        operators = [overloads[:3] for op in self._survey.operators if (overloads := overloads_of(op))]
        last_try = MOST_TRIES if operators else 0
        tries = 0
        while tries < last_try and len(self._seeds) < MOST_SEEDS:
            tries += 1
            length = 1 if tries <= 3 * len(operators) or tries % 3 == 0 else self._rng.choice([2, 2, 2, 3, 3, 4])
            chain = [self._rng.choice(self._rng.choice(operators)) for _ in range(length)]
            if self._try(lambda draft, chain=chain: draft.chain(chain)):  # type: ignore[misc]
                last_try = min(tries + TRIES_AFTER_A_SEED, MOST_TRIES)

    def run(self) -> dict[str, Any]:
        torch.manual_seed(0)
        self._from_examples()
        self._from_patterns()
        self._from_operators()
        names = {getattr(op, "overloadpacket", op)._qualified_op_name for op in self._survey.operators}
        return {
            "seeds": sorted(self._seeds.values(), key=len),
            "calls_own_operators": any(f"{op}(" in text for op in self._defined for text in self._seeds.values()),
            "library": self._library,
            "named_operators": sorted(name[len("aten::") :] for name in names if name.startswith("aten::")),
            "numbers": sorted({number for number in self._survey.numbers if abs(number) < 2**63}),
            "inserted_operators": sorted(self._inserted),
        }
