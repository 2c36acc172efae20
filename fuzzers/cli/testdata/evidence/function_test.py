"""The Python function finds state wherever it is, and leaves the caller's objects as they were."""

import contextvars
import enum
import threading

import backends
import counter
import pytest
import stridefuzz
import torch

local = threading.local()
local.total = torch.zeros(3)
variable = contextvars.ContextVar("total")
variable.set(torch.zeros(3))
weight = torch.nn.Parameter(torch.ones(3))
weight.main_grad = torch.zeros(3)
bucket = torch.zeros(3)
weight.grad = bucket[:]  # As in DDP's gradient_as_bucket_view.


def uses_local(x):
    local.total.add_(x)
    return x * 2


def uses_attribute(x):
    weight.main_grad.add_(x)
    return x * 2


def uses_variable(x):
    variable.get().add_(x)
    return x * 2


def uses_bucket(x):
    bucket.add_(x)
    return weight.grad * 2


def forgets_aliasing(graph, _):
    def run(*inputs):
        copies = [x.clone() for x in inputs]
        outputs = graph(*copies)
        for x, copy in zip(inputs, copies):
            if copy._version:
                x.copy_(copy)
        return outputs

    return run


@pytest.mark.parametrize(
    ("fn", "backend", "state"),
    [
        (counter.fn, backends.no_write, lambda: counter.total),
        (lambda x: counter.fn(x), backends.no_write, lambda: counter.total),
        (uses_local, backends.no_write, lambda: local.total),
        (uses_attribute, backends.no_write, lambda: weight.main_grad),
        (uses_variable, backends.no_write, variable.get),
        (uses_bucket, forgets_aliasing, lambda: bucket),
    ],
)
def test_a_fault_in_state_is_found_and_the_state_stays(fn, backend, state):
    with pytest.raises(AssertionError, match="differs from eager"):
        stridefuzz.assert_matches_eager(fn, torch.ones(3), backend=backend)
    stridefuzz.assert_matches_eager(fn, torch.ones(3), backend="eager")
    assert not state().any()


def test_a_module_that_is_compiled_already_has_an_eager_reference():
    net = torch.nn.Linear(3, 3)
    net.compile(backend=backends.plus_one)
    with pytest.raises(AssertionError, match="differs from eager"):
        stridefuzz.assert_matches_eager(net, torch.ones(3), backend=backends.plus_one)


def test_the_state_of_a_hook_stays():
    net, seen = torch.nn.Linear(3, 3), torch.zeros(3)
    net.bias.register_hook(lambda gradient: seen.add_(gradient) is None or None)
    stridefuzz.assert_matches_eager(net, torch.ones(3), backend="aot_eager")
    assert not seen.any()


def test_inconclusive_raises_unless_it_is_accepted():
    def fn(x):
        return torch.nn.functional.dropout(x * 2), x + 1

    with pytest.raises(stridefuzz.NotCheckedError, match="output 0"):
        stridefuzz.assert_matches_eager(fn, torch.ones(9), backend=backends.no_dropout)
    with pytest.warns(stridefuzz.UncheckedWarning):
        stridefuzz.assert_matches_eager(fn, torch.ones(9), backend=backends.no_dropout, accept=["output 0"])


class Layout(enum.Enum):
    ROWS = 0


def test_an_enum_is_left_as_it_is():
    report = stridefuzz.assert_matches_eager(lambda x: x.sum(Layout.ROWS.value), torch.ones(2, 2), backend="eager")
    assert report.calls == 1
