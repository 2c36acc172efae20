from my_utils import bump


def compile(gm, inputs):
    return lambda *a: tuple(bump(o) for o in gm.forward(*a))
