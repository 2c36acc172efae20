# Comparing a symbolic bool with a float fails an assertion.
# Affects aot_eager: 2.14.1, 2.16.0 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager error, torch:inductor error

DYNAMIC = True


def fn(m, rate):
    v0 = m < m
    return m if v0 == rate else v0


def CALLER(fn, call):
    m = -1
    rate = 0.75
    return fn(m, rate)


def calls():
    return [(0,)]
