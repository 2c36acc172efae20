def step(a):
    return a + 1
