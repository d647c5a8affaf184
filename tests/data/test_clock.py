import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from missfit.data.cells import BadCell, Notation
from missfit.data.clock import Clock, parse_horizon
from missfit.errors import InputError

MOMENTS = pd.to_datetime(["2024-03-04 00:00", "2024-03-05 06:00", "2024-03-25 18:30"])
SECONDS = ((MOMENTS - pd.Timestamp(0)) / pd.Timedelta(seconds=1)).to_numpy()
DAYS = Clock(86_400.0, "days")


@pytest.mark.parametrize(
    "text, parsed",
    [
        ("30", (30, None)),
        ("0.5", (0.5, None)),
        ("14d", (14, "days")),
        ("14 Days", (14, "days")),
        ("2w", (2, "weeks")),
        ("12 hours", (12, "hours")),
        ("90min", (90, "minutes")),
        ("45s", (45, "seconds")),
    ],
)
def test_a_horizon_is_a_number_or_a_duration(text, parsed):
    assert parse_horizon(text) == parsed


@pytest.mark.parametrize("text", ["0", "-3", "3m", "500ms", "soon", "", "1e400", "14 d 3"])
def test_any_other_horizon_is_refused(text):
    with pytest.raises(InputError, match="horizon must be"):
        parse_horizon(text)


@pytest.mark.parametrize(
    "cells",
    [
        *(
            MOMENTS.strftime(form)
            for form in ("%Y-%m-%d %H:%M", "%Y/%m/%d %H:%M:%S", "%d.%m.%Y %H:%M", "%d/%m/%y %H:%M")
        ),
        *(MOMENTS.strftime(form) for form in ("%m/%d/%Y %I:%M %p", "%d %b %Y %H:%M", "%b %d, %Y %H:%M")),
        ["2024-03-04T01:00+01:00", "2024-03-05T06:00Z", "2024-03-25T20:30+02:00"],
        ["04.03.2024", "05.03.2024 06:00", "25.03.2024 18:30"],
        MOMENTS,
        SECONDS,
        (SECONDS * 1000).astype("int64"),
        SECONDS / 86_400 + 25_569,
    ],
)
def test_dates_mean_the_same_however_they_are_written(cells):
    np.testing.assert_array_equal(DAYS.read(pa.array(pd.Series(cells)), Notation()), SECONDS)


def test_dates_that_read_two_ways_go_by_the_training_log_or_are_refused():
    cells = pa.array(["01/03/2024", "02/03/2024"])
    with pytest.raises(BadCell, match="day first or month first"):
        DAYS.read(cells, Notation())
    learnt = Clock.of("1d", pd.Series(["25/02/2024", "01/03/2024"]), Notation())
    assert np.diff(learnt.read(cells, Notation())) == 86_400
    with pytest.raises(BadCell, match="another order"):
        learnt.read(pa.array(["03/25/2024"]), Notation())


@pytest.mark.parametrize("bad", ["yesterday", "2024-02-30", "17", "12:30"])
def test_a_time_that_cannot_be_read_is_named_with_its_row(bad):
    with pytest.raises(BadCell, match=bad) as caught:
        DAYS.read(pa.array(["2024-03-04", None, bad]), Notation())
    assert caught.value.row == 2


@pytest.mark.parametrize(
    "horizon, column, words",
    [
        ("14", ["2024-03-04"], "needs a unit: 14d"),
        ("14", [20240304.0], "needs a unit"),
        ("14d", [1.0, 2.0], "no dates"),
    ],
)
def test_a_horizon_of_another_kind_than_the_times_is_refused(horizon, column, words):
    with pytest.raises(InputError, match=words):
        Clock.of(horizon, pd.Series(column, name="t"), Notation())


def test_a_year_of_two_digits_may_be_of_the_last_century():
    last_of_1999, first_of_2000 = DAYS.read(pa.array(["31/12/99", "01/01/00"]), Notation())
    assert first_of_2000 - last_of_1999 == 86_400
