# Returning a slice of itertools.count with a symbolic step raises.
# Affects aot_eager: 2.14.1 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager error, torch:inductor error

import itertools


class Proxy:
    def __init__(self, items):
        self.items = items


DYNAMIC = True


def fn(proxy):
    return itertools.islice(itertools.count(0, proxy.items[0]), 1)


def CALLER(fn, call):
    items = [1]
    proxy = Proxy(items)
    return fn(proxy)


def calls():
    return [(0,)]
