import html
import io
import shlex
import shutil
from functools import partial
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import support
from hypothesis import given
from hypothesis import strategies as st
from random_models import save
from sklearn.metrics import average_precision_score, confusion_matrix, roc_auc_score
from support import patients, study_of

import deltasweep
from deltasweep.api.request import jobs_from
from deltasweep.data.reading.table import HEART
from deltasweep.portable.model import Captions, Model
from deltasweep.report import classification, overview, page, regression, sweep_figures, training_figures
from deltasweep.report.charts import Axis, Chart, Figure, Mark
from deltasweep.report.page import make_report
from deltasweep.report.pictures import inline, picture
from deltasweep.report.sections import how_to_reproduce, train_command
from deltasweep.settings.jobs import Job
from deltasweep.support.wording import figures

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
QUICK = {"train.epochs": 20, "split.folds": 2}


class Page(HTMLParser):
    def __init__(self, content):
        super().__init__()
        self.tags, self.attributes, self.pieces = set(), [], []
        self.feed(content.decode())
        self.text = " ".join(" ".join(self.pieces).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.pieces.append(data)


@pytest.fixture
def drawn(monkeypatch):
    """The figures by name. Drawing them as files is slow, so only the tests of the files do it."""
    figures = {}

    def keep(figure, file_format):
        figures[figure.name] = figure
        return b""

    monkeypatch.setattr(page, "picture", keep)
    monkeypatch.setattr(page, "inline", lambda panel, is_small: html.escape(panel.title))
    return figures


train = partial(support.train, target="target", **QUICK)


def table_in(files, name):
    return pd.read_csv(io.BytesIO(files[f"tables/{name}.csv"]))


def labels_of(chart):
    return [mark.label for mark in chart.legend]


@pytest.fixture(scope="module")
def single():
    return train(patients(200))


def test_a_single_run_stores_its_figures_and_every_table_of_its_page(single):
    files = make_report(single)
    report = Page(files["report.html"])
    for name in ("roc", "precision_recall", "calibration", "confusion_matrix", "cost_curves"):
        assert files[f"figures/{name}.png"].startswith(b"\x89PNG")
    assert not [path for path in files if path.endswith(".svg")]
    tables = [value for name, value in report.attributes if name == "data-name"]
    assert "thresholds" in tables and all(len(table_in(files, name)) for name in tables)

    order = ["How good is it?", "Compared with what?", "What to watch out for", "Contents", "not a medical device"]
    assert sorted(order, key=report.text.index) == order
    links = {value for name, value in report.attributes if name in ("href", "xlink:href", "src")}
    assert links and links <= {f"#{value}" for name, value in report.attributes if name == "id"}
    scores = table_in(files, "scores").set_index("metric")
    assert scores.loc["roc_auc", ["value", "cv"]].tolist() == pytest.approx(
        [single.metrics["test_roc_auc"], single.metrics["cv_roc_auc"]]
    )


def test_the_curves_and_counts_equal_scikit_learns_with_weights():
    table = patients(200).assign(share=np.random.default_rng(1).uniform(0.2, 3, 200))
    shown = train(table, data__weight="share").winners[0].shown
    truth, probability = shown.predictions.truth, shown.predictions.outputs[:, 1]
    weights = table["share"].to_numpy()[shown.rows]

    curve = classification.roc(shown, {}).panels[0].legend[0]
    area = roc_auc_score(truth, probability, sample_weight=weights)
    assert np.trapezoid(curve.y, curve.x) == pytest.approx(area) and curve.label.endswith(f"AUC {area:.3f}")
    curve = classification.precision_recall(shown, {}).panels[0].legend[0]
    average = average_precision_score(truth, probability, sample_weight=weights)
    assert -np.trapezoid(curve.y, curve.x) == pytest.approx(average) and curve.label.endswith(f"AP {average:.3f}")
    counts = classification.confusion_matrix(shown, {}).source.set_index("label")
    assert (counts.to_numpy() == confusion_matrix(truth, probability > 0.5)).all()


def test_users_text_stays_text_in_the_page_the_pictures_and_the_tables(drawn, monkeypatch):
    labels = {"north": "<script>a</script>", "south": r"$\nosuch{$", "east": "=1+1\x07"}
    table = patients().replace(labels).rename(columns={"age": "<u>age</u>", "weight": "$x$"})
    monkeypatch.setattr(page, "inline", inline)
    files = make_report(train(table, target="ward", evaluate__by=["<u>age</u>"]), vector=True)
    report = Page(files["report.html"])
    assert not {"script", "u", "link", "img"} & report.tags
    assert all(text in report.text for text in [*labels.values(), "<u>age</u>", "$x$"])
    assert "about twice cv_log_loss" in report.text
    assert b"\n'=1+1" in files["tables/confusion_matrix.csv"]
    assert {f"figures/{name}.svg" for name in ("roc", "subgroups", "importance", "dependence")} <= set(files)

    for name, text in [("confusion_matrix", r"$\nosuch{$"), ("roc", "class <script>"), ("importance", "$x$")]:
        svg = ElementTree.fromstring(picture(drawn[name], "svg"))
        assert any(each.text.startswith(text) for each in svg.findall(".//{*}text"))
        assert not svg.findall(".//{*}script") and not svg.findall(".//{*}u")


def test_without_a_test_set_each_auc_says_whether_it_is_pooled(drawn):
    result = train(patients(), split__test_size=0)
    text = Page(make_report(result)["report.html"]).text
    held_out = result.predictions
    pooled = roc_auc_score(held_out["label"] == "yes", held_out["probability_yes"])
    assert f"AUC, out-of-fold rows, pooled {pooled:.3f}" in text
    assert "cross-validation folds' mean" in text and "Permutation importance, training rows" in text


def test_a_run_without_folds_or_test_set_claims_no_score(drawn):
    result = study_of([Job.of({"split": {"folds": 0, "test_size": 0}, "train": {"epochs": 5}})])
    text = Page(make_report(result)["report.html"]).text
    assert "That is not known" in text and "no test set" in text and "ROC, training rows" in text
    assert labels_of(drawn["cost_curves"].panels[0]) == ["training, with the penalty"]


def test_a_number_has_its_own_figures(drawn):
    table = patients(300)
    result = train(table.assign(target=1e-6 * (table.age + table.weight / 3)))
    files = make_report(result)
    assert set(drawn) == {"predicted_observed", "residuals", "interval_coverage", "cost_curves"}
    test = result.predictions.query("split == 'test'")
    inside = test["label"].between(test["prediction_low"], test["prediction_high"])
    coverage = table_in(files, "interval_coverage")
    assert coverage["coverage"][0] == pytest.approx(inside.mean())
    assert coverage["coverage"][1:] @ coverage["rows"][1:] == pytest.approx(inside.sum())
    cloud = regression.residuals(result.winners[0].shown, {}).panels[0].marks[-1]
    assert sorted(cloud.y) == pytest.approx(sorted(test["label"] - test["prediction"]), abs=1e-15)


@pytest.mark.parametrize(("metric", "best"), [("cv_brier", np.nanargmin), ("cv_roc_auc", np.nanargmax)])
def test_a_sweep_shades_the_best_darkest_and_marks_what_diverged(drawn, metric, best):
    sweep = {"train.lr": [0.1, 0.5, 1e9], "train.l2_lambda": [0, 1, 30]}
    result = train(patients(), sweep=sweep, evaluate__metric=metric)
    make_report(result, vector=True)
    (grid,) = drawn["heat_map"].panels
    assert grid.texts[0] == ["diverged"] * 3 and "diverged" in labels_of(drawn["cost_curves"].panels[0])
    scores = result.leaderboard.pivot(index="train.lr", columns="train.l2_lambda", values=metric).to_numpy(float)[::-1]
    assert grid.shades.flat[best(scores)] == 1 and scores[grid.framed] == scores.flat[best(scores)]

    line = result.leaderboard[result.leaderboard["train.lr"] == result.leaderboard["train.lr"][0]]
    expected = line.sort_values("train.l2_lambda")[["train.l2_lambda", "train_log_loss", "cv_log_loss"]]
    assert drawn["lambda_curve"].source.to_numpy() == pytest.approx(expected.to_numpy())


def test_each_cost_function_has_its_own_axis_and_stopped_curves_are_marked():
    sweep = {"model.cost": ["cross_entropy", "squared_error"], "train.lr": [0.001, 0.01, 0.1, 1]}
    singles = train(patients(), sweep=sweep, search__prune=True, train__bag=True).winners[0].trials
    figure = training_figures.cost_curves(singles)
    for chart in figure.panels:
        starts = {mark.y[0] for mark in chart.legend if "epoch" not in mark.label}
        ours = [trial.outcome for trial in singles if trial.settings.model.cost == chart.y.label.replace(" ", "_")]
        assert starts and starts <= {costs[0] for each in ours for costs in (each.train_cost, each.val_cost)}
    assert len(figure.panels) == 4 and "stopped early" in labels_of(figure.panels[0])
    assert "With train.bag there is no final fit" in figure.caption
    assert "stopped" in labels_of(sweep_figures.swept_keys(singles, ["train.lr"]).panels[0])


def run_again(command):
    arguments = shlex.split(command)[2:]
    jobs = jobs_from([each for each in arguments if each != "-m"], is_sweep="-m" in arguments, config_dir=None)
    return study_of(jobs.listed)


def test_a_blend_lists_its_members_and_its_command_gives_it_again(drawn, write):
    table = patients(200)
    sweep = {"model.hidden": [[], [4]], "model.activation": ["relu", "tanh"]}
    result = train(table, sweep=sweep, evaluate__blend=True, evaluate__blend_prior=100)
    (winner,) = result.winners
    (winner.candidate,) = winner.ranking.blends  # as if the blend had won
    files = make_report(result)
    weights = table_in(files, "blend").set_index("configuration")["weight"].to_dict()
    assert weights == pytest.approx({trial.name: weight for trial, weight in winner.candidate.ingredients.items()})
    assert len(drawn["cost_curves"].panels) == 2

    command, note = how_to_reproduce(winner, result.ranking.jobs, None)
    assert "DataFrame" in note.text
    again = run_again(command.text.replace("FILE", str(write(table.to_csv(index=False)))))
    blend = again.winners[0].ranking.blends[0].outcome.model
    pd.testing.assert_frame_equal(blend.predict(table), winner.candidate.outcome.model.predict(table), atol=1e-6)

    winner.candidate.sources.pop()  # what is left is no grid, so only its stored run can repeat it
    assert how_to_reproduce(winner, result.ranking.jobs, "deltasweep rerun run=abc")[0].text.startswith(
        "deltasweep rerun run=abc"
    )


@pytest.mark.parametrize("weights", ["{0:1,1:2.5}", "[['>50K',3]]"])
def test_a_command_gives_the_same_settings(weights):
    def settings_of(arguments):
        return jobs_from(arguments, is_sweep=False, config_dir=None).listed[0].settings

    given = ["experiment=deep", "data.path='a (1).csv'", "data.missing={chol:0}", f"train.class_weight={weights}"]
    settings, defaults = settings_of([*given, "data.separator=tab", "train.lr=1e-05"]), settings_of([]).flat()
    changed = {key: value for key, value in settings.flat().items() if value != defaults[key]}
    assert settings_of(shlex.split(train_command(changed))[2:]) == settings


def test_several_splits_have_a_part_each(drawn):
    files = make_report(train(patients(), sweep={"seed": [0, 1]}))
    assert {"figures/1/roc.png", "figures/2/roc.png", "tables/1/scores.csv", "tables/2/scores.csv"} <= set(files)
    assert "Part 2 of 2" in Page(files["report.html"]).text


def test_an_evaluation_warns_first_of_rows_that_were_trained_on(drawn, single):
    evaluation = deltasweep.evaluate(single.model, patients(200), settings={"evaluate.by": ["ward"]})
    text = Page(make_report(evaluation)["report.html"]).text
    assert text.index("match rows that the model was trained on") < text.index("How good is it?")
    assert f"AUC, new rows {single.metrics['test_roc_auc']:.3f}" in text
    assert {"roc", "calibration", "subgroups"} <= set(drawn) and "cost_curves" not in drawn


@given(st.floats(-1e3, 1e3), st.floats(0.01, 1e3), st.integers(-12, 12))
def test_an_axis_holds_its_values_and_each_tick_says_where_it_is(start, width, power):
    values = np.array([start, start + width, np.nan]) * 10.0**power
    axis = Axis.over("x", values)
    assert 0 < axis.place(values[0], 0, 100) < axis.place(values[1], 0, 100) < 100 and len(axis.ticks) >= 2
    for place, text in axis.ticks.items():
        written = float(text.replace(",", "").replace("bn", "e9").replace("M", "e6").replace("k", "e3"))
        assert axis.place(written, 0, 100) == pytest.approx(axis.place(place, 0, 100), abs=0.1)


def test_a_curve_is_drawn_upright_and_ends_at_the_edge_of_its_chart():
    from matplotlib.image import imread

    def red_pixels(x, y):
        chart = Chart("", Axis.over("x", [0, 1]), Axis.over("y", [0, 1]), [Mark("line", x, y, "#ff0000")])
        pixels = imread(io.BytesIO(picture(Figure("line", [chart]), "png")))
        return np.nonzero(pixels[..., 0] - pixels[..., 1] > 0.5)

    down, across = red_pixels([0, 1], [0, 1])
    assert np.corrcoef(down, across)[0, 1] < -0.99
    assert np.ptp(red_pixels([0.5, 0.5], [-9, 9])[0]) == pytest.approx(1.06 * np.ptp(down), abs=5)


def test_captions_reach_the_report_and_the_stored_model(drawn, tmp_path):
    given = {"report__title": "Who comes back?", "report__classes": {"YES": "readmitted"}}
    result = train(patients(), report__labels={"age": "Age at entry"}, report__units={"age": "years"}, **given)
    text = Page(make_report(result, vector=True)["report.html"]).text
    assert "Who comes back?" in text and "yes means readmitted" in text and "Age at entry (years)" in text
    assert drawn["confusion_matrix"].panels[0].rows == ["no", "readmitted"]
    assert drawn["importance"].panels[0].estimates[0].label == "Age at entry"
    assert drawn["dependence"].panels[0].x.label == "Age at entry (years)"
    assert Model.load(save(result.model, tmp_path)).captions == result.model.captions
    with pytest.raises(deltasweep.UserError, match=r"report\.labels names 'agee'.*Did you mean age"):
        train(patients(), report__labels={"agee": "Age"})


def test_only_the_bundled_table_gets_its_captions(tmp_path):
    quick = {"train.epochs": 1, "split.folds": 0}
    assert support.train(None, quick).model.captions.meaning("1") == "heart disease"
    namesake = shutil.copy(HEART, tmp_path)  # such as Kaggle's, in which 1 means healthy
    captions = support.train(namesake, quick).model.captions
    assert captions == Captions(table="heart.csv", alarms=captions.alarms)


def test_columns_that_were_left_out_bury_no_warning():
    constants = {f"c{n}": 1 for n in range(8)}
    table = patients().assign(**constants, discharged=lambda rows: rows.target)
    first, *_, last = overview.of_winner(train(table, data__keep=["discharged"]).winners[0]).cautions
    assert first.startswith("Possible leak: 'discharged'") and "does not use 'c0'" in last and "3 more" in last


def test_a_calibration_curve_breaks_off_where_there_are_no_rows():
    x = np.linspace(0, 1, 51)
    curve = pd.DataFrame({"predicted": x, "observed": x, "low": x - 0.1, "high": x + 0.1})
    probabilities = np.r_[np.linspace(0, 0.1, 30), 0.5, np.linspace(0.9, 1, 30)]
    line, *bands, _ = classification.calibration_marks(curve, probabilities, "red", "", "band")
    assert np.isfinite(line.y[(x <= 0.1) | (x >= 0.9)]).all() and np.isnan(line.y[(x > 0.2) & (x < 0.8)]).all()
    assert len(bands) == 2 and bands[0].x.max() < 0.2 and bands[1].x.min() > 0.8


@pytest.mark.parametrize(
    ("values", "written"),
    [
        ([5756.2, 554.44, 11990.3], "5,756 554 11,990"),
        ([0.769, -0.000367, np.nan], "0.769 0.000 "),
        ([52.781, 6.6132, 51.82], "52.78 6.61 51.82"),
        ([0.00123, 0.004], "0.0012 0.0040"),
        ([1.234e-7, 2e-6], "1.23e-07 2.00e-06"),
    ],
)
def test_the_numbers_of_one_quantity_are_written_alike(values, written):
    assert " ".join(figures(values)) == written
