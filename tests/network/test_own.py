"""A user's own activations and costs: against autograd, refused for each slip, and as tables of values."""

import copy
import pickle
import re
from dataclasses import replace

import numpy as np
import own_functions
import pytest
import torch
from arrays import configuration, random_rows, shapes_unchecked
from random_models import dataset_from, model_of, part_of, save
from support import patients
from torch.nn import functional

from deltasweep import Activation, Network, NetworkClassifier, UserError
from deltasweep.network.own import table_for
from deltasweep.portable.model import Model
from deltasweep.settings import ModelSettings
from deltasweep.training.check import check_gradients

FILE = own_functions.__file__
TORCHS = {
    "leaky_relu": functional.leaky_relu,
    "silu": functional.silu,
    "gelu": functional.gelu,
    f"{FILE}:mish": functional.mish,
    "own_functions:wave": torch.sin,
    f"{FILE}:capped": functional.relu6,
    f"{FILE}:logistic": torch.sigmoid,
}


@pytest.mark.parametrize(("name", "g"), TORCHS.items(), ids=range(len(TORCHS)))
def test_a_network_has_the_gradients_of_autograd_and_its_table_the_values(name, g):
    network = Network(3, [4, 5], activation=name, cost=own_functions.focal, seed=0).double()
    x, labels = 3 * torch.randn(20, 3, generator=torch.manual_seed(0)).double(), torch.arange(20) % 2
    a = x
    for W, b in zip(network.weights, network.biases, strict=True):
        z = functional.linear(a, W, b)
        a = g(z)
    p = torch.where(labels == 1, z[:, 0], -z[:, 0]).sigmoid()
    expected = torch.autograd.grad(-((1 - p) ** 2 * p.log()).mean(), list(network.parameters()))
    found = torch.autograd.grad(network.cost(x, labels), list(network.parameters()))
    torch.testing.assert_close(found, expected)

    z = np.random.default_rng(0).uniform(-20, 20, 5000)
    np.testing.assert_allclose(table_for(network.settings.activation)(z), g(torch.tensor(z)), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(
    ("classes", "keys"),
    [
        (2, {"activation": own_functions.hyperbola, "cost": own_functions.focal, "dropout": 0.4}),
        (3, {"activation": own_functions.mish, "cost": own_functions.softmax, "output": "softmax", "scales": True}),
        (0, {"activation": own_functions.wave, "cost": own_functions.log_cosh}),
    ],
)
def test_the_loop_has_the_right_gradients_with_them(classes, keys):
    settings = configuration(hidden=(4, 3), **keys)
    with shapes_unchecked():
        errors = check_gradients(random_rows(classes), settings.model, settings.train, seed=0)
    assert max(error.worst for error in errors) < 1e-6


@pytest.mark.parametrize(
    ("key", "name", "message"),
    [
        ("activation", "uncapped", r"slope of .*uncapped differs .* z from 6.0\d to 20\.(?s:.*)\n *[\d.]+ +1 +0\n"),
        ("activation", "misspelt", r"AttributeError.*\(own_functions.py, line \d+: return torch.cosine\(z\)\)"),
        ("activation", "centred", "must treat each value by itself"),
        ("activation", "in_place", "changes its arguments"),
        ("activation", "rooted", "not a finite number at z = -0.01"),
        ("activation", "focal", r"is of the type Cost. Make it with deltasweep.Activation\("),
        ("activation", "mishh", "defines no 'mishh'. Did you mean mish?"),
        ("cost", "reversed_sign", r"delta of .*reversed_sign differs(?s:.*)z +y +yours +numerical"),
        ("cost", "averaged", "without a mean over the rows"),
        ("cost", "wrong_axis", "must treat each row by itself"),
    ],
)
def test_a_slip_is_refused_with_its_place(key, name, message):
    with pytest.raises(UserError, match=message):
        Network(3, classes=3, **{key: f"{FILE}:{name}"})


def test_an_object_shows_its_line_too():
    with pytest.raises(UserError, match=r"own_functions.py, line \d+: return torch.cosine"):
        Network(3, activation=own_functions.misspelt)


def test_a_stored_network_comes_back_without_its_code(tmp_path):
    dataset = dataset_from(patients(20))
    part = part_of(dataset)
    table = table_for(ModelSettings(activation=own_functions.mish).activation)
    part = replace(part, predictor=replace(part.networks, activation="gone.py:mish", table=table))
    model = Model.load(save(model_of(dataset, [part]), tmp_path))
    x = torch.tensor(model.encoder.encode(dataset.features))
    found = sum(Network.from_model(model, member).probabilities(x) for member in (0, 1)) / 2
    np.testing.assert_allclose(found.detach(), model.outputs(dataset.features), atol=1e-5)


def test_an_estimator_checks_and_learns_with_an_object():
    x = np.random.default_rng(0).normal(size=(60, 2))
    y = x[:, 0] > 0
    assert NetworkClassifier(activation=own_functions.mish, epochs=20).fit(x, y).score(x, y) > 0.9
    with pytest.raises(UserError, match="gradient check failed"):
        NetworkClassifier(cost=own_functions.reversed_sign).fit(x, y)


def test_an_edit_or_another_closure_is_another_setting(tmp_path):
    file = tmp_path / "mine.py"
    networks = []
    for factor in (2, 3):
        file.write_text(f"import deltasweep\ng = deltasweep.Activation(lambda z: {factor} * z, lambda z: {factor})")
        networks.append(Network(1, [1], activation=f"{file}:g", seed=0))
    file.unlink()
    assert networks[0].settings != networks[1].settings
    twice, thrice = (pickle.loads(pickle.dumps(each))(torch.ones(1)) for each in networks)
    torch.testing.assert_close(3 * twice, 2 * thrice)

    def leaky(slope):
        return ModelSettings(activation=Activation(lambda z: functional.leaky_relu(z, slope), torch.cos))

    assert leaky(0.1) == copy.deepcopy(leaky(0.1)) != leaky(0.2)


def test_a_file_that_does_not_run_shows_its_line(tmp_path):
    for text, place in {
        "x = 1\ng = x +\n": "(mine.py, line 2): g = x +",
        "\n\nimport nowhere": "line 3: import nowhere",
    }.items():
        (tmp_path / "mine.py").write_text(text)
        with pytest.raises(UserError, match=re.escape(place)):
            Network(1, activation=f"{tmp_path}/mine.py:g")
