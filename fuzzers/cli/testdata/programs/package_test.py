"""The Python package, as a user's tests would call it."""

import copy
import dataclasses
import random

import pytest
import stridefuzz
import torch
from backends import all_wrong, assumes_contiguous, doubled_gradients, forgets_buffers, slightly_off
from stridefuzz import assert_matches_eager

CALLS = 0


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.BatchNorm1d(4), torch.nn.Dropout())
        self.seen = []

    def forward(self, x, scale=1.0):
        global CALLS
        CALLS += 1
        self.seen.append(x.sum())
        x.mul_(2)
        return self.layers(x) * scale


def test_a_module_agrees_and_is_left_as_it_was():
    net, x = Net(), torch.randn(5, 3)
    before = copy.deepcopy(net.state_dict()), x.clone(), torch.get_rng_state(), random.getstate()
    weight, capturing = net.layers[0].weight, torch._dynamo.config.capture_scalar_outputs
    report = assert_matches_eager(net, (x,), {"scale": 3.0}, later_calls=[(x,)], backend="aot_eager", vary=4)
    assert report.variations >= 3
    torch.testing.assert_close((net.state_dict(), x, torch.get_rng_state()), before[:3], rtol=0, atol=0)
    assert (net.seen, CALLS, weight.grad, x._version, random.getstate()) == ([], 0, None, 0, before[3])
    assert net.layers[0].weight is weight
    assert torch._dynamo.config.capture_scalar_outputs == capturing


def test_the_callers_graph_survives():
    leaf = torch.ones(2, requires_grad=True)
    hidden = leaf.exp()
    assert_matches_eager(lambda a, b: a.add_(b[0]), (hidden, hidden[:1].detach().clone()), backend="aot_eager")
    hidden.sum().backward()
    torch.testing.assert_close(leaf.grad, leaf.detach().exp())


def test_a_lazy_module_stays_lazy():
    net = torch.nn.LazyLinear(2)
    assert_matches_eager(net, torch.ones(3), backend="aot_eager")
    assert net.has_uninitialized_params()


def test_another_formula_is_no_mismatch():
    x, signs = torch.linspace(-9, 9, 75), torch.ones(75)
    loss = torch.nn.functional.soft_margin_loss
    assert_matches_eager(lambda a: loss(a, signs), x.requires_grad_(), backend="aot_eager_decomp_partition")


def test_an_optimizer_in_a_closure_steps_on_copies():
    net = torch.nn.Linear(3, 2)
    optimizer = torch.optim.Adam(net.parameters())

    def step(x):
        net(x).square().sum().backward()
        optimizer.step()

    weight = net.weight.detach().clone()
    with pytest.raises(AssertionError, match=r"net\.weight\.grad"):
        assert_matches_eager(step, torch.randn(4, 3), backend=doubled_gradients)
    assert_matches_eager(step, torch.randn(4, 3), backend="aot_eager")
    assert not optimizer.state
    assert torch.equal(net.weight, weight)


def test_a_failure_says_what_differs():
    with pytest.raises(AssertionError, match=r"self\.running_mean differs at element 0"):
        assert_matches_eager(torch.nn.BatchNorm1d(3), torch.randn(5, 3), backend=forgets_buffers)
    with pytest.raises(AssertionError, match=r"with x (transposed|with gaps|expanded)"):
        assert_matches_eager(lambda x: x + 1, torch.randn(2, 3), backend=assumes_contiguous, vary=12)


def test_a_result_object_and_a_tolerance():
    @dataclasses.dataclass
    class Result:
        y: torch.Tensor

    with pytest.raises(AssertionError, match=r"output\.y"):
        assert_matches_eager(lambda x: Result(x.sin()), torch.randn(3), backend=slightly_off)
    assert_matches_eager(lambda x: Result(x.sin()), torch.randn(3), backend=slightly_off, rtol=0.01)


def test_what_is_not_checked_does_not_pass_quietly():
    with pytest.raises(stridefuzz.NotCheckedError, match="eager rejects"):
        assert_matches_eager(lambda x: x.view(7), torch.ones(2), backend=all_wrong)
    opaque = (torch.ones(2), bytearray(1))
    with pytest.raises(stridefuzz.NotCheckedError, match="cannot be observed"):
        assert_matches_eager(lambda x, _: x + 1, opaque, backend="eager")
    with pytest.warns(stridefuzz.UncheckedWarning, match="cannot be observed"):
        assert_matches_eager(lambda x, _: x + 1, opaque, backend="eager", accept=["unobservable"])
    with pytest.raises(ValueError, match="the nearest is 'values'"):
        assert_matches_eager(torch.neg, torch.ones(2), backend="eager", skip_checks=["valeus"])
