# torch:aot_eager: wrong values from unfold, add_ [zero-size]
import torch


def fn(a):
    a.unfold(1, 0, 2).add_(1)


def calls():
    return [(torch.tensor([[1.0, 2.0], [3.0, 4.0]]),)]


def observe(f, args):
    outputs = f(*args) or ()
    tensors = {f"input {i}": t for i, t in enumerate(args)}
    for name, t in tensors.items():
        yield name, t.tolist()


def agree(name, want, got):
    return want == got or str(want) == str(got)  # NaN agrees with NaN.


if __name__ == "__main__":
    compiled = torch.compile(fn, backend="aot_eager", dynamic=False)
    differences = 0
    for call, (eager_args, args) in enumerate(zip(calls(), calls()), 1):
        eager = dict(observe(fn, eager_args))
        seen = dict(observe(compiled, args))
        for name in {**eager, **seen}:
            same = agree(f"call {call}, {name}", eager.get(name), seen.get(name))
            differences += not same
            print(f"call {call}, {name}{'' if same else '  DIFFERS'}\n  eager:    {eager.get(name)}\n  compiled: {seen.get(name)}")
    raise SystemExit(1 if differences else 0)
