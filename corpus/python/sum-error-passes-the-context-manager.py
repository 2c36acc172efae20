# sum of a string raises past a context manager that would swallow it.
# Affects aot_eager: 2.14.1 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager error, torch:inductor error


class Logged:
    def __init__(self, items, swallows=False):
        self.swallows = swallows

    def __enter__(self):
        pass

    def __exit__(self, kind, error, trace):
        return self.swallows


name = "ab cab"
items = [1]


def fn(name, items):
    with Logged(items, True) as v6:
        v7 = sum(name)


def CALLER(fn, call):
    return fn(name, items)


def calls():
    return [(0,)]
