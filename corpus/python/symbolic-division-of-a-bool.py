# A bool that is floor-divided by a symbolic integer raises.
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager error, torch:inductor error

DYNAMIC = True


def fn(m, flag):
    return flag // m


def CALLER(fn, call):
    m = -1
    flag = True
    return fn(m, flag)


def calls():
    return [(0,)]
