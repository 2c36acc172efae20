"""Other ways to call a program's function: strides, offsets, aliasing, batch sizes, grad modes and orders.

A variation is Python text that is added to the end of the program. So it is a program like any other, which can be
read, saved and reduced.
"""

from __future__ import annotations

import dataclasses
import itertools
import random
from typing import Any, Iterator

import torch
from torch import Tensor

from .program import Arguments, Program
from .state import is_wrapper

WRAPPER = """

def calls(given=calls):
    import torch

    made = [dict(call) if isinstance(call, dict) else list(call) for call in given()]
{}    return made
"""

# What it is called, the least rank, and the new tensor.
LAYOUTS = (
    ("transposed in memory", 2, "{t}.transpose(0, -1).contiguous().transpose(0, -1)"),
    ("with its last two dims transposed in memory", 3, "{t}.mT.contiguous().mT"),
    ("with its channels last", 3, "{t}.movedim(1, -1).contiguous().movedim(-1, 1)"),
    ("with gaps between its elements", 1, "torch.stack([{t}] * 2, -1)[..., 0]"),
    ("with gaps between its rows", 2, "torch.stack([{t}] * 2, -2)[..., 1, :]"),
    ("at an offset", 0, "torch.stack([{t}] * 2)[1]"),
    ("expanded from its first row", 1, "{t}[:1].expand_as({t})"),
)


def with_changed_calls(lines: list[str]) -> str:
    """Text that redefines `calls`. The lines change the list `made`."""
    return WRAPPER.format("".join(f"    {line}\n" for line in lines))


@dataclasses.dataclass(frozen=True)
class Change:
    description: str
    kind: str  # Two changes of one kind are not combined.
    lines: tuple[str, ...] = ()  # With CALL for the arguments of each call that is changed.
    mode: str = ""


@dataclasses.dataclass(frozen=True)
class Slot:
    name: str
    subscript: str
    tensor: Tensor

    def assigned(self, template: str) -> str:
        gradient = ".requires_grad_()" if self.tensor.requires_grad else ""
        return f"{self.place} = {template.format(t=self.place + ('.detach()' if gradient else ''))}{gradient}"

    @property
    def place(self) -> str:
        return "CALL" + self.subscript


def _slots(program: Program, args: Arguments) -> list[Slot]:
    keys = (
        sorted(args, key=lambda key: (isinstance(key, str), 0 if isinstance(key, str) else key))
        if isinstance(args, dict)
        else range(len(args))
    )
    pending: list[tuple[str, str, Any]] = [(name, f"[{key!r}]", v) for key, (name, v) in zip(keys, program.named(args))]
    slots = []
    for name, subscript, value in pending:
        if type(value) in (list, dict):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            pending += [(f"{name}[{k!r}]", f"{subscript}[{k!r}]", v) for k, v in items if type(k) in (int, str)]
        elif type(value) is Tensor and value.layout == torch.strided and not is_wrapper(value):
            slots.append(Slot(name, subscript, value))
    return slots


def _layouts(slots: list[Slot]) -> Iterator[Change]:
    for slot, (description, rank, template) in itertools.product(slots, LAYOUTS):
        if slot.tensor.dim() >= rank:
            yield Change(f"{slot.name} {description}", slot.name, (slot.assigned(template),))


def _aliasings(slots: list[Slot]) -> Iterator[Change]:
    for a, b in itertools.combinations(slots, 2):
        if (a.tensor.shape, a.tensor.dtype) != (b.tensor.shape, b.tensor.dtype):
            continue
        yield Change(f"{b.name} the same tensor as {a.name}", "aliasing", (f"{b.place} = {a.place}",))
        yield Change(f"{b.name} a view of {a.name}", "aliasing", (f"{b.place} = {a.place}[...]",))
        both = f"{a.place}, {b.place}"
        yield Change(
            f"{a.name} and {b.name} in one storage",
            "aliasing",
            (f"both = torch.stack([{both}])", f"{both} = both[0], both[1]"),
        )
        if a.tensor.dim() > 0:
            lines = (f"both = torch.cat([{a.place}, {b.place}[-1:]])", f"{both} = both[:-1], both[1:]")
            yield Change(f"{a.name} and {b.name} overlapping", "aliasing", lines)


def _batch_sizes(slots: list[Slot]) -> Iterator[Change]:
    given = next((len(slot.tensor) for slot in slots if slot.tensor.dim() > 0), 0)
    batched = [slot for slot in slots if slot.tensor.shape[:1] == (given,)]
    for size in sorted({0, 1, given + 1, 2 * given} - {given}) if given else ():
        template = f"torch.cat([{{t}}] * 2)[:{size}].clone()" if size > given else f"{{t}}[:{size}].clone()"
        yield Change(f"a batch of {size}", "batch", tuple(slot.assigned(template) for slot in batched))


def _grad_modes(slots: list[Slot]) -> Iterator[Change]:
    for mode in ("no_grad", "inference_mode"):
        yield Change(f"under {mode}", "mode", mode=mode)
    for slot in slots:
        if slot.tensor.is_floating_point():
            needs = not slot.tensor.requires_grad
            line = f"{slot.place} = {slot.place}.detach().requires_grad_({needs})"
            yield Change(f"{slot.name} with requires_grad={needs}", "gradients", (line,))


def _orders(count: int) -> Iterator[tuple[str, list[str]]]:
    yield "its first call again at the end", ["made.append(made[0].copy())"]
    if count > 1:
        yield "its calls in reverse", ["made.reverse()"]
        yield "without its first call", ["del made[0]"]
    if count > 2:
        yield "its last call first", ["made.insert(0, made.pop())"]


def _variation(changes: tuple[Change, ...], count: int, is_late: bool) -> tuple[str, str]:
    """A late change meets what was compiled for the calls as they were given."""
    lines = ["made.append(made[0].copy())"] if is_late and count == 1 else []
    body = [line for change in changes for line in change.lines]
    if is_late:
        lines += [line.replace("CALL", "made[-1]") for line in body]
    elif body:
        lines += ["for call in made:", *("    " + line.replace("CALL", "call") for line in body)]
    text = with_changed_calls(lines) if lines else ""
    for mode in (change.mode for change in changes if change.mode):
        context = f"torch.{mode}()" + (f" if call == {max(count - 1, 1)} else torch.enable_grad()" if is_late else "")
        text += f"\n\ndef CALL_CONTEXT(call):\n    import torch\n\n    return {context}\n"
    when = "" if not is_late else " in a second call" if count == 1 else " in the last call"
    return ", and ".join(change.description for change in changes) + when, text


def variations_of(program: Program, count: int, seed: int) -> list[tuple[str, str]]:
    """Descriptions and texts. The kinds take turns, and pairs of changes come once single ones have run out."""
    calls = program.calls()
    slots = _slots(program, calls[0])
    choice = random.Random(seed)
    kinds = [list(make(slots)) for make in (_layouts, _aliasings, _batch_sizes, _grad_modes)]
    changes = [change for kind in kinds for change in kind]
    lateness = {change: choice.random() < 1 / 3 for change in changes}
    turns = [[_variation((c,), len(calls), lateness[c]) for c in choice.sample(kind, len(kind))] for kind in kinds]
    turns.append([(description, with_changed_calls(lines)) for description, lines in _orders(len(calls))])
    found = dict(variation for turn in itertools.zip_longest(*turns) for variation in turn if variation)
    for _ in range(20 * count):
        if len(found) >= count:
            break
        chosen = tuple(sorted(choice.sample(changes, choice.choice((1, 2, 2))), key=changes.index))
        if len({change.kind for change in chosen}) == len(chosen):
            found.setdefault(*_variation(chosen, len(calls), choice.random() < 1 / 2))
    return [(what, f"\n\n# Varied: {ascii(what)[1:-1]}.{text[1:]}") for what, text in list(found.items())[:count]]
