"""The periodic embedding, layer normalisation and skip connections, against PyTorch's own layers and autograd."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from arrays import configuration, random_rows, shapes_unchecked
from scipy import sparse
from torch.nn import functional as F

from deltasweep import Network, UserError
from deltasweep.network import deep, periodic
from deltasweep.settings.size import size_of
from deltasweep.training.check import TOLERANCE, check_gradients
from deltasweep.training.loop import train
from deltasweep.training.packing import stack_key
from deltasweep.training.rows import DeviceRows, SparseRows
from deltasweep.training.stack import new_stack

ALL = {"hidden": (4, 6, 6, 3), "frequency_scale": 0.5, "norm": "layer", "skip": True}
EACH = [{"hidden": (4, 6, 6, 3), key: ALL[key]} for key in ("frequency_scale", "norm", "skip")]


def logits_by_torch(x, numbers, layers, norms, embedding, skip):
    a = x
    if embedding:
        frequencies, phases, mix = embedding
        cosines = torch.cos(2 * torch.pi * x[:, numbers, None] * frequencies[..., 0] + phases[..., 0])
        a = torch.cat([torch.einsum("rnw,new->rne", cosines, mix).flatten(1), x], 1)
    for n, (W, b) in enumerate(layers[:-1]):
        z = F.linear(a, W, b[:, 0])
        g = torch.tanh(F.layer_norm(z, z.shape[1:], norms[n][0][:, 0], norms[n][1][:, 0]) if norms else z)
        a = g + F.pad(a, (0, g.shape[1] - a.shape[1])) if skip and n else g
    return F.linear(a, layers[-1][0], layers[-1][1][:, 0])[:, 0]


@pytest.mark.parametrize("keys", [*EACH, ALL], ids=str)
def test_whole_steps_equal_autograd_and_the_stored_networks_predict_the_same(keys):
    rows = replace(random_rows(folds=2), numbers=((0, 4), (1, 2), (3, 0)))
    settings = configuration(activation="tanh", lr=0.05, l2_lambda=2, weight_decay=0.5, epochs=4, **keys)
    (ours,) = train(rows, [settings])
    start = new_stack(DeviceRows(rows, [settings], "cpu"), [settings]).parameters
    x, y = torch.tensor(rows.x[0]), torch.tensor(rows.targets[0]).double()
    for fold, training in enumerate(rows.training):
        groups = [[each[fold].clone().requires_grad_() for each in group] for group in (*start.layers, *start.norms)]
        embedding = [each[fold].clone().requires_grad_() for each in start.embedding or ()]
        theirs = list(rows.numbers[fold]), groups[:5], groups[5:], embedding, settings.model.skip
        weights = [W for W, _ in groups[:5]] + embedding[2:]
        stepper = torch.optim.SGD([each for group in (*groups, embedding) for each in group], 0.05)
        for _ in range(4):
            stepper.zero_grad()
            cost = F.binary_cross_entropy_with_logits(logits_by_torch(x[training], *theirs), y[training])
            (cost + sum(W.square().sum() for W in weights) / training.sum()).backward()
            for W in weights:
                W.detach().mul_(1 - 0.05 * 0.5)
            stepper.step()
        expected = logits_by_torch(x, *theirs).sigmoid().detach()
        np.testing.assert_allclose(ours.outputs[fold, :, 1], expected, rtol=1e-9)
        np.testing.assert_allclose(ours.networks[fold].outputs(rows.x[0])[:, 1], expected, rtol=1e-9)


@shapes_unchecked()
def errors(classes=2, **keys):
    settings = configuration(**keys)
    return check_gradients(random_rows(classes), settings.model, settings.train, seed=0, samples=4)


@pytest.mark.parametrize(
    "keys",
    [
        ALL | {"activation": "gelu", "dropout": 0.3, "scales": True, "classes": 3},
        {"hidden": (4, 4), "skip": True, "activation": "relu"},
        {"hidden": (), "frequency_scale": 10, "scales": True, "classes": 0},
    ],
    ids=str,
)
def test_the_gradient_check_passes(keys):
    assert all(error.finite_differences < 1e-6 and error.autograd < 1e-12 for error in errors(**keys))


@pytest.mark.parametrize("name", periodic.Embedding._fields)
def test_the_gradient_check_catches_a_slip_in_the_embedding(monkeypatch, name):
    def wrong(*arguments, right=periodic.backward):
        getattr(gradient := right(*arguments), name).neg_()
        return gradient

    monkeypatch.setattr(periodic, "backward", wrong)
    assert errors(frequency_scale=1)[0].finite_differences > 100 * TOLERANCE


@pytest.mark.parametrize("place", [0, 1], ids=["delta", "gain"])
def test_the_gradient_check_catches_a_slip_in_the_norm(monkeypatch, place):
    def wrong(*arguments, right=deep.normalise_backward):
        d, gradient = right(*arguments)
        (d, gradient.gain)[place].mul_(1.1)
        return d, gradient

    monkeypatch.setattr(deep, "normalise_backward", wrong)
    assert errors(norm="layer")[0].finite_differences > 100 * TOLERANCE


@pytest.mark.parametrize("batch_size", [None, 8])
@shapes_unchecked()
def test_scales_of_frequencies_share_a_stack_and_sparse_rows_change_nothing(batch_size):
    rows = replace(random_rows(folds=2, final_fit=False), numbers=((0, 4), (1, 2)))
    rows = replace(rows, x=rows.x * (rows.x > 0))
    keys = ALL | {"ensemble": 2, "bag": True, "epochs": 3, "lr": 0.02, "dropout": 0.2, "batch_size": batch_size}
    mixed = [configuration(seed, **keys | {"frequency_scale": scale}) for seed, scale in [(0, 0.3), (1, 3)]]
    assert stack_key(mixed[0]) != stack_key(configuration(**keys | {"frequency_scale": None}))
    together = train(replace(rows, x=SparseRows(tuple(map(sparse.csr_array, rows.x)))), mixed, threads=2)
    for settings, fit in zip(mixed, together, strict=True):
        np.testing.assert_allclose(fit.outputs, train(rows, [settings])[0].outputs, rtol=1e-8)
        spread = fit.networks[0].embedding.frequencies.std()
        assert spread == pytest.approx(settings.model.frequency_scale, rel=0.3)


def test_without_a_number_the_embedding_changes_nothing():
    rows = replace(random_rows(), numbers=((),))
    with_it, without = (train(rows, [configuration(epochs=2, frequency_scale=scale)])[0] for scale in (1, None))
    assert with_it.networks[0].embedding is None
    np.testing.assert_array_equal(with_it.outputs, without.outputs)


def test_the_size_counts_the_embedding():
    plain, embedded = (size_of(configuration(frequency_scale=scale), (6, 1000, 50), 1, 50) for scale in (None, 1))
    assert embedded.bytes - plain.bytes > 6 * 1000 * 50 * 2 * 16 * 4  # the angles and their cosines
    with pytest.raises(UserError, match="frequency_scale=null"):
        size_of(configuration(hidden=(200,), frequency_scale=1), (6, 100, 4000), 1, 4000)


@pytest.mark.parametrize("keys", [{"skip": True}, {"norm": "layer", "hidden": ()}, {"norm": "layer", "hidden": (8, 2)}])
def test_a_network_on_which_the_key_could_do_nothing_is_refused(keys):
    with pytest.raises(UserError, match=r"such as model\.hidden="):
        configuration(**keys)


@pytest.mark.parametrize("keys", [{"norm": "layer"}, {"skip": True}, {"norm": "layer", "skip": True}], ids=str)
def test_a_network_has_the_gradients_of_autograd_also_row_by_row(keys):
    network = Network(5, ALL["hidden"], activation="tanh", seed=0, **keys).double()
    random = torch.manual_seed(0)
    for parameter in network.parameters():
        parameter.detach().add_(0.3 * torch.randn(parameter.shape, generator=random))
    x = torch.randn(7, 5, generator=random).double().requires_grad_()
    layers = [(W, b[:, None]) for W, b in zip(network.weights, network.biases, strict=True)]
    norms = [(gain[:, None], shift[:, None]) for gain, shift in zip(network.gains, network.shifts, strict=True)]
    theirs = logits_by_torch(x, [], layers, norms, None, network.settings.skip)
    labels, leaves = torch.arange(7) % 2, [x, *network.parameters()]
    cost = F.binary_cross_entropy_with_logits(theirs, labels.double())
    found = torch.autograd.grad(network.cost(x, labels), leaves)
    torch.testing.assert_close(found, torch.autograd.grad(cost, leaves, retain_graph=True))
    by_row = torch.func.vmap(torch.func.jacrev(network))(x.detach())[:, 0]
    torch.testing.assert_close(by_row, torch.autograd.grad(theirs.sum(), x)[0])
    np.testing.assert_allclose(network.as_stored().outputs(x.detach())[:, 1], theirs.sigmoid().detach(), atol=1e-5)
