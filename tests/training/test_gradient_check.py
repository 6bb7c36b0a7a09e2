"""The check passes on the real deltas, and catches the slips that tutorials print."""

import pytest
from arrays import configuration, random_rows, shapes_unchecked

from deltasweep.network import activations, costs, deltas, scales
from deltasweep.training.check import TOLERANCE, check_gradients


@shapes_unchecked()
def errors(classes=2, **keys):
    settings = configuration(hidden=(4, 3), class_weight="balanced" if classes else None, **keys)
    return check_gradients(random_rows(classes), settings.model, settings.train, seed=0)


def caught(**options):
    found = errors(**options)
    return min(max(e.finite_differences for e in found), max(e.autograd for e in found)) > 100 * TOLERANCE


@pytest.mark.parametrize("activation", ["sigmoid", "gelu"])
@pytest.mark.parametrize(("output", "cost"), [key for key in costs.COSTS if key[0] in ("sigmoid", "softmax")])
@pytest.mark.parametrize("classes", [2, 3])
def test_the_real_gradients_pass(activation, output, cost, classes):
    found = errors(classes, activation=activation, output=output, cost=cost)
    assert [error.layer for error in found] == [1, 2, 3]
    assert all(error.finite_differences < 1e-6 and error.autograd < 1e-12 for error in found)


@pytest.mark.parametrize("activation", activations.ACTIVATIONS)
@pytest.mark.parametrize(
    "keys",
    [
        {"classes": 0},
        {"classes": 0, "cost": "huber", "huber_c": 0.7},
        {"dropout": 0.3},
        {"scales": True},
        {"classes": 3, "scales": True, "dropout": 0.3, "init": "zeros", "patience": 3, "bag": True},
    ],
    ids=str,
)
def test_the_gradients_of_regression_dropout_and_scales_pass(activation, keys):
    found = errors(activation=activation, **keys)
    assert all(error.finite_differences < 1e-6 and error.autograd < 1e-12 for error in found)


def test_a_delta_that_ignores_the_mask_is_caught(monkeypatch):
    right = deltas.backward
    monkeypatch.setattr(deltas, "backward", lambda layers, kept, *rest: right(layers, kept._replace(masks=()), *rest))
    assert caught(dropout=0.3)


def test_a_forgotten_penalty_on_the_scales_is_caught(monkeypatch):
    monkeypatch.setattr(scales, "add_penalty_gradient", lambda *_: None)
    assert caught(scales=True)


def test_a_reversed_sign_is_caught(monkeypatch):
    wrong = costs.Cost(costs.sigmoid_cross_entropy, lambda z, y: y - z.sigmoid())
    monkeypatch.setitem(costs.COSTS, ("sigmoid", "cross_entropy"), wrong)
    assert caught()


def test_the_cross_entropy_delta_under_squared_error_is_caught(monkeypatch):
    wrong = costs.Cost(costs.sigmoid_squared_error, costs.sigmoid_cross_entropy_delta)
    monkeypatch.setitem(costs.COSTS, ("sigmoid", "squared_error"), wrong)
    assert caught(cost="squared_error")


@pytest.mark.parametrize("l2_lambda", [0, 1])
def test_a_penalty_gradient_without_its_m_is_caught(monkeypatch, l2_lambda):
    right = deltas.add_penalty_gradient
    monkeypatch.setattr(deltas, "add_penalty_gradient", lambda g, layers, decay: right(g, layers, decay * 32))
    assert caught(l2_lambda=l2_lambda)


def test_a_penalised_bias_is_caught(monkeypatch):
    def wrong(gradients, layers, decay):
        for gradient, layer in zip(gradients, layers, strict=True):
            gradient.W.add_(decay * layer.W)
            gradient.b.add_(decay * layer.b)

    monkeypatch.setattr(deltas, "add_penalty_gradient", wrong)
    assert caught()
