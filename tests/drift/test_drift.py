"""Drift: what is found, what is not, and what a model stores for it."""

import json
import warnings
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
import support
from old_stores import unpack_store_of_format_2
from scipy.stats import chi2_contingency
from support import ROOT, Project, patients

import deltasweep
from deltasweep.data.summaries import histogram_of
from deltasweep.drift.shifts import chance_of_shares
from deltasweep.report.answers import sections

pytestmark = pytest.mark.filterwarnings("ignore::deltasweep.Notice")

QUICK = {"train.epochs": 60, "train.optimizer": "adam", "train.lr": 0.05, "model.hidden": [], "split.folds": 0}


trained = partial(support.train, target="target", **QUICK)


@pytest.fixture(scope="module")
def model():
    return trained(patients(600)).model


def shifted(rows=400):
    table = patients(rows, seed=1)
    return table.assign(age=table.age + 15, weight=table.weight.mask(table.index % 5 < 3))


def test_shifted_columns_are_found_and_ranked_by_their_effect(model):
    table = shifted()
    found = deltasweep.drift(model, table)
    assert found.drifted == ["age", "weight"]
    age, weight = (found.tables["columns"].set_index("column").loc[name] for name in found.drifted)
    now, before = (
        model.predict_features(model.schema.features(rows)).probability_yes
        for rows in (table, table.assign(age=table.age - 15))
    )
    assert age.mean_effect == pytest.approx((now - before).mean(), abs=0.04)
    assert age.values_moved == pytest.approx(15 / 50, abs=0.06)  # of ages from 30 to 79
    assert (weight.gaps_before, weight.gaps_now) == (0, 0.6)
    assert found.metrics["drift_predictions"] == 1
    assert found.metrics["drift_mean_prediction"] == pytest.approx(now.mean())
    assert "'weight' is empty in 60% of the rows, against 0% before." in found.verdict
    assert [each.columns for each in found.findings if each.code == "drifted_column"] == [("age",), ("weight",)]
    (moved,) = (each for each in found.findings if each.code == "drifted_predictions")
    assert moved.values["now"] == pytest.approx(now.mean())


def test_new_categories_and_other_units_are_named(model):
    table = patients(200, seed=2)
    table = table.assign(ward=table.ward.mask(table.index < 50, "annex"), weight=table.weight * 1000)
    found = deltasweep.drift(model, table)
    assert found.tables["columns"].set_index("column").new.to_dict() == {"ward": 0.25, "weight": 1, "age": 0}
    assert set(found.drifted) == {"ward", "weight"} and "unseen categories in 50 rows" in found.verdict


@pytest.mark.parametrize(
    ("share", "recoding"),
    [
        (0.2, {"yes": "current", "no": "never"}),
        (0.2, {"yes": None, "no": None}),
        (0.035, {"yes": "current"}),
        (0.035, {"yes": "no"}),
    ],
)
def test_a_recoding_that_about_doubles_the_rmse_gets_no_reassurance(share, recoding):
    def rows(seed):
        random = np.random.default_rng(seed)
        age, smokes = random.normal(size=1000), random.random(1000) < share
        cost = 2 * age + 20 * smokes + random.normal(size=1000)
        return pd.DataFrame({"age": age, "smoker": np.where(smokes, "yes", "no"), "target": cost})

    model, new = trained(rows(0), train__l2_lambda=0).model, rows(1)
    recoded = new.replace({"smoker": recoding})
    before, now = (np.mean((model.predict(each).prediction - new.target) ** 2) ** 0.5 for each in (new, recoded))
    assert now > 1.9 * before and not deltasweep.drift(model, new).findings
    found = deltasweep.drift(model, recoded)
    assert found.drifted == ["smoker"] and found.metrics["drift_predictions"] == 1
    assert "moved_predictions" in [each.code for each in found.findings] and "or small" not in found.verdict
    assert found.sentences[-1].startswith("Next, check whether 'smoker'")


def test_the_report_uses_the_labels_of_training():
    model = trained(patients(300), report__labels={"age": "Years lived"}, report__classes={"yes": "readmitted"}).model
    found = deltasweep.drift(model, shifted())
    assert "'Years lived' (age)" in found.sentences[0] and "'Years lived' is" in found.verdict
    effects, predictions, pictures, table = (block for section in sections(found) for block in section.blocks)
    assert predictions.panels[0].title == "Probability of readmitted" and pictures.panels[0].title == "Years lived"
    assert "Years lived" in repr(effects) and table.rows[1][0] == "Years lived\nage"


def test_a_text_drifts_by_its_words_and_names_no_rare_one():
    def reviews(seed, words):
        random = np.random.default_rng(seed)
        texts = [" ".join(random.choice(words, 6)) + f" guest{random.integers(1e6)}" for _ in range(300)]
        return pd.DataFrame({"review": texts, "target": ["bad" in text for text in texts]})

    usual = ["good", "bad", "room", "bed", "staff", "view", "quiet", "clean"]
    model = trained(reviews(0, usual), **{"data.text": ["review"]}).model
    assert "guest" not in json.dumps(model.summaries)
    assert not deltasweep.drift(model, reviews(1, usual)).drifted
    found = deltasweep.drift(model, reviews(1, usual + ["bad"] * 5))
    assert found.drifted == ["review"] and "'review: words' is 'bad' in" in found.verdict
    assert found.tables["columns"].mean_effect[0] > 0


@pytest.mark.slow
def test_fresh_rows_and_shifts_too_small_to_matter_raise_no_alarm(model):
    alarms = [deltasweep.drift(model, patients(30, seed)) for seed in range(1, 21)]
    assert sum(bool(each.drifted or each.metrics["drift_predictions"]) for each in alarms) <= 1
    many = patients(30_000, seed=3)
    found = deltasweep.drift(
        trained(patients(20_000), **{"train.epochs": 20}).model, many.assign(weight=many.weight + 1.2)
    )
    assert not found.drifted and found.tables["columns"].values_moved.max() > 0.03  # which is far beyond chance


def test_predict_adds_one_line_when_the_rows_have_drifted(model):
    with pytest.warns(deltasweep.Notice) as notices:
        model.predict(shifted())
    assert [str(each.message) for each in notices] == [
        "These rows have drifted from the training rows: 'age', 'weight', the predictions. See deltasweep drift."
    ]
    with warnings.catch_warnings(action="error"):
        model.predict(patients(400, seed=1))


def test_the_summaries_hold_no_row_and_no_rare_category():
    table = patients(600)
    table.loc[:3, "ward"] = "Room of Ms Rare"
    table["weight"] += np.random.default_rng(0).random(600) / 100
    stored = json.loads(trained(table).model.files()["model.json"])["summaries"]
    assert "rare" not in json.dumps(stored).lower() and len(json.dumps(stored)) < 5000
    weight = stored["columns"]["weight"]
    assert sum(weight["counts"]) == 480 and not table.weight.isin(weight["edges"] + weight["typical"]).any()


@pytest.mark.parametrize(
    ("target", "settings", "output"),
    [("weight", {}, "prediction"), ("ward", {}, "probability_"), ("weight", {"data.event": "died"}, "risk_")],
)
def test_the_predictions_of_every_task_are_watched(target, settings, output):
    def rows(seed, older=0):
        table = patients(300, seed).drop(columns="target")
        age = table.age + older
        ward = pd.cut(age + table.index % 20, [0, 55, 75, 200], labels=["east", "north", "south"]).astype(str)
        return pd.DataFrame(
            {"age": age, target: ward if target == "ward" else table.weight * 50 / age, "died": table.index % 4 > 0}
        )

    found = deltasweep.drift(trained(rows(0), target=target, **settings).model, rows(1, older=20))
    moved = found.tables["predictions"].query("drifted")
    assert found.drifted == ["age"] and len(moved) and moved.output.str.startswith(output).all()


def test_dates_may_move_on_but_not_their_spans():
    def rows(seed, later=0, stay=5):
        random = np.random.default_rng(seed)
        admitted = pd.Timestamp("2022-01-01") + pd.to_timedelta(
            later + random.integers(0, 60 if later else 700, 400), "D"
        )
        days = random.integers(0, stay, 400)
        return pd.DataFrame(
            {
                "admitted": admitted,
                "discharged": admitted + pd.to_timedelta(days, "D"),
                "target": days + random.normal(size=400),
            }
        )

    model = trained(rows(0), **{"data.dates": "auto"}).model
    next_months = deltasweep.drift(model, rows(1, later=700))
    assert not next_months.drifted and "'admitted' has moved on in time" in next_months.verdict
    assert not next_months.tables["histograms"].aspect.str.endswith("hour").any()
    longer = deltasweep.drift(model, rows(1, stay=10))
    assert longer.drifted == ["discharged"] and "'days from admitted to discharged' is above" in longer.verdict
    assert set(deltasweep.drift(model, rows(1, later=3000)).drifted) == {"admitted", "discharged"}


@pytest.mark.slow
def test_rows_of_one_group_count_as_less_than_independent_rows():
    def visits(seed):
        return (
            patients(40, seed)
            .assign(patient=range(40))
            .loc[lambda rows: rows.index.repeat(25)]
            .assign(visit=np.arange(1000) / 999)
        )

    model = trained(visits(0), **{"split.group": "patient", "data.drop": ["visit"]}).model
    assert not any(deltasweep.drift(model, visits(seed)).drifted for seed in range(1, 4))
    as_if_independent = {name: each | {"crowding": 1} for name, each in model.summaries["columns"].items()}
    assert deltasweep.drift(
        replace(model, summaries=model.summaries | {"columns": as_if_independent}), visits(1)
    ).drifted


@pytest.mark.parametrize("version", [1, 2])
def test_an_older_model_gets_what_its_summaries_allow(version):
    folder = ROOT / f"tests/model_format_{version}"
    rows = pd.concat([pd.read_csv(folder / "expected.csv", dtype={"code": str})] * 5, ignore_index=True)
    found = deltasweep.drift(folder, rows.assign(age=200))
    assert "age" in found.drifted and "This older model knows only" in found.verdict
    assert found.tables["columns"].gaps_before.isna().all() == (version == 1)


def test_the_test_of_two_shares_is_scipys_g_test():
    expected = chi2_contingency([[12, 88], [15, 25]], correction=False, lambda_="log-likelihood").pvalue
    assert chance_of_shares(np.array([12.0]), 100, np.array([15.0]), 40, 1) == pytest.approx(expected)


@pytest.mark.parametrize("as_words", [False, True])
def test_restored_values_are_spread_as_in_training(as_words):
    random = np.random.default_rng(0)
    before, now = (
        pd.Series(random.choice([1, 2, 3, np.nan], 5000, p=shares))
        for shares in ([0.5, 0.3, 0.1, 0.1], [0.1, 0.2, 0.3, 0.4])
    )
    if as_words:
        before, now = (each.map({1: "a", 2: "b", 3: "c"}).astype("category") for each in (before, now))
    restored = histogram_of(before).restored(now, now)
    shares = [each.value_counts(normalize=True, dropna=False).sort_index().to_numpy() for each in (restored, before)]
    np.testing.assert_allclose(*shares, atol=0.03)


@pytest.mark.slow
def test_the_command_logs_its_report_under_an_old_model(tmp_path):
    project = Project(tmp_path)
    unpack_store_of_format_2(tmp_path)
    project.run("relocate")
    shifted().drop(columns="target").rename(columns={"age": "AGE"}).to_csv(tmp_path / "later.csv", index=False)
    document = json.loads(project.run("drift", "input=later.csv", "model=models:/classes@best", "--json").stdout)
    assert document["drifted"] == ["age", "weight"] and "would be roughly" in " ".join(document["verdict"])
    assert "models:/classes@best" in project.artifact(project.runs("drift")[0], "report.html").read_text()

    (run,), (sweep,) = project.runs("drift"), project.runs("sweep")
    assert run.data.metrics == document["metrics"] and run.data.tags["model_run_id"] == sweep.info.run_id
    assert [used.model_id for used in project.client.get_run(run.info.run_id).inputs.model_inputs] == [
        sweep.data.tags["model_id"]
    ]
    assert project.artifact(run, "figures/histograms.png").exists()
    assert "Drift in 2 of 3 columns" in project.artifact(run, "report.html").read_text()
    said = project.run("predict", "input=later.csv", "output=out.csv", "model=models:/classes@best").stderr
    assert said.count("have drifted") == 1


def test_a_model_without_summaries_is_watched_in_its_numbers_and_categories_alone():
    folder = ROOT / "tests/model_format_3"
    model, rows = replace(deltasweep.load(folder), summaries={}), pd.read_csv(folder / "expected.csv", dtype=str)
    found = deltasweep.drift(model, pd.concat([rows] * 3))
    assert set(found.tables["columns"]["column"]) == {"price", "code"}
