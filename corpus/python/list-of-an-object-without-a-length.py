# list of an object without __len__ raises past the handler.
# Affects aot_eager: 2.14.1 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager error, torch:inductor error

import torch


class Proxy:
    def __init__(self, items):
        pass


def fn(x, proxy):
    first = x + 1
    try:
        v13 = list(proxy)
    except Exception as error:
        pass


def CALLER(fn, call):
    x = torch.arange(4.0)
    items = [1]
    proxy = Proxy(items)
    return fn(x, proxy)


def calls():
    return [(0,)]
