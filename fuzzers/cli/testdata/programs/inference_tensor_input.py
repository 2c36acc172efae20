"""Eager writes to an inference tensor, and the compiled function raises."""

import torch


@torch.inference_mode()
def fn(x):
    return x.add_(1) * 2


def calls():
    with torch.inference_mode():
        return [(torch.ones(2),)]


if __name__ == "__main__":
    print(fn(*calls()[0]), torch.compile(fn, backend="aot_eager")(*calls()[0]))
