# An Enum of a value that it lacks raises past the handler.
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager error, torch:inductor error

import enum


class Color(enum.Enum):
    RED = 1


def fn(proxy):
    try:
        v5 = Color(2)
    except Exception as error:
        pass


def calls():
    return [(0,)]
