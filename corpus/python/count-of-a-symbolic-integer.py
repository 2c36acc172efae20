# range.count of a symbolic integer raises.
# Affects aot_eager: 2.14.1 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager error, torch:inductor error


class Frozen:
    size: int = 1


frozen = Frozen()


DYNAMIC = True


def fn(frozen):
    return range(-1).count(frozen.size)


def CALLER(fn, call):
    return fn(frozen)


def calls():
    return [(0,)]
