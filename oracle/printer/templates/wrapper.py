class Wrapper(torch.Tensor):
    @staticmethod
    def __new__(cls, inner, size=None, stride=None):
        return torch.Tensor._make_wrapper_subclass(
            cls,
            inner.size() if size is None else size,
            strides=inner.stride() if stride is None else stride,
            storage_offset=inner.storage_offset(),
            dtype=inner.dtype,
            device=inner.device,
        )

    def __init__(self, inner, *_):
        self.inner = inner

    def __repr__(self):
        return f"Wrapper({self.inner!r})"

    def __tensor_flatten__(self):
        return ["inner"], None

    @staticmethod
    def __tensor_unflatten__(tensors, _, size=None, stride=None):
        return Wrapper(tensors["inner"], size, stride)

    @classmethod
    def __torch_dispatch__(cls, func, _, args=(), kwargs=None):
        inner_args, inner_kwargs = tree_map_only(Wrapper, lambda t: t.inner, (args, kwargs or {}))
        results = tree_map_only(torch.Tensor, Wrapper, func(*inner_args, **inner_kwargs))
        return return_and_correct_aliasing(func, args, kwargs or {}, results)


def unwrapped(results):
    # Whether an inner tensor is a view is the wrapper's own business.
    return tree_map_only(Wrapper, lambda t: t.inner.detach(), results)
