"""Each effect must happen once, whether or not the call is checked."""

import collections

import torch

seen = []
count = 0


@torch.library.custom_op("effects::noted", mutates_args=())
def noted(x: torch.Tensor) -> torch.Tensor:
    global count
    count += 1
    seen.append(x.sum().item())
    return x * 2


noted.register_fake(torch.empty_like)


@torch.compile(backend="aot_eager")
def with_an_operator(x):
    return noted(x + 1).sin()


@torch.compile(backend="aot_eager")
def printing(x):
    y = x * 3
    print("in the middle")
    with open("effects.log", "a") as log:
        log.write("once\n")
    return y + 1


@torch.compile(backend="aot_eager")
def consuming(x, numbers):
    return x + next(numbers)


@torch.compile(backend="aot_eager")
def with_a_default(x, *, total=torch.zeros(2)):  # noqa: B008
    return collections.namedtuple("Pair", "a b")(total.add_(x) * 2, torch.from_numpy(x.numpy().T))


numbers = iter(range(9))
for _ in range(2):
    print(with_an_operator(torch.ones(2)), printing(torch.ones(2)), consuming(torch.ones(2), numbers))
    print(with_a_default(torch.ones(2)))
with open("effects.log") as log:
    print(seen, count, log.read())
