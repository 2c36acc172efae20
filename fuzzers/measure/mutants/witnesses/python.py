"""Witnesses of faults in Dynamo: in what it takes Python to mean, in its side effects, and in its guards."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import functools
import itertools
import types
from typing import Any, Callable, Iterator

import torch
from torch import Tensor

from witnesses.common import Calls, Program, among, numbers

WITNESSES: list[Program] = []
Pair = collections.namedtuple("Pair", "left right")


@dataclasses.dataclass
class Record:
    count: int = 1
    history: list[int] = dataclasses.field(default_factory=list)

    @property
    def twice(self) -> int:
        return 2 * self.count

    def step(self, by: int = 1) -> int:
        self.count += by
        return self.count


class Counted(Record):
    def step(self, by: int = 1) -> int:
        return super().step(by * 10) + 1

    def __len__(self) -> int:
        return len(self.history)


def a_list() -> Calls:
    return [(numbers(3), [5, 2, 8, 2, 7])]


def a_deque() -> Calls:
    return [(numbers(3), collections.deque([5, 2, 8, 2], 5))]


def a_dict() -> Calls:
    return [(numbers(3), {"b": 2, "a": 1, "c": 3})]


def an_ordered_dict() -> Calls:
    return [(x, collections.OrderedDict(table)) for x, table in a_dict()]


def a_default_dict() -> Calls:
    return [(x, collections.defaultdict(int, table)) for x, table in a_dict()]


def a_set() -> Calls:
    return [(numbers(3), {1, 2, 5})]


def a_record() -> Calls:
    return [(numbers(3), Record(3, [1]))]


def a_subclass() -> Calls:
    return [(numbers(3), Counted(3))]


def integers() -> Calls:
    return [(numbers(3), 7), (numbers(5), -4), (numbers(4), 3)]


def a_module() -> Calls:
    return [(numbers(3), torch.nn.Sequential(torch.nn.Tanh(), torch.nn.Dropout(1.0), torch.nn.Softplus()).eval())]


def a_function() -> Calls:
    def scaled(value: Tensor, by: int = 2, *, plus: int = 1) -> Tensor:
        return value * by + plus

    return [(numbers(3), scaled)]


@among(WITNESSES, a_list, a_deque)
def grow_and_shrink(x: Tensor, items: Any) -> object:
    items.append(items.pop() * 2)
    items.extend([1, 9])
    items.remove(2)
    items.reverse()
    items[1] = items.count(2)
    return x * items[-2], len(items), items.index(9), 8 in items


@among(WITNESSES, a_list)
def slices(x: Tensor, items: Any) -> object:
    copy, same = items[:], items
    same += [4]
    items[1:3] = [0]
    del copy[::2]
    items.insert(-1, 6)
    first, *middle, last = items
    return x + first, middle, last, copy * 2, items[::-2], same is items, copy == items, copy < items


@among(WITNESSES, a_list)
def orders(x: Tensor, items: Any) -> object:
    best = sorted(items, key=lambda n: n % 3, reverse=True)
    items.sort()
    return x * max(items, key=lambda n: -n), best, min(3, *items), sum(items, 10), list(reversed(best)), any(best)


@among(WITNESSES, a_list)
def iterators(x: Tensor, items: Any) -> object:
    rest = iter(items)
    next(rest)
    pairs = list(zip(rest, range(10, 0, -3)))
    running = list(itertools.accumulate(filter(lambda n: n > 2, items)))
    some = list(itertools.islice(itertools.chain(items, itertools.repeat(1, 2)), 1, None, 2))
    return x + next(rest, 40), pairs, running, some, list(enumerate(map(abs, items), 3)), range(2, 20, 3)[1:4][-1]


@among(WITNESSES, a_dict, an_ordered_dict, a_default_dict)
def entries(x: Tensor, table: Any) -> object:
    table["d"] = table.pop("b") + table.get("z", 7)
    table.setdefault("a", 9)
    table.update({"c": 0}, e=4)
    other = table.copy()
    del table["a"]
    return x * len(table), list(table.items()), other, "a" in table, table.pop("y", None), other | {"c": 5}


@among(WITNESSES, an_ordered_dict)
def reordered(x: Tensor, table: Any) -> object:
    table.move_to_end("b")
    table.move_to_end("c", last=False)
    return x + table.popitem(last=False)[1], list(table), dict.fromkeys(table, 3)


@among(WITNESSES, a_default_dict)
def missing(x: Tensor, table: Any) -> object:
    table["new"] += 2
    return x + table["other"], sorted(table.values()), table == {"a": 1}


@among(WITNESSES, a_set)
def members(x: Tensor, seen: Any) -> object:
    seen.add(3)
    seen.discard(1)
    seen |= {8}
    parts = seen & {2, 9}, seen - {5}, seen ^ {2, 4}
    seen.difference_update([2])
    return x * len(seen), [sorted(part) for part in parts], seen <= {3, 5, 8}, seen.isdisjoint({5}), 1 in seen


@among(WITNESSES, a_record, a_subclass)
def attributes(x: Tensor, record: Any) -> object:
    truth = bool(record)
    record.history.append(record.step(by=2))
    record.extra = record.twice
    fresh = Record(history=record.history)
    fresh.step()
    had = hasattr(record, "extra")
    del record.extra
    return x * getattr(record, "extra", 5), truth, had, fresh, isinstance(record, Counted), Pair(1, right=2).right


@among(WITNESSES, a_list)
def closures(x: Tensor, items: Any) -> object:
    total = 0

    def add(n: int, times: int = 2, *more: int, plus: int = 0, **named: int) -> int:
        nonlocal total
        total += n * times + sum(more) + plus + len(named)
        return total

    late = [lambda: total for _ in range(2)]
    return x * add(1, plus=3), functools.partial(add, 2, plus=1)(3, 4, plus=5, z=1), add(*items), late[0]()


@among(WITNESSES, a_list)
def generators(x: Tensor, items: Any) -> object:
    def halves() -> Any:
        try:
            got = yield items.pop()
            yield from (n // 2 + got for n in items)
        finally:
            items.append(-1)

    running = halves()
    taken = [next(running), running.send(10), next(running)]
    running.close()
    return x + len(items), taken, list(running)


@among(WITNESSES, a_list)
def exceptions(x: Tensor, items: Any) -> object:
    @contextlib.contextmanager
    def noting() -> Iterator[None]:
        try:
            yield
        except KeyError:
            items.append("key")

    for place in (1, 9, "a"):
        try:
            with noting():
                x = x + ({"b": 1}[place] if place == "a" else items[place])
        except (ValueError, LookupError) as error:
            items.append(type(error).__name__)
        else:
            items.append("fine")
        finally:
            x = x * 2
    return x


@among(WITNESSES, integers)
def arithmetic(x: Tensor, n: int) -> object:
    rows = x.shape[0]
    return x * (n // 2) + n % rows, x[: abs(n) % 3], divmod(-7, 2), f"{2.5:.2f}|{'a'!r}", n > 0 and rows, -(2**rows)


@among(WITNESSES, a_list)
def across_a_break(x: Tensor, items: Any) -> object:
    holder = types.SimpleNamespace(items=items, last=x + 1)
    rest, both = iter(items), [items, items]
    next(rest)
    with torch.no_grad():
        items.append(3)
        torch._dynamo.graph_break()
        mode = torch.is_grad_enabled()
    both[0].append(4)
    return holder.last * next(rest), len(holder.items), both[1] is items, mode, torch.is_grad_enabled()


def guarded(name: str, fn: Callable[..., object], calls: Callable[[], Calls], change: Callable[[Any], object]) -> None:
    WITNESSES.append(Program(f"{name}/{calls.__name__}", fn, lambda: calls() * 2, lambda _, held: change(held)))


guarded("length", lambda x, items: x * len(items), a_list, lambda items: items.append(1))
guarded("length", lambda x, items: x * len(items), a_set, lambda seen: seen.add(9))
guarded("last", lambda x, items: x * items[-1], a_deque, lambda items: items.rotate())
guarded("member", lambda x, seen: x * (9 in seen), a_set, lambda seen: seen.add(9))
guarded("key", lambda x, table: x * table.get("z", 2), a_dict, lambda table: table.update(z=5))
guarded("order", lambda x, table: x * next(iter(table.values())), a_dict, lambda table: table.update(b=table.pop("b")))
guarded("order", lambda x, table: x + 1 if [*table][0] == "b" else -x, an_ordered_dict, lambda t: t.move_to_end("b"))
guarded("field", lambda x, record: x * record.twice, a_record, lambda record: record.step())
guarded("optional", lambda x, record: x * hasattr(record, "new"), a_record, lambda record: vars(record).update(new=1))
guarded("method", lambda x, record: x * record.step(0), a_record, lambda record: vars(record).update(step=abs))
guarded("kind", lambda x, r: x * isinstance(r, Counted), a_record, lambda r: setattr(r, "__class__", Counted))
guarded("default", lambda x, fn: fn(x), a_function, lambda fn: setattr(fn, "__defaults__", (5,)))
guarded("keyword", lambda x, fn: fn(x), a_function, lambda fn: fn.__kwdefaults__.update(plus=4))
guarded("mode", lambda x, net: net(x), a_module, lambda net: net.train())
guarded("layers", lambda x, net: net(x), a_module, lambda net: net.append(torch.nn.Sigmoid()))
guarded("swapped", lambda x, net: net[0](x), a_module, lambda net: net.insert(0, torch.nn.ReLU()))
