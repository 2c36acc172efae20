# An index past the end of a torch.Size raises past the handler.
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager error, torch:inductor error

import torch


couple = ((1,))


def fn(couple):
    try:
        v9 = torch.Size(couple)[1]
    except Exception as error:
        pass


def CALLER(fn, call):
    return fn(couple)


def calls():
    return [(0,)]
