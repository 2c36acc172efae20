# A floor division by zero raises RuntimeError.
# Variant: division-by-zero-raises-another-type
# Expect: torch:aot_eager values, torch:inductor values

import torch


DYNAMIC = True


def fn(x, index):
    try:
        index['a'] // 0
    except (ValueError,):
        pass
    except Exception as error:
        v1 = type(error).__name__
    else:
        pass
    v2 = x.view(-1)
    return (v1,)


def CALLER(fn, call):
    x = torch.arange(4.0)
    items = [1]
    index = {1: items, "a": 1, (1,): 1}
    return fn(x, index)


def calls():
    return [(0,)]
