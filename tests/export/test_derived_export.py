"""ONNX, the calculator and MLflow's server derive columns as `predict` does."""

import json

import numpy as np
import pandas as pd
import pytest
import requests
from example_tables import BMI_AND_STAY, admissions
from exported import assert_page_predicts, assert_same, onnx_predictions, opened
from support import BIN, background, free_port

from deltasweep.portable.formulas import OPERATIONS
from deltasweep.portable.model import Model
from deltasweep.support.wording import hydra_value

DERIVE = BMI_AND_STAY | {
    "decade": "age // 10",
    "signs": "(weight - 75) % -4 + (age - 40) // 0.3 + ceil(-height) + (age - 40) ** 0 / (age > 30)",
    "digits": "floor(log10(weight)) + log(age - 20) + sqrt(abs(stay - 9)) + log1p(exp(weight / 50))",
    "gaps": "fillna(bmi, stay, 0) + isna(ward) + (min(age, weight, 60) if insured else max(age, 30))",
    "logic": "ward in ['north', 'west'] or 20 < age <= 60 and admitted + 10 >= '2024-01-01'",
}
WHERE = "age >= 10 and ward != 'closed' & site == 'A' and target != 'unknown'"


def table(rows, seed):
    made = admissions(rows, seed)
    return made.assign(insured=np.resize(["yes", "no", "yes", None, "no"], rows), site=np.resize([*"AAAAAAAB"], rows))


def operations_in(tree):
    return {tree[0]}.union(*map(operations_in, tree[1:])) if isinstance(tree, tuple) else set()


@pytest.mark.soak
def test_every_operation_gives_the_same_answers_everywhere(project, browser, no_report):
    folder, rows = project.folder, table(40, seed=1).drop(columns="target")
    rows.loc[:2, "weight"] = [1000, 100, -999]
    rows.loc[8:11, "ward"] = ["west", "closed", "never seen", "north"]
    table(240, seed=0).to_csv(folder / "table.csv", index=False)
    rows.to_csv(folder / "new.csv", index=False)
    keys = [f"data.derive={hydra_value(DERIVE)}", f"data.where={hydra_value(WHERE)}", "data.categorical=[decade]"]
    keys += ["data.drop=[height,discharged,insured]", "split.time=none", "split.folds=0", "train.epochs=20"]
    project.run("train", "data.path=table.csv", *keys)
    for output in ("model", "model.onnx", "model.html"):
        project.run("export", f"output={output}")
    project.run("predict", "input=new.csv", "output=out.csv")
    expected = pd.read_csv(folder / "out.csv").drop(columns=rows.columns).fillna({"warning": ""})
    outside = expected.warning.str.contains("outside data.where")
    assert outside.equals(~((rows.age >= 10) & rows.ward.notna() & (rows.ward != "closed") & (rows.site == "A")))

    schema = Model.load(folder / "model").schema
    assert schema.derived == list(DERIVE)
    assert set().union(*map(operations_in, schema.formulas.trees.values())) == OPERATIONS.keys()
    assert (rows.height == 0).any() and schema.features(rows).bmi[rows.height == 0].isna().all()

    days = {
        name: (pd.to_datetime(rows[name]) - pd.Timestamp(0)).dt.total_seconds() for name in ("admitted", "discharged")
    }
    feed = rows.assign(**days)[[column.name for column in schema.inputs]]
    marked = expected.assign(warning=expected.warning != "")
    assert_same(onnx_predictions((folder / "model.onnx").read_bytes(), feed), marked)

    with opened(browser, folder / "model.html") as page:
        assert_page_predicts(page, rows, expected.drop(columns="warning"))
        for row in (9, 12):
            assert_page_predicts(page, rows.loc[[row]], expected.drop(columns="warning").loc[[row]])
            assert (WHERE in page.inner_text("#result")) == outside[row] == (row == 9)

    port = free_port()
    serve = [BIN / "mlflow", "models", "serve", "-m", "model", "--env-manager=local", "-h", "127.0.0.1", "-p", port]

    def ask(**request):
        answer = requests.post(f"http://127.0.0.1:{port}/invocations", timeout=60, **request)
        assert answer.ok, answer.text
        return pd.DataFrame(answer.json()["predictions"])

    with background(serve, port, env={"MLFLOW_TRACKING_URI": project.uri}, cwd=folder):
        assert_same(ask(json={"dataframe_records": json.loads(rows.to_json(orient="records"))}), expected)
        assert_same(ask(data=rows.to_csv(index=False), headers={"Content-Type": "text/csv"}), expected)
        example = json.loads((folder / "model/serving_input_example.json").read_text())
        assert set(example["dataframe_split"]["columns"]) == set(rows) and ask(json=example).warning.tolist() == [""]
