# max of a symbolic float and True gives a number, and not True.
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager values, torch:inductor values

DYNAMIC = True


def fn(rate, flag):
    return max(rate, flag)


def CALLER(fn, call):
    rate = 0.75
    flag = True
    return fn(rate, flag)


def calls():
    return [(0,)]
