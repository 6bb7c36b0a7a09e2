"""A user's own update rule: against torch.optim, in a mixed stack, and refused for each slip."""

import numpy as np
import own_functions
import pytest
import torch
from arrays import configuration, random_rows, shapes_unchecked
from torch.nn import functional as F

from deltasweep import Network, NetworkClassifier, Optimizer, UserError
from deltasweep.api.request import plain
from deltasweep.network.deltas import random_start
from deltasweep.training.loop import train
from deltasweep.training.optimizers import adam
from deltasweep.training.own import check_optimizer

ADAMAX = f"{own_functions.__file__}:adamax"


@shapes_unchecked()
def test_each_member_of_a_sweep_equals_torch_optim():
    rows = random_rows(folds=2)
    sweep = [configuration(optimizer=ADAMAX, lr=lr, epochs=n, l2_lambda=0) for lr, n in [(0.01, 3), (0.05, 6)]]
    check_optimizer(sweep[0].train.optimizer)
    x, y = torch.tensor(rows.x[0]), torch.tensor(rows.targets[0]).double()
    for settings, ours in zip(sweep, train(rows, sweep), strict=True):
        for fold, training in enumerate(rows.training):
            start = random_start([5, 4, 1], np.random.default_rng([0, fold, 1]))
            W1, b1, W2, b2 = tensors = [each[0].double().requires_grad_() for layer in start for each in layer]
            stepper = torch.optim.Adamax(tensors, settings.train.lr)
            for _ in range(settings.train.epochs + 1):
                z = (W2 @ (W1 @ x.T + b1).sigmoid() + b2)[0]
                stepper.zero_grad()
                F.binary_cross_entropy_with_logits(z[training], y[training]).backward()
                stepper.step()
            np.testing.assert_allclose(ours.outputs[fold, :, 1], z.sigmoid().detach(), rtol=1e-8)


@shapes_unchecked()
def test_a_built_in_rule_given_as_ones_own_changes_nothing():
    rows = random_rows(folds=3)
    rows.training[3, 10:25] = False  # this fold sits steps out
    keys = {"batch_size": 14, "epochs": 2, "scales": True, "weight_decay": 0.1, "schedule": "cosine", "lr": 0.02}
    own, built_in = (configuration(optimizer=rule, **keys) for rule in (Optimizer(adam, 2, 2), "adam"))
    check_optimizer(own.train.optimizer)
    np.testing.assert_array_equal(train(rows, [own], threads=2)[0].outputs, train(rows, [built_in])[0].outputs)


def rebound(g, memory):
    (velocity,) = memory
    velocity = 0.9 * velocity + g
    return velocity


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (Optimizer(lambda w, g, lr: w - lr * g), "must take g, and may take w, memory, step"),
        (Optimizer(lambda w, g: w - 0.1 * g), "climbs"),
        (Optimizer(lambda g, w: w.sub_(g)), "changes w"),
        (Optimizer(lambda g: g / g.norm()), r"each network by itself.*dim=-1"),
        (Optimizer(lambda g: g + torch.randn_like(g)), "without chance"),
        (Optimizer(lambda g: g / g.abs()), "not a finite number"),
        (Optimizer(lambda g: None), "must return a tensor"),
        (Optimizer(lambda g, memory: g + memory[0]), r"IndexError.*test_own_optimizer.py, line"),
        (Optimizer(rebound, memory=1), "leaves its memory at 0"),
        (Optimizer(rebound, memory="one"), "must be a number of tensors"),
        ("torch.optim:Adam", r"Make it with deltasweep.Optimizer\(f\)"),
    ],
    ids=range(11),
)
def test_a_slip_is_refused_before_training(rule, message):
    with pytest.raises(UserError, match=message):
        NetworkClassifier(optimizer=rule).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize(
    ("direction", "order"), [(torch.sign, np.inf), (lambda gradient: gradient / gradient.norm(dim=-1, keepdim=True), 2)]
)
def test_a_rule_may_take_the_gradient_alone(direction, order):
    (fit,) = train(random_rows(), [configuration(optimizer=Optimizer(direction), hidden=(), init="zeros", epochs=1)])
    assert np.linalg.norm(np.append(*fit.networks[0].layers[0]), order) == pytest.approx(0.3)  # one step of the rate


@pytest.mark.parametrize(
    ("given", "form"),
    [
        (lambda: configuration(activation=torch.sin), r"Activation\(f, slope\), where slope\(z, a\)"),
        (lambda: Network(2, activation="own_functions:mish_slope"), r"Activation\(f, slope\)"),
        (lambda: configuration(cost=own_functions.focal_cost), r"Cost\(f, delta\), where delta\(z, y\)"),
        (lambda: configuration(optimizer=torch.sign), r"Optimizer\(f\)"),
        (lambda: plain(torch.sin), r"Activation\(f, slope\).*Cost"),
    ],
    ids=range(5),
)
def test_a_bare_function_is_shown_the_right_form(given, form):
    with pytest.raises(UserError, match=rf"bare function.*Make it with deltasweep\.{form}"):
        given()
