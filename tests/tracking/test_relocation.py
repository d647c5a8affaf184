import contextlib
import shutil
import sqlite3
import sys
from pathlib import Path

import pandas as pd
import pytest
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
from tables import boilers, saved

RUN = ["run", "--train", "t.csv", "--target", "state", "--classifiers", "logistic", "--trials", "1"]
PREPROCESS = ["preprocess", "--train", "t.csv", "--target", "state"]
MODEL = "models:/t-state@champion"


def files(path):
    return {file: file.read_bytes() for file in path.rglob("*") if file.is_file()}


def answers(folder):
    folder.missfit("predict", MODEL, "t.csv", "--out", "p.csv")
    return (folder / "p.csv").read_text()


@pytest.fixture(scope="module")
def trained(new_folder):
    folder = new_folder()
    saved(boilers(), folder / "t.csv")
    folder.missfit(*RUN)
    folder.answers = answers(folder)
    return folder


@pytest.fixture
def at(trained):
    """A working folder at a given path."""
    return type(trained)


@pytest.mark.parametrize("without", ["nothing", "mlruns"])
def test_a_copy_works_in_place_and_leaves_the_original_untouched(trained, at, tmp_path, without):
    before = files(trained.path)
    copy = at(shutil.copytree(trained.path, tmp_path / "copy", ignore=shutil.ignore_patterns(without)))
    assert answers(copy) == trained.answers
    copy.missfit("monitor", MODEL, "t.csv")
    assert copy.missfit(*RUN).out.count("reusing") == 5
    assert files(trained.path) == before
    assert all(run.info.artifact_uri.startswith(str(copy.path)) for run in copy.runs())


def test_gc_in_a_copy_deletes_nothing_from_the_original(trained, at, tmp_path):
    before = files(trained.path)
    copy = at(shutil.copytree(trained.path, tmp_path / "copy"))
    answers(copy)
    doomed = copy.runs("step")[0].info.run_id
    copy.client.delete_run(doomed)
    with copy.spawn(sys.executable, "-m", "mlflow", "gc", "--backend-store-uri", copy.uri) as process:
        output = process.communicate()[0]
    assert files(trained.path) == before
    assert not files(copy / "mlruns" / "0" / doomed), output


@pytest.mark.parametrize("name", ["Müller (1)", "100% a%20b", "it's #1? :x"])
def test_a_renamed_folder_works_in_place_whatever_its_name(trained, at, tmp_path, name):
    first = at(shutil.copytree(trained.path, tmp_path / "first"))
    first.missfit(*PREPROCESS)
    renamed = at(first.path.rename(tmp_path / name))
    assert answers(renamed) == trained.answers
    assert "reusing" in renamed.missfit(*PREPROCESS).out
    renamed.missfit(*PREPROCESS, "--experiment", "new")
    assert list(tmp_path.iterdir()) == [renamed.path]


@pytest.mark.parametrize("made_by", ["missfit", "mlflow"])
def test_a_new_store_in_a_folder_with_a_percent_sign_stays_in_it(at, tmp_path, made_by):
    folder = at(tmp_path / "a%20b")
    folder.path.mkdir()
    saved(boilers(), folder / "t.csv")
    if made_by == "mlflow":
        with folder.entered():
            folder.client.search_experiments()
    folder.missfit(*PREPROCESS)
    assert list(tmp_path.iterdir()) == [folder.path]
    assert list(folder.path.glob("mlruns/0/*/artifacts/profile.json"))


def test_a_folder_that_moved_without_its_files_writes_nothing_to_the_old_place(new_folder, at, tmp_path):
    first = new_folder()
    saved(boilers(), first / "t.csv")
    first.missfit(*PREPROCESS)
    shutil.rmtree(first / "mlruns")
    renamed = at(first.path.rename(tmp_path / "second"))
    renamed.missfit(*PREPROCESS, "--ignore", "heat")
    assert not first.path.exists()


def test_a_store_from_windows_opens_here(trained, at, tmp_path):
    copy = at(shutil.copytree(trained.path, tmp_path / "copy"))
    database = sqlite3.connect(copy / "mlflow.db")
    script = "\n".join(database.iterdump()).replace(str(trained.path), "file:///C:/Users/J%C3%BCrgen/my%20fleet")
    database.close()
    (copy / "mlflow.db").unlink()
    with contextlib.closing(sqlite3.connect(copy / "mlflow.db")) as database:
        database.executescript(script)
    assert answers(copy) == trained.answers


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_artifacts_that_were_put_elsewhere_stay_there(at, tmp_path, move):
    folder = at(tmp_path / "work")
    elsewhere = tmp_path / "big disk" / "mlruns"
    SqlAlchemyStore(folder.uri, str(elsewhere)).engine.dispose()
    saved(boilers(), folder / "t.csv")
    folder.missfit(*PREPROCESS, "--target", "unknown", status=2)
    folder.missfit(*PREPROCESS)
    moved = at(Path(move(folder.path, tmp_path / "moved")))
    assert "reusing" in moved.missfit(*PREPROCESS).out
    assert all(run.info.artifact_uri.startswith(str(elsewhere)) for run in moved.runs())


def test_a_database_that_moved_alone_keeps_the_files_that_stayed(trained, at, tmp_path):
    first = at(shutil.copytree(trained.path, tmp_path / "first"))
    answers(first)
    (first / "mlflow.db").rename(tmp_path / "mlflow.db")
    assert answers(at(first.path, f"sqlite:///{tmp_path / 'mlflow.db'}")) == trained.answers
    assert not (tmp_path / "mlruns").exists()


def test_a_store_of_the_first_release_works_wherever_it_is_unpacked(at, tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "fixtures" / "store-0.1.0.tar.xz", tmp_path, filter="data")
    folder = at(next(tmp_path.rglob("mlflow.db")).parent)
    folder.missfit("predict", "models:/boilers@champion", "boilers.csv", "--out", "p.csv")
    assert pd.read_csv(folder / "p.csv")["prediction"].equals(pd.read_csv(folder / "answers.csv")["prediction"])
    assert all(run.info.artifact_uri.startswith(str(folder.path)) for run in folder.runs())
