"""Formulas: what they give, against DataFrame.eval, and what they refuse."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deltasweep.data.loading import load
from deltasweep.data.reading.table import table_of
from deltasweep.errors import UserError
from deltasweep.portable.cells import Notation
from deltasweep.portable.columns.base import Column
from deltasweep.portable.formulas import Formulas
from deltasweep.settings import DataSettings

NAN = np.nan
ROWS = pd.DataFrame({"a": [1.5, -2, 3, 0.25, 7], "b": [2.0, 5, 3, -4, 0.5], "c d": [1.0, -2, 3, 10, 1000]})
ROWS = ROWS.assign(region=["north", "south", "east", "north", "south"])
ROWS = ROWS.assign(day=pd.to_datetime(["2023-12-31", "2024-01-01", "2024-01-02", "2020-02-29", "2025-06-01"]))
SOURCES = (
    *(Column(name, "number") for name in ("a", "b", "c d")),
    Column("region", "category", spellings={name: name for name in ("east", "north", "south")}),
    Column("day", "date"),
)


def computed(formula, rows=ROWS):
    (values,) = Formulas((("x", formula),), None, SOURCES).values(["x"], dict(rows.items()), Notation())
    return values


def joined(parts, *signs):
    return st.tuples(parts, st.sampled_from(signs), parts).map(" ".join)


COLUMNS = st.sampled_from(["a", "b", "`c d`"])
NUMBERS = st.recursive(
    COLUMNS,
    lambda inner: st.one_of(
        joined(inner, "+", "-", "*"),
        st.tuples(inner, st.sampled_from(["/ b", "// a", "% b", "* -1.5", "/ a ** 2", "+ 2e1"])).map(" ".join),
        st.tuples(st.sampled_from(["(", "-(", "abs(", "floor(", "ceil("]), inner, st.just(")")).map("".join),
    ),
    max_leaves=5,
)
CONDITIONS = st.recursive(
    joined(NUMBERS, "<", "<=", "==", "!=", ">", ">=", "< b <=")
    | st.sampled_from(["region == 'north'", "region not in ['east', 'south']", "a in [3, -2]", "day >= '2024-01-01'"]),
    lambda inner: joined(inner, "and", "or", "&", "|") | inner.map("~({})".format) | inner.map("(not {})".format),
    max_leaves=4,
)


@settings(max_examples=40)
@given(NUMBERS | CONDITIONS)
def test_a_formula_gives_what_pandas_gives(formula):
    np.testing.assert_allclose(computed(formula), ROWS.eval(formula, engine="python").astype(float), atol=1e-12)


@pytest.mark.parametrize("function", ["sqrt", "exp", "log", "log10", "log1p"])
def test_so_does_a_function(function):
    formula = f"{function}(abs(a))"
    np.testing.assert_allclose(computed(formula), ROWS.eval(formula, engine="python"))


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("a / b", [NAN, NAN, -0.5, NAN]),
        ("a // b + a % b", [NAN, NAN, 0, NAN]),
        ("a ** 0 + 1 ** b", [NAN, 2, 2, NAN]),
        ("log(a)", [NAN, 0, NAN, 0]),
        ("1 / exp(1000 * a)", [NAN, NAN, NAN, NAN]),
        ("a + 9**9**9", [NAN, NAN, NAN, NAN]),
        ("a != 1", [NAN, 0, 1, 0]),
        ("region != 'north'", [0, NAN, 1, 1]),
        ("a > 0 and b > 1", [0, 0, 0, NAN]),
        ("a > 0 or b > 1", [NAN, 1, 1, 1]),
        ("isna(a) + isna(region)", [1, 1, 0, 0]),
        ("fillna(a / b, b, 9)", [1, 0, -0.5, 9]),
        ("max(a, b, 0)", [NAN, 1, 2, NAN]),
        ("b if a < 0 else 5", [NAN, 5, 2, 5]),
        ("day + 1 - '2024-01-01'", [1, 2.5, NAN, 61]),
    ],
)
def test_what_has_no_finite_result_is_missing(formula, expected):
    rows = pd.DataFrame({"a": [NAN, 1, -1, 1], "b": [1, 0, 2, NAN], "region": [" North", "?", "south", "unseen"]})
    rows["day"] = ["2024-01-01", "2024-01-02 12:00", None, "1 March 2024"]
    np.testing.assert_array_equal(computed(formula, rows), expected)


def refusal(formula):
    data = DataSettings(target="b", derive={"x": formula, "later": "a"})
    with pytest.raises(UserError) as error:
        load(table_of(ROWS, data), data)
    return str(error.value)


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("a / →regoin", "Did you mean region?"),
        ("`c d` + →größe", "no column 'größe'"),
        ("a + →later", "not derived yet"),
        ("a →^ 2", "write **"),
        ("region →= 'north'", "write =="),
        ("region == →'north", "never closed"),
        ("a + →* a", "cannot be read"),
        ("→(a + a", "cannot be read"),
        ("a →# half", "cannot stand here"),
        ("a→.__class__", "cannot stand here"),
        ("a + →eval('1')", "no function 'eval'"),
        ("a + →a[0]", "not allowed"),
        ("a + →1e999", "not allowed"),
        ("→max(a)", "two or more"),
        ("a * →region", "read as categories"),
        ("a + →'1'", "A text"),
        ("day > →'01/02/2024'", "such as '2024-01-31'"),
        ("→day + 1", "gives a date"),
        ("a > 1 and →a", "condition"),
        ("a in →a", "a list"),
        ("→1 + 1", "names no column"),
    ],
)
def test_an_error_points_at_the_place(formula, words):
    message, shown, pointer = refusal(formula.replace("→", "")).split("\n")
    assert message.startswith("In data.derive.x: ") and words in message
    assert shown[: pointer.index("^")] == "  " + formula.partition("→")[0]


@pytest.mark.parametrize(
    "formula",
    ["a" + " " * 2000, "a" + "+1" * 101, "-" * 1999 + "a", "(" * 900 + "a" + ")" * 900, "(0<" * 40 + "a" + "<1)" * 40],
    ids=["long", "sum", "signs", "brackets", "doubling"],
)
def test_a_formula_past_the_limits_is_refused(formula):
    assert re.search("the limit is 2,000|over 100 operations", refusal(formula))
    assert computed("a" + "+1" * 100)[0] == 101.5
