# sym_max of a symbolic comparison fails an assertion.
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager error, torch:inductor error

import torch


def fn(rate):
    v0 = -2.5 == rate
    return torch.sym_max(v0, 1)


def calls():
    return [(0,), (1,)]
