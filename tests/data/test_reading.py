import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tables import boilers

from missfit.data import limits, sources
from missfit.data.cells import Notation
from missfit.data.reading import read_labelled
from missfit.data.stream import Stream
from missfit.errors import InputError

CLEAN = boilers(60)
SENSORS = {"plant": False, "pressure": True, "heat": True, "flow": True, "hours": True}


def text(frame, **options):
    return frame.to_csv(index=False, lineterminator="\n", **options)


def with_line(csv, at, line):
    lines = csv.splitlines()
    return "\n".join([*lines[:at], line, *lines[at:]]) + "\n"


def as_arff(frame):
    header = "".join(
        f"@attribute '{name}' {'numeric' if kind.kind in 'if' else 'string'}\n" for name, kind in frame.dtypes.items()
    )
    return f"% made up, for a test\n@relation boilers\n{header}@DATA\n" + text(frame, header=False, na_rep="?") + "%\n"


def as_zip(frame, path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("inner/table.csv", text(frame))
        archive.writestr("__MACOSX/._table.csv", "x")


def as_workbook(frame, path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["An export"]}).to_excel(book, sheet_name="cover", index=False)
        frame.to_excel(book, sheet_name="rows", index=False, startrow=2)


TEXTS = {
    "semicolons": lambda f: text(f, sep=";").encode(),
    "tabs": lambda f: text(f, sep="\t").encode(),
    "decimal commas": lambda f: text(f, sep=";", decimal=",").encode(),
    "quoted decimal commas": lambda f: text(f, decimal=",").encode(),
    "byte-order mark": lambda f: text(f).encode("utf-8-sig"),
    "utf-16": lambda f: text(f, sep="\t").encode("utf-16"),
    "windows-1252": lambda f: text(f).encode("cp1252"),
    "crlf": lambda f: text(f).replace("\n", "\r\n").encode(),
    "cr": lambda f: text(f).replace("\n", "\r").encode(),
    "blank rows": lambda f: with_line(with_line(text(f), 2, ""), 4, "," * (f.shape[1] - 1)).encode(),
    "trailing separator": lambda f: text(f).replace("\n", ",\n").encode(),
    "trailing separator on rows": lambda f: text(f).replace("\n", ",\n").replace(",\n", "\n", 1).encode(),
    "spaces": lambda f: text(f).replace(",", ", ").encode(),
    "spaces and quotes": lambda f: text(f, quoting=1).replace('","', '", "').encode(),
    "notice above": lambda f: ("An export, of sorts; state of play.\n\nGaps are na.\n---\n" + text(f)).encode(),
    "title rows": lambda f: ("Report" + "," * (f.shape[1] - 1) + "\n" + text(f)).encode(),
    "arff": lambda f: as_arff(f).encode(),
    **{
        f"gap {gap}": lambda f, gap=gap: text(f, na_rep=gap).encode()
        for gap in ("na", "NA", "n/a", "NaN", "null", "?", "#N/A")
    },
}
FORMS = {name: ("table.csv", lambda f, path, form=form: path.write_bytes(form(f))) for name, form in TEXTS.items()} | {
    "gzip": ("table.csv.gz", lambda f, path: path.write_bytes(gzip.compress(text(f).encode()))),
    "zip": ("table.zip", as_zip),
    "parquet": ("table.parquet", lambda f, path: f.to_parquet(path)),
    "xlsx": ("table.xlsx", as_workbook),
}


def write(form, frame, folder):
    name, writer = FORMS[form]
    writer(frame, folder / name)
    return folder / name


def read(tmp_path, csv, **notation):
    (tmp_path / "t.csv").write_text(csv, encoding="utf-8")
    return read_labelled(tmp_path / "t.csv", "state", Notation(**notation))


def streamed(path, numeric=SENSORS, **notation):
    return pd.concat([frame for frame, _ in Stream(path, numeric, Notation(**notation))], ignore_index=True)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_table_in_training_and_scoring(form, tmp_path):
    path, expected = write(form, CLEAN, tmp_path), CLEAN.astype({"hours": float})
    pd.testing.assert_frame_equal(read_labelled(path, "state", Notation()).frame, expected)
    pd.testing.assert_frame_equal(streamed(path), expected[list(SENSORS)])


@given(
    st.sampled_from(list(FORMS)),
    st.lists(
        st.tuples(
            st.none() | st.floats(-1e9, 1e9).map(lambda x: round(x, 4)), st.sampled_from([None, "a b", "é", "<i>"])
        ),
        min_size=3,
        max_size=20,
    ),
)
def test_any_table_reads_back_equal(tmp_path_factory, form, rows):
    frame = pd.DataFrame([(0.5, "x"), *rows], columns=["level", "kind"]).assign(state="ok")
    path = write(form, frame, tmp_path_factory.mktemp("any"))
    pd.testing.assert_frame_equal(read_labelled(path, "state", Notation()).frame, frame)


@pytest.mark.parametrize("line", [",,,bar,°C,l/s,h,", ",,,-,-,-,-,"])
def test_a_row_of_units_is_left_out_and_named(line, tmp_path):
    table = read(tmp_path, with_line(text(CLEAN), 1, line))
    assert len(table.frame) == 60
    assert "line 2" in table.notes[0]
    stream = Stream(tmp_path / "t.csv", SENSORS, Notation())
    assert sum(len(frame) for frame, _ in stream) == 60
    assert "line 2" in stream.notes[0]


def test_a_totals_row_has_no_label_to_learn_from_but_is_scored(tmp_path):
    table = read(tmp_path, text(CLEAN) + "Total,,,480.5,4200,150.25,99999,\n")
    assert len(table.frame) == 60 and "line 62" in table.notes[0]
    assert len(streamed(tmp_path / "t.csv")) == 61


def test_the_header_of_a_joined_file_is_left_out(tmp_path):
    table = read(tmp_path, text(CLEAN) + text(CLEAN))
    assert len(table.frame) == 120 and "repeat(s) of the header" in table.notes[0]


def test_a_row_with_nothing_present_is_still_scored(tmp_path):
    (tmp_path / "t.csv").write_text("pressure,heat\n,\n1,2\nna,na\n")
    assert streamed(tmp_path / "t.csv").isna().sum(axis=1).tolist() == [2, 0, 2]


def test_own_gap_markers_add_among_numbers_and_replace_among_text(tmp_path):
    frame = read(tmp_path, "x,kind,state\n-999,NA,ok\nna,None,ok\n-999.0,,ok\n4,-999,ok\n", gaps=("-999", "?")).frame
    assert frame["x"].isna().tolist() == [True, True, True, False]
    assert frame["kind"].fillna("gap").tolist() == ["NA", "None", "gap", "gap"]


def test_a_number_as_a_marker_leaves_the_usual_ones_and_the_labels_alone(tmp_path):
    frame = read(tmp_path, "x,kind,state\n-1,n/a,-1\n2,a,1\n3,b,NA\n", gaps=("-1",)).frame
    assert frame.fillna({"x": 0, "kind": "gap"}).to_numpy().tolist() == [[0, "gap", "-1"], [2, "a", "1"]]


def test_numbers_can_name_columns(tmp_path):
    assert list(read(tmp_path, "0.5,1.0,-10,state\n1.5,2,3,ok\n").frame) == ["0.5", "1.0", "-10", "state"]


def test_a_single_column_keeps_its_gaps_and_its_decimal_commas(tmp_path):
    (tmp_path / "t.csv").write_text("pressure\n7,5\n\n6,1\n")
    assert streamed(tmp_path / "t.csv")["pressure"].fillna(0).tolist() == [7.5, 0, 6.1]


@pytest.mark.parametrize("row", ["U1,South,ERR,bad", "A,South,-,-"])
def test_a_first_row_with_faulty_readings_is_not_taken_for_units(row, tmp_path):
    (tmp_path / "t.csv").write_text(f"tag,plant,pressure,heat\n{row}\nU2,East,7,70\n")
    with pytest.raises(InputError, match="line 2"):
        streamed(tmp_path / "t.csv")


def test_infinite_and_huge_values_are_counted_gaps(tmp_path):
    table = read(tmp_path, "x,state\ninf,ok\n1e39,ok\n-Infinity,ok\n2,ok\n")
    assert table.too_large == {"x": 3}
    assert table.frame["x"].dropna().tolist() == [2]


@pytest.mark.parametrize(
    "cells, notation, expected",
    [
        (['"1,234.5"', "7"], {}, [1234.5, 7]),
        (['"1.234,5"', '"7,5"'], {}, [1234.5, 7.5]),
        (["1 234", "\u22125"], {}, [1234, -5]),
        (['"1,234"', '"5,678"'], {"decimal": "."}, [1234, 5678]),
        (['"1,234"', '"5,678"'], {"decimal": ","}, [1.234, 5.678]),
    ],
)
def test_numbers_are_read_as_people_write_them(cells, notation, expected, tmp_path):
    assert (
        read(tmp_path, "x,state\n" + "".join(f"{cell},ok\n" for cell in cells), **notation).frame["x"].tolist()
        == expected
    )


@pytest.mark.parametrize(
    "csv, message",
    [
        (
            "note\n\nx,y,state\n1,2,ok\n\n3,approx 7.5,ok\n4,5,ok\n",
            r"t.csv, line 6, column 'y': 'approx 7.5' is not a number",
        ),
        ('x,state\n"1,234",ok\n"5,678",ok\n', "column 'x': '1,234' could be read two ways"),
        ("x,state\n" + "".join(f"{n}.5 bar,ok\n" for n in range(20)), "'0.5 bar' is not a number"),
        ("x,state\n" + "".join(f"{n}.5 m/s²,ok\n" for n in range(20)), "is not a number"),
        ("x;state\n31.590;ok\n5.678;ok\n", "could be read two ways"),
        ("x;state\n31,590;ok\n5,678;ok\n", "could be read two ways"),
        ("x,x,state\n1,2,ok\n", "two columns named 'x'"),
        ("1.5,2.5,ok\n3.5,4.5,fail\n", "no header"),
        ("x,state\n", "no rows"),
        ("", "empty"),
        ("x,y,states\n1,2,ok\n", "no column 'state'. The nearest names are: states"),
        ("x,y,state\n1,2,ok\n1,2,3,ok\n1,2,ok\n", "line 3 has 4 cells"),
    ],
)
def test_a_bad_file_gets_a_message_that_names_the_cause(csv, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(tmp_path, csv)


@pytest.mark.parametrize(
    "name, content",
    [
        ("t.csv.gz", gzip.compress(text(CLEAN).encode())[:300]),
        ("t.zip", b"PK"),
        ("t.parquet", b"PAR1 no"),
        ("t.csv", bytes(range(256)) * 9),
    ],
)
def test_a_broken_file_is_refused_by_name(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        read_labelled(tmp_path / name, "state", Notation())


def test_the_encoding_and_a_bad_cell_are_found_beyond_the_first_block(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "BLOCK", 1024)
    rows = "plant,pressure\n" + "East,1.5\n" * 1000 + "Süd,2\n"
    (tmp_path / "t.csv").write_bytes(rows.encode("cp1252"))
    assert streamed(tmp_path / "t.csv")["plant"].iloc[-1] == "Süd"
    (tmp_path / "t.csv").write_text(rows + "East,high\n", encoding="utf-8")
    with pytest.raises(InputError, match="line 1003, column 'pressure'"):
        streamed(tmp_path / "t.csv")


@pytest.mark.parametrize(
    "what, form",
    [
        ("rows", "gzip"),
        ("rows", "parquet"),
        ("columns", "tabs"),
        ("cells", "tabs"),
        ("bytes unpacked", "zip"),
        ("bytes unpacked", "gzip"),
        ("bytes of unpacked workbook", "xlsx"),
    ],
)
def test_a_table_past_a_limit_is_refused(what, form, tmp_path, monkeypatch):
    monkeypatch.setitem(limits.LIMITS, what, 5)
    with pytest.raises(InputError, match=f"limit of 5 {what}"):
        read_labelled(write(form, CLEAN, tmp_path), "state", Notation())


def test_scoring_finds_columns_in_any_order_and_case_and_names_the_absent(tmp_path):
    (tmp_path / "t.csv").write_text("other,HEAT,Pressure\nx,70,8\n")
    stream = Stream(tmp_path / "t.csv", SENSORS, Notation())
    assert stream.absent == ["plant", "flow", "hours"]
    assert np.array_equal(streamed(tmp_path / "t.csv")[["pressure", "heat"]], [[8, 70]])
    with pytest.raises(InputError, match="none of the model's columns"):
        Stream(tmp_path / "t.csv", {"a": True, "b": True}, Notation())
