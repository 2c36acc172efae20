import sys
import threading
import types
import typing

import pytest
import torch
from stridefuzz._observe.replicas import on_replicas
from stridefuzz._program.state import LONG_CONTAINER, State, bookmark_modules, tensors_of_packages


def on_an_attribute(tensor):
    holder = torch.zeros(1)
    holder.scale = tensor
    return holder


def in_a_thread_local(tensor):
    local = threading.local()
    local.total = tensor
    return local


def in_a_hook(tensor):
    module = torch.nn.Identity()
    module.register_forward_hook(lambda *_: tensor.add_(1))
    return module


def in_a_closure(tensor):
    return lambda: tensor


def behind_a_long_list(tensor):
    return [*range(3 * LONG_CONTAINER), tensor]


HIDING_PLACES = [on_an_attribute, in_a_thread_local, in_a_hook, in_a_closure, behind_a_long_list]


def tensors_in(root):
    return list(State().add([("root", root)]).tensors.values())


@pytest.mark.parametrize("hide", HIDING_PLACES)
def test_a_tensor_is_found(hide):
    tensor = torch.ones(3)
    assert any(found is tensor for found in tensors_in(hide(tensor)))


@pytest.mark.parametrize("hide", HIDING_PLACES)
def test_a_write_reaches_only_the_replica(hide):
    tensor = torch.ones(3)
    holder = types.SimpleNamespace(root=hide(tensor))
    with on_replicas(State().add([("holder", holder)]), []):
        (replica,) = (found for found in tensors_in(holder) if found.numel() == 3)
        replica.add_(1)
    assert replica.tolist() == [2, 2, 2]
    assert tensor.tolist() == [1, 1, 1]
    assert any(found is tensor for found in tensors_in(holder))


def test_a_package_is_searched_past_objects_without_attributes(monkeypatch):
    package = types.ModuleType("package")
    vars(package).update(
        __file__="/site-packages/package.py", torch=torch, T=typing.TypeVar("T"), cache=[torch.ones(1)]
    )
    monkeypatch.setitem(sys.modules, "package", package)
    assert [holder.name for holder in tensors_of_packages() if holder.owner is package] == ["cache"]


def test_packages_on_both_sides_of_a_bookmark_are_searched(monkeypatch):
    for name in ("earlier", "forgotten", "later"):
        bookmark_modules()
        package = types.ModuleType(name)
        vars(package).update(__file__=f"/site-packages/{name}.py", torch=torch)
        monkeypatch.setitem(sys.modules, name, package)
    for name in ("earlier", "forgotten", "later"):
        vars(sys.modules[name])["cache"] = torch.ones(1)
    monkeypatch.delitem(sys.modules, "forgotten")
    assert [holder.path for holder in tensors_of_packages()][-2:] == ["earlier.cache", "later.cache"]


def test_a_package_that_imports_torch_after_the_bookmark_is_searched(monkeypatch):
    package = types.ModuleType("lazy")
    package.__file__ = "/site-packages/lazy.py"
    monkeypatch.setitem(sys.modules, "lazy", package)
    bookmark_modules()
    vars(package).update(torch=torch, cache=torch.ones(1))
    assert [holder.name for holder in tensors_of_packages() if holder.owner is package] == ["cache"]


def test_a_change_in_a_long_list_shows():
    numbers = list(range(3 * LONG_CONTAINER))
    before = State().add([("numbers", numbers)]).values
    numbers[-1] += 1
    assert State().add([("numbers", numbers)]).values != before


def test_a_gradient_stays_a_view_of_its_bucket():
    bucket = torch.zeros(6)
    weight = torch.ones(2, requires_grad=True)
    weight.grad = bucket[2:4]
    with on_replicas(State().add([("args", [weight, bucket])]), []) as replicas:
        replicas.of(weight).sum().backward()
        assert replicas.of(bucket).tolist() == [0, 0, 1, 1, 0, 0]
    assert not bucket.any()
