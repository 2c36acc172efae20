# super on an object of another class raises past the handler.
# Affects aot_eager: 2.14.1 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager error, torch:inductor error

import collections


Point = collections.namedtuple("Point", "x y")


class Box:
    pass


class Crate(Box):
    def scale(self, value):
        return super().scale(value)


table = {"b": 1, "a": 1, "c": 1}


def fn(x):
    v0 = table
    v1 = Point(1, 1).y
    try:
        v4 = Crate.scale(v0, v1)
    except Exception as error:
        pass


def calls():
    return [(0,)]
