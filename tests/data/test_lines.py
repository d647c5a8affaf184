import re
from unittest import mock

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from missfit.data import sources
from missfit.data.cells import Notation
from missfit.data.reading import read_labelled
from missfit.data.stream import Stream
from missfit.errors import InputError

HEADER = "plant,level,heat,state,remark\n"
MODEL = {"plant": False, "level": True, "heat": True}


def rows(count, plant="East"):
    return [f"{plant},{at},70.5,ok,fine\n" for at in range(count)]


def written(folder, content):
    (folder / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / "t.csv"


def trained(path, notation=None, encoding=None):
    return read_labelled(path, "state", notation or Notation(), encoding=encoding).frame


def scored(path, notation=None, encoding=None):
    stream = Stream(path, MODEL, notation or Notation(), encoding=encoding)
    return pd.concat([frame for frame, _ in stream], ignore_index=True)


both = pytest.mark.parametrize("read", [trained, scored])

PLANTS = ["East", "average", "Total", "#4", "% load", "None", "plant", "Süd", '"a, b"', '5" pipe', ""]
REMARKS = ["fine", "", '"two\nlines"', '"said ""no"""', "# 2"]
STRAYS = ['"', '"loose', 'tight"']
ROW = st.tuples(st.sampled_from(PLANTS * 3 + STRAYS), st.sampled_from(REMARKS * 6 + STRAYS), st.integers(-3, 40))
NOT_ROWS = ["", "", "", "", "", "\n", ",,,,\n", "# oiled, and cleaned\n", HEADER]


@both
@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    lines=st.lists(st.tuples(ROW, st.sampled_from(NOT_ROWS)), min_size=1, max_size=12),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    block=st.sampled_from([100, 2**22]),
)
def test_a_file_gives_as_many_answers_as_it_has_rows_or_an_error(read, tmp_path_factory, lines, end, block):
    text, sound = HEADER, True
    for at, ((plant, remark, cut), after) in enumerate(lines):
        cells = [plant, str(at), "70.5", "ok", remark]
        text += ",".join(cells[:cut] if cut < -1 else cells) + "\n" + after
        sound &= cut >= -1 and not {plant, remark} & set(STRAYS) and (block > 100 or '5" pipe' not in plant)
    path = written(tmp_path_factory.mktemp("lines"), text.replace("\n", end))
    try:
        with mock.patch.object(sources, "BLOCK", block):
            assert read(path)["level"].tolist() == list(range(len(lines)))
    except InputError as error:
        assert not sound and re.search(r"line \d+", str(error))


@both
@pytest.mark.parametrize("marked", [[4], [4, 5], [4, 15]])
def test_a_stray_quote_that_takes_in_rows_is_named(read, marked, tmp_path):
    lines = [row.replace("fine", '"') if at in marked else row for at, row in enumerate(rows(20))]
    with pytest.raises(InputError, match="line 6 opens a quote"):
        read(written(tmp_path, HEADER + "".join(lines)))


@pytest.mark.parametrize("last", ["average,7,70,,", "Total,7,70,,", "#4,7,70,,"])
def test_a_last_row_that_could_be_real_is_scored(last, tmp_path):
    assert len(scored(written(tmp_path, HEADER + "".join(rows(3)) + last))) == 4


def test_a_first_row_of_rare_categories_is_not_taken_for_units(tmp_path):
    path = written(tmp_path, "gear,lever,tag\nR,up,first\n1,2,second\n2,3,third\n")
    assert sum(len(frame) for frame, _ in Stream(path, {"gear": False, "lever": False}, Notation())) == 3


@pytest.mark.parametrize("line", ["East", "#4,7,70,ok", "East;7;70;ok;fine"])
def test_a_row_that_is_cut_short_is_named_at_prediction(line, tmp_path):
    with pytest.raises(InputError, match="line 5 has"):
        scored(written(tmp_path, HEADER + "".join(rows(3)) + line))


@both
@pytest.mark.parametrize("line", ["# oiled, and cleaned", "End of report", "Source: the workshop", "-----"])
def test_a_remark_is_no_row(read, line, tmp_path):
    assert len(read(written(tmp_path, HEADER + "".join(rows(3)) + line))) == 3


CAMPBELL = """"TOA5","Hall","CR300","7","OS","CPU:b.CR3","2","Minutes"
"TIMESTAMP","RECORD","level","heat","state"
"TS","RN","m","Deg C",""
"","","Avg","Avg","Smp"
"2024-03-01 00:00:00",0,1.5,"NAN",0
"2024-03-01 00:01:00",1,2.5,70,1
"2024-03-01 00:02:00",2,3.5,71,0
"""
LABVIEW = """LabVIEW Measurement\t
Separator\tTab
***End_of_Header***\t
Channels\t3\t\t\t
Samples\t1\t1\t1\t
Delta_X\t1,000000\t1,000000\t1,000000\t
***End_of_Header***\t\t\t\t
X_Value\tlevel\theat\tstate\tComment
0,000000\t1,500000\t70,000000\t0,000000
1,000000\t2,500000\t70,000000\t1,000000\tvalve opened
2,000000\t3,500000\t71,000000\t0,000000
"""


@both
@pytest.mark.parametrize("export", [CAMPBELL, LABVIEW], ids=["Campbell", "LabVIEW"])
def test_a_loggers_export_gives_its_rows_and_no_more(read, export, tmp_path):
    assert read(written(tmp_path, export))["level"].tolist() == [1.5, 2.5, 3.5]


@both
@pytest.mark.parametrize("at", [0, 150])
@pytest.mark.parametrize("damage", [b"\0" * 20, b"\xfc"])
def test_a_line_with_bytes_that_are_not_text_is_named(read, at, damage, tmp_path):
    lines = [row.encode() for row in rows(200, "Süd")]
    lines[at] = damage + lines[at]
    with pytest.raises(InputError, match=f"line {at + 2} holds bytes"):
        read(written(tmp_path, HEADER.encode() + b"".join(lines)))


@both
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_lone_degree_sign_is_read_however_late_it_comes(read, encoding, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "BLOCK", 1024)
    text = HEADER + "".join(rows(500) + rows(1, "5°"))
    assert read(written(tmp_path, text.encode(encoding)))["plant"].iloc[-1] == "5°"


@both
def test_an_encoding_can_be_named(read, tmp_path):
    path = written(tmp_path, (HEADER + "".join(rows(2, "Север"))).encode("cp1251"))
    assert read(path, encoding="cp1251")["plant"].tolist() == ["Север"] * 2
    assert "--encoding" in read_labelled(path, "state", Notation()).notes[0]
    for name in ("klingon", "hex"):
        with pytest.raises(InputError, match=f"'{name}' is no encoding"):
            read(path, encoding=name)


@both
@pytest.mark.parametrize(
    "gaps, left",
    [
        (("-999", "9"), [-999, 9, -1, 9999]),
        (("-999,9",), [-999, 9, -1, 9999]),
        (("-999", "-1"), [-999.9, 9, 9999]),
        (("-999", "9999"), [-999.9, 9, -1]),
    ],
)
def test_a_marker_may_have_the_files_decimal_comma(read, gaps, left, tmp_path):
    path = written(tmp_path, "level;state\n-999,9;ok\n-999;ok\n9;ok\n-1;ok\n9999;ok\n")
    assert read(path, Notation(gaps))["level"].dropna().tolist() == left


def test_settled_markers_mean_the_same_in_a_file_with_the_other_decimal_mark(tmp_path):
    commas = "level;state\n-999,9;ok\n9;ok\n"
    dots = "level,state\n-999.9,ok\n9,ok\n"
    for first, later, left in ((commas, dots, [9]), (dots, commas, [-999.9])):
        notation = read_labelled(written(tmp_path, first), "state", Notation(("-999", "9"))).notation
        assert scored(written(tmp_path, later), notation)["level"].dropna().tolist() == left
