"""What generated programs can name. A program gets only the definitions that it uses, in this order."""

from __future__ import annotations

import re

_MODULES = "collections contextlib copy dataclasses enum functools itertools math operator random types weakref"

_TEXT = """
import numpy as np

import torch.distributed as dist

import torch.distributed._functional_collectives as collectives

from torch._higher_order_ops.scan import scan

from torch._higher_order_ops.while_loop import while_loop

from torch import cond

from torch.distributed.tensor import DTensor

from torch.distributed.tensor import Partial

from torch.distributed.tensor import Replicate

from torch.distributed.tensor import Shard

from torch.nn import functional

from torch.testing._internal.distributed.fake_pg import FakeStore

from torch.utils import _pytree as pytree

from torch.utils.checkpoint import checkpoint

def two_ranks():
    if not dist.is_initialized():
        dist.init_process_group("fake", rank=0, world_size=2, store=FakeStore())
    return dist.device_mesh.init_device_mesh("cpu", (2,))

mesh = two_ranks()

def matrix(start, rows=4):
    return (torch.arange(rows * 4.0) * 5 % 13 + start).view(rows, 4) / 8

LIMIT = 3

Point = collections.namedtuple("Point", "x y", defaults=[9])

class Color(enum.Enum):
    RED = 1
    BLUE = 2

class Mistake(ValueError):
    pass

class Box:
    shared = 4
    registry = []
    def __init__(self, items, size=2):
        self.items = items
        self.size = size
    @property
    def double(self):
        return 2 * self.size
    @double.setter
    def double(self, value):
        self.size = value // 2
    def grow(self, by=1):
        self.size += by
        return self.size
    def scale(self, value):
        return value * self.size + self.shared
    @classmethod
    def of(cls, size):
        return cls([cls.shared], size)
    @staticmethod
    def halve(value):
        return value // 2

class Crate(Box):
    shared = 6
    def __init__(self, items, size=5):
        super().__init__(items, size + 1)
    def scale(self, value):
        return super().scale(value) - 1
    def __len__(self):
        return len(self.items)
    def __iter__(self):
        return iter(self.items)
    def __getitem__(self, place):
        return self.items[place]
    def __setitem__(self, place, value):
        self.items[place] = value
    def __call__(self, value):
        return value + self.size

class Amount:
    __slots__ = ("size", "extra")
    def __init__(self, size):
        self.size = size
    def __bool__(self):
        return self.size > 2
    def __eq__(self, other):
        return self.size == other if isinstance(other, int) else NotImplemented
    def __lt__(self, other):
        return self.size < other
    def __add__(self, other):
        return Amount(self.size + other)
    def __rsub__(self, other):
        return other - self.size
    def __imul__(self, other):
        self.size *= other
        return self
    def __contains__(self, other):
        return other < self.size
    def __index__(self):
        return self.size

class Proxy:
    def __init__(self, items):
        self.items = items
    def __getattr__(self, name):
        if name in ("size", "missing"):
            return len(self.items)
        raise AttributeError(name)
    def __setattr__(self, name, value):
        object.__setattr__(self, name, value + 1 if isinstance(value, int) else value)

class Lazy:
    def __init__(self, size):
        self.size = size
    @functools.cached_property
    def double(self):
        return 2 * self.size

@dataclasses.dataclass(order=True)
class Config:
    size: int = 2
    items: list = dataclasses.field(default_factory=list)
    extra: object = None

@dataclasses.dataclass(frozen=True)
class Frozen:
    size: int = 3
    extra: object = None

class Tally(dict):
    def __missing__(self, key):
        return 7

class Stack(list):
    def append(self, value):
        super().insert(0, value)

class Bag(set):
    def add(self, value):
        super().add(value * 2)

class Queue(collections.deque):
    size = 1

class Pair(tuple):
    def total(self):
        return self[0] + self[-1]

class Level(int):
    def __neg__(self):
        return 0

class Ledger(collections.abc.MutableMapping):
    def __init__(self, **entries):
        self.entries = entries
    def __getitem__(self, key):
        return self.entries[key]
    def __setitem__(self, key, value):
        self.entries[key] = value
    def __delitem__(self, key):
        del self.entries[key]
    def __iter__(self):
        return iter(self.entries)
    def __len__(self):
        return len(self.entries)

class Doubled:
    def __get__(self, owner, kind):
        return 3 if owner is None else 2 * owner.__dict__.get("extra", 1)
    def __set__(self, owner, value):
        owner.__dict__["extra"] = value

class Counted(type):
    def __len__(cls):
        return cls.shared
    def __contains__(cls, value):
        return value == cls.shared

class Gauge(metaclass=Counted):
    shared = 2
    double = Doubled()
    def __init__(self, size):
        self.size = size
    def __repr__(self):
        return f"Gauge({self.size})"
    def __eq__(self, other):
        return isinstance(other, Gauge) and self.size == other.size
    def __hash__(self):
        return self.size
    def __neg__(self):
        return Gauge(-self.size)
    def __pow__(self, other):
        return self.size + other
    def __radd__(self, other):
        return [other, self.size]
    def __int__(self):
        return self.size + 1
    def __reversed__(self):
        return iter([self.size, 0])
    def __delattr__(self, name):
        self.size = 0

class Countdown:
    def __init__(self, size):
        self.size = size
    def __iter__(self):
        return self
    def __next__(self):
        if self.size <= 0:
            raise StopIteration
        self.size -= 1
        return self.size

class Logged:
    def __init__(self, items, swallows=False):
        self.items = items
        self.swallows = swallows
    def __enter__(self):
        self.items.append(100)
        return len(self.items)
    def __exit__(self, kind, error, trace):
        self.items.append(0 if kind is None else len(kind.__name__))
        return self.swallows

@contextlib.contextmanager
def pushed(items, value):
    items.append(value)
    try:
        yield value + 1
    except Mistake:
        items.append(-1)
    finally:
        items.pop(0)

def affine(value, by=2, *, plus=1):
    return value * by + plus

def limited(value):
    return value + LIMIT

def raise_limit(by):
    global LIMIT
    LIMIT += by
    return LIMIT

@functools.lru_cache
def cached(value):
    return value * 3

def gather(first, second=5, /, third=6, *rest, last=7, **named):
    return [first, second, third, rest, last, list(named.items())]

def remember(value, seen=[]):
    seen.append(value)
    return len(seen)

def make_counter(count):
    def step(by):
        nonlocal count
        count += by
        return count
    return step, lambda value: value + count

step, offset = make_counter(2)

def doubling(function):
    @functools.wraps(function)
    def wrapper(*args, **keywords):
        return 2 * function(*args, **keywords)
    return wrapper

def walk(items):
    try:
        for place in range(3):
            sent = yield place + len(items)
            items.append(place if sent is None else sent)
    except Mistake:
        yield -1
    finally:
        items.append(50)
    return 9

def relay(source):
    result = yield from source
    yield 0 if result is None else result

def insist(value):
    if value % 2 == 0:
        raise Mistake(value, "even")
    return value

def pause(value):
    torch._dynamo.graph_break()
    return value

class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.act = torch.nn.ReLU()
        self.layers = torch.nn.ModuleList([torch.nn.Hardtanh(-2, 2), torch.nn.Identity()])
        self.named = torch.nn.ModuleDict({"a": torch.nn.LeakyReLU(0.5), "b": torch.nn.Hardshrink(2)})
        self.gain = torch.nn.Parameter(torch.tensor(2.0))
        self.register_buffer("total", torch.tensor(1.0))
        self.size = 3
        self.items = [1, 2]
    def forward(self, value):
        for layer in self.layers:
            value = layer(value) + self.total
        return self.act(value) * (self.size if self.training else self.gain)

net = Block()

class Steep(torch.autograd.Function):
    generate_vmap_rule = True
    @staticmethod
    def forward(value):
        return value.sin()
    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(inputs[0], output)
    @staticmethod
    def backward(ctx, grad):
        return grad * (ctx.saved_tensors[0] + ctx.saved_tensors[1])

class Split(torch.autograd.Function):
    @staticmethod
    def forward(ctx, value, factor):
        ctx.factor = factor
        mask = (value > 1).float()
        ctx.mark_non_differentiable(mask)
        return value * factor, mask, value.view_as(value)
    @staticmethod
    def backward(ctx, grad, _, other):
        return grad * ctx.factor * 3 - other, None
"""


def _names_of(text: str) -> list[str]:
    defined = re.search(r"^(?:def|class) (\w+)|^([\w, ]+) = |(\w+)$", text, re.MULTILINE)
    assert defined is not None
    return defined[defined.lastindex or 0].split(", ")


_ALL = [f"import {module}" for module in _MODULES.split()] + _TEXT.strip().split("\n\n")
# A decorator's line ends in a word too, and defines nothing.
DEFINITIONS = {name: text for text in _ALL for name in _names_of(re.sub(r"^@.*\n", "", text))}

# In eager these compile their helpers, which takes a hundred times as long as a rehearsal.
STAND_INS = """
def cond(predicate, if_true, if_false, operands):
    return (if_true if predicate else if_false)(*operands)
def while_loop(goes_on, step, carried):
    while goes_on(*carried):
        carried = step(*carried)
    return carried
def scan(step, carry, rows):
    results = []
    for row in rows:
        carry, result = step(carry, row)
        results.append(result)
    return carry, torch.stack(results)
"""
