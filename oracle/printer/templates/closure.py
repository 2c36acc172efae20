def closure():
    held = None

    def get():
        return held

    def put(value):
        nonlocal held
        held = value

    return get, put
