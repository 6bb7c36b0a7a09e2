"""Cells as stopwatches, databases, other languages and spreadsheets write them. Each reads as the clean one does."""

import numpy as np
import pandas as pd
import pytest
from exported import assert_page_predicts, onnx_predictions, opened
from random_models import model_of, part_of, save
from support import dataset_of, notices_of, patients

from deltasweep.data.loading import load
from deltasweep.data.new_rows import predict_table, read_new_table, settings_for
from deltasweep.data.reading.table import table_of
from deltasweep.data.splits.forward import time_ranks
from deltasweep.data.two_files import with_test_file
from deltasweep.errors import UserError
from deltasweep.export.calculator import to_calculator
from deltasweep.export.onnx_model import to_onnx
from deltasweep.portable.cells import Notation
from deltasweep.portable.pyfunc import ServedModel
from deltasweep.settings import DataSettings

ROWS = np.arange(48)
BASE = pd.DataFrame({"size": ROWS % 11 / 4, "target": ROWS / 7})
DAYS = pd.Timestamp("2021-01-01") + pd.to_timedelta(ROWS * 15, "D")
ISO = DAYS.strftime("%Y-%m-%d").tolist()
SERIALS = 44_197 + ROWS * 15  # Excel shows 44197 as 1 January 2021


def seconds(days):
    return np.array(days, "datetime64[s]").astype(float)


def dataset_from(frame, **data):
    settings = DataSettings(**data)
    return load(table_of(frame, settings), settings)


def with_column(name, cells, **data):
    return dataset_from(BASE.assign(**{name: cells}), **data)


def read(dataset, name, cells):
    return dataset.schema.features(pd.DataFrame({name: cells, "size": 1}))[name].to_numpy()


def stopwatch(whole_seconds):
    return [
        f"{s // 3600}:{s // 60 % 60:02}:{s % 60:02}" if s >= 3600 else f"{s // 60}:{s % 60:02}" for s in whole_seconds
    ]


@pytest.mark.parametrize("name", ["finish", "target"])
@pytest.mark.parametrize("times", [1300 + 17 * ROWS, 3000 + 31 * ROWS, 1000 + 9 * ROWS + 3000 * (ROWS > 45)])
def test_a_stopwatch_gives_minutes(name, times):
    dataset = with_column(name, stopwatch(times))
    np.testing.assert_allclose(dataset.labels if name == "target" else dataset.features[name], times / 60)
    assert "minutes" in " ".join(notices_of(dataset))


@pytest.mark.parametrize(
    ("name", "cells", "unit", "first"),
    [
        ("pace", stopwatch(270 + ROWS), "minutes", 4.5),
        ("swim", [f"1:{n + 12}.60" for n in ROWS], "minutes", 1.21),
        ("duration", [f"0:{n + 12}:30" for n in ROWS], "minutes", 12.5),
        ("hours_slept", stopwatch(390 + ROWS), "hours", 6.5),
        ("week", stopwatch(2250 + 15 * ROWS), "hours", 37.5),
        ("stay", ["36:30"] + [f"{n + 20}:10:07" for n in ROWS[1:]], "hours", 36.5),
        ("stay", [f"{n + 36}:00:00" for n in ROWS], "days", 1.5),
    ],
)
def test_the_name_and_the_cells_tell_the_unit(name, cells, unit, first):
    dataset = with_column(name, cells)
    assert (dataset.schema.columns[-1].unit, dataset.features[name].iloc[0]) == (unit, pytest.approx(first))


@pytest.mark.parametrize(("name", "is_said"), [("arrival", False), ("start_hours", False), ("t", True)])
def test_times_of_day_stay_so(name, is_said):
    dataset = with_column(name, ["8:30:15", *stopwatch(510 + 7 * ROWS[1:])])
    assert dataset.schema.columns[-1].time_of_day and dataset.features[name].iloc[1] == 517 * 60
    assert any("times of day" in notice for notice in notices_of(dataset)) == is_said


def test_a_time_to_an_event_may_be_on_a_stopwatch():
    dataset = dataset_from(BASE.assign(target=stopwatch(3000 + 31 * ROWS), died=ROWS % 2), event="died")
    assert dataset.target.units == {"target": "minutes"}
    np.testing.assert_allclose(dataset.labels[:, 0], (3000 + 31 * ROWS) / 60)


@pytest.mark.parametrize(
    "mark", ["9999-12-31", "31/12/9999 23:59:59", "1900-01-01", "30.12.1899", "0001-01-01", "0000-00-00", "2099-12-31"]
)
def test_a_placeholder_is_no_date(mark):
    dataset = with_column("closed", [mark, *ISO[1:]])
    np.testing.assert_array_equal(dataset.features.closed, [np.nan, *seconds(DAYS[1:])])
    assert np.isnan(read(with_column("closed", ISO), "closed", [mark])).all()


def test_a_real_date_is_no_placeholder():
    old = ["1900-01-01", *(f"{1903 + n}-05-17" for n in ROWS[1:])]
    assert with_column("born", old).features.born.notna().all()
    assert read(with_column("born", ISO), "born", ["1970-01-01"]) == 0
    marked = ["1970-01-01", *ISO[1:]]
    (finding,) = [each for each in with_column("born", marked).findings if each.code == "missing_code"]
    assert with_column("born", marked, not_missing=finding.undo["data.not_missing"]).features.born.iloc[0] == 0


def test_a_placeholder_has_no_place_in_time():
    ranks = time_ranks(pd.Series(["1900-01-01", "9999-12-31", *ISO]), "day", Notation())
    assert ranks.tolist() == [-1, -1, *ROWS]


LANGUAGES = {
    "{d} de {m} de {y}": "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "{d}-{m}-{y}": "ENE FEB MAR ABR MAY JUN JUL AGO SEP OCT NOV DIC",
    "{d}. {m} {y}": "Jan Feb Mrz Apr Mai Jun Jul Aug Sep Okt Nov Dez",
    "lundi {d} {m} {y}": "janv. fevr. mars avr. mai juin juil. août sept. oct. nov. déc.",
    "{d} {m} {y} г.": "января февраля марта апреля мая июня июля августа сентября октября ноября декабря",  # noqa: RUF001
    "{d} {m} {y}": "sty lut mar kwi maj cze lip sie wrz paź lis gru",  # in Croatia, lip is June and lis October
}


def spelt(style):
    return [style.format(d=day.day, m=LANGUAGES[style].split()[day.month - 1], y=day.year) for day in DAYS]


@pytest.mark.parametrize("style", LANGUAGES)
def test_months_have_names_in_other_languages(style):
    np.testing.assert_array_equal(with_column("x", spelt(style)).features.x, seconds(DAYS))


def test_a_month_that_two_languages_disagree_on_is_not_guessed():
    with pytest.raises(UserError, match="listopada"):
        with_column("x", [f"{n % 28 + 1} listopada 2021" for n in ROWS], dates=["x"])


@pytest.mark.parametrize(("name", "data"), [("closed", {}), ("OrderDate", {}), ("x", {"dates": ["x"]})])
def test_serial_numbers_are_dates(name, data):
    cells = [2_958_465, ISO[1], *SERIALS[2:] + 0.5]
    expected = [np.nan, seconds(DAYS)[1], *seconds(DAYS[2:]) + 43_200]
    np.testing.assert_array_equal(with_column(name, list(map(str, cells)), **data).features[name], expected)
    saved, clean = with_column(name, SERIALS, **data), with_column(name, ISO, **data)
    np.testing.assert_array_equal(saved.features[name], seconds(DAYS))
    assert data or saved.groups.tolist() == clean.groups.tolist()


@pytest.mark.parametrize(
    ("name", "cells", "data"),
    [(name, SERIALS, {}) for name in ("salary", "earned", "paid_to_date", "x")]
    + [("date", SERIALS - 21_916, {}), ("date", SERIALS, {"keep": ["date"]})],
)
def test_other_numbers_are_no_dates(name, cells, data):
    assert with_column(name, cells, **data).features[name].tolist() == cells.tolist()


def test_only_the_new_rows_may_have_serials():
    dataset = with_column("x", ISO)
    np.testing.assert_array_equal(read(dataset, "x", SERIALS), seconds(DAYS))
    for number in (2021, 22_281, 1_609_459_200):  # a year, and that day in SAS and in Unix
        with pytest.raises(UserError, match="bare number"):
            read(dataset, "x", [number])


@pytest.mark.parametrize("error", ["#DIV/0!", "#VALUE!", "#NAME?", "#WERT!"])
def test_an_error_cell_is_a_missing_value(error):
    dataset = with_column("ratio", [error, *map(str, ROWS[1:] / 8)])
    np.testing.assert_array_equal(dataset.features.ratio, [np.nan, *ROWS[1:] / 8])
    assert any(error in notice for notice in notices_of(dataset))


@pytest.mark.parametrize("marks", [",.", ".,", ",,"])
def test_each_file_settles_its_decimal_mark(write, marks):
    table = patients()
    paths = [write(table.to_csv(index=False, sep=";", decimal=mark), f"{n}.csv") for n, mark in enumerate(marks)]
    dataset = dataset_of(paths[0])
    both = with_test_file(dataset, str(paths[1]), DataSettings(), None)
    assert both.features.weight.tolist() == table.weight.tolist() * 2
    model = model_of(dataset, [part_of(dataset)])
    settings = settings_for(model, {})
    predicted, _ = predict_table(model, read_new_table(paths[1], model, settings), settings)
    assert predicted.probability_yes.tolist() == model.predict(table).probability_yes.tolist()


def test_a_file_with_both_marks_is_refused(write):
    table = patients().assign(dose=lambda rows: (rows.weight / 10).round(1).astype(str).str.replace(".", ","))
    with pytest.raises(UserError, match=r"data\.decimal"):
        dataset_of(write(table.to_csv(index=False, sep=";")))


@pytest.mark.studies
def test_a_stored_model_and_its_exports_read_alike(tmp_path, browser):
    times = 3000 + 31 * ROWS
    spanish = spelt("{d} de {m} de {y}")
    dataset = dataset_from(BASE.assign(day=spanish, lap=stopwatch(times), target=stopwatch(times[::-1])))
    model = model_of(dataset, [part_of(dataset)])
    plain = pd.DataFrame({"size": 1.0, "day": [ISO[5], None], "lap": [50.5, 62.25]})
    typed = plain.assign(day=[ISO[5], "9999-12-31"], lap=["50:30", "1:02:15"])
    expected = model.predict(plain)

    served = ServedModel.load(save(model, tmp_path)).predict(typed.assign(day=[spanish[5], "2958465"]))
    np.testing.assert_allclose(served.prediction, expected.prediction)
    exported = onnx_predictions(to_onnx(model), plain.assign(day=seconds(typed.day)))
    np.testing.assert_allclose(exported.prediction, expected.prediction, rtol=1e-6)
    (tmp_path / "page.html").write_bytes(to_calculator(model, {}))
    with opened(browser, tmp_path / "page.html") as page:
        assert_page_predicts(page, typed, expected)

    settings = settings_for(model, {})
    _, findings = predict_table(model, read_new_table(typed, model, settings), settings)
    assert [each.values["unit"] for each in findings if each.code == "predicted_unit"] == ["minutes"]
