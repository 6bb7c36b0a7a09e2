"""`data.derive` and `data.where` give the model that a table prepared in pandas gives, and it takes raw rows."""

import json

import numpy as np
import pandas as pd
import pytest
from example_tables import BMI_AND_STAY, admissions
from exported import assert_same
from support import train

import deltasweep
from deltasweep.errors import UserError
from deltasweep.portable.pyfunc import ServedModel

pytestmark = pytest.mark.filterwarnings("ignore::deltasweep.Notice")

TABLE, NEW = admissions(), admissions(60, seed=1)
QUICK = {"train.epochs": 5, "split.folds": 0, "split.time": "none"}
KEYS = QUICK | {"data.derive": BMI_AND_STAY, "data.where": "age >= 18", "data.drop": ["age", "height", "discharged"]}


def prepared(table):
    bmi = (table.weight / table.height**2).replace(np.inf, np.nan)
    stay = (pd.to_datetime(table.discharged) - pd.to_datetime(table.admitted)).dt.days
    return table.assign(bmi=bmi, stay=stay)


def inspected(table=TABLE, target="target", **data):
    return deltasweep.inspect(table, target, settings={f"data.{key}": value for key, value in data.items()})


def codes(found):
    return {finding.code: finding for finding in found.findings}


@pytest.fixture(scope="module")
def result():
    return train(TABLE, KEYS)


def test_the_model_is_that_of_a_table_prepared_in_pandas(result, tmp_path):
    by_hand = train(prepared(TABLE).query("age >= 18"), QUICK, data__drop=KEYS["data.drop"])
    assert result.metrics["test_log_loss"] == by_hand.metrics["test_log_loss"]
    assert codes(result)["rows_outside_where"].values["rows"] == (~(TABLE.age >= 18)).sum()
    assert codes(result)["no_finite_result"].columns == ("bmi",)

    for name, content in result.model.files().items():
        (tmp_path / name).write_bytes(content)
    model, rows = ServedModel.load(tmp_path), NEW.drop(columns="target")
    served = model.predict(rows.rename(columns=str.upper))
    assert_same(served, by_hand.model.predict(prepared(NEW)))
    assert served.warning.str.contains("outside data.where").tolist() == (~(NEW.age >= 18)).tolist()
    assert model.predict(rows.drop(columns="age")).warning.str.contains("absent column: age").all()
    with pytest.raises(UserError, match="lacks: 'height'"):
        model.predict(prepared(rows).drop(columns="height"))

    stale = prepared(rows).round({"bmi": 1})
    stale.loc[3, "bmi"] = 99
    again = model.predict(stale)
    assert again.probability_yes.equals(served.probability_yes)
    assert again.index[again.warning.str.contains("computed anew: bmi")].tolist() == [3]
    assert "bmi" in " ".join(result.model.explain(rows, top=5).filter(like="reason").astype(str).to_numpy().ravel())


def test_evaluate_and_drift_take_the_rows_inside_where(result):
    adults = (NEW.age >= 18).sum()
    scored = deltasweep.evaluate(result.model, NEW, settings={"evaluate.by": ["stay"]})
    assert len(scored.predictions) == adults and "rows_outside_where" in codes(scored)
    assert deltasweep.drift(result.model, NEW.drop(columns="target")).metrics["drift_rows"] == adults
    assert deltasweep.evaluate(result.model, TABLE).metrics["overlap_rows"] == len(result.model.training_rows)
    assert "where_unchecked" in codes(deltasweep.evaluate(result.model, NEW.drop(columns="age")))


@pytest.mark.soak
def test_a_warm_start_keeps_the_formulas(result, tmp_path):
    for name, content in result.model.files().items():
        (tmp_path / name).write_bytes(content)
    keys = QUICK | {"model.start": str(tmp_path), "split.test_size": 0}
    later = train(NEW, keys)
    assert later.model.schema.formulas == result.model.schema.formulas
    assert "warm_start_unread_columns" not in codes(later)
    with pytest.raises(UserError, match="keeps its own"):
        train(NEW, keys, data__where="age > 30")


@pytest.mark.soak
def test_cells_are_read_as_in_any_column(tmp_path):
    def features(table, **keys):
        for name, rows in {"one.csv": table[:120], "two.csv": table[120:]}.items():
            rows.to_csv(tmp_path / name, index=False, **keys)
        settings = {"data.derive": BMI_AND_STAY | {"less": "age - 76"}, "data.missing": [-9, "lost"]}
        settings |= {"data.where": "age >= 18", "split.test_path": str(tmp_path / "two.csv")}
        return deltasweep.inspect(tmp_path / "one.csv", "target", settings=settings).dataset.features

    messy = TABLE.assign(weight=TABLE.weight.fillna(-999), age=TABLE.age.astype("Int64").astype(object).fillna("lost"))
    messy["admitted"] = pd.to_datetime(TABLE.admitted).dt.strftime("%d.%m.%Y")
    expected = prepared(TABLE).query("age >= 18").assign(less=lambda rows: rows.age - 76)
    assert (expected.less == -9).any()  # which is no marker there
    names = ["bmi", "stay", "less"]
    np.testing.assert_allclose(features(messy, sep=";", decimal=",")[names], expected[names])


def test_a_derived_target_is_not_given_away():
    result = train(
        TABLE, QUICK, target="stay", data__derive=BMI_AND_STAY, data__where="stay > 1", data__task="regression"
    )
    names = {column.name for column in result.model.schema.inputs}
    assert "admitted" in names and "discharged" not in names
    assert len(result.model.predict(NEW.drop(columns="discharged"))) == len(NEW)
    labels = deltasweep.evaluate(result.model, NEW).predictions.label
    assert labels.tolist() == prepared(NEW).query("stay > 1").stay.tolist()
    with pytest.raises(UserError, match="lacks: 'discharged'"):
        deltasweep.evaluate(result.model, prepared(NEW).drop(columns="discharged"))

    assert inspected(target="old", derive={"old": "age > 50"}).dataset.target.classes == ["0", "1"]
    far = TABLE.assign(weight=TABLE.weight.mask(TABLE.index == 0, 7300.5))
    assert inspected(far, "weight", where="weight > 0").dataset.labels.max() == 7300.5

    steps = {"area": "height ** 2", "bmi": "weight / area"}
    assert inspected(target="bmi", derive=steps).left_out.keys() == {"weight", "height", "area"}
    assert inspected(target="bmi", derive=steps, keep=["height"]).left_out.keys() == {"weight"}


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ({"derive": {"a": "target == 'yes'", "b": "a * age"}, "drop": ["a"]}, "data.derive.b is made from 'target'"),
        ({"derive": BMI_AND_STAY | {"b": "2 * weight"}, "target": "bmi"}, "data.derive.b is made from 'weight'"),
        ({"derive": {"Age": "age + 1"}}, "such a column already"),
        ({"where": "ward == 'nroth'"}, "No row"),
    ],
)
def test_what_is_refused(data, words):
    with pytest.raises(UserError, match=words):
        inspected(**data)


def test_follow_up_groups_and_weights_can_be_derived():
    derive = BMI_AND_STAY | {"died": "target == 'yes'", "batch": "weight // 2", "counts": "1 + (ward == 'north')"}
    keys = {"data.derive": derive, "data.event": "died", "data.weight": "counts", "split.group": "batch"}
    dataset = deltasweep.inspect(TABLE, "stay", settings=keys | {"data.where": "not isna(ward)"}).dataset
    expected = prepared(TABLE).dropna(subset=["ward", "stay"])
    np.testing.assert_array_equal(dataset.labels, np.column_stack([expected.stay, expected.target == "yes"]))
    np.testing.assert_array_equal(dataset.weights, 1 + (expected.ward == "north"))
    assert pd.Series(dataset.groups).groupby(expected.weight.to_numpy() // 2).nunique().max() == 1
    assert {"target", "discharged"}.isdisjoint(dataset.features)


def test_formulas_are_ranked_together_on_equal_folds():
    keys = QUICK | {"split.folds": 3, "train.epochs": 20, "data.drop": ["admitted", "discharged"]}
    result = train(TABLE, keys, sweep={"data.derive.x": [None, "weight / height ** 2", "age * 2"]})
    assert result.leaderboard["rank"].tolist() == [1, 2, 3] and "cohort" not in result.leaderboard
    assert result.model.schema.formulas.derive == (("x", "weight / height ** 2"),)


def test_what_is_made_of_follow_up_is_left_out_with_it():
    table = prepared(TABLE).rename(columns={"stay": "followup_days", "target": "died"})
    assert inspected(table, "died", derive={"rate": "age / followup_days"}).left_out.keys() == {"followup_days", "rate"}


@pytest.mark.soak
def test_an_estimator_has_a_probability_for_a_class_that_where_left_out():
    labels = np.where(TABLE.age < 18, "child", TABLE.target)
    fitted = deltasweep.TableClassifier("plain", KEYS).fit(TABLE.drop(columns="target"), labels)
    probabilities = fitted.predict_proba(NEW.drop(columns="target"))
    assert probabilities.shape == (len(NEW), 3) and not probabilities[:, 0].any() and probabilities[:, 1:].all()


@pytest.mark.soak
def test_the_hash_follows_the_effect_and_no_unnamed_category_is_stored():
    hashes = [inspected(derive={"x": formula}).dataset.digest for formula in ("2 * age", "age + age", "3 * age")]
    assert hashes[0] == hashes[1] != hashes[2]
    table = TABLE.assign(grade=np.resize(["N", "0", "Ms Rare"], len(TABLE)))
    found = inspected(table, where="grade not in ['n', 'typo']", drop=["grade"])
    assert set(found.dataset.table.cells.grade) == {"0", "Ms Rare"} and "Rare" not in repr(found.dataset.schema)
    phones = TABLE.assign(phone=4155550000 + 7 * TABLE.index)
    assert "41555" not in repr(inspected(phones, where="not isna(phone)").dataset.schema)
    assert codes(found)["unknown_level"].values == {"value": "typo"}


@pytest.mark.soak
def test_the_commands_take_formulas_as_the_shell_leaves_them(project, no_report):
    TABLE.to_csv(project.folder / "t.csv", index=False)
    keys = ["data.path=t.csv", "data.where=ward != 'east' and age >= 18", "train.epochs=5", "split.folds=2"]
    keys += ["data.derive={bmi:'weight / height ** 2'}", "data.derive.x=log(bmi)"]
    first = json.loads(project.run("train", *keys, "--json").stdout)
    again = json.loads(project.run("rerun", f"run={first['run_id']}", "--json").stdout)
    assert first["metrics"] == again["metrics"]
    shown = json.loads(project.run("inspect", *keys, "--json").stdout)
    assert shown["rows"] == len(TABLE.dropna(subset="ward").query("ward != 'east' and age >= 18"))
    assert [column["name"] for column in shown["columns"]][-2:] == ["bmi", "x"]

    project.run("train", *keys, "data.derive.long=discharged - admitted > 9", "data.target=long")
    assert "Models of different targets" in project.refuses("evaluate", "input=t.csv")
    sweep = ["train", "-m", *keys[:-1], "data.derive.x=bmi*age,bmi/age"]
    runs = [json.loads(project.run(*sweep, *more, "--json").stdout) for more in ([], ["tracking.resume=last"])]
    assert runs[0]["run_id"] == runs[1]["run_id"] and runs[0]["metrics"] == runs[1]["metrics"]
