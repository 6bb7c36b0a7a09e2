"""What is recorded of each layer, against autograd."""

import numpy as np
import pandas as pd
import pytest
import torch
from arrays import configuration, random_rows, shapes_unchecked
from torch.nn.functional import binary_cross_entropy_with_logits, linear

from deltasweep.training.loop import train


def rms(tensor):
    return float(tensor.detach().square().mean().sqrt())


@pytest.mark.parametrize(("activation", "g", "lr"), [("relu", torch.relu, 1), ("tanh", torch.tanh, 2)])
def test_each_measure_is_that_of_autograd(activation, g, lr):
    arrays = random_rows(folds=2)
    keys = {"hidden": (6, 5), "activation": activation, "optimizer": "adam", "lr": lr, "dropout": 0.1, "scales": True}
    both = [configuration(epochs=epochs, diagnostics=True, **keys) for epochs in (4, 5)]
    before, after = train(arrays, both)
    found = pd.DataFrame(after.diagnostics).query("epoch == 5").set_index("layer")

    layers = [[torch.tensor(each[0], requires_grad=True) for each in layer] for layer in after.networks[0].layers]
    a, zs = torch.tensor(arrays.x[0]), []
    for W, b in layers:
        zs.append(linear(a, W, b))
        a = g(zs[-1])
    total = binary_cross_entropy_with_logits(zs[-1][:, 0], torch.tensor(arrays.targets[0]).double(), reduction="sum")
    for n, ((W, _), z, (old, _)) in enumerate(zip(layers, zs, before.networks[0].layers, strict=True), 1):
        delta, gradient = torch.autograd.grad(total, [z, W], retain_graph=True)
        expected = [rms(delta), rms(gradient) / len(z), rms(W), rms(W - torch.tensor(old[0])) / rms(W)]
        np.testing.assert_allclose(found.loc[n, ["delta", "gradient", "weight", "update_ratio"]], expected, rtol=1e-6)

    if activation == "relu":
        stuck, expected = found["dead"], [(z <= 0).all(0).double().mean() for z in zs[:-1]]
    else:
        flat = [1 - z.tanh() ** 2 < 0.05 for z in zs[:-1]]
        stuck, expected = found["saturated"], [(each.double().mean(0) >= 0.9).double().mean() for each in flat]
    np.testing.assert_allclose(stuck, [*expected, np.nan], rtol=1e-6)
    assert 0 < stuck.mean() < 1


@shapes_unchecked()
def test_they_change_no_result_and_do_not_depend_on_the_neighbours():
    arrays = random_rows(3, folds=2, final_fit=False)
    keys = {"batch_size": 16, "bag": True, "ensemble": 2, "optimizer": "adam"}
    varied = [{"epochs": 67, "lr": 0.001}, {"epochs": 70, "lr": 0.002}, {"epochs": 70, "lr": 0.3, "patience": 3}]
    plain, watched = (
        train(arrays, [configuration(diagnostics=on, **keys, **each) for each in varied]) for on in (False, True)
    )
    for without, fit in zip(plain, watched, strict=True):
        np.testing.assert_array_equal(without.outputs, fit.outputs)
        assert not without.diagnostics and fit.diagnostics["epoch"][-1] == len(fit.train_cost) - 1
    assert watched[0].diagnostics["epoch"][::2] == [*range(65), 66, 67]
    (alone,) = train(arrays, [configuration(diagnostics=True, **keys, **varied[1])])
    pd.testing.assert_frame_equal(pd.DataFrame(alone.diagnostics), pd.DataFrame(watched[1].diagnostics), rtol=1e-6)
