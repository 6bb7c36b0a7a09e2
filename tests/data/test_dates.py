"""How dates and durations are read. The expected values are those of Python's datetime."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import dataset_of, notices_of

from deltasweep.data.loading import load
from deltasweep.data.reading.table import table_of
from deltasweep.errors import UserError
from deltasweep.portable.columns.date import place_in
from deltasweep.portable.times import DateSpelling
from deltasweep.settings import DataSettings

TIMES = [datetime(2023, 11, 20, 0, 30) + timedelta(days=3 * n, hours=n % 24) for n in range(30)]
DAYS = [time.replace(hour=0, minute=0) for time in TIMES]


def seconds(times):
    return [(time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp() for time in times]


def loaded(cells, dates=("when",), time=None, **data):
    table = pd.DataFrame({"when": cells}).assign(size=lambda rows: rows.index / 7, target=lambda rows: rows.index % 2)
    settings = DataSettings(dates=dates, **data)
    return load(table_of(table, settings), settings, time=time)


def written(times, style):
    return [time.strftime(style) for time in times]


@pytest.mark.parametrize(
    "style",
    [
        *(
            "%Y-%m-%d",
            "%Y/%m/%d",
            "%Y.%m.%d.",
            "%Y%m%d",
            "%Y年%m月%d日",
            "%d.%m.%Y",
            "%d/%m/%y",
            "%m-%d-%Y",
            "%d-%b-%y",
        ),
        *("%d %B %Y", "%A, %B %dth, %Y", "%b. %d %Y", "%d%b%Y", " %m/%d/%Y 0:00:00 "),
        *("%Y-%m-%dT%H:%M:%S.000Z", "%Y-%m-%d %H:%M:%S UTC", "%Y%m%dT%H%M%SZ", "%m/%d/%Y %I:%M %p", "%d.%m.%Y, %H:%M"),
        *("%a, %d %b %Y %H:%M:%S +0000", "%d%b%Y:%H:%M:%S", "%B %d, %Y at %I:%M%p", "%a %b %d %H:%M:%S %Y"),
    ],
)
def test_the_usual_spellings_are_found_and_read(style):
    times = TIMES if "%M" in style else DAYS
    assert loaded(written(times, style), "auto").features.when.tolist() == seconds(times)


def test_typed_dates_are_read_from_frames_and_workbooks(tmp_path):
    for cells in (
        DAYS,
        pd.Series(DAYS, dtype="datetime64[s]"),
        [day.date() for day in DAYS],
        pd.PeriodIndex(DAYS, freq="D"),
    ):
        assert loaded(cells).features.when.tolist() == seconds(DAYS)
    pd.DataFrame({"when": [*TIMES[:-1], None], "target": [0, 1] * 15}).to_excel(tmp_path / "t.xlsx", index=False)
    np.testing.assert_array_equal(
        dataset_of(tmp_path / "t.xlsx", dates="auto").features.when, [*seconds(TIMES[:-1]), np.nan]
    )


def test_months_quarters_and_times_of_day():
    months = [datetime(2020 + n // 12, 1 + n % 12, 1) for n in range(0, 30, 3)]
    for cells in (
        written(months, "%Y-%m"),
        written(months, "%b %Y"),
        written(months, "%m/%Y"),
        pd.PeriodIndex(months, freq="Q"),
    ):
        assert loaded(cells).features.when.tolist() == seconds(months)
    assert loaded(["0:05", "12:30 am", "1 pm", "23:59:59"]).features.when.tolist() == [300, 1800, 46800, 86399]


def test_one_instant_is_one_value_in_any_zone():
    berlin = pd.date_range("2024-03-20", periods=20, freq="D", tz="Europe/Berlin")  # summer time begins among them
    dataset = loaded(berlin)
    assert dataset.features.when.tolist() == seconds(berlin)
    new = pd.DataFrame({"when": ["2024-07-01T10:00Z", "2024-07-01 06:00-04:00", "2024-07-01 12:00"], "size": 1})
    assert dataset.schema.features(new).when.tolist() == seconds([datetime(2024, 7, 1, 10)] * 3)
    assert loaded(TIMES).schema.features(new).when.tolist() == seconds(
        [datetime(2024, 7, 1, hour) for hour in (10, 6, 12)]
    )


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "02/01/2024", "03/01/2024"], "'01/02/2024', where the day or the month.*date_order=dmy"),
        (["24-01-31", "24-02-15", "24-03-02"], "the year may be first"),
        (["13/02/2024", "02/13/2024", "14/02/2024"], "row 2 has '02/13/2024'"),
        (["2024-01-01", "2024-01-02", "pending"], "row 3 has 'pending'.*data.missing"),
        (["2024-01-01", "2024-01-02", "2024-02-30"], "'2024-02-30'"),
        (["2024-01-01", "2024-01-02", "19725", "2024-01-03", "2024-01-04"], "could count days"),
        (["2024-01-01 10:00Z", "2024-01-01 11:00", "2024-01-01 12:00"], "time zone in some cells"),
        ([*(date(2024, day, 3) for day in range(1, 13)), *(f"{day}/03/2024" for day in range(13, 31))], "swapped"),
    ],
)
def test_a_doubtful_column_is_refused_if_it_was_named_and_else_left_out(cells, message):
    cells = pd.Series(cells * 2, dtype=object)
    with pytest.raises(UserError, match=message) as refusal:
        loaded(cells)
    found = loaded(cells, "auto")
    assert list(found.features) == ["size"] and f"Left out 'when'. {refusal.value}" in notices_of(found)


def test_the_order_of_day_and_month_stays_with_the_model():
    def read(dataset, *cells):
        return dataset.schema.features(pd.DataFrame({"when": cells, "size": 1})).when.tolist()

    first_of_february = seconds([datetime(2024, 2, 1)])
    day_first, iso = loaded(written(DAYS, "%d/%m/%Y")), loaded(DAYS)
    assert read(day_first, "01/02/2024", "2024-02-01") == first_of_february * 2
    assert read(iso, "02/01/2024", "02/13/2024")[:1] == first_of_february
    with pytest.raises(UserError, match="read in the order dmy"):
        read(day_first, "02/13/2024")
    with pytest.raises(UserError, match="day or the month may be first"):
        read(iso, "02/01/2024")


def test_years_of_two_digits_fall_into_one_run():
    births = [datetime(year, 5, 17) for year in range(1935, 2006, 2)]
    dataset = loaded(written(births, "%d/%m/%y"))
    assert dataset.features.when.tolist() == seconds(births)
    assert "Read the two-digit years of 'when' as 1935 to 2005." in notices_of(dataset)


@pytest.mark.parametrize("cell", ["120/80", "1990-1999", "1.2.3.4", "2024.1", "12", "A-10-2020", "25:00", "may", "3-4"])
def test_what_only_resembles_a_date_is_none(cell):
    assert not any(DateSpelling(order).moment(cell) for order in ("dmy", "mdy", "ymd"))


@given(st.datetimes(datetime(1700, 1, 1), datetime(9999, 12, 31)).map(lambda time: time.replace(microsecond=0)))
def test_the_place_in_each_cycle_is_the_calendars(time):
    clock = np.array(seconds([time]))
    march = datetime(time.year - (time.month < 3), 3, 1)
    assert place_in("hour", clock) == pytest.approx(time.hour + time.minute / 60 + time.second / 3600)
    assert place_in("weekday", clock) == time.weekday()
    assert place_in("day of the month", clock) == time.day - 1
    assert place_in("time of year", clock) == (time - march).days


def test_dates_are_left_out_unless_they_are_asked_for():
    assert "To learn from it, add 'data.dates=[when]'." in notices_of(loaded(DAYS, ()))[0]
    assert list(loaded(DAYS, (), time="when").features) == ["size"]
    for dates in ("auto", ("when",)):
        assert list(loaded(DAYS, dates, time="when").features) == ["when", "size"]
    years = [2000 + n % 7 for n in range(30)]
    assert list(loaded(years, "auto", time="when").features) == ["size"]
    assert list(loaded(years, "auto", time="when", keep=("when",)).features) == ["when", "size"]


def test_the_setting_settles_the_order():
    for order, month in (("dmy", 2), ("mdy", 1)):
        dataset = loaded(["01/02/2024", "03/04/2024"] * 3, date_order=order)
        assert dataset.features.when[1] == seconds([datetime(2024, month, 3 - month)])[0]
    assert loaded(written(DAYS, "%y-%m-%d"), date_order="ymd").features.when.tolist() == seconds(DAYS)


@pytest.mark.parametrize(
    "write", [lambda span: span, str, pd.Timedelta.isoformat, lambda span: str(span.to_pytimedelta())]
)
@pytest.mark.parametrize("dates", [(), "auto"])
def test_a_duration_is_a_number_of_days(write, dates):
    hours = np.arange(-6, 24) * 2.5
    dataset = loaded([write(span) for span in pd.to_timedelta(hours, "h")], dates)
    assert dataset.schema.columns[0].kind == "number"
    np.testing.assert_allclose(dataset.features.when, hours / 24)
    new = pd.DataFrame({"when": ["3 days", "36:00:00", 2.5, None], "size": 1})
    np.testing.assert_array_equal(dataset.schema.features(new).when, [3, 1.5, 2.5, np.nan])


def test_a_target_of_durations_is_a_number_of_days():
    table = pd.DataFrame({"size": np.arange(30) / 7, "target": pd.to_timedelta(np.arange(30) * 6, "h")})
    assert load(table_of(table, DataSettings()), DataSettings()).labels.tolist() == (np.arange(30) / 4).tolist()


def test_iso_durations_may_be_whole_days_or_weeks_and_a_zero_needs_no_unit():
    cells = {"P0D": 0, "P3D": 3, "P2W": 14, "-P1D": -1, "PT1.5H": 1.5 / 24, "0": 0}
    cells |= {f"P1DT{hours}H": 1 + hours / 24 for hours in range(24)}
    np.testing.assert_allclose(loaded(list(cells), ()).features.when, list(cells.values()))
    assert loaded([f"P{days}D" for days in range(30)], ()).features.when.tolist() == list(range(30))
    assert loaded(["P1D", "P2D", "P3D"] * 10, ()).schema.columns[0].kind == "category"


@pytest.mark.parametrize("shifts", [["09:00-17:00", "22:00-06:00"], ["8:00-12:00", "9:00-11:00", "10:00-11"]])
def test_a_range_of_times_is_a_category(shifts):
    assert loaded(shifts * 10, "auto").schema.columns[0].kind == "category"


@pytest.mark.parametrize(("starts", "message"), [((9, 14, 16), "14:00-15:00"), ((8, 9, 10), "ranges of time")])
def test_the_end_of_an_appointment_is_no_zone(starts, message):
    cells = [f"2024-03-{day} {hour:02}:00-{hour + 1:02}:00" for day in range(10, 20) for hour in starts]
    with pytest.raises(UserError, match=message):
        loaded(cells)
