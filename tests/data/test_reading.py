"""Files as people save them give the clean file's result, or a message that names the cause and the cure."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import dataset_of, notices_of, patients

from deltasweep.errors import UserError
from deltasweep.portable.cells import Notation
from deltasweep.settings import limits

TABLE = patients()
CLEAN = TABLE.to_csv(index=False)
LINES = CLEAN.splitlines(keepends=True)


def csv(table=TABLE, **options):
    return table.to_csv(index=False, **options)


def with_cell(column, value, row=3):
    table = TABLE.astype(object)
    table.loc[row, column] = value
    return csv(table)


def assert_clean(dataset):
    features = dataset.features.rename(columns=str.lower)
    assert list(features) == ["age", "weight", "ward"]
    np.testing.assert_array_equal(features[["age", "weight"]], TABLE[["age", "weight"]])
    assert features.ward.tolist() == TABLE.ward.tolist()
    assert dataset.labels.tolist() == (TABLE.target == "yes").tolist()


def test_the_bundled_table():
    heart = dataset_of()
    assert heart.features.shape == (303, 13)
    assert (heart.labels.sum(), heart.features.isna().sum().sum(), notices_of(heart)) == (139, 6, [])


SAME = {
    "clean": CLEAN,
    "semicolons": csv(sep=";"),
    "decimal commas": csv(sep=";", decimal=","),
    "tabs": csv(sep="\t"),
    "pipes": csv(sep="|"),
    "aligned with spaces": TABLE.to_string(index=False),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + "".join(LINES[:5]) + "\n,,,\n  \n" + "".join(LINES[5:]) + "\n\n",
    "empty trailing columns": CLEAN.replace("\n", ",,\n"),
    "trailing comma on rows only": LINES[0] + "".join(LINES[1:]).replace("\n", ",\n"),
    "padded": CLEAN.replace(",", " ,  "),
    "all quoted": csv(quoting=1),
    "letter case": "".join(line.upper() if n % 2 == 0 else line for n, line in enumerate(LINES)),
    "units, with no label": LINES[0] + "years,kg,,\n" + "".join(LINES[1:]),
    "pandas index": TABLE.to_csv(),
    "currency": csv(TABLE.assign(weight="$" + TABLE.weight.astype(str))),
    "currency behind": csv(TABLE.assign(weight=TABLE.weight.astype(str) + " €", age="₹" + TABLE.age.astype(str))),
    "percent": csv(TABLE.assign(age=(TABLE.age * 100).astype(str) + "%")),
    "a note of several lines": csv(TABLE.assign(notes=[f"Seen, {n} times\nwell" for n in TABLE.index])),
}


@pytest.mark.parametrize("name", SAME)
def test_a_variant_reads_as_the_clean_file(write, name):
    assert_clean(dataset_of(write(SAME[name])))


TITLES = {
    "one cell and a blank line": "Ward survey 2024\n\n",
    "padded by a spreadsheet": "Ward survey,,,\n,,,\n",
    "one comma too few": "Ward survey, March, 2024\n",
    "too many commas": "Wards north, south, east, west, and the annex\n",
    "as wide as the table": "Ward survey, by Ann, in March, second draft\n",
    "several lines": "Ward survey\nYear,2024,,\nSource: the wards, by hand\n\n",
}


@pytest.mark.parametrize("name", TITLES)
def test_a_title_is_skipped_with_a_notice(write, name):
    notice = f"its header is on line {TITLES[name].count(chr(10)) + 1}."
    for settings in ({}, {"columns": list(TABLE)}):
        assert_clean(dataset := dataset_of(write(TITLES[name] + CLEAN), **settings))
        assert len(notices_of(dataset)) == 1 and notices_of(dataset)[0].endswith(notice)


def test_rows_of_data_are_never_skipped_as_a_title(write):
    with pytest.raises(UserError, match="begin with data, but its header is on line 3"):
        dataset_of(write("".join([*LINES[1:3], LINES[0], *LINES[3:]])))
    with pytest.raises(UserError, match=r"Line 1 .* has 2 cells"):
        dataset_of(write("50,70\n" + "".join(LINES[1:])), columns=list(TABLE))


MENDED = {
    "decimal comma": (csv(decimal=","), "data.decimal=','", {"decimal": ","}),
    "units in every column": (LINES[0] + "years,kg,name,y/n\n" + "".join(LINES[1:]), r"=\[2\]", {"skip_rows": [2]}),
    "repeated header": ("".join(LINES[:9] + LINES[:1] + LINES[9:]), r"skip_rows=\[10\]", {"skip_rows": [10]}),
    "footer": (CLEAN + "Source: ward survey\n", r"Line 122 .*skip_rows=\[122\]", {"skip_rows": [122]}),
    "title and footer": ("Survey,,,\n" + CLEAN + "End\n", r"skip_rows=\[123\]", {"skip_rows": [123]}),
    "numbered columns": ("0,1,2,3\n" + "".join(LINES[1:]), "one of: 0, 1, 2, 3", {"columns": list(TABLE)}),
    "no header": ("".join(LINES[1:]), "no header.*data.columns", {"columns": list(TABLE)}),
    "utf-16": (CLEAN.encode("utf-16"), "data.encoding=utf-16", {"encoding": "utf-16"}),
}


@pytest.mark.parametrize("name", MENDED)
def test_a_message_names_the_setting_that_mends_the_file(write, name):
    content, message, setting = MENDED[name]
    with pytest.raises(UserError, match=message):
        dataset_of(write(content))
    assert_clean(dataset_of(write(content), **setting))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (with_cell("age", "old"), r"'age'.*line 5 has 'old'.*data.missing=\[old\]"),
        (with_cell("weight", "inf"), "'weight'.*line 5 has 'inf'"),
        (with_cell("weight", "1e400"), "'weight'.*line 5"),
        (with_cell("weight", "<50"), "'weight'.*line 5"),
        (csv(TABLE.assign(weight=TABLE.weight.astype(str) + " kg")), "'weight' holds numbers with a unit"),
        (csv(TABLE.assign(weight=np.where(TABLE.index % 3, "unknown", TABLE.weight))), "'weight'.*'unknown'"),
        ("".join(LINES[:4]) + "50,north,yes\n" + "".join(LINES[4:]), "Line 5 .* has 3 cells"),
        ("".join(LINES[:4]) + "50,70,5,north,yes\n" + "".join(LINES[4:]), "Line 5 .* has 5 cells"),
        (with_cell("ward", "QUOTE").replace("QUOTE", '"north'), "[Ll]ine 5"),
        (LINES[0] + '50,70,"north,yes\n51,71,south,no\n52,72,east",no\n' + "".join(LINES[1:]), "Line 2 .* line 4"),
        (
            csv(TABLE.assign(weight=[f"{n}" if n < 1000 else f"{n / 1000:.3f}" for n in range(950, 1070)]), sep="\t"),
            "two ways",
        ),
        (CLEAN.replace("north", "nörd").encode("cp1252"), r"Line \d+ .*data.encoding=cp1252"),
        (CLEAN.replace("weight", "Age"), "two columns named 'Age'"),
        (LINES[0], "no rows"),
        ("", "no rows"),
        (b"PK\x03\x04\x00\x00", "not utf-8 text"),
        (CLEAN.replace("target", "outcome"), "data.target.*age, weight, ward, outcome"),
        (csv(TABLE.assign(target="yes")), "only the class 'yes'"),
        (with_cell("weight", "1e308"), "smaller than 1e\\+307"),
        (csv(TABLE.assign(target=[f"c{n}" for n in TABLE.index])), "120 classes; the limit is 100"),
    ],
    ids=range(20),
)
def test_a_fault_gets_a_message(write, content, message):
    with pytest.raises(UserError, match=message):
        dataset_of(write(content))


def test_workbooks_and_parquet(write, tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        TABLE.to_excel(book, sheet_name="clean", index=False)
        TABLE.to_excel(book, sheet_name="März (2)", index=False, startrow=2)
    assert_clean(dataset_of(tmp_path / "book.xlsx"))
    assert_clean(dataset_of(tmp_path / "book.xlsx", sheet="März (2)", decimal=","))
    assert_clean(dataset_of(write(TABLE.to_parquet(), "table.parquet")))
    with pytest.raises(UserError, match="clean, März"):
        dataset_of(tmp_path / "book.xlsx", sheet="April")
    with pytest.raises(UserError, match=r"not a whole \.xlsx"):
        dataset_of(write((tmp_path / "book.xlsx").read_bytes()[:900], "cut.xlsx"))


def test_booleans_read_alike_in_every_format(write, tmp_path):
    table = TABLE.assign(target=TABLE.target == "yes", smokes=TABLE.age % 2 == 0)
    table.to_excel(tmp_path / "book.xlsx", index=False)
    paths = write(csv(table)), tmp_path / "book.xlsx", write(table.to_parquet(), "table.parquet")
    assert len({dataset_of(path).digest for path in paths}) == 1
    assert dataset_of(paths[1]).target.classes == ["False", "True"]


@pytest.mark.parametrize(
    "cells", [["2", "4", "more"], ["0", "1", "2", "3+"], ["5 mg", "10 mg"], ["5 h", "9.5 h", "all day"]]
)
def test_numbers_mixed_with_text_become_categories_only_with_a_notice(write, cells):
    dataset = dataset_of(write(csv(TABLE.assign(dose=np.resize(cells, 120)))))
    assert len(dataset.features.dose.cat.categories) == len(cells)
    assert "'dose' as categories" in notices_of(dataset)[0]


def test_a_quantity_called_an_index_is_kept(write):
    assert "Price Index" in dataset_of(write(csv(TABLE.assign(**{"Price Index": TABLE.index * 977 % 10007})))).features


def test_advice_keeps_the_markers_already_given(write):
    with pytest.raises(UserError, match=r"data.missing=\[-9,old\]"):
        dataset_of(write(with_cell("age", "old")), missing=[-9])


def test_the_hash_follows_the_content_and_not_the_format(write):
    digests = [dataset_of(write(text)).digest for text in (CLEAN, csv(sep=";"), with_cell("age", 99))]
    assert digests[0] == digests[1] != digests[2]


@pytest.mark.parametrize("marker", ["?", "NA", "", " ", "n/a"])
def test_the_usual_markers_are_gaps(write, marker):
    for column in ("age", "ward"):
        assert np.flatnonzero(dataset_of(write(with_cell(column, marker))).features[column].isna()).tolist() == [3]


def test_markers_for_all_columns_and_for_one(write):
    table = TABLE.copy()
    table.loc[0, ["age", "weight"]], table.loc[1, ["age", "weight"]] = 0, -9
    for missing in ([-9, {"Weight": 0}], ["-9", "weight=0"]):
        gaps = dataset_of(write(csv(table)), missing=missing).features.isna().sum()
        assert gaps.to_dict() == {"age": 1, "weight": 2, "ward": 0}


def test_thousands_are_read_or_asked_about(write):
    table = TABLE.assign(weight=1000 + TABLE.index * 7)
    grouped = table.assign(weight=table.weight.map("{:,}".format))
    assert dataset_of(write(csv(grouped))).features.weight.tolist() == table.weight.tolist()
    for text in (csv(grouped, sep=";"), csv(grouped, sep=";").replace(",", ".")):
        with pytest.raises(UserError, match="two ways") as error:
            dataset_of(write(text))
        decimal, thousands = ({key: ","} for key in re.findall(r"data\.(\w+)=','", str(error.value)))
        assert dataset_of(write(text), **decimal).features.weight.tolist() == pytest.approx(table.weight / 1000)
        assert dataset_of(write(text), **thousands).features.weight.tolist() == table.weight.tolist()


@given(st.floats(-1e12, 1e12), st.sampled_from([",.", ".,", " ,", "'."]))
def test_any_grouped_number_reads_back(value, marks):
    text = f"{value:,.2f}".translate(str.maketrans(",.", marks))
    assert Notation(marks[1]).number(text) == float(f"{value:.2f}")


@pytest.mark.parametrize("text", ["1,5", "0,627", "1,2345", "12,34,5", "1.2.3", "1_000", "5-7", "-", "$", "1 2"])
def test_what_is_not_a_number(text):
    assert Notation().number(text) is None


@pytest.mark.parametrize(
    ("negative", "positive"),
    [
        ("no", "Yes"),
        ("FALSE", "TRUE"),
        ("-1", "1"),
        ("2", "10"),
        ("0.5", "1.50"),
        ("healthy", "disease"),
        ("<=50K", ">50K"),
        ("notckd", "ckd"),
        ("Not_Canceled", "Canceled"),
        ("-", "+"),
    ],
)
def test_labels_keep_their_spelling(write, negative, positive):
    dataset = dataset_of(write(csv(TABLE.assign(target=np.where(TABLE.target == "yes", positive, negative)))))
    assert dataset.target.classes == [negative, positive]
    assert_clean(dataset)
    assert f"positive class: {positive}" in dataset.describe()[1]


def test_positive_labels_make_a_target_binary(write):
    path = write(csv(TABLE.assign(target=TABLE.index % 5)))
    assert dataset_of(path).target.classes == list("01234")
    assert dataset_of(path, positive=[1, 2, 3, 4]).labels.tolist() == (TABLE.index % 5 > 0).tolist()
    assert dataset_of(write(CLEAN), positive="NO").target.classes == ["yes", "no"]
    with pytest.raises(UserError, match=r"data\.positive names maybe"):
        dataset_of(write(CLEAN), positive="maybe")


def test_rows_without_a_label_are_counted_and_left_out(write):
    dataset = dataset_of(write(with_cell("target", "?")))
    assert (len(dataset.labels), notices_of(dataset)) == (119, ["Left out 1 row with no label."])


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("row", TABLE.index + 1, "numbers the rows"),
        ("PatientId", TABLE.index * 977 % 10007, "identifier"),
        ("CUSTOMERID", TABLE.index * 977 % 10007, "identifier"),
        ("SK_ID_CURR", TABLE.index * 977 % 10007, "identifier"),
        ("code", [f"{n * 7}-AB" for n in TABLE.index], "identifier"),
        ("notes", [f"Seen by Dr. {n}, twice" for n in TABLE.index], "free text"),
        ("site", "Cleveland", "constant"),
        ("seen", pd.date_range("2020-01-01", periods=120).strftime("%d/%m/%Y"), "dates"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_column_is_left_out_with_a_way_to_keep_it(write, name, cells, reason):
    path = write(csv(TABLE.assign(**{name: cells})))
    assert_clean(dataset := dataset_of(path, dates=(), text=()))
    key = "dates" if reason == "dates" else "keep"
    assert reason in notices_of(dataset)[0] and f"data.{key}=[{name}]" in notices_of(dataset)[0]
    assert name in dataset_of(path, keep=[name]).features


def test_drop_and_categorical_take_any_name(write):
    path = write(CLEAN.replace("weight", "Größe [cm]"), "données (2024).csv")
    dataset = dataset_of(path, drop=["größe [CM]"], categorical=["age"])
    assert [(c.name, c.kind) for c in dataset.schema.columns] == [("age", "category"), ("ward", "category")]
    with pytest.raises(UserError, match=r"data\.drop names 'wart'.*Did you mean ward"):
        dataset_of(path, drop=["wart"])


def test_a_header_of_numbers_is_still_a_header(write):
    table = pd.read_csv(io.StringIO(CLEAN)).set_axis([2019, 2020, 2021, "target"], axis=1)
    assert list(dataset_of(write(csv(table))).features) == ["2019", "2020", "2021"]


def test_a_file_over_the_limit_is_refused_unread(write):
    with (path := write("")).open("wb") as file:
        file.truncate(limits.FILE_BYTES + 1)
    with pytest.raises(UserError, match="over the limit"):
        dataset_of(path)
