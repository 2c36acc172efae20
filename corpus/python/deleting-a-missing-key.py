# Deleting a key that a dict lacks raises another error, past the handler.
# Affects aot_eager: 2.14.1 (no earlier release was tried)
# Location: Dynamo
# Expect: torch:aot_eager error, torch:inductor error


def fn(x):
    try:
        del {"c": 1, "z": 1}[1]
    except Exception as error:
        pass


def calls():
    return [(0,)]
