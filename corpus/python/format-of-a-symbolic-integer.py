# A format with a precision raises on a symbolic integer.
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager error, torch:inductor error

import collections


Point = collections.namedtuple("Point", "x y")


DYNAMIC = True


def fn(point):
    return f"{point[0]:.2f} {'ab'}"


def CALLER(fn, call):
    point = Point(1, 1)
    return fn(point)


def calls():
    return [(0,)]
