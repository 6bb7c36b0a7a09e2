"""The nn.Module, against closed forms and PyTorch's own layers."""

import math

import numpy as np
import pytest
import torch
from arrays import shapes_unchecked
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
@shapes_unchecked()
def test_gradcheck_passes_for_inputs_and_parameters(hidden, classes, activation, output, cost):
    network, x, labels = example(hidden, classes, activation=activation, output=output, cost=cost)
    # gradcheck moves the parameters in place, so the network sees each step.
    assert torch.autograd.gradcheck(
        lambda x, *_: (network(x), network.cost(x, labels, 2.0)), (x, *network.parameters()), fast_mode=True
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


def twin_of(network):
    """The same tanh network, from PyTorch's own layers."""
    layers = []
    for W, b in zip(network.weights, network.biases, strict=True):
        linear = torch.nn.Linear(1, 1)
        linear.weight, linear.bias = W, b
        layers += [linear, torch.nn.Tanh()]
    return torch.nn.Sequential(*layers[:-1])


def penalised_gradient(f, x, parameters):
    (slope,) = torch.autograd.grad(f(x), x, create_graph=True)
    (f(x) + slope.square().sum()).backward()


def weight_hessian(f, x, parameters):
    (gradient,) = torch.autograd.grad(f(x), parameters[0], create_graph=True)
    torch.autograd.grad(gradient.sum(), parameters, allow_unused=True)


@pytest.mark.parametrize("of_cost", [False, True])
@pytest.mark.parametrize(
    "derive",
    [
        penalised_gradient,
        weight_hessian,
        lambda f, x, _: torch.autograd.functional.hessian(f, x),
        lambda f, x, _: torch.autograd.functional.jvp(f, x, torch.ones_like(x)),
        lambda f, x, _: torch.func.jacrev(torch.func.grad(f))(x),
        lambda f, x, _: torch.func.hessian(f)(x),
    ],
)
def test_second_and_forward_derivatives_raise(derive, of_cost):
    network, x, labels = example([4], 2)
    f = (lambda x: network.cost(x, labels)) if of_cost else (lambda x: network(x).sum())
    with pytest.raises(NotImplementedError, match=r"Network has no (second|forward-mode) derivatives"):
        derive(f, x, list(network.parameters()))


@pytest.mark.parametrize(
    "labels",
    [[0, 1, 0.9], [0, 1, 2], [0, 1, -1], [0, 1, math.nan], [1], 1, [[0, 1, 1]], [[0, 1], [1, 0], [0, 1]]],
)
def test_cost_refuses_bad_labels(labels):
    with pytest.raises(ValueError, match="label"):
        Network(2, seed=0).cost(torch.ones(3, 2), torch.tensor(labels))


@pytest.mark.parametrize("labels", [[False, True, True], [0.0, 1.0, 1.0], [[0], [1], [1]]])
def test_cost_takes_whole_labels_of_any_type(labels):
    network, x = Network(3, seed=0), torch.eye(3)
    assert network.cost(x, torch.tensor(labels)) == network.cost(x, torch.tensor([0, 1, 1]))


@pytest.mark.parametrize("shape", [(3,), (0, 3), (2, 5, 3)])
def test_any_leading_axes_work_as_with_linear(shape):
    network, *_ = example([4], 3, activation="tanh", output="softmax")
    x = torch.randn(shape, dtype=torch.float64, requires_grad=True)
    ours, theirs = network.probabilities(x), twin_of(network)(x).softmax(-1)
    torch.testing.assert_close(ours, theirs)
    inputs = [x, *network.parameters()]
    torch.testing.assert_close(*(torch.autograd.grad(p[..., 0].sum(), inputs) for p in (ours, theirs)))
    if x.numel():
        labels = torch.zeros(shape[:-1])
        torch.testing.assert_close(network.cost(x, labels), -theirs[..., 0].log().mean())


def test_a_wrong_input_is_named():
    with pytest.raises(ValueError, match=r"shape \(\.\.\., 3\), not \(3, 2\)"):
        Network(3)(torch.ones(3, 2))
    with pytest.raises(ValueError, match="float64 and the network"):
        Network(3)(torch.ones(3).double())


def test_the_default_dtype_is_followed():
    torch.set_default_dtype(torch.float64)
    try:
        assert Network(3).cost(torch.ones(2, 3), torch.tensor([0, 1])).dtype == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


def test_autocast_lowers_the_logits_but_not_the_cost_or_the_gradients():
    network, x, labels = example([4], 2, activation="tanh")
    network, x = network.float(), x.float()
    with torch.autocast("cpu"):
        ours, theirs, J = network(x), twin_of(network)(x), network.cost(x, labels)
    torch.testing.assert_close(ours, theirs, atol=0.03, rtol=0)
    assert J.dtype == torch.float32
    lowered, exact = (torch.autograd.grad(cost, list(network.parameters())) for cost in (J, network.cost(x, labels)))
    torch.testing.assert_close(lowered, exact, atol=0.02, rtol=0)


@pytest.mark.parametrize(("hidden", "classes"), [([], 2), ([4, 1], 3)])
def test_torch_func_works_as_with_linear(hidden, classes):
    from torch.func import functional_call, grad, jacrev, vmap

    network, x, labels = example(hidden, classes, activation="tanh")

    def results(module):
        parameters = dict(sorted(module.named_parameters(), key=lambda named: "bias" in named[0]))
        ensemble = {name: torch.stack([value, 2 * value], -1) for name, value in parameters.items()}
        per_row = vmap(grad(lambda p, row: functional_call(module, p, row).square().sum()), (None, 0))
        return [
            *per_row(parameters, x).values(),
            vmap(lambda p: functional_call(module, p, x), -1)(ensemble),
            vmap(jacrev(module))(x),
            torch.autograd.functional.jacobian(module, x, vectorize=True),
            torch.autograd.grad(vmap(module)(x).sum(), list(parameters.values())),
        ]

    torch.testing.assert_close(results(network), results(twin_of(network)))
    whole = torch.autograd.grad(reference_cost(network, x, labels, 0), x)[0]
    torch.testing.assert_close(vmap(grad(network.cost))(x, labels), len(x) * whole)


def test_of_layers_copies_the_weights_and_draws_no_random_number():
    random = np.random.default_rng(0)
    (W1, b1), (W2, b2) = layers = [(random.normal(size=s), random.normal(size=s[0])) for s in [(4, 3), (1, 4)]]
    state = torch.get_rng_state()
    network = Network.of_layers(layers, 2, "tanh", "sigmoid")
    assert torch.equal(state, torch.get_rng_state())
    np.testing.assert_allclose(network(torch.ones(3)).detach(), W2 @ np.tanh(W1.sum(1) + b1) + b2, rtol=1e-5)
    with pytest.raises(ValueError, match="Layer 2 needs"):
        Network.of_layers(layers, 3)


@pytest.mark.parametrize(("cost", "theirs"), [(None, lambda z, y: F.mse_loss(z, y) / 2), ("huber", F.huber_loss)])
def test_a_linear_output_predicts_a_number(cost, theirs):
    network = Network(3, [4], activation="tanh", output="linear", cost=cost, seed=0)
    x, y = torch.eye(3), torch.tensor([-4.5, 0.1, 2.0])
    both = network.cost(x, y), theirs(twin_of(network)(x)[:, 0], y)
    torch.testing.assert_close(*both)
    torch.testing.assert_close(*(torch.autograd.grad(J, list(network.parameters())) for J in both))
    with pytest.raises(ValueError, match="no probabilities"):
        network.probabilities(x)
