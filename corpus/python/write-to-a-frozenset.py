# A method that a frozenset lacks fails an assertion, past the handler.
# Affects aot_eager: 2.14.1 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager error, torch:inductor error


def fn(fixed):
    try:
        fixed.difference_update(fixed)
    except Exception as error:
        pass


def CALLER(fn, call):
    fixed = frozenset({1, 1})
    return fn(fixed)


def calls():
    return [(0,)]
