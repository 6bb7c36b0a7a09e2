"""Numbers as ledgers and other keyboards write them, and columns that only look like one scale of numbers."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from random_models import dataset_from, model_of, save
from support import notices_of, patients

from deltasweep.errors import UserError
from deltasweep.portable.cells import Notation
from deltasweep.portable.columns import read_column
from deltasweep.portable.pyfunc import ServedModel

TABLE = patients()
AMOUNTS = [f"{value:.2f}" for value in TABLE.weight]
LEDGERS = [
    "({})",
    "(${})",
    "$({})",
    "$ ({})",
    "({} €)",
    "({}) €",
    "{}-",
    "{}- EUR",
    "-R$ {}",
    "USD -{}",
    "\N{EN DASH}{}",
]


def with_x(cells):
    return TABLE.assign(x=np.resize(cells, len(TABLE)))


def full_width(text):
    return "".join(chr(ord(letter) + 0xFEE0) if "!" <= letter <= "~" else letter for letter in text)


@given(st.integers(1, 10**12), st.sampled_from(LEDGERS), st.sampled_from([",.", ".,"]))
def test_a_negative_amount_reads_back_from_any_ledger(cents, style, marks):
    cell = style.format(f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks)))
    assert Notation(marks[1]).number(cell) == Notation(marks[1]).number(full_width(cell)) == -cents / 100


def test_a_dash_that_is_no_minus_sign():
    assert [Notation().number(cell) for cell in ("$ -", "- €", "CHF 5.-", "5,-")] == [0, 0, 5, 5]
    assert {Notation().number(cell) for cell in ("(5", "5)", "(-5)", "-5-", "5-7", "-", "10²", "rs123", "1$2")} == {
        None
    }


def test_a_ledger_is_read_without_a_notice_and_bare_brackets_with_one():
    dataset = dataset_from(with_x(["($1,072.35)", "$5.10", "$ -", "USD 7.25"]))
    assert (dataset.features.x[:4].tolist(), notices_of(dataset)) == ([-1072.35, 5.1, 0, 7.25], [])
    assert "'(1)' in 'x' as a negative number" in notices_of(dataset_from(with_x(["(1)", "(2)", "(3)"])))[0]
    assert dataset_from(with_x(["(1)", "-1", "CAD 1", "CHF 1", *"abcdef"])).features.x.nunique() == 10


@pytest.mark.parametrize(
    ("one", "other", "message"),
    [
        ("${}", "¥{}", r"'x' mixes \$ and ¥"),
        ("{} EUR", "({} CHF)", "'x' mixes CHF and €"),
        ("{}%", "£{}", "'x' mixes % and £"),
        ("{} kg", "{} lb", r"'x' holds numbers with a unit.*differ \(kg, lb\)"),
        ("{}", "{} lb", "'x' holds numbers, .* in the unit of the other cells"),
    ],
)
def test_two_units_are_never_one_scale(one, other, message):
    table = with_x([(one if n % 9 else other).format(amount) for n, amount in enumerate(AMOUNTS)])
    for settings in ({}, {"target": "x", "task": "regression"}):
        with pytest.raises(UserError, match=message if not settings else "'x'"):
            dataset_from(table, **settings)


def test_a_model_refuses_another_currency_than_its_own(tmp_path):
    served = ServedModel.load(save(model_of(dataset_from(with_x([f"${amount}" for amount in AMOUNTS]))), tmp_path))
    row = TABLE[:1]
    same = pd.concat([served.predict(row.assign(x=cell)) for cell in (-70, "($70)", "-70 USD", full_width("-70"))])
    assert same.probability_yes.nunique() == 1
    with pytest.raises(UserError, match=r"'x' was in \$ in training, but has '€70'"):
        served.predict(row.assign(x="€70"))


@pytest.mark.parametrize("odd", ["98102-2920", "K1A 0B1"])
def test_postal_codes_are_categories(odd):
    dataset = dataset_from(with_x(["98115", "02139", "98101", "10001"] * 14 + [odd]))
    assert dataset.features.x.cat.categories.size == 5 and "'x' as categories" in notices_of(dataset)[0]


@pytest.mark.parametrize(
    ("name", "cells", "notice"),
    [
        ("x", ["9811", "0213", "1000"], "'0213' has a zero in front"),
        ("Zip code", [98115, 10001, 60601], "as codes"),
        ("x", ["2022.1", "2022.9", "2022.10"], "'2022.1' and '2022.10'"),
        ("x", [44927 + 3 * n for n in range(50)], "44927 is 2023-01-01"),
    ],
)
def test_numbers_that_may_be_codes_or_dates_get_a_notice(name, cells, notice):
    assert notice in notices_of(dataset_from(with_x(cells).rename(columns={"x": name})))[0]


@pytest.mark.parametrize(
    ("cell", "begins"),
    [
        ("1012 AB", "Write it as a plain number"),
        ("<50", "Write it as a plain number"),
        ("72.35 CR", "Ledgers differ"),
        ("V45.1", "If the column holds codes"),
        ("trace", "Write it as a number"),
        ("unknown", "If it marks a missing value"),
        ("#####", "If it marks a missing value"),
    ],
)
def test_advice_never_begins_by_erasing_a_value(cell, begins):
    with pytest.raises(UserError) as error:
        dataset_from(with_x([*AMOUNTS[1:], cell]))
    advice = str(error.value).partition(f"{cell!r}. ")[2]
    assert advice.startswith(begins) and ("data.missing" in advice) == (cell in ("trace", "unknown", "#####"))


@pytest.mark.parametrize(
    "levels", ["a-300 b-200 c-1", "1st 2nd 4th 5th", "18-25 26-35 65+", "Q1 Q2", "4WD FWD 2WD RWD"]
)
def test_an_ordinary_category_draws_no_notice(levels):
    assert notices_of(dataset_from(with_x(levels.split()))) == []


def test_levels_that_differ_only_in_punctuation_get_a_notice():
    (notice,) = notices_of(dataset_from(with_x(["male", "women's", "male.", "women\u2019s"])))
    assert "'male' / 'male.'" in notice and "women\u2019s" in notice


def test_a_row_of_totals_is_left_out_and_one_of_units_is_named():
    prices = TABLE.assign(target=TABLE.index * 977 % 10007)
    totals = pd.concat([prices, prices.sum().to_frame().T.assign(ward="Total")])
    assert dataset_from(totals).digest == dataset_from(prices).digest
    assert notices_of(dataset_from(totals)) == ["Left out row 121, which holds the totals."]
    assert len(dataset_from(pd.concat([prices, prices[:1].assign(ward="Total")])).labels) == 121
    with pytest.raises(UserError, match=r"row of units .*skip_rows=\[1\]"):
        dataset_from(pd.concat([pd.DataFrame([["years", "kg", "", "-"]], columns=prices.columns), prices]))


@pytest.mark.parametrize("settings", [{}, {"categorical": ["ward", "target"]}])
def test_full_width_cells_and_names_are_the_plain_ones(settings):
    wide = TABLE.astype(str)
    wide[::3] = wide[::3].map(full_width)
    dataset = dataset_from(wide.rename(columns={"target": full_width("target")}), **settings)
    assert dataset.digest == dataset_from(TABLE, **settings).digest


@pytest.mark.parametrize("as_written", [False, True])
def test_a_stored_model_keeps_its_full_width_levels(as_written):
    levels = [full_width("a1"), full_width("12")]
    column = dataset_from(TABLE).schema.columns[-1]
    stored = replace(column, spellings={level: level for level in levels}, as_written=as_written)
    assert list(read_column(stored, pd.Series([*levels, "a1", "12"]), Notation())) == levels * 2
