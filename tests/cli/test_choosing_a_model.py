"""Without model=, a command takes the latest model whose columns its input has."""

import json
import shutil

import pytest
from support import patients

pytestmark = pytest.mark.slow


@pytest.mark.soak
def test_the_inputs_columns_choose_the_model(project, no_report):
    def train(table, target):
        table.to_csv(project.folder / f"{target}.csv", index=False)
        words = [f"data.path={target}.csv", f"data.target={target}", "train.epochs=2", "split.folds=0", "--json"]
        return json.loads(project.run("train", *words).stdout)

    wards = patients(60)
    lost = train(wards.drop(columns="ward"), "target")["run_id"]
    shutil.rmtree(next(project.folder.glob(f"mlruns/**/{lost}/artifacts/model")))
    train(wards, "target")
    of_wards = train(wards, "target")["model_uri"]
    of_shops = train(wards.set_axis(["visits", "spent", "shop", "left"], axis=1), "left")["model_uri"]
    predict = ["predict", "output=p.csv"]
    assert f"predicted by {of_wards}" in project.run(*predict, "input=target.csv").stdout
    assert f"predicted by {of_shops}" in project.run(*predict, "input=left.csv").stdout
    assert json.loads(project.run("drift", "input=target.csv", "--json").stdout)["model_uri"] == of_wards
    wards[["age"]].to_csv(project.folder / "few.csv", index=False)
    assert "that the input lacks" in project.refuses(*predict, "input=few.csv")

    of_deaths = train(wards.rename(columns={"target": "died"}), "died")["model_uri"]
    for command in (predict, ["drift"]):
        error = project.refuses(*command, "input=target.csv")
        assert f"model={of_deaths} for 'died'" in error and f"model={of_wards} for 'target'" in error
    project.run(*predict, "input=target.csv", f"model={of_wards}")
    patients(60, seed=1).to_csv(project.folder / "new.csv", index=False)  # its labels settle it for evaluate
    assert json.loads(project.run("evaluate", "input=new.csv", "--json").stdout)["model_uri"] == of_wards
