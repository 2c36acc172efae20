"""Keeps a snapshot of the graph after each of Inductor's passes, so that one compilation can be run at any of them.

A post-grad snapshot is a copy of the forward or backward graph. An earlier pass may see the joint graph, which cannot
run by itself, so its snapshot is another compilation, in which the passes after it are skipped.
"""

from __future__ import annotations

import contextlib
import dataclasses
from typing import Any, Callable, Iterator, Sequence

from torch.fx import GraphModule

from .._compilers import inductor_passes
from .._observe.graph_copy import copy_of
from .._observe.places import Place, place_of
from .._torch_internals import INDUCTOR_PASSES, PASS_HOOKS
from .parts import place_of_pattern

# It keeps some decisions in `node.meta`, and they take effect in the passes after it.
REINPLACING = "reinplace_inplaceable_ops"


@dataclasses.dataclass
class Pass:
    name: str
    is_post_grad: bool
    places: list[Place]
    changes: list[tuple[str, str]] = dataclasses.field(default_factory=list)  # A graph before and after.
    has_raised: bool = False
    patterns: int = 0  # How many different ones have fired.


def text_of(module: GraphModule) -> str:
    return "".join(part.graph.python_code("self").src for part in module.modules() if isinstance(part, GraphModule))


class PassRecorder:
    def __init__(self, early_passes: int | None = None, known: Sequence[str] = (), snapshot: int = -1) -> None:
        """Of the `known` passes before the partitioner, only the first `early_passes` run."""
        self.passes: dict[str, Pass] = {}  # In their order.
        self.snapshot = snapshot  # The graphs run as that pass has left them, or with -1 as before any post-grad pass.
        self.backend = inductor_passes.backend_with(self._inner_compile)
        self._allowed = None if early_passes is None else set(known[:early_passes])
        self._post_grad: tuple[GraphModule, list[tuple[int, GraphModule]]] | None = None
        self._present: Pass | None = None
        self._matchers: dict[int, int] = {}  # Their names repeat, and their addresses differ between processes.

    def snapshots(self) -> list[int]:
        return [snapshot for snapshot, one in enumerate(self.passes.values()) if one.is_post_grad and one.changes]

    def raising(self) -> Pass | None:
        return next((one for one in self.passes.values() if one.has_raised), None)

    def as_json(self) -> dict[str, dict[str, Any]]:
        return {key: vars(one) for key, one in self.passes.items()}

    def take_passes_from(self, json: dict[str, dict[str, Any]]) -> None:
        """The passes may have been recorded in another process."""
        self.passes = {key: Pass(**one) for key, one in json.items()}
        for one in self.passes.values():
            one.places = [Place(*place) for place in one.places]

    def _inner_compile(self, module: GraphModule, inputs: Sequence[Any], is_inference: bool = False, **_: Any) -> Any:
        INDUCTOR_PASSES.view_to_reshape(module)
        copies = [(-1, copy_of(module))]
        if self._allowed is None:
            outer, self._post_grad = self._post_grad, (module, copies)
            try:
                inductor_passes.run_post_grad_passes(module, inputs, is_inference)
            finally:
                self._post_grad = outer

        def run(arguments: list[Any]) -> Any:
            return inductor_passes.interpret(
                [twin for snapshot, twin in copies if snapshot <= self.snapshot][-1], arguments
            )

        return inductor_passes.output_code(run)

    def _watch(self, key: str, module: GraphModule, function: object, run: Callable[[], Any]) -> Any:
        if self._present is not None:  # Passes nest.
            return run()
        key = f"{'post-grad' if self._post_grad else 'early'} {key}"
        if self._allowed is not None and key not in self._allowed:
            return 0
        place = place_of(function)
        name = key.rpartition(" ")[2]
        watched = self.passes.setdefault(key, Pass(name, self._post_grad is not None, [place] if place else []))
        whole, copies = self._post_grad or (module, [])
        before = text_of(whole)
        self._present = watched
        try:
            result = run()
        except Exception:
            watched.has_raised = True
            watched.changes.append((before, ""))
            raise
        finally:
            self._present = None
        if (after := text_of(whole)) != before:
            watched.changes.append((before, after))
            copies.append((list(self.passes).index(key), copy_of(whole)))
        return result

    def _name_the_pattern(self, entry: Any) -> None:
        """A pass of patterns is known by the one that fires."""
        if self._present is None:
            return
        place = place_of_pattern(entry)
        is_new = place is not None and place not in self._present.places
        if place is not None and is_new:
            self._present.places.insert(0, place)
            self._present.patterns += 1
        if not hasattr(entry, "handler"):  # It replaces one traced graph by another.
            self._present.name = getattr(entry, "pattern_name", None) or self._present.name
        elif place is not None and is_new:
            self._present.name = place.function

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        def observed(apply: Any, it: Any, function: Any) -> Any:
            return self._watch(f"{it.subsystem} {it.passname}", it.gm, function, lambda: apply(it, function))

        def matched(apply: Any, it: Any, graph: Any) -> Any:
            module = getattr(graph, "owning_module", graph)
            number = self._matchers.setdefault(id(it), len(self._matchers)) if self._present is None else -1
            return self._watch(f"{number} {it.pass_name or 'patterns'}", module, None, lambda: apply(it, graph))

        def fired(apply: Any, entry: Any, match: Any, graph: Any, node: Any) -> None:
            before = str(graph)
            try:
                apply(entry, match, graph, node)
            except Exception:
                if self._present is not None and str(graph) == before:  # It is a place, but gives no name.
                    self._present.places[:0] = filter(None, [place_of_pattern(entry)])
                raise
            finally:
                if str(graph) != before:
                    self._name_the_pattern(entry)

        with contextlib.ExitStack() as stack:
            stack.enter_context(PASS_HOOKS.wrap("apply_graph_pass", observed))
            stack.enter_context(PASS_HOOKS.wrap("apply_module_pass", observed))
            stack.enter_context(PASS_HOOKS.wrap("apply_patterns", matched))
            stack.enter_context(PASS_HOOKS.wrap("apply_handler", fired))
            stack.enter_context(PASS_HOOKS.wrap("apply_replacement", fired))
            yield

    def answerable_for(self, shown_by: Pass) -> Pass:
        """The pass to blame for what first goes wrong after `shown_by`."""
        passes = list(self.passes.values())
        for earlier in passes[: passes.index(shown_by)]:
            if earlier.name == REINPLACING and not shown_by.has_raised:
                return dataclasses.replace(shown_by, name=REINPLACING, places=earlier.places + shown_by.places)
        return shown_by
