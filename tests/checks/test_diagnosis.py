"""The cause of a poor fit: each planted fault is named, the advice helps, and healthy runs get none."""

import pytest
from arrays import shapes_unchecked
from simulations.poor_fits import HEALTHY, PLANTED, Study, table


@pytest.fixture(scope="module")
def study():
    return Study(table("two classes", 1))


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("ReLU, Adam at lr 1", "dead_units"),
        ("sigmoid, Adam at lr 5", "saturated_units"),
        ("one neuron at lr 40", "exploding_gradient"),
        ("4 sigmoid layers", "vanishing_gradient"),
        ("5 epochs", "too_few_steps"),
        ("lambda 300", "heavy_penalty"),
        ("tanh from zeros", "equal_units"),
    ],
)
def test_a_planted_fault_is_named_and_its_advice_helps(study, fault, cause):
    keys = {"train.epochs": 100} | PLANTED[fault][0]
    with shapes_unchecked():
        loss, found = study.of(keys)
        mended_loss, _ = study.of(keys | found.fix)
    assert found.code == cause and mended_loss < 0.9 * loss


@pytest.mark.parametrize("kind", ["a number", "noise"])
def test_a_healthy_run_gets_none(kind):
    study = Study(table(kind, 1))
    with shapes_unchecked():
        assert not any(study.of(HEALTHY[name])[1] for name in ("ReLU that overfits", "tanh, mini-batches"))
