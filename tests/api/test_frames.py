"""A DataFrame gives what the same table gives as a file."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import dataset_of, patients

from deltasweep.data.loading import load
from deltasweep.data.reading.table import table_of
from deltasweep.errors import UserError
from deltasweep.settings import DataSettings

TABLE = patients()
GAPPY = TABLE.mask(np.random.default_rng(0).random(TABLE.shape) < 0.05)
FRAMES = {
    "plain": TABLE,
    "gaps": GAPPY,
    "nullable": GAPPY.assign(smokes=(TABLE.age % 2 == 0).mask(TABLE.index % 9 == 0)).convert_dtypes(),
    "arrow": GAPPY.convert_dtypes(dtype_backend="pyarrow"),
    "objects": GAPPY.astype(object),
    "categories": GAPPY.astype("category"),
    "float32": GAPPY.astype({"weight": "float32"}),
    "booleans": TABLE.assign(target=TABLE.target == "yes", smokes=TABLE.age % 2 == 0),
    "dates": TABLE.assign(seen=pd.date_range("2020-01-01", periods=120, tz="UTC")),
    "repeated index": TABLE.set_axis(TABLE.index // 7),
    "two-level index": TABLE.set_index(["ward", "target"], drop=False),
    "odd names": TABLE.set_axis([0, 2.5, " the  ward ", "target"], axis=1),
    "an empty row": TABLE.reindex([*range(50), -1, *range(50, 120)]),
}


@pytest.mark.parametrize("name", FRAMES)
def test_a_frame_reads_as_its_csv_file_and_stays_as_it_is(write, name):
    frame = FRAMES[name].copy()
    dataset = load(table_of(frame, DataSettings()), DataSettings())
    assert dataset.digest == dataset_of(write(frame.to_csv(index=False))).digest
    pd.testing.assert_frame_equal(frame, FRAMES[name])


def test_frames_of_other_libraries_are_read_by_name():
    polars = pytest.importorskip("polars")
    frame = GAPPY.astype({"ward": "category", "weight": "float32"})
    expected = load(table_of(frame, DataSettings()), DataSettings()).digest
    for other in (pa.table(frame), polars.from_pandas(frame), polars.from_pandas(frame).lazy()):
        assert load(table_of(other, DataSettings()), DataSettings()).digest == expected
    assert table_of(polars.DataFrame({"id": [2**60 + 1, None]}), DataSettings()).cells.id.tolist() == [2**60 + 1]


def test_the_levels_of_a_header_are_joined():
    frame = TABLE.set_axis(pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("ward", ""), ("target", "")]), axis=1)
    assert list(table_of(frame, DataSettings()).cells) == ["a 1", "a 2", "ward", "target"]


def test_rows_keep_their_positions():
    frame = pd.DataFrame({"a": [1, None, 3], "b": ["x", " ", "z"]}, index=[7, 7, 2])
    assert table_of(frame, DataSettings()).positions.tolist() == [1, 3]
    assert table_of(frame, DataSettings(), keep_empty_rows=True).cells.index.tolist() == [1, 2, 3]


def test_bytes_and_lists_become_text():
    frame = pd.DataFrame({"a": [b"r\xc3\xb6d", b"blue"], "b": [[1], {"k": 2}]})
    assert table_of(frame, DataSettings()).cells.to_numpy().tolist() == [["röd", "[1]"], ["blue", "{'k': 2}"]]


@pytest.mark.parametrize(("frame", "message"), [(TABLE[:0], "no rows"), (TABLE.to_numpy(), "not ndarray")])
def test_what_is_no_table_is_refused(frame, message):
    with pytest.raises(UserError, match=message):
        table_of(frame, DataSettings())
