# A view that the function takes under inference_mode raises.
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: AOTAutograd
# Expect: torch:aot_eager error, torch:inductor error

import torch


x = torch.arange(4.0)


def fn(x):
    with torch.inference_mode():
        v5 = [(x.t()).dtype]


def CALLER(fn, call):
    return fn(x)


def calls():
    return [(0,)]
