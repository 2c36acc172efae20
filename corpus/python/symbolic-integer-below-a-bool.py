# Comparing a symbolic integer with True raises.
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager error, torch:inductor error


class Proxy:
    def __init__(self, items):
        self.items = items


items = [1, 1]
proxy = Proxy(items)


DYNAMIC = True


def fn(proxy):
    v2 = bool
    return proxy.items[1] < True < v2


def CALLER(fn, call):
    return fn(proxy)


def calls():
    return [(0,)]
