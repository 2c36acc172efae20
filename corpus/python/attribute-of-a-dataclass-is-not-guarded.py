# An attribute of a dataclass is still taken for a tensor after it has become a list.
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: the guards
# Expect: torch:aot_eager values, torch:inductor values

import torch
import dataclasses


@dataclasses.dataclass()
class Config:
    size: int = 1


x = torch.arange(4.0)
config = Config(1)


def fn(x):
    first = x + 1
    return config.items


def CALLER(fn, call):
    object.__setattr__(config, "items", x)
    if call == 1:
        config.items = list(config.items)
    return fn(x)


def calls():
    return [(2,), (1,)]
