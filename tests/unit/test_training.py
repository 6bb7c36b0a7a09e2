"""The training loop, against torch.optim and scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier
from sklearn.utils.class_weight import compute_sample_weight
from support import dataset_of, random_rows
from torch.nn import functional as F

from deltasweep.data.encoding import fit_encoder
from deltasweep.settings import EncodeSettings, ModelSettings, TrainSettings
from deltasweep.training.arrays import FoldArrays
from deltasweep.training.loop import train
from deltasweep.training.optimizers import descent
from deltasweep.training.stack import Stack

MLP, NEURON = ModelSettings(hidden=(4,)), ModelSettings(hidden=())


def fit(rows, model=MLP, **settings):
    return train(rows, model, [TrainSettings(**settings)], seed=0)[0]


def start_of(rows, model, fold=0):
    stack = Stack.start(rows, model, 1, 0, torch.empty(0, dtype=torch.float64))
    return [(W[fold].clone(), b[fold, :, 0].clone()) for W, b in stack.layers]


@pytest.mark.parametrize(("start", "end", "before", "after"), [(5, 4, 28, 19), (-6, -4.8, 39, 26.04)])
def test_descent_on_a_parabola(start, end, before, after):
    x = torch.full((1, 1, 1), float(start))
    assert x.item() ** 2 + 3 == before
    descent([x], TrainSettings())([2 * x], torch.tensor(0.1), torch.tensor(1.0))
    assert (x.item(), x.item() ** 2 + 3) == pytest.approx((end, after))


@pytest.mark.parametrize("l2_lambda", [0, 1, 10])
def test_a_converged_neuron_is_logistic_regression_on_the_heart_table(l2_lambda):
    heart = dataset_of()
    x = fit_encoder(heart.features, EncodeSettings()).encode(heart.features).astype(float)
    rows = FoldArrays(x[None], (x.shape[1],), np.zeros((1, 303), bool), heart.labels, ("0", "1"))
    ours = fit(rows, NEURON, optimizer="momentum", momentum=0.95, lr=1, l2_lambda=l2_lambda, epochs=1500)
    theirs = LogisticRegression(C=1 / l2_lambda if l2_lambda else np.inf, tol=1e-10, max_iter=5000).fit(x, heart.labels)
    np.testing.assert_allclose(ours.probabilities[0], theirs.predict_proba(x), atol=1e-4)
    assert (ours.probabilities[0].argmax(1) == heart.labels).sum() == (theirs.predict(x) == heart.labels).sum()
    if l2_lambda:  # without a penalty, one-hot columns leave the weights undetermined
        np.testing.assert_allclose(ours.layers[0][0][0], theirs.coef_, atol=1e-4)


@pytest.mark.parametrize(("classes", "activation"), [(2, "sigmoid"), (3, "tanh"), (3, "relu")])
def test_batch_steps_equal_those_of_mlpclassifier(classes, activation):
    rows, model = random_rows(classes), ModelSettings((4, 3), activation, "softmax")
    theirs = MLPClassifier(
        (4, 3), activation.replace("sigmoid", "logistic"), solver="sgd", momentum=0, alpha=2, batch_size=41
    ).set_params(learning_rate_init=0.3)
    theirs.partial_fit(rows.x[0], rows.labels, classes=range(classes))
    for (W, b), their_W, their_b in zip(start_of(rows, model), theirs.coefs_, theirs.intercepts_, strict=True):
        their_W[:], their_b[:] = W.T, b
    costs = [theirs.partial_fit(rows.x[0], rows.labels).loss_ for _ in range(25)]
    ours = fit(rows, model, l2_lambda=2, epochs=25)
    np.testing.assert_allclose(ours.train_cost[:-1], costs, rtol=1e-9)
    np.testing.assert_allclose(ours.probabilities[0], theirs.predict_proba(rows.x[0]), rtol=1e-8)


@pytest.mark.parametrize("optimizer", ["gd", "momentum", "adam"])
@pytest.mark.parametrize(
    "options",
    [{}, {"batch_size": 1}, {"batch_size": 9, "schedule": "cosine"}, {"batch_size": 9, "class_weight": "balanced"}],
    ids=str,
)
def test_every_fold_equals_torch_optim_on_its_own_rows(optimizer, options):
    rows, settings = random_rows(folds=3), TrainSettings(lr=0.05, l2_lambda=3, epochs=4, optimizer=optimizer, **options)
    ours = train(rows, MLP, [replace(settings, lr=1, l2_lambda=0), settings], seed=0)[1]
    x, y = torch.tensor(rows.x[0]), torch.tensor(rows.labels).double()
    for fold, held_out in enumerate(rows.held_out):
        (W1, b1), (W2, b2) = start_of(rows, MLP, fold)
        parameters = [tensor.requires_grad_() for tensor in (W1, b1, W2, b2)]
        stepper = {
            "gd": torch.optim.SGD(parameters, 0.05),
            "momentum": torch.optim.SGD(parameters, 0.05, momentum=0.9),
            "adam": torch.optim.Adam(parameters, 0.05),
        }[optimizer]
        cosine = torch.optim.lr_scheduler.CosineAnnealingLR(stepper, 4) if "schedule" in options else None
        training, random = np.flatnonzero(~held_out), np.random.default_rng([0, fold, 0])
        weights, size = torch.ones_like(y), settings.batch_size or len(training)
        weights[training] = torch.tensor(compute_sample_weight(settings.class_weight, rows.labels[training]))
        for _ in range(4):
            for batch in torch.tensor(random.permutation(training)).split(size):
                z = F.linear(F.linear(x[batch], W1, b1).sigmoid(), W2, b2)[:, 0]
                penalty = 3 / (2 * len(training)) * (W1.square().sum() + W2.square().sum())
                stepper.zero_grad()
                (F.binary_cross_entropy_with_logits(z, y[batch], weights[batch]) + penalty).backward()
                stepper.step()
            if cosine:
                cosine.step()
        theirs = F.linear(F.linear(x, W1, b1).sigmoid(), W2, b2)[:, 0].sigmoid().detach()
        np.testing.assert_allclose(ours.probabilities[fold, :, 1], theirs, rtol=1e-7)


def test_validation_cost_is_the_held_out_log_loss_without_the_penalty():
    rows = random_rows(folds=3)
    ours = fit(rows, l2_lambda=10, epochs=10)
    folds = zip(rows.held_out[1:], ours.probabilities[1:], strict=True)
    assert ours.val_cost[-1] == pytest.approx(np.mean([log_loss(rows.labels[held], p[held]) for held, p in folds]))


def test_class_weights_enter_the_cost_and_average_one():
    rows = random_rows()
    ours = fit(rows, l2_lambda=0, epochs=5, class_weight={"b": 4})
    weights = np.where(rows.labels == 1, 4, 1)
    assert ours.train_cost[-1] == pytest.approx(log_loss(rows.labels, ours.probabilities[0], sample_weight=weights))


def test_training_saves_nothing_for_autograd(monkeypatch):
    def refuse(*_, **__):
        raise AssertionError("autograd was used")

    monkeypatch.setattr(torch.autograd, "backward", refuse)
    monkeypatch.setattr(torch.autograd, "grad", refuse)
    with torch.autograd.graph.saved_tensors_hooks(refuse, refuse):
        ours = fit(random_rows(), epochs=20)
    assert ours.train_cost[-1] < ours.train_cost[0]


@pytest.mark.parametrize("options", [{}, {"optimizer": "adam", "batch_size": 8}, {"patience": 3}])
def test_a_diverging_member_is_reported_and_touches_no_other(options):
    rows, model = random_rows(folds=2, dtype=np.float32), ModelSettings((4,), "relu")
    good = TrainSettings(lr=0.05, epochs=30, **options)
    first, bad, last = train(rows, model, [good, replace(good, lr=1e20), good], 0)
    (alone,) = train(rows, model, [good], 0)
    assert "diverged" in bad.divergence
    for beside in (first, last):
        assert beside.divergence is None
        np.testing.assert_allclose(beside.probabilities, alone.probabilities, atol=1e-5)


def test_target_accuracy_stops_at_the_first_epoch_that_reaches_it():
    rows = random_rows()
    ours = fit(rows, target_accuracy=0.8)
    accuracy = [
        (fit(rows, epochs=n).probabilities[0].argmax(1) == rows.labels).mean() for n in range(1, ours.epoch + 1)
    ]
    assert max(accuracy[:-1]) < 0.8 <= accuracy[-1]
    assert len(ours.train_cost) == ours.epoch + 1
    np.testing.assert_array_equal(ours.probabilities, fit(rows, epochs=ours.epoch).probabilities)


@pytest.mark.parametrize(("max_steps", "epochs"), [(1, 1), (23, 3), (24, 4), (1000, 10)])
def test_max_steps_is_a_shorter_run_with_its_own_schedule(max_steps, epochs):
    rows, options = random_rows(folds=2), {"batch_size": 8, "schedule": "cosine"}  # 41 rows are 6 steps
    capped, short = fit(rows, epochs=10, max_steps=max_steps, **options), fit(rows, epochs=epochs, **options)
    assert capped.epoch == epochs
    np.testing.assert_array_equal(capped.probabilities, short.probabilities)


def test_patience_keeps_the_weights_of_the_folds_best_epoch():
    rows, options = random_rows(folds=3), {"optimizer": "adam", "lr": 0.1, "l2_lambda": 0}
    slow = TrainSettings(**options | {"lr": 0.001}, patience=5)  # keeps the stack going long after
    ours = train(rows, MLP, [TrainSettings(**options, patience=5), slow], 0)[0]
    assert 0 < ours.epoch == ours.val_cost.argmin() == len(ours.val_cost) - 6
    stopped = fit(rows, **options, epochs=ours.epoch)
    np.testing.assert_allclose(ours.probabilities, stopped.probabilities, rtol=1e-9)
    np.testing.assert_allclose(ours.layers[0][0], stopped.layers[0][0], rtol=1e-9)


def test_an_ensemble_is_the_mean_of_members_with_their_own_starts():
    rows = random_rows()
    ours = fit(rows, replace(NEURON, ensemble=3), epochs=3)
    ((W, b),) = ours.layers
    assert len({member.tobytes() for member in W}) == 3
    each = 1 / (1 + np.exp(-(W[:, 0] @ rows.x[0].T + b)))
    np.testing.assert_allclose(ours.probabilities[0, :, 1], each.mean(0))
