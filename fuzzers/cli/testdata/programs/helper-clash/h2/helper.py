def step(a):
    return a * 2
