"""What a model learns from dates, and that it says the same everywhere."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import support
from exported import assert_page_predicts, assert_same, onnx_predictions, opened
from random_models import save

import deltasweep
from deltasweep.data.columns.curves import fit_curves
from deltasweep.export.calculator import to_calculator
from deltasweep.export.onnx_model import to_onnx
from deltasweep.portable.columns.date import ELAPSED
from deltasweep.portable.model import Model
from deltasweep.portable.pyfunc import ServedModel

pytestmark = pytest.mark.filterwarnings("ignore::deltasweep.Notice")
START, NOISE = pd.Timestamp("2021-01-01", tz="Etc/GMT-2"), 0.5
WEEKLY = np.random.default_rng(1).normal(size=3000)


def stays(rows, seed, weekly=2.0):
    """The cost follows the stay, the weekend, office hours, a pay day, December, and a level for each fortnight."""
    random = np.random.default_rng(seed)
    days, stay = random.uniform(0, 3 * 365, rows), random.uniform(0, 9, rows)
    admitted = (START + pd.to_timedelta(days, "D")).round("min")
    cost = stay + 2 * (admitted.day_of_week >= 5) + 2 * ((admitted.hour >= 9) & (admitted.hour < 17))
    cost += 4 * (admitted.day == 25) + 3 * (admitted.month == 12) + weekly * WEEKLY[(days // 14).astype(int)]
    discharged = (admitted + pd.to_timedelta(stay, "D")).round("min")
    return pd.DataFrame(
        {"admitted": admitted, "discharged": discharged, "target": cost + random.normal(0, NOISE, rows)}
    )


QUICK = {"train.optimizer": "adam", "train.lr": 0.03, "train.epochs": 120, "model.hidden": [8], "split.folds": 0}
trained = partial(support.train, data__dates="auto", split__time="none", **QUICK)


@pytest.fixture(scope="module")
def result():
    table = stays(2500, 0)
    table.loc[::100, "discharged"] = None
    return trained(table, **{"encode.flag_gaps": True, "encode.bins": 3, "encode.clip": 3})


def unusual_rows():
    rows = stays(12, 2).drop(columns="target")
    rows.loc[0, "admitted"] = rows.loc[1, "discharged"] = None
    for row, day in enumerate(["1900-03-01", "1969-12-31 23:59", "2000-02-29", "2100-02-28", "2024-12-31 23:59"], 2):
        rows.loc[row] = pd.Timestamp(day, tz=START.tz)
    return rows


def as_text(rows):
    return rows.apply(lambda dates: dates.dt.tz_convert("Etc/GMT+5").dt.strftime("%Y-%m-%dT%H:%M%z"))


def test_spans_cycles_and_a_wandering_level_are_all_learnt(result):
    fresh = stays(500, 3)
    error = result.model.predict(fresh).prediction - fresh.target
    assert fresh.target.std() > 3.5 and error.std() < 1.3


def test_the_verdict_names_elapsed_time_only_where_it_matters(result):
    assert "add split.time=admitted" in result.verdict
    assert "split.time" not in trained(stays(500, 0, weekly=0)).verdict
    assert "add split.time" not in trained(stays(500, 0), **{"split.time": "admitted"}).verdict
    noise = stays(150, 0).assign(target=np.random.default_rng(1).normal(size=150))
    assert "add split.time" not in trained(noise, **{"split.test_size": 0, "encode.bins": 16}).verdict


def test_the_times_that_matter_most_are_shown_and_reasons_name_the_columns(result):
    times = result.tables["times"]
    span = times[times.aspect == "days from admitted to discharged"]
    assert times.aspect.iloc[0] == span.aspect.iloc[0]
    assert np.polyfit(span.value.astype(float), span.prediction, 1)[0] == pytest.approx(1, abs=0.15)
    assert set(result.tables["importance"].column) == {"admitted", "discharged"}
    explained = result.model.explain(stays(3, 4), top=2)
    assert explained.average_prediction[0] == pytest.approx(stays(2000, 5).target.mean(), abs=1)


def test_a_later_date_gets_a_sane_prediction_and_a_mark_when_it_is_far_out(result):
    rows = stays(15, 6, weekly=0)
    cost = rows.pop("target")
    rows += pd.Timedelta(weeks=1461)  # 28 years, after which the calendar repeats
    with pytest.warns(deltasweep.Notice, match="is far from its training dates, which run from 2021-01-0"):
        predicted = result.model.predict(rows).prediction
    assert abs(predicted.mean() - cost.mean()) < 3 and np.corrcoef(predicted, cost)[0, 1] > 0.8
    swapped = stays(3, 6).rename(columns={"admitted": "discharged", "discharged": "admitted"})
    with pytest.warns(deltasweep.Notice, match="'days from admitted to discharged' is far"):
        result.model.predict(swapped)


def test_a_column_that_auto_took_may_be_absent(result):
    rows = stays(4, 7)
    with pytest.warns(deltasweep.Notice, match="no column 'discharged'"):
        assert_same(result.model.predict(rows[["admitted"]]), result.model.predict(rows.assign(discharged=None)))


def test_the_stored_the_served_and_the_onnx_model_agree(result, tmp_path):
    rows = unusual_rows()
    expected = result.model.predict(rows)
    assert {curve.scale for curve in result.model.encoder.codings[0].curves} >= {"day of the month", ELAPSED}
    assert_same(Model.load(save(result.model, tmp_path)).predict(rows), expected)
    assert_same(ServedModel.load(tmp_path).predict(as_text(rows).to_dict("records")), expected)
    seconds = rows.apply(lambda dates: (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds())
    assert_same(onnx_predictions(to_onnx(result.model), seconds), expected)


@pytest.mark.slow
def test_the_calculator_agrees_and_the_report_is_drawn(result, browser, tmp_path):
    rows = unusual_rows()
    (tmp_path / "page.html").write_bytes(to_calculator(result.model, {}))
    with opened(browser, tmp_path / "page.html") as page:
        for typed in (as_text(rows), rows.apply(lambda dates: dates.dt.strftime("%Y-%m-%d %H:%M"))):
            assert_page_predicts(page, typed, result.model.predict(rows))
        for typed, message in {"2023-02-30": "Type a date", "01/02/2023": "Type a date", "2060-01-01": "far"}.items():
            page.get_by_label("admitted").fill(typed)
            assert message in page.inner_text("#message-0")
    assert "days from admitted to discharged" in result.save_report(tmp_path / "report.html").read_text()


def test_a_curve_is_kept_only_for_a_signal_and_never_sees_its_own_rows():
    random = np.random.default_rng(0)
    clock, folds, weights = random.uniform(0, 3e7, 400), np.arange(400) % 10, np.ones(400)

    def curves(target):
        return fit_curves(clock, [ELAPSED], clock[:, None] / 3e7, target, weights, folds)

    assert sum(len(curves(random.normal(size=400))) for _ in range(20)) <= 1
    signal = np.sin(clock / 5e5)
    target = signal + random.normal(0, 0.3, 400)
    (fitted,), (changed,) = curves(target), curves(target + 0.5 * (folds == 0) * random.normal(size=400))
    assert np.corrcoef(fitted.curve.at(clock), signal)[0, 1] > 0.95
    ratios = changed.out_of_fold / fitted.out_of_fold
    assert np.ptp(ratios[folds == 0]) < 1e-9 < np.ptp(ratios[folds == 1])


@pytest.mark.parametrize("leak", ["its gaps", "a span"])
def test_a_date_that_gives_the_target_away_is_named(leak):
    table = stays(200, 0)
    table["target"] = table.discharged - table.admitted > pd.Timedelta(days=4)
    if leak == "its gaps":
        table["discharged"] = table.admitted.sample(frac=1, random_state=0).set_axis(table.index).where(table.target)
    with pytest.raises(deltasweep.UserError, match=r"(?s)gives the target away.*'data.drop': \['discharged'\]"):
        trained(table, **{"train.epochs": 1})


def test_training_rows_never_pass_for_new_ones_in_a_table_that_lacks_a_date(tmp_path):
    table = stays(100, 4).assign(age=np.arange(100) % 47 + 0.5)
    first, lacking = trained(table, **{"train.epochs": 2}), table.drop(columns="discharged")

    found = deltasweep.evaluate(first.model, lacking)
    assert "Without 'discharged', the model's training rows cannot be recognised" in found.verdict
    assert "new rows" not in found.verdict and not [name for name in found.metrics if name.startswith("test_")]
    compared = deltasweep.compare(first, first, lacking)
    assert compared.rows == 0
    assert "the table lacks 'discharged'" in compared.verdict

    start = str(save(first.model, tmp_path))
    with pytest.raises(deltasweep.UserError, match="It reads 'discharged', which the table lacks"):
        support.train(lacking, {"model.start": start})


@pytest.mark.parametrize(
    ("last", "first_level"), [("2021-01-09", "2021-01-01"), ("2021-09-01", "2021-01"), ("2024", "2021")]
)
def test_subgroups_by_a_date_are_days_months_or_years(result, last, first_level):
    rows = stays(120, 6).assign(admitted=pd.date_range("2021-01-01", last, 120, tz=START.tz))
    found = deltasweep.evaluate(result.model, rows, settings={"evaluate.by": ["admitted"]})
    levels = found.tables["subgroups"]["level"].unique()
    assert levels[0] == first_level
    assert 4 <= len(levels) <= 12
