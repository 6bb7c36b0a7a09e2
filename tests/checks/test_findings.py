"""A script can test for a finding by its code: in Python, in --json and in MLflow."""

import json

import numpy as np
import pandas as pd
import pytest
from support import train

import deltasweep
from deltasweep.checks import SENTENCES, as_json
from deltasweep.checks.base import CHECKS, check
from deltasweep.findings import warning

pytestmark = pytest.mark.filterwarnings("ignore::deltasweep.Notice")

_X = np.random.default_rng(0).normal(size=(2, 120))
TABLE = pd.DataFrame({"x": _X[0], "constant": 1, "target": (2 * _X[0] + _X[1] > 0).astype(int)})
CODES = {"column_left_out", "too_few_steps", "no_test_set"}  # of the table, the fit and the scores


def test_a_result_has_its_findings_as_values():
    result = train(TABLE, train__epochs=2, split__test_size=0)
    found = {finding.code: finding for finding in result.findings}
    assert found.keys() >= CODES and all(isinstance(each, deltasweep.Finding) for each in found.values())
    assert found["column_left_out"].columns == ("constant",)
    steps = found["too_few_steps"]
    assert steps.severity == "warning" and steps.values["steps"] == 2

    mended = train(TABLE, dict(steps.fix), split__test_size=0)
    assert "too_few_steps" not in [finding.code for finding in mended.findings]
    assert [finding.code for finding in deltasweep.evaluate(result.model, TABLE).findings] == ["only_training_rows"]


@pytest.mark.parametrize(
    ("table", "settings"),
    [
        (TABLE.assign(target=np.digitize(_X[1], [-1.2, 0])), {"evaluate.by": ["x"]}),
        (TABLE.assign(target=np.exp(2 * _X[0])), {"evaluate.learning_curve": True}),
        (TABLE.assign(target=np.exp(_X[0]), died=(_X[1] > -1).astype(int)), {"data.event": "died"}),
    ],
)
def test_the_findings_of_every_task_are_plain_json(table, settings):
    found = as_json(train(table, settings, train__epochs=2).findings)
    assert len(found) > 1 and [each["text"] for each in json.loads(json.dumps(found, allow_nan=False))]


def test_a_new_check_is_one_function_and_one_sentence(monkeypatch):
    def few_positives(dataset, settings):
        yield warning("few_positives", rows=dataset.labels.sum())

    monkeypatch.setitem(CHECKS, ("table", "classification"), [])
    monkeypatch.setitem(SENTENCES, "few_positives", "Only {rows:count row}.")
    check("table", task="classification")(few_positives)
    found = json.loads(json.dumps(as_json(train(TABLE, train__epochs=2).findings)))
    assert f"Only {TABLE.target.sum()} rows." in [each["text"] for each in found]
    assert "few_positives" not in [each.code for each in deltasweep.inspect(TABLE, "x").findings]


@pytest.mark.slow
@pytest.mark.usefixtures("no_report")
def test_the_codes_are_in_the_json_and_in_a_tag(project):
    TABLE.to_csv(project.folder / "t.csv", index=False)
    keys = "data.path=t.csv", "data.target=target", "train.epochs=2", "split.test_size=0"
    document = json.loads(project.run("train", *keys, "--json").stdout)
    texts = {each["code"]: each["text"] for each in document["findings"]}
    assert texts.keys() >= CODES and texts["too_few_steps"] == document["verdict"][0]
    (run,) = project.runs()
    assert run.data.tags["findings"].split() == list(texts)
