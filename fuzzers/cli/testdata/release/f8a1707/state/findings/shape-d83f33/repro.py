# functionalize: wrong sizes or dtype from set_ [half-precision, zero-size]
import torch

aten = torch.ops.aten


def fn(a, b):
    aten.set_.source_Tensor(a, b)


def calls():
    x0 = torch.tensor([1.0, 2.0], dtype=torch.float64)
    return [(x0, torch.zeros([0], dtype=torch.float16))]


def root(t):
    return t if t._base is None else t._base


def observe(f, args):
    storages = [t.untyped_storage() for t in args]
    dtypes = [t.dtype for t in args]
    versions = [t._version for t in args]
    old = [(t.data, t.tolist()) for t in args]
    outputs = f(*args) or ()
    tensors = {f"input {i}": t for i, t in enumerate(args)}
    for name, t in tensors.items():
        yield name, t.tolist()
    for i, storage in enumerate(storages):
        yield f"storage of input {i}", torch.empty(0, dtype=dtypes[i], device=storage.device).set_(storage).tolist()
    for name, t in tensors.items():
        yield f"shape of {name}", (tuple(t.shape), t.dtype)
    owners = {s._cdata: f"input {i} on entry" for i, s in reversed(list(enumerate(storages)))}
    for name, t in tensors.items():
        yield f"{name} is on the storage of", owners.setdefault(t.untyped_storage()._cdata, name)
    for i, t in enumerate(outputs):
        yield f"output {i} is an input itself", [t is arg for arg in args]
    for i, t in enumerate(outputs):
        stayed = [j for j, s in enumerate(storages) if s._cdata == t.untyped_storage()._cdata == args[j].untyped_storage()._cdata]
        yield f"output {i} views the inputs", {j for j in stayed if t._base is root(args[j])}
    yield "requires_grad", {name: t.requires_grad for name, t in tensors.items()}
    written = [i for i, (t, values) in enumerate(old) if t.tolist() != values]
    yield "written inputs whose version moved", {i for i in written if args[i]._version != versions[i]}
    for name, t in tensors.items():
        if t.numel() and t.untyped_storage()._cdata in [s._cdata for s in storages]:
            yield f"offset and strides of {name}", (t.storage_offset(), [s for s, n in zip(t.stride(), t.shape) if n > 1])
    for i, (name, t) in enumerate(tensors.items()):
        t.data.fill_(100 + i if t.dtype != torch.bool else i % 2)
        yield f"all, once {name} is filled", [other.tolist() for other in tensors.values()]


def agree(name, want, got):
    if isinstance(want, set):
        return want <= got
    return want == got or str(want) == str(got)  # NaN agrees with NaN.


if __name__ == "__main__":
    compiled = torch.compile(fn, backend="inductor", dynamic=False)
    differences = 0
    for call, (eager_args, args) in enumerate(zip(calls(), calls()), 1):
        eager = dict(observe(fn, eager_args))
        seen = dict(observe(compiled, args))
        for name in {**eager, **seen}:
            same = agree(f"call {call}, {name}", eager.get(name), seen.get(name))
            differences += not same
            print(f"call {call}, {name}{'' if same else '  DIFFERS'}\n  eager:    {eager.get(name)}\n  compiled: {seen.get(name)}")
    raise SystemExit(1 if differences else 0)
