# popleft on an empty deque raises past the handler.
# Affects aot_eager: 2.14.1 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager error, torch:inductor error

import collections


def fn(ring):
    ring.clear()
    try:
        ring.popleft()
    except Exception as error:
        pass


def CALLER(fn, call):
    ring = collections.deque([1])
    return fn(ring)


def calls():
    return [(0,)]
