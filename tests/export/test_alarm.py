"""The calculator repeats the alarm of its model's verdict."""

import pytest
from markupsafe import escape
from random_models import save
from support import patients, train

from deltasweep.export.calculator import to_calculator
from deltasweep.portable.model import Model


@pytest.mark.filterwarnings("ignore::deltasweep.Notice")
@pytest.mark.parametrize(("lr", "is_poor"), [(1e-5, True), (1, False)])
def test_the_alarm_is_stored_with_the_model_and_shown(lr, is_poor, tmp_path):
    result = train(patients(200), {"model.hidden": [], "train.epochs": 40, "train.lr": lr, "split.folds": 3})
    page = to_calculator(Model.load(save(result.model, tmp_path)), {}).decode()
    alarms = result.winners[0].sentences.alarms
    assert bool(alarms) == ("Do not rely on this model" in page) == is_poor
    assert all(escape(alarm) in page for alarm in alarms)
