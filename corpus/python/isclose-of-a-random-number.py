# math.isclose of a number from random raises.
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager error, torch:inductor error

import math
import random


def fn(fixed):
    v3 = random.randrange(1)
    return math.isclose(v3, 1)


def calls():
    return [(0,)]
