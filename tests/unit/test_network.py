"""The nn.Module, against closed forms and PyTorch's own layers."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from deltasweep import Network
from deltasweep.network import costs

shapes = {
    "hidden": st.lists(st.integers(1, 4), max_size=3),
    "classes": st.integers(2, 4),
    "activation": st.sampled_from(["sigmoid", "tanh", "relu"]),
    "output": st.sampled_from(["sigmoid", "softmax"]),
    "cost": st.sampled_from(["cross_entropy", "squared_error"]),
}


def example(hidden, classes, **options):
    torch.manual_seed(0)
    network = Network(3, hidden, classes, **options).double()
    for b in network.biases:
        torch.nn.init.normal_(b)
    return network, torch.randn(7, 3, dtype=torch.float64, requires_grad=True), torch.arange(7) % classes


def reference_cost(network, x, labels, l2_lambda):
    settings, a = network.settings, x
    for W, b in zip(network.weights, network.biases, strict=True):
        z = F.linear(a, W, b)
        a = getattr(torch, settings.activation)(z)
    y = (labels[:, None] if network.classes == 2 else F.one_hot(labels, network.classes)).double()
    softmax = settings.output == "softmax" and network.classes > 2
    if settings.cost == "squared_error":
        total = F.mse_loss(z.softmax(1) if softmax else z.sigmoid(), y, reduction="sum") / 2
    else:
        total = (F.cross_entropy if softmax else F.binary_cross_entropy_with_logits)(z, y, reduction="sum")
    return (total + l2_lambda / 2 * sum((W**2).sum() for W in network.weights)) / len(x)


@given(**shapes)
def test_cost_and_gradients_equal_autograds(hidden, classes, activation, output, cost):
    network, x, labels = example(hidden, classes, activation=activation, output=output, cost=cost)
    ours, theirs = network.cost(x, labels, 0.7), reference_cost(network, x, labels, 0.7)
    torch.testing.assert_close(ours, theirs, rtol=1e-12, atol=0)
    inputs = [x, *network.parameters()]
    torch.testing.assert_close(
        torch.autograd.grad(3 * ours, inputs), torch.autograd.grad(3 * theirs, inputs), rtol=1e-10, atol=1e-14
    )


@given(**shapes)
def test_gradcheck_passes_for_inputs_and_parameters(hidden, classes, activation, output, cost):
    network, x, labels = example(hidden, classes, activation=activation, output=output, cost=cost)
    # gradcheck moves the parameters in place, so the network sees each step.
    assert torch.autograd.gradcheck(
        lambda x, *_: (network(x), network.cost(x, labels, 2.0)), (x, *network.parameters())
    )


def test_backward_is_the_hand_written_function_and_works_with_torch_optim():
    x, y = torch.tensor([[0.0, 0], [0, 1], [1, 0], [1, 1]]), torch.tensor([[0.0], [1], [1], [0]])
    network = Network(2, [8], activation="tanh", seed=0)
    assert network(x).grad_fn.name() == "_LogitsBackward"
    optimizer = torch.optim.Adam(network.parameters(), lr=0.1)
    for _ in range(100):
        optimizer.zero_grad()
        F.binary_cross_entropy_with_logits(network(x), y).backward()
        optimizer.step()
    assert network.probabilities(x).argmax(1).tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize(("h", "expected"), [(0.1, 0.10536), (0.99, 4.60517)])
def test_cross_entropy_of_a_negative_row(h, expected):
    z = torch.tensor([[math.log(h / (1 - h))]], dtype=torch.float64)
    assert costs.sigmoid_cross_entropy(z, torch.zeros_like(z)).item() == pytest.approx(expected, abs=5e-6)


def test_cross_entropy_is_finite_at_huge_logits():
    z = torch.tensor([[1000.0, -1000.0, 1000.0, -1000.0]])
    y = torch.tensor([[0.0, 1.0, 1.0, 0.0]])
    assert costs.sigmoid_cross_entropy(z, y).tolist() == [1000, 1000, 0, 0]
    assert costs.softmax_cross_entropy(torch.cat([z, 0 * z]), torch.cat([y, 1 - y])).tolist() == [1000, 1000, 0, 0]


@pytest.mark.parametrize("output", ["sigmoid", "softmax"])
def test_probabilities_of_k_classes_sum_to_one(output):
    network, x, _ = example([3], 4, output=output)
    h = network(x).sigmoid() if output == "sigmoid" else network(x).exp()
    torch.testing.assert_close(network.probabilities(x), h / h.sum(1, keepdim=True))


@pytest.mark.parametrize("zero_start", [True, False])
def test_hidden_units_stay_identical_only_from_a_zero_start(zero_start):
    network, x, labels = example([4], 2)
    for parameter in network.parameters() if zero_start else ():
        torch.nn.init.zeros_(parameter)
    optimizer = torch.optim.SGD(network.parameters(), lr=1)
    for _ in range(20):
        optimizer.zero_grad()
        network.cost(x, labels).backward()
        optimizer.step()
    W = network.weights[0]
    assert W.abs().min() > 0
    assert torch.allclose(W, W[:1].expand_as(W), atol=1e-12) == zero_start
