"""`deltasweep export`: the same answers everywhere, and the calculator as a person uses it."""

import json
import sys
from dataclasses import replace
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from example_tables import stays
from exported import assert_page_predicts, assert_same, onnx_predictions, opened
from random_models import dataset_from, model_of, save
from support import ROOT, patients, train

from deltasweep.export.calculator import to_calculator
from deltasweep.export.columns.number import ExportedNumber
from deltasweep.export.onnx_model import to_onnx
from deltasweep.portable.model import Model

pytestmark = pytest.mark.slow

AGE, WARD = "<b>age", "</script><!-- {{ward}}"
NAMES = {"age": AGE, "ward": WARD}
BLEND = ["-m", "model.activation=relu,sin,own_functions:mish", "encode.bins=0,4"]
BLEND += ["encode.flag_gaps=true", "encode.clip=3"]
BLEND += ["evaluate.blend=true", "evaluate.blend_prior=100", "train.bag=true", "model.ensemble=2", "split.folds=3"]
BLEND += ["train.epochs=25", "train.lr=0.1", "data.missing=[-9,unknown]"]
TASKS = {
    "two classes": ["evaluate.threshold=0.4", "evaluate.calibrate=true"],
    "three classes": ["model.output=sigmoid"],
    "price": ["data.transform=log"],
}


def training_table(task):
    table = patients(rows=200)
    table.loc[::11, "weight"] = np.nan
    table.loc[::13, "ward"] = None
    table.loc[[1, 2], "ward"] = ["Room of Ms Rare", "Room of Mr Rare"]
    table["ward"] = table.ward.replace({"east": "<i>East</i> & co"})
    if task == "two classes":
        table["target"] = table.target.replace({"yes": "<img src=x>", "no": "</script>"})
    elif task == "three classes":
        table["target"] = pd.qcut(table.age + table.index % 9, 3, labels=False)
    else:
        table["target"] = (4000 * table.age * np.random.default_rng(0).lognormal(0, 0.2, len(table))).round(2)
    return table.rename(columns=NAMES)


def new_rows():
    rows = patients(rows=12, seed=1).drop(columns="target").astype({"age": float})
    rows["ward"] = rows.ward.replace({"east": "<i>East</i> & co"})
    rows.loc[:2, "ward"] = [None, "never seen", "Room of Ms Rare"]
    rows.loc[3:5, "weight"] = [np.nan, -9, 900]
    return rows.rename(columns=NAMES)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.soak
def test_a_blend_gives_the_same_answers_everywhere(project, browser, no_report, task):
    import mlflow.pyfunc

    folder, rows = project.folder, new_rows()
    training_table(task).to_csv(folder / "table.csv", index=False)
    rows.to_csv(folder / "new.csv", index=False)
    project.run("train", *BLEND, *TASKS[task], "data.path=table.csv")
    (blend,) = [run for run in project.runs() if "deltasweep.blend" in run.data.tags]
    model = f"model=runs:/{blend.info.run_id}/model"
    for output in ("out/model", "out/model.onnx", "out/model.html"):
        project.run("export", model, f"output={output}")

    project.run("predict", model, "input=new.csv", "output=stored.parquet")
    project.run("predict", "model=out/model", "input=new.csv", "output=exported.parquet")
    expected = pd.read_parquet(folder / "stored.parquet").filter(regex="^(prediction|probability)")
    assert_same(pd.read_parquet(folder / "exported.parquet")[expected.columns], expected)

    served = mlflow.pyfunc.load_model(str(folder / "out/model"))
    parts = Model.load(folder / "out/model").parts  # a network that is far behind gets no share
    assert len(parts) >= 15 and len({str(part.networks.activation) for part in parts}) == 3
    assert_same(served.predict(rows), expected)
    assert_same(onnx_predictions((folder / "out/model.onnx").read_bytes(), rows), expected)
    with opened(browser, folder / "out/model.html") as page:
        assert_page_predicts(page, rows, expected)
        assert page.locator("main b, main i, main img").count() == 0
    for name in ("model.onnx", "model.html"):
        assert b"room of" not in (folder / "out" / name).read_bytes().lower()


@pytest.mark.filterwarnings("ignore::deltasweep.Notice")
@pytest.mark.parametrize("settings", [{"model.cost": "poisson"}, {"data.transform": "log"}, {}])
def test_limits_and_skewed_intervals_are_the_same_everywhere(tmp_path, browser, settings):
    table = stays(200).drop(columns="ward")
    quick = {"model.hidden": [], "model.ensemble": 2, "train.epochs": 30, "split.folds": 2}
    model = Model.load(save(train(table, quick | settings).model, tmp_path))
    rows = pd.DataFrame({"age": [-9000, 20, 55, 79, 95, 9000, -999], "weight": 70.0})
    expected = model.predict(rows)
    assert (expected >= 0).all(axis=None) and np.isfinite(expected).all(axis=None)
    assert_same(onnx_predictions(to_onnx(model), rows), expected)
    (tmp_path / "page.html").write_bytes(to_calculator(model, {}))
    with opened(browser, tmp_path / "page.html") as page:
        assert_page_predicts(page, rows, expected)


@pytest.fixture(scope="module")
def heart(new_project):
    project = new_project()
    project.run("train", "train.epochs=30", "data.missing={chol:0}")
    assert not project.run("export", "output=heart.html").stderr
    return project


def test_the_calculator_works_by_keyboard_on_a_phone(heart, browser):
    with opened(browser, heart.folder / "heart.html", viewport={"width": 390, "height": 700}) as page:
        result = page.get_by_role("status")
        assert "Fill in" in result.inner_text()
        for keys in ("120", "m"):
            page.keyboard.press("Tab")
            page.keyboard.type(keys)
        page.keyboard.press("Enter")
        assert page.get_by_label("Sex").locator(":checked").inner_text() == "male"
        assert "Age: 120 is outside the training range" in result.inner_text()
        assert "Most fields are empty" in result.inner_text()
        assert page.locator("#brief").bounding_box()["y"] < 700
        assert page.evaluate("document.documentElement.scrollWidth") == 390

        page.get_by_role("button", name="Clear all").press("Enter")
        result.get_by_text("Fill in").wait_for()


def test_the_calculator_shows_test_scores_and_its_limits(heart, browser):
    metrics = json.loads(heart.artifact(heart.runs()[0], "metrics.json").read_text())
    auc, low, high = (f"{metrics[f'test_roc_auc{end}']:.3f}" for end in ("", "_low", "_high"))
    with opened(browser, heart.folder / "heart.html") as page:
        assert page.get_by_role("row", name="AUC").inner_text().split() == ["AUC", auc, low, "to", high]
        assert "not a medical device" in page.inner_text("main")
        page.get_by_label("Serum cholesterol (mg/dl)").fill("0")
        assert "0 means not known" in page.inner_text("form")


def test_the_heart_calculator_says_what_it_is_and_what_it_assumes(heart, browser):
    (run,) = heart.runs()
    with opened(browser, heart.folder / "heart.html", viewport={"width": 390, "height": 700}) as page:
        text = page.inner_text("main")
        today = datetime.fromtimestamp(run.info.start_time / 1000).date().isoformat()
        assert "heart disease" in page.title() and "1 means heart disease" in text and "Taken as" not in text
        assert "heart.csv" in text and run.info.run_id in text and today in text

        vessels, shares = page.get_by_label("Major vessels"), []
        for typed, pain, scan in [("0", "non-anginal", "normal"), ("3", "asymptomatic", "reversible defect")]:
            vessels.fill(typed)
            page.get_by_label("chest pain").select_option(pain)
            page.get_by_label("Thallium").select_option(scan)
            shares.append(float(page.inner_text("#brief").removeprefix("Probability of heart disease: ").strip("%")))
        assert shares[0] < 50 < shares[1]
        assert "Left empty: Age, Sex" in page.inner_text("#result") and "10 empty" in page.inner_text(".dock")
        median = Model.load(heart.artifact(run, "model")).schema.columns[0].median
        assert f"Taken as {median:g}, the training median" in page.inner_text("#message-0")
        vessels.fill("2.5")
        assert "Type a whole number" in page.inner_text("#result")


@pytest.mark.parametrize(("locale", "decimal"), [("de-DE", "."), ("en-US", ",")])
def test_every_number_of_a_hint_can_be_typed_as_it_stands(tmp_path, browser, locale, decimal):
    ends = {"a": (-2.125, 1.658), "b": (1.234, 5000.0), "c": (1121.8739, 63770.428), "d": (1e-7, 123456789.4)}
    table = pd.DataFrame({name: np.linspace(*pair, 40) for name, pair in ends.items()}).assign(target=[0, 1] * 20)
    (tmp_path / "page.html").write_bytes(to_calculator(model_of(dataset_from(table, decimal=decimal)), {}))
    with opened(browser, tmp_path / "page.html", locale=locale) as page:
        for n, pair in enumerate(ends.values()):
            for typed, value in zip(page.inner_text(f"#hint-{n}").split()[-3::2], pair, strict=True):
                page.fill(f"#field-{n}", typed)
                reading = page.evaluate(f"readField(model.fields[{n}], {n}, byId('field-{n}').value)")
                assert reading["value"] == pytest.approx(value, rel=1e-5), typed
                assert not page.get_attribute(f"div:has(> #field-{n})", "data-state"), typed


def test_a_model_of_format_2_takes_captions_and_doubts_a_fraction(project, browser):
    source = ROOT / "tests/model_format_2"
    model = Model.load(source)
    column = next(column.name for column in model.schema.columns if column.kind == "number")
    given = ["report.title='<b>Ward 3'", f"report.labels={{{column}:'My own'}}", f"report.units={{{column}:kg}}"]
    project.run("export", f"model={source}", "output=old.html", *given)
    with opened(browser, project.folder / "old.html") as page:
        assert page.inner_text("h1") == "<b>Ward 3" and page.get_by_label("My own (kg)").count() == 1
    assert "not there" in project.refuses("export", f"model={source}", "output=old.html", "report.units={agee:y}")

    old = replace(model.schema.columns[0], kind="number", minimum=1, median=3, maximum=3)
    assert ExportedNumber(old, model.schema.notation, []).on_a_fraction() == "warn"


READ = {"1,5": 1.5, " 0,125 ": 0.125, "1 200": 1200, "1,234,567": 1234567, "1.234,5": 1234.5, "1,234.5": 1234.5}
READ |= {"\N{MINUS SIGN}2": -2, "1e3": 1000, ".5": 0.5, "1.2340": 1.234, "1234,567": 1234.567}
READ |= {"(7.25)": -7.25, "1,234.5-": -1234.5, "\uff11\uff0e\uff15": 1.5}
REFUSED = ["$5", "(-5)", "45%", "4 5", "1,2,3", "12,34.5", "1.2.3", "5 mg", "0x10", "Infinity", "1e999", "-"]


@pytest.mark.parametrize("locale", ["en-US", "de-DE"])
def test_a_typed_number_is_read_rightly_or_refused(heart, browser, locale):
    read, refused = dict(READ), list(REFUSED)
    own, foreign = ("1.234", "1,234") if locale == "en-US" else ("1,234", "1.234")
    read[own] = 1.234
    refused.append(foreign)  # neither 1.234 nor 1234 is an age in the training range
    with opened(browser, heart.folder / "heart.html", locale=locale) as page:
        age, result = page.get_by_label("Age (years)"), page.get_by_role("status")
        for typed, value in read.items():
            age.fill(typed)
            assert f"Age: {value} is outside" in result.inner_text()
        for typed in refused:
            age.fill(typed)
            assert age.get_attribute("aria-invalid") == "true" and "No result" in result.inner_text(), typed


def test_the_browser_lets_the_calculator_load_nothing(heart, browser):
    page = browser.new_page()
    page.goto((heart.folder / "heart.html").as_uri())
    refusal = """() => new Promise(resolve => {
        document.addEventListener("securitypolicyviolation", event => resolve(event.effectiveDirective));
        fetch("data:,hello").then(() => resolve("allowed"), () => {});
    })"""
    assert page.evaluate(refusal) == "connect-src"


def test_a_model_of_format_1_from_a_folder(project, browser):
    source = ROOT / "tests/model_format_1"
    assert "no test scores" in project.run("export", f"model={source}", "output=old.html").stderr
    expected = pd.read_csv(source / "expected.csv")
    with opened(browser, project.folder / "old.html") as page:
        assert_page_predicts(page, expected.iloc[:, :4], expected.iloc[:, 4:])
        assert "No test scores" in page.inner_text("main")

    assert "MLflow cannot" in project.run("export", f"model={source}", "output=old.v1/").stderr
    assert sorted(path.name for path in (project.folder / "old.v1").iterdir()) == ["model.json", "weights.safetensors"]


def test_refusals_lose_nothing(heart, monkeypatch):
    before = (heart.folder / "heart.html").read_bytes()
    assert "output=FILE" in heart.refuses("export")
    assert ".onnx, as .html or as a folder" in heart.refuses("export", "output=model.pkl")
    assert "overwrite=true" in heart.refuses("export", "output=mlruns")
    assert "a folder of its own" in heart.refuses("export", "output=.")
    assert "Could not write" in heart.refuses("export", "output=heart.html/model.onnx")
    assert "no model" in heart.refuses("export", "output=heart.html", "model=runs:/absent/model")
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert ".[onnx]" in heart.refuses("export", "output=model.onnx")
    assert (heart.folder / "heart.html").read_bytes() == before
