"""Lets a compiler of exported programs stand in for a function. It needs only torch, since a repro.py includes it.

The function is exported with the modules that it reaches, so that their buffers are real ones. A compiler may keep
state where nobody can read it, so the program also returns its buffers, and they are copied back. The next call then
shows whether the compiler has kept them too. Inputs are dealt with likewise unless it promises to write them.
"""

import copy
import dataclasses
from typing import Any, Callable, Dict, List, Optional, Sequence, Tuple

import torch
import torch.utils._pytree as pytree

# It takes an ExportedProgram, and gives a function from its input tensors to the list of its outputs.
Compile = Callable[[Any], Callable[..., Sequence[Any]]]
SYMBOLS = {torch.SymInt: torch.int64, torch.SymFloat: torch.float64, torch.SymBool: torch.bool}


class Unsupported(Exception):
    pass


def modules_of(function: Any) -> List[Any]:
    inner = getattr(function, "__func__", function)
    cells = [cell.cell_contents for cell in getattr(inner, "__closure__", None) or ()]
    near = [function, getattr(function, "__self__", None), *cells, *getattr(inner, "__globals__", {}).values()]
    return [value for value in near if isinstance(value, torch.nn.Module)]


def layout_of(tensor: Any) -> Tuple[Any, ...]:
    return tuple(tensor.shape), tensor.stride(), tensor.storage_offset(), tensor.untyped_storage()._cdata


class Carrier(torch.nn.Module):  # type: ignore[misc]
    """What is exported: tensors in, and tensors out."""

    def __init__(self, function: Callable[..., Any], modules: List[Any], returns_inputs: bool) -> None:
        super().__init__()
        self.function = function
        self.held = torch.nn.ModuleList(modules)
        self.returns_inputs = returns_inputs

    def state(self) -> Dict[str, Any]:
        return {**dict(self.held.named_parameters()), **dict(self.held.named_buffers())}

    def forward(self, *inputs: Any) -> Tuple[Any, ...]:
        state = self.state()
        versions = {name: tensor._version for name, tensor in state.items()}
        layouts = [layout_of(tensor) for tensor in (*inputs, *state.values())]
        outputs, note = self.function(inputs)
        if any(tensor is not state.get(name) for name, tensor in self.state().items()):
            raise Unsupported("an assignment to a buffer or a parameter")
        # As text, since comparing symbols would leave guards.
        if str(layouts) != str([layout_of(tensor) for tensor in (*inputs, *state.values())]):
            raise Unsupported("a change to the layout or the storage of an input")
        buffers = dict(self.held.named_buffers())
        names = [name for name, tensor in state.items() if name in buffers or tensor._version != versions[name]]
        note(names)
        outputs += [t.clone() for t in (*map(state.get, names), *(inputs if self.returns_inputs else ()))]
        return tuple(outputs or [torch.zeros(1)])  # Few compilers expect a program without results.


@dataclasses.dataclass
class Artifact:
    key: object  # What a call must have in common with the one that it was compiled for.
    state: List[Any]  # The values that it holds.
    program: Any = None
    execute: Any = None
    result: Any = None  # The function's, as it was traced.
    returned_state: Sequence[str] = ()


class Exported:
    def __init__(self, function: Any, compile_program: Compile, promises: Sequence[str], is_dynamic: bool) -> None:
        self.function = function
        self.compile_program = compile_program
        self.writes_inputs = "input-writes" in promises
        self.keeps_state = "state" in promises
        self.is_dynamic = is_dynamic and "dynamic-sizes" in promises
        self.artifact: Optional[Artifact] = None
        self.is_accepted = False  # Whether torch.export has got through the latest program that it was given.

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        leaves, structure = pytree.tree_flatten((args, keywords))
        tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]
        modules = modules_of(self.function) + [leaf for leaf in leaves if isinstance(leaf, torch.nn.Module)]
        fresh = Artifact(None, [])

        def flat(inputs: Sequence[Any]) -> Any:
            given = iter(inputs)
            mixed = [next(given) if isinstance(leaf, torch.Tensor) else leaf for leaf in leaves]
            positional, named = pytree.tree_unflatten(mixed, structure)
            values, _ = fresh.result = pytree.tree_flatten(self.function(*positional, **named))
            as_tensors = [torch.scalar_tensor(v, dtype=SYMBOLS[type(v)]) if type(v) in SYMBOLS else v for v in values]
            outputs = [value for value in as_tensors if isinstance(value, torch.Tensor)]
            return outputs, lambda names: setattr(fresh, "returned_state", names)

        with torch.no_grad():
            carrier = Carrier(flat, modules, returns_inputs=not self.writes_inputs)
            state = carrier.state()
            inputs = [t.detach() for t in tensors]
            if not self.writes_inputs:
                inputs = [t.clone(memory_format=torch.contiguous_format) for t in inputs]
            others = [repr(leaf) for leaf in leaves if not isinstance(leaf, torch.Tensor)]
            fresh.key = str(structure), others, [id(t) for t in state.values()], list(map(self.kind_of, inputs))
            if self.artifact is None or not self.serves(self.artifact, fresh.key, state, inputs):
                self.artifact = None
                self.compile(fresh, carrier, inputs)
                self.artifact = fresh
            self.refuse_aliases(self.artifact, [*tensors, *state.values()])
            return self.execute(self.artifact, tensors, inputs, state)

    def kind_of(self, tensor: Any) -> object:
        """Export checks sizes, but it takes the strides and the offset of its example for granted."""
        sizes = [min(size, 2) for size in tensor.shape] if self.is_dynamic and tensor.is_contiguous() else None
        return tensor.dtype, sizes or (tensor.shape, tensor.stride()), tensor.storage_offset()

    def serves(self, artifact: Artifact, key: object, state: Dict[str, Any], inputs: List[Any]) -> bool:
        if artifact.key != key or not all(map(torch.equal, artifact.state, state.values())):
            return False
        if self.is_dynamic:
            module = artifact.program.module()
            try:
                with torch._subclasses.FakeTensorMode(allow_non_fake_inputs=True) as mode:
                    # Its buffers are the caller's, and a write to one would really happen.
                    held = {
                        name: mode.from_tensor(t) for name, t in (*module.named_parameters(), *module.named_buffers())
                    }
                    torch.func.functional_call(module, held, tuple(map(mode.from_tensor, inputs)))
            except Exception:  # Its guards reject these sizes.
                return False
        return True

    def compile(self, artifact: Artifact, carrier: Carrier, inputs: List[Any]) -> None:
        examples = tuple(copy.deepcopy(tensor) for tensor in inputs)
        shapes = (tuple([torch.export.Dim.AUTO] * t.dim() for t in inputs),) if self.is_dynamic and inputs else None
        artifact.state = [tensor.clone() for tensor in carrier.state().values()]
        self.is_accepted = False
        artifact.program = torch.export.export(carrier, examples, dynamic_shapes=shapes, strict=False)
        self.is_accepted = True
        artifact.execute = self.compile_program(artifact.program)

    @staticmethod
    def refuse_aliases(artifact: Artifact, tensors: List[Any]) -> None:
        schemas = [getattr(node.target, "_schema", None) for node in artifact.program.graph.nodes]
        is_shared = len({tensor.untyped_storage()._cdata for tensor in tensors}) < len(tensors)
        if is_shared and any(schema is not None and schema.is_mutable for schema in schemas):
            raise Unsupported("a write, while inputs share memory")

    def execute(self, artifact: Artifact, tensors: List[Any], inputs: List[Any], state: Dict[str, Any]) -> Any:
        values, structure = artifact.result
        written = [*(state[name] for name in artifact.returned_state), *(() if self.writes_inputs else tensors)]
        is_output = [isinstance(value, (torch.Tensor, *SYMBOLS)) for value in values]
        outputs = [torch.as_tensor(output) for output in artifact.execute(*inputs)]
        if len(outputs) != max(sum(is_output) + len(written), 1):
            raise RuntimeError(f"the program has {sum(is_output) + len(written)} outputs, and gives {len(outputs)}")
        for tensor, value in zip(written, outputs[sum(is_output) :]):
            if (value.dtype, value.shape) != (tensor.dtype, tensor.shape):
                tensor.data = value  # So that the comparison sees what it has become.
            elif not torch.equal(tensor, value):
                tensor.copy_(value)
        if self.keeps_state:
            artifact.state = [tensor.clone() for tensor in state.values()]
        given = iter(outputs)
        results = [next(given) if is_given else value for value, is_given in zip(values, is_output)]
        return pytree.tree_unflatten(
            [r.item() if type(v) in SYMBOLS else r for v, r in zip(values, results)], structure
        )
