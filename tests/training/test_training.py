"""The training loop, against torch.optim and scikit-learn."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, replace
from threading import Barrier

import numpy as np
import pytest
import torch
from arrays import arrays_of, configuration, random_rows, shapes_unchecked
from scipy import sparse
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import scale
from sklearn.utils.class_weight import compute_sample_weight
from torch.nn import functional as F

from deltasweep.errors import UserError
from deltasweep.network.deltas import random_start
from deltasweep.settings import ModelSettings, TrainSettings
from deltasweep.settings.size import size_of
from deltasweep.training.loop import train
from deltasweep.training.optimizers import descend
from deltasweep.training.packing import stack_key, threads_within
from deltasweep.training.rows import DeviceRows, SparseRows
from deltasweep.training.stack import new_stack


def fit(rows, **keys):
    return train(rows, [configuration(**keys)])[0]


def start_of(sizes, fold=0):
    layers = random_start(sizes, np.random.default_rng([0, fold, 1]))
    return [(W[0].double(), b[0, :, 0].double()) for W, b in layers]


def assert_same(ours, theirs):
    assert (ours.epoch, ours.divergence, ours.pruned) == (theirs.epoch, theirs.divergence, theirs.pruned)
    for name in ("outputs", "train_cost", "val_cost"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-8)
    for one, other in zip(ours.networks, theirs.networks, strict=True):
        np.testing.assert_allclose(one.layers[0][0], other.layers[0][0], rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize(("start", "end", "before", "after"), [(5, 4, 28, 19), (-6, -4.8, 39, 26.04)])
def test_descent_on_a_parabola(start, end, before, after):
    x = torch.full((1, 1, 1), float(start))
    assert x.item() ** 2 + 3 == before
    descend(x, 2 * x, torch.tensor(0.1))
    assert (x.item(), x.item() ** 2 + 3) == pytest.approx((end, after))


@pytest.mark.parametrize("l2_lambda", [0, 1, 10])
@shapes_unchecked()
def test_a_converged_neuron_is_logistic_regression(l2_lambda):
    table = load_breast_cancer()
    x, labels = scale(table.data[:, [0, 1, 4, 8]]), table.target
    ours = fit(arrays_of(x, labels), hidden=(), optimizer="momentum", lr=4, l2_lambda=l2_lambda, epochs=250)
    theirs = LogisticRegression(C=1 / l2_lambda if l2_lambda else np.inf, tol=1e-10, max_iter=5000).fit(x, labels)
    np.testing.assert_allclose(ours.outputs[0], theirs.predict_proba(x), atol=1e-4)
    np.testing.assert_allclose(ours.networks[0].layers[0][0][0], theirs.coef_, atol=1e-4)


@pytest.mark.parametrize("l2_lambda", [0, 10])
@shapes_unchecked()
def test_a_converged_linear_neuron_is_ridge_regression_with_the_row_weights(l2_lambda):
    rows, weights = random_rows(classes=0), np.linspace(1, 9, 41)
    ours = fit(replace(rows, weights=weights[None]), hidden=(), lr=0.8, l2_lambda=l2_lambda, epochs=80)
    theirs = Ridge(alpha=l2_lambda).fit(rows.x[0], rows.targets[0], weights / weights.mean())
    np.testing.assert_allclose(ours.outputs[0, :, 0], theirs.predict(rows.x[0]), atol=1e-6)


def test_the_huber_cost_is_pytorchs():
    rows = random_rows(classes=0)
    ours = fit(rows, cost="huber", huber_c=0.4, l2_lambda=0, epochs=3)
    theirs = F.huber_loss(torch.tensor(ours.outputs[0, :, 0]), torch.tensor(rows.targets[0]), delta=0.4)
    assert ours.train_cost[-1] == pytest.approx(theirs.item())


@pytest.mark.parametrize(
    ("classes", "key", "value"),
    [(2, "cost", "huber"), (0, "cost", "cross_entropy"), (0, "class_weight", "balanced"), (0, "target_accuracy", 0.9)],
)
def test_a_key_of_the_other_task_is_refused(classes, key, value):
    with pytest.raises(UserError, match=key):
        fit(random_rows(classes), **{key: value})


@pytest.mark.parametrize(("classes", "activation"), [(2, "sigmoid"), (3, "tanh"), (3, "relu")])
@shapes_unchecked()
def test_batch_steps_equal_those_of_mlpclassifier(classes, activation):
    rows = random_rows(classes)
    theirs = MLPClassifier(
        (4, 3), activation.replace("sigmoid", "logistic"), solver="sgd", momentum=0, alpha=2, batch_size=41
    ).set_params(learning_rate_init=0.3)
    theirs.partial_fit(rows.x[0], rows.targets[0], classes=range(classes))
    start = start_of([5, 4, 3, 1 if classes == 2 else classes])
    for (W, b), their_W, their_b in zip(start, theirs.coefs_, theirs.intercepts_, strict=True):
        their_W[:], their_b[:] = W.T, b
    costs = [theirs.partial_fit(rows.x[0], rows.targets[0]).loss_ for _ in range(25)]
    ours = fit(rows, hidden=(4, 3), activation=activation, output="softmax", l2_lambda=2, epochs=25)
    np.testing.assert_allclose(ours.train_cost[:-1], costs, rtol=1e-9)
    np.testing.assert_allclose(ours.outputs[0], theirs.predict_proba(rows.x[0]), rtol=1e-8)


@pytest.mark.parametrize("optimizer", ["gd", "momentum", "adam"])
@pytest.mark.parametrize(
    "options",
    [{}, {"batch_size": 1}, {"batch_size": 9, "schedule": "cosine"}, {"batch_size": 9, "class_weight": "balanced"}],
    ids=str,
)
@shapes_unchecked()
def test_every_fold_equals_torch_optim_on_its_own_rows(optimizer, options):
    rows = random_rows(folds=3)
    rows.training[1, 10:25] = False  # neither for training nor held out
    settings = configuration(lr=0.05, l2_lambda=3, epochs=4, optimizer=optimizer, **options)
    other = configuration(lr=1, l2_lambda=0, epochs=2, optimizer=optimizer, **options)
    ours = train(rows, [other, settings])[1]
    x, y = torch.tensor(rows.x[0]), torch.tensor(rows.targets[0]).double()
    for fold in rows.folds:
        (W1, b1), (W2, b2) = start_of([5, 4, 1], fold)
        parameters = [tensor.requires_grad_() for tensor in (W1, b1, W2, b2)]
        stepper = {
            "gd": torch.optim.SGD(parameters, 0.05),
            "momentum": torch.optim.SGD(parameters, 0.05, momentum=0.9),
            "adam": torch.optim.Adam(parameters, 0.05),
        }[optimizer]
        cosine = torch.optim.lr_scheduler.CosineAnnealingLR(stepper, 4) if "schedule" in options else None
        training, random = np.flatnonzero(rows.training[fold]), np.random.default_rng([0, fold, 0])
        weights, size = torch.ones_like(y), settings.train.batch_size or len(training)
        weights[training] = torch.tensor(compute_sample_weight(settings.train.class_weight, rows.targets[0][training]))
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
        np.testing.assert_allclose(ours.outputs[fold, :, 1], theirs, rtol=1e-7)


def test_the_whole_recipe_equals_adamw_with_autograd():
    rows = random_rows(folds=2)
    adam = {"optimizer": "adam", "lr": 0.02, "beta2": 0.95, "weight_decay": 0.5, "l2_lambda": 0}
    steps = {"batch_size": 8, "epochs": 3, "steps_per_epoch": 4, "warmup_steps": 2, "schedule": "cosine_by_step"}
    settings = configuration(scales=True, scale_l1=0.3, scale_lr_factor=5, dropout=0.25, **adam, **steps)
    (ours,) = train(rows, [settings])
    stack = new_stack(DeviceRows(rows, [settings], "cpu"), [settings])
    x, y = torch.tensor(rows.x[0]), torch.tensor(rows.targets[0]).double()
    for fold in rows.folds:
        (W1, b1), (W2, b2) = start_of([5, 4, 1], fold)
        s = torch.ones(5).double()
        for tensor in (W1, b1, W2, b2, s):
            tensor.requires_grad_()
        groups = [{"params": [W1, W2], "weight_decay": 0.5}, {"params": [b1, b2]}, {"params": [s], "lr": 0.1}]
        stepper = torch.optim.AdamW(groups, 0.02, betas=(0.9, 0.95), weight_decay=0)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            stepper, lambda step: (step + 1) / 2 if step < 2 else (1 + np.cos(np.pi * (step - 2) / 10)) / 2
        )
        random, training = np.random.default_rng([0, fold, 0]), np.flatnonzero(rows.training[fold])
        stream = np.concatenate([random.permutation(training) for _ in range(5)])
        for step, batch in enumerate(stream[:96].reshape(12, 8)):
            mask = stack.forward(torch.zeros(3, 5, 8).double(), step).kept.masks[0][fold].T
            z = F.linear(F.linear(x[batch] * s, W1, b1).sigmoid() * mask, W2, b2)[:, 0]
            stepper.zero_grad()
            (F.binary_cross_entropy_with_logits(z, y[batch]) + 0.3 / len(training) * s.abs().sum()).backward()
            stepper.step()
            schedule.step()
        theirs = F.linear(F.linear(x * s, W1, b1).sigmoid(), W2, b2)[:, 0].sigmoid().detach()
        np.testing.assert_allclose(ours.outputs[fold, :, 1], theirs, rtol=1e-7)
        np.testing.assert_allclose(ours.networks[fold].layers[0][0][0], (W1 * s).detach(), rtol=1e-7)


def test_dropout_drops_its_share_anew_in_each_step_and_keeps_the_mean():
    rows, settings = random_rows(), [configuration(hidden=(50,), dropout=0.25)]
    stack = new_stack(DeviceRows(rows, settings, "cpu"), settings)
    masks = torch.cat([stack.forward(torch.tensor(rows.x).mT, step).kept.masks[0] for step in range(20)])
    assert masks.unique().tolist() == pytest.approx([0, 4 / 3])
    assert masks.mean().item() == pytest.approx(1, abs=0.02)
    assert len(masks.unique(dim=0)) == 20


def test_dropout_leaves_a_single_neuron_alone():
    assert_same(fit(random_rows(), hidden=(), dropout=0.5, epochs=2), fit(random_rows(), hidden=(), epochs=2))


def test_from_zeros_the_hidden_units_stay_identical():
    for init, different_units in [("zeros", 1), ("random", 4)]:
        W = fit(random_rows(), init=init, epochs=10).networks[0].layers[0][0][0]
        assert W.any() and len(np.unique(W.round(12), axis=0)) == different_units


@pytest.mark.parametrize(("classes", "output"), [(2, "sigmoid"), (3, "sigmoid"), (3, "softmax")])
def test_a_start_at_the_prior_predicts_the_classes_shares_from_no_input(classes, output):
    rows = random_rows(classes)
    rows.x[0, 0] = 0
    ours = fit(rows, init="prior", hidden=(50,), activation="relu", output=output, lr=1e-12, epochs=1)
    np.testing.assert_allclose(ours.outputs[0, 0], np.bincount(rows.targets[0]) / 41, rtol=1e-6)
    assert np.abs(ours.networks[0].layers[0][0]).max() == pytest.approx(1 / np.sqrt(5), rel=0.02)


def test_a_narrow_fold_trains_as_it_would_without_its_padding():
    wide, narrow = random_rows(folds=2), random_rows(folds=2)
    wide.x[1, :, 3:] = 0
    narrow = replace(narrow, x=narrow.x[:, :, :3], widths=(3, 3, 3))
    keys = {"scales": True, "scale_l1": 0.01, "optimizer": "adam", "lr": 0.01, "epochs": 5}
    ours, theirs = fit(replace(wide, widths=(5, 3, 5)), **keys), fit(narrow, **keys)
    np.testing.assert_allclose(ours.networks[1].layers[0][0], theirs.networks[1].layers[0][0])


@pytest.mark.parametrize(
    "options", [{"ensemble": 2}, {"batch_size": 100}, {"batch_size": 100, "bag": True, "scales": True}], ids=str
)
def test_sparse_rows_train_as_dense_ones_do(options, monkeypatch):
    monkeypatch.setattr("deltasweep.training.stack._VALUES_PER_PASS", 1)  # so that 300 rows are scored in pieces
    dense = random_rows(classes=3, folds=2, rows=300, final_fit="bag" not in options)
    dense.x[np.random.default_rng(0).random(dense.x.shape) < 0.7] = 0
    dense.x[:, -1] = dense.x[:, :, -1] = 0  # an empty last line, either way round
    stored = replace(dense, x=SparseRows(tuple(map(sparse.csr_array, dense.x))))
    sweep = [configuration(seed=seed, epochs=epochs, **options) for seed, epochs in enumerate([1, 2])]
    for ours, theirs in zip(train(stored, sweep), train(dense, sweep), strict=True):
        assert_same(ours, theirs)


@pytest.mark.parametrize("batch_size", [None, 8])
@pytest.mark.parametrize(("classes", "ensemble"), [(2, 1), (2, 3), (3, 3)])
def test_validation_cost_is_the_held_out_log_loss_of_the_mean_prediction(classes, ensemble, batch_size):
    rows = random_rows(classes, folds=3)
    ours = fit(rows, l2_lambda=10, epochs=3, ensemble=ensemble, output="softmax", batch_size=batch_size)
    folds = zip(rows.held_out[1:], ours.outputs[1:], strict=True)
    assert ours.val_cost[-1] == pytest.approx(np.mean([log_loss(rows.targets[0][held], p[held]) for held, p in folds]))


@pytest.mark.parametrize("batch_size", [None, 8])
def test_class_weights_times_row_weights_enter_the_cost_and_average_one(batch_size):
    rows = replace(random_rows(folds=2), weights=np.tile(np.arange(41.0), (3, 1)))
    ours = fit(rows, l2_lambda=0, epochs=5, class_weight={"b": 4}, batch_size=batch_size)
    weights = np.where(rows.targets[0] == 1, 4, 1) * np.arange(41)
    assert ours.train_cost[-1] == pytest.approx(log_loss(rows.targets[0], ours.outputs[0], sample_weight=weights))


def test_training_saves_nothing_for_autograd(monkeypatch):
    def refuse(*_, **__):
        raise AssertionError("autograd was used")

    monkeypatch.setattr(torch.autograd, "backward", refuse)
    monkeypatch.setattr(torch.autograd, "grad", refuse)
    with torch.autograd.graph.saved_tensors_hooks(refuse, refuse):
        ours = fit(random_rows(), epochs=20)
    assert ours.train_cost[-1] < ours.train_cost[0]


@pytest.mark.parametrize("options", [{}, {"optimizer": "adam", "batch_size": 8}, {"patience": 3}, {"bag": True}])
@shapes_unchecked()
def test_a_diverging_member_is_reported_and_touches_no_other(options):
    rows = random_rows(folds=2, dtype=np.float32)
    good, wild = (configuration(activation="relu", lr=lr, epochs=30, **options) for lr in (0.05, 1e20))
    first, bad, last = train(rows, [good, wild, good])
    (alone,) = train(rows, [good])
    assert len(bad.train_cost) < 5
    assert "diverged" in bad.divergence
    for beside in (first, last):
        assert beside.divergence is None
        np.testing.assert_allclose(beside.outputs, alone.outputs, atol=1e-5)


@shapes_unchecked()
def test_target_accuracy_stops_at_the_first_epoch_that_reaches_it():
    rows = random_rows()
    ours = fit(rows, lr=3, target_accuracy=0.8)
    accuracy = [
        (fit(rows, lr=3, epochs=n).outputs[0].argmax(1) == rows.targets[0]).mean() for n in range(1, ours.epoch + 1)
    ]
    assert max(accuracy[:-1]) < 0.8 <= accuracy[-1]
    assert len(ours.train_cost) == ours.epoch + 1
    np.testing.assert_array_equal(ours.outputs, fit(rows, lr=3, epochs=ours.epoch).outputs)


def test_target_accuracy_never_returns_the_random_start():
    rows = random_rows()
    ours = fit(rows, target_accuracy=0.01)
    assert ours.epoch == 1
    assert_same(ours, fit(rows, epochs=1))


@pytest.mark.parametrize(("max_steps", "epochs"), [(1, 1), (23, 3), (24, 4), (1000, 10)])
@shapes_unchecked()
def test_max_steps_is_a_shorter_run_with_its_own_schedule(max_steps, epochs):
    rows, options = random_rows(folds=2), {"batch_size": 8, "schedule": "cosine"}  # 41 rows are 6 steps
    capped, short = fit(rows, epochs=10, max_steps=max_steps, **options), fit(rows, epochs=epochs, **options)
    assert capped.epoch == epochs
    np.testing.assert_array_equal(capped.outputs, short.outputs)


@shapes_unchecked()
def test_patience_keeps_the_weights_of_the_folds_best_epoch():
    rows, options = random_rows(folds=3), {"optimizer": "adam", "lr": 0.1, "l2_lambda": 0}
    ours = fit(rows, **options, patience=5)
    assert 0 < ours.epoch == ours.val_cost.argmin() == len(ours.val_cost) - 6
    stopped = fit(rows, **options, epochs=ours.epoch)
    np.testing.assert_allclose(ours.outputs, stopped.outputs, rtol=1e-9)
    np.testing.assert_allclose(ours.networks[0].layers[0][0], stopped.networks[0].layers[0][0], rtol=1e-9)


def test_an_ensemble_is_the_mean_of_members_with_their_own_starts():
    rows = random_rows()
    ours = fit(rows, hidden=(), ensemble=3, epochs=3)
    ((W, b),) = ours.networks[0].layers
    assert len({member.tobytes() for member in W}) == 3
    each = 1 / (1 + np.exp(-(W[:, 0] @ rows.x[0].T + b)))
    np.testing.assert_allclose(ours.outputs[0, :, 1], each.mean(0))


@shapes_unchecked()
def test_a_bag_delivers_each_folds_best_epoch_and_scores_it_at_the_others():
    rows, options = random_rows(folds=3, final_fit=False), {"optimizer": "adam", "lr": 0.2, "l2_lambda": 0}
    ours = fit(rows, **options, epochs=14, bag=True)
    by_epoch = [fit(rows, **options, epochs=epoch) for epoch in range(1, 15)]
    y = rows.targets[0]
    losses = np.array(
        [[log_loss(y[held], p[held]) for held, p in zip(rows.held_out, each.outputs, strict=True)] for each in by_epoch]
    )
    own, others = losses.argmin(0), (losses.sum(1, keepdims=True) - losses).argmin(0)
    assert (own != others).any()
    for fold, held in enumerate(rows.held_out):
        np.testing.assert_allclose(ours.networks[fold].layers[0][0], by_epoch[own[fold]].networks[fold].layers[0][0])
        np.testing.assert_allclose(ours.outputs[fold, ~held], by_epoch[own[fold]].outputs[fold, ~held])
        np.testing.assert_allclose(ours.outputs[fold, held], by_epoch[others[fold]].outputs[fold, held])
        np.testing.assert_allclose(ours.delivered_outputs[fold], by_epoch[own[fold]].outputs[fold])
    assert ours.epoch == np.median(own) + 1
    on_training = [log_loss(y[used], p[used]) for used, p in zip(rows.training, by_epoch[-1].outputs, strict=True)]
    assert ours.train_cost[-1] == pytest.approx(np.mean(on_training))


@shapes_unchecked()
def test_a_bag_with_patience_stops_by_the_other_folds_and_delivers_the_best_epoch_that_was_run():
    rows, options = random_rows(folds=3, final_fit=False), {"optimizer": "adam", "lr": 0.3, "l2_lambda": 0}
    by_epoch = [fit(rows, **options, epochs=epoch) for epoch in range(1, 15)]
    y = rows.targets[0]
    losses = np.array(
        [[log_loss(y[held], p[held]) for held, p in zip(rows.held_out, each.outputs, strict=True)] for each in by_epoch]
    )
    others = losses.sum(1, keepdims=True) - losses
    ends = [next(n for n in range(1, 15) if n - 1 - curve[:n].argmin() == 2) for curve in others.T]
    ours = fit(rows, **options, epochs=14, bag=True, patience=2)
    assert len(ours.val_cost) - 1 == max(ends) < 14
    for fold, held in enumerate(rows.held_out):
        delivered, scored = by_epoch[losses[: max(ends), fold].argmin()], by_epoch[others[: ends[fold], fold].argmin()]
        np.testing.assert_allclose(ours.delivered_outputs[fold], delivered.outputs[fold])
        np.testing.assert_allclose(ours.outputs[fold, held], scored.outputs[fold, held])


@shapes_unchecked()
def test_a_bag_finds_no_signal_in_noise():
    """With five rows to a fold, the epoch that they choose themselves does seem to beat guessing."""
    scored, delivered = [], []
    for seed in range(5):
        random = np.random.default_rng(seed)
        x, y = random.normal(size=(100, 10)), random.integers(2, size=100)
        rows = arrays_of(x, y, folds=20, final_fit=False)
        ours = fit(rows, hidden=(), init="zeros", l2_lambda=0, lr=1, epochs=15, bag=True)
        for networks, outputs, held in zip(ours.networks, ours.outputs, rows.held_out, strict=True):
            ((W, b),) = networks.layers
            scored.append(-np.log(outputs[held, y[held]]).mean())
            delivered.append(np.logaddexp(0, (1 - 2 * y[held]) * (x[held] @ W[0, 0] + b[0])).mean())
    assert np.mean(delivered) < np.log(2) < np.mean(scored)


@shapes_unchecked()
def test_a_repeat_that_holds_out_the_same_rows_has_no_say_in_their_epoch():
    once = random_rows(folds=3, final_fit=False)
    parts = {name: getattr(once, name)[[0, 1, 2, 0]] for name in ("x", "training", "held_out", "weights", "targets")}
    twice = replace(once, **parts, widths=(5,) * 4, folds=(1, 2, 3, 1))
    held = once.held_out[0]
    before = fit(twice, optimizer="adam", lr=0.2, epochs=15, bag=True).outputs[0, held]
    twice.targets[np.ix_([0, 3], held)] = 1 - once.targets[0, held]  # only where they are held out
    np.testing.assert_array_equal(fit(twice, optimizer="adam", lr=0.2, epochs=15, bag=True).outputs[0, held], before)


BY_MEMBER = {
    "init": ["random", "prior", "zeros"],
    "lr": [0.02, 0.3],
    "l2_lambda": [0, 2],
    "epochs": [3, 7, 18],
    "max_steps": [None, 12],
    "momentum": [0, 0.8],
    "schedule": ["constant", "cosine", "cosine_by_step"],
    "patience": [None, 1, 3],
    "class_weight": [None, "balanced", {"a": 3}],
    "warmup_steps": [0, 4],
    "dropout": [0, 0.2],
    "weight_decay": [0, 0.3],
    "scale_l1": [0, 0.01],
    "scale_lr_factor": [1, 3],
    "refit": [None, "all"],
}


@pytest.mark.parametrize(
    "shared",
    [
        {"optimizer": "momentum", "ensemble": 2},
        {"optimizer": "momentum", "batch_size": 14, "target_accuracy": 0.8},
        {"optimizer": "adam", "batch_size": 14, "ensemble": 2, "scales": True},
        {"optimizer": "adam", "batch_size": 14, "steps_per_epoch": 2, "bag": True},
    ],
    ids=str,
)
def test_a_configuration_gives_the_same_result_alone_and_in_a_mixed_stack(shared):
    rows, random = random_rows(folds=3, final_fit="bag" not in shared), np.random.default_rng(0)
    mixed = []
    for n in range(8):
        own = {key: values[random.integers(len(values))] for key, values in BY_MEMBER.items()}
        mixed.append(configuration(seed=n % 2, **own, **shared))
    for settings, ours in zip(mixed, train(rows, mixed), strict=True):
        with shapes_unchecked():
            assert_same(ours, train(rows, [settings])[0])


@shapes_unchecked()
@pytest.mark.parametrize("threads", [2, 9])
def test_threads_that_share_the_folds_change_no_result(threads):
    rows = random_rows(folds=4)
    rows.training[3, 10:25] = False  # this fold sits steps out
    sweep = [configuration(seed=n, epochs=n + 1, batch_size=14, optimizer="adam", dropout=0.2) for n in range(2)]
    for ours, theirs in zip(train(rows, sweep, threads=threads), train(rows, sweep), strict=True):
        assert_same(ours, theirs)


def test_the_mixed_stack_varies_every_setting_that_may_vary():
    marked = {item.name for item in (*fields(ModelSettings), *fields(TrainSettings)) if "by_member" in item.metadata}
    assert marked == {*BY_MEMBER, "frequency_scale"}  # test_periodic_and_deep.py varies that


def test_configurations_of_different_shapes_share_no_stack():
    different = [configuration(), configuration(hidden=(5,)), configuration(batch_size=8), configuration(bag=True)]
    assert len({stack_key(each) for each in different}) == 4
    with pytest.raises(ValueError, match="cannot share a stack"):
        train(random_rows(), different)


@shapes_unchecked()
def test_pruning_stops_the_worse_half_at_each_rung_and_leaves_the_best_as_it_was():
    rows = random_rows(folds=3)
    sweep = [configuration(lr=lr, epochs=16) for lr in np.geomspace(0.5, 0.001, 8)]
    fits = train(rows, sweep, prune=True)
    assert [each.epoch for each in fits] == [16, 12, 8, 8, 4, 4, 4, 4]
    assert [each.pruned for each in fits] == [False] + [True] * 7
    assert_same(fits[0], train(rows, sweep[:1])[0])


def test_progress_counts_up_and_can_end_the_training():
    rows, shares = random_rows(folds=2), []
    train(rows, [configuration(epochs=4)], "cpu", shares.append)
    assert shares == [0.25, 0.5, 0.75, 1]
    (ended,) = train(rows, [configuration(epochs=10)], "cpu", lambda share: share > 0.25)
    assert_same(ended, fit(rows, epochs=3))


def test_only_a_configuration_that_would_have_gone_on_is_out_of_time():
    rows = random_rows(folds=3, final_fit=False)
    options = {"optimizer": "adam", "lr": 0.3, "l2_lambda": 0, "bag": True}
    impatient = configuration(**options, epochs=14, patience=2)
    (alone,) = train(rows, [impatient])
    end = len(alone.val_cost) - 1
    others = [configuration(**options, epochs=end), configuration(**options, epochs=14)]
    fits = train(rows, [impatient, *others], "cpu", lambda share: round(14 * share) == end)
    assert [len(each.val_cost) - 1 for each in fits] == [end] * 3
    assert [each.out_of_time for each in (alone, *fits)] == [False, False, False, True]


def test_the_estimate_of_work_grows_with_the_steps_and_the_network():
    def work(inputs=20, **keys):
        return size_of(configuration(**keys), (6, 1000, inputs), 2).work

    assert work(epochs=20) == 2 * work(epochs=10)
    assert work(batch_size=10, steps_per_epoch=6) == 2 * work(batch_size=10, steps_per_epoch=3)
    assert work() < work(hidden=(64,)) < work(hidden=(64,), inputs=40)


def test_overlapping_calls_leave_pytorchs_threads_as_they_were():
    def in_a_new_thread():
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(torch.get_num_threads).result()

    def call(late):
        if late:
            meet.wait()
        with threads_within(before + 1 + late):
            meet.wait()
            if not late:
                meet.wait()
            seen = torch.get_num_threads()
            if late:
                meet.wait()  # until the early call has left
        if not late:
            meet.wait()
        return seen

    before, meet = in_a_new_thread(), Barrier(2, timeout=30)
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(call, [0, 1])) == [before + 1, before + 2]
    assert in_a_new_thread() == before
