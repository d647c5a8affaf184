import datetime
import gzip
import subprocess
import sys
import uuid

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from missfit.data.cells import Notation, from_series, numbers, without_markers
from missfit.data.reading import read_labelled
from missfit.data.stream import Stream
from missfit.errors import InputError

HEADER = ["level", "state"]


def read(path, notation=None, **options):
    return read_labelled(path, "state", notation or Notation(), **options)


def levels(path, notation=None):
    return [level for frame, _ in Stream(path, {"level": True}, notation or Notation()) for level in frame["level"]]


def workbook(folder, hidden=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.active = len(sheets) - 1
    book.save(folder / "t.xlsx")
    return folder / "t.xlsx"


def parquet(folder, **columns):
    rows = len(next(iter(columns.values())))
    pq.write_table(pa.table({**columns, "state": ["ok"] * rows}), folder / "t.parquet")
    return folder / "t.parquet"


def arff(folder, attributes, rows):
    header = "".join(f"@attribute {attribute}\n" for attribute in [*attributes, "state {ok,fail}"])
    (folder / "t.arff").write_text(f"@relation boilers\n{header}@data\n{rows}")
    return folder / "t.arff"


def test_visible_sheets_with_one_header_are_one_table_and_all_sheets_are_named(tmp_path):
    path = workbook(
        tmp_path,
        hidden=["draft"],
        draft=[HEADER, [9, "ok"]],
        cover=[["About"], ["=1+1"]],
        empty=[],
        spring=[HEADER, [1, "ok"], [2, "fail"]],
        summer=[["Title"], [], ["State", "Level"], [None, "bar"], ["ok", 3]],
    )
    table = read(path)
    assert table.frame["level"].tolist() == levels(path) == [1, 2, 3]
    assert "sheet(s) spring, summer." in table.notes[-1] and "draft, cover, empty" in table.notes[-1]


def test_a_bad_cell_is_named_by_its_sheet_and_row(tmp_path):
    path = workbook(tmp_path, one=[HEADER, [1, "ok"]], two=[[], HEADER, [2, "ok"], ["high", "ok"]])
    with pytest.raises(InputError, match="sheet 'two', row 4, column 'level'"):
        read(path)


@pytest.mark.parametrize("last, expected", [(2.125, 2.125), ("n/a", np.nan), ("7,5", 7.5), ("1.000,5", 1000.5)])
@pytest.mark.parametrize("decimal", [",", None])
def test_a_number_cell_is_a_number_whatever_the_decimal_mark(last, expected, decimal, tmp_path):
    path = workbook(tmp_path, rows=[HEADER, [1.201, "ok"], [last, "ok"]])
    np.testing.assert_equal(read(path, Notation(decimal=decimal)).frame["level"].tolist(), [1.201, expected])
    np.testing.assert_equal(levels(path, Notation(decimal=decimal)), [1.201, expected])


def test_a_formula_with_no_stored_value_is_an_error(tmp_path):
    with pytest.raises(InputError, match="sheet 'rows', cell A3 is a formula with no stored value"):
        read(workbook(tmp_path, rows=[HEADER, [1, "ok"], ["=A2*2", "ok"]]))


@pytest.mark.parametrize("far", ["XFD1048576", "C1048576"])
def test_a_cell_far_outside_the_table_is_named_as_the_cause(far, tmp_path):
    path = workbook(tmp_path, rows=[HEADER, [1, "ok"]])
    book = openpyxl.load_workbook(path)
    book["rows"][far] = 1
    book.save(path)
    with pytest.raises(InputError, match="cell far outside the table"):
        read(path)


def test_typed_dates_come_as_iso_text_and_whole_numbers_exactly(tmp_path):
    day, moment, count = datetime.date(2024, 3, 1), datetime.datetime(2024, 3, 1, 6, 30), 2**53 - 1
    expected = [["2024-03-01", "2024-03-01 06:30:00", count, "ok"]]
    assert read(parquet(tmp_path, day=[day], moment=[moment], count=[count])).frame.to_numpy().tolist() == expected
    path = workbook(tmp_path, rows=[["day", "moment", "count", "state"], [day, moment, count, "ok"]])
    assert read(path).frame.to_numpy().tolist() == expected


def test_a_marker_is_found_in_float32_columns(tmp_path):
    notation, column = Notation(("-999.9",)), pd.Series([-999.9, 9], dtype="float32")
    assert read(parquet(tmp_path, level=column), notation).frame["level"].isna().tolist() == [True, False]
    assert np.isnan(numbers(from_series(column), notation)).tolist() == [True, False]
    assert np.isnan(without_markers(column.to_numpy(), notation)).tolist() == [True, False]


def test_a_frames_index_is_no_sensor_but_can_be_asked_for(tmp_path):
    path = tmp_path / "t.parquet"
    pd.DataFrame({"level": [1.5, 2, 3], "state": "ok"}, index=pd.Index([7, 3, 4], name="row")).to_parquet(path)
    table = read_labelled(path, None, Notation())
    assert list(table.frame) == HEADER and "'row'" in table.notes[0]
    assert read(path, asked=["row"]).frame["row"].tolist() == [7, 3, 4]


def test_string_views_and_uuids_read_as_pandas_shows_them(tmp_path):
    tag = uuid.UUID(int=2**127 + 5)
    path = parquet(tmp_path, level=pa.array(["1.5"], pa.string_view()), tag=pa.array([tag.bytes], pa.uuid()))
    assert read(path).frame.to_numpy().tolist() == [[1.5, str(tag), "ok"]]


def test_half_precision_is_read(tmp_path):
    assert levels(parquet(tmp_path, level=np.array([1.5], np.float16))) == [1.5]


def test_a_nested_column_is_an_error_only_where_it_is_used(tmp_path):
    path = parquet(tmp_path, trace=[[1, 2], None], place=[{"hall": "A"}, None], level=[1.0, None])
    assert len(read(path, unused=lambda name: name != "level").frame) == len(levels(path)) == 2
    with pytest.raises(InputError, match=r"'trace' holds lists or records.*--ignore"):
        read(path)


@pytest.mark.parametrize(
    "rows", ["1,ok\n% 9,fail\n2.5,fail\n", "1,ok % seen, twice\n2.5,fail\n", "1\tok\n2.5\t'fail'\n", "1 , ok\n2.5,fail"]
)
def test_arff_rows_are_read_as_the_format_says(rows, tmp_path):
    path = arff(tmp_path, ["level\tinteger % a remark"], rows)
    assert read(path).frame.to_numpy().tolist() == [[1, "ok"], [2.5, "fail"]]
    assert levels(path) == [1, 2.5]


def test_arff_attributes_keep_their_types(tmp_path):
    attributes = ["gear {10,20}", "'seen on' date 'yyyy-MM-dd'", "load string"]
    path = arff(tmp_path, attributes, "10,2024-03-01,'50%, or so',ok\n20,2024-03-02,'it\\'s low',ok\n")
    assert read(path).frame.to_numpy().tolist() == [
        ["10", "2024-03-01", "50%, or so", "ok"],
        ["20", "2024-03-02", "it's low", "ok"],
    ]


@pytest.mark.parametrize("row", ["1,2,ok", "high,ok", "1,broken", "'1,ok"])
def test_a_bad_arff_row_is_named(row, tmp_path):
    with pytest.raises(InputError, match="line 6"):
        read(arff(tmp_path, ["level real"], f"1,ok\n{row}\n"))


MEASURED = """
import resource, sys
from pathlib import Path
from missfit.data.cells import Notation
from missfit.data.reading import read_labelled
from missfit.data.stream import Stream
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
try:
    print({call})
except ValueError as error:
    print(error)
"""
TRAINING = "read_labelled(Path(sys.argv[1]), 'state', Notation())"
SCORING = "sum(len(frame) for frame, _ in Stream(Path(sys.argv[1]), {'level': True}, Notation()))"
capped = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap on memory")


def within_2_gb(call, path):
    command = [sys.executable, "-c", MEASURED.format(call=call), path]
    return subprocess.run(command, capture_output=True, text=True, timeout=60).stdout


@capped
def test_rows_that_end_in_carriage_returns_count_towards_the_limit(tmp_path):
    million = gzip.compress(b"1,ok\r" * 10**6)
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"level,state\r") + million * 100)
    assert "limit of 20,000,000 rows" in within_2_gb(TRAINING, tmp_path / "t.csv.gz")


@capped
@pytest.mark.parametrize("as_category", [False, True])
def test_a_small_parquet_file_that_unpacks_to_6_gb_is_refused_in_training_and_scored_in_batches(as_category, tmp_path):
    texts = pa.DictionaryArray.from_arrays(np.arange(60_100).clip(99, 100) - 99, ["short", "x" * 10**5])
    table = pa.table({"remark": texts, "level": np.ones(len(texts)), "state": ["ok"] * len(texts)})
    pq.write_table(table, tmp_path / "t.parquet", store_schema=as_category, write_statistics=False)
    assert "bytes unpacked" in within_2_gb(TRAINING, tmp_path / "t.parquet")
    assert within_2_gb(SCORING, tmp_path / "t.parquet") == "60100\n"
