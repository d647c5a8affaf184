import contextlib
import sqlite3
import sys
from pathlib import Path

import pytest
import sqlalchemy
from tables import boilers, saved

from missfit.tracking import store

PREPROCESS = ["preprocess", "--train", "t.csv", "--target", "state"]


def prepared(folder):
    saved(boilers(), folder / "t.csv")
    return folder


def execute(path, script):
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript(script)


@contextlib.contextmanager
def interrupted_migration():
    """Ctrl-C, once MLflow has copied a table in order to alter it."""

    def interrupt(connection, cursor, statement, *_):
        if statement.lstrip().startswith("INSERT INTO _alembic_tmp"):
            raise KeyboardInterrupt

    sqlalchemy.event.listen(sqlalchemy.Engine, "before_cursor_execute", interrupt)
    try:
        yield
    finally:
        sqlalchemy.event.remove(sqlalchemy.Engine, "before_cursor_execute", interrupt)


@pytest.fixture
def empty(new_folder, tmp_path):
    """A folder whose store is yet to be created."""
    return prepared(new_folder(f"sqlite:///{tmp_path / 'new.db'}"))


def test_ctrl_c_while_the_store_is_created_does_no_harm(empty, tmp_path):
    with interrupted_migration():
        assert "Stopped" in empty.missfit(*PREPROCESS, status=1).err
    assert not (tmp_path / "new.db").exists()
    empty.missfit(*PREPROCESS)


def test_a_full_disk_while_the_store_is_created_does_no_harm(empty):
    resource = pytest.importorskip("resource")

    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    with empty.spawn(sys.executable, "-m", "missfit", *PREPROCESS, preexec_fn=little_room) as process:
        output = process.communicate()[0]
    assert (process.returncode, output.count("\n")) == (1, 1), output
    empty.missfit(*PREPROCESS)


def test_a_store_that_mlflow_left_half_made_is_made_again(empty):
    with interrupted_migration(), empty.entered(), pytest.raises((KeyboardInterrupt, sqlalchemy.exc.SQLAlchemyError)):
        empty.client.search_experiments()
    empty.missfit(*PREPROCESS)
    assert len(empty.runs("step")) == 1


def test_a_database_with_other_contents_is_not_replaced(empty, tmp_path):
    execute(tmp_path / "new.db", "create table experiments (name); create table mine (a); insert into mine values (7)")
    empty.missfit(*PREPROCESS, status=1)
    with contextlib.closing(sqlite3.connect(tmp_path / "new.db")) as database:
        assert database.execute("select * from mine").fetchall() == [(7,)]


def test_runs_go_to_another_experiment_when_the_default_is_deleted(folder):
    execute(folder / "mlflow.db", "update experiments set lifecycle_stage = 'deleted'")
    assert "goes to 'missfit'" in prepared(folder).missfit(*PREPROCESS).out
    spare = folder.client.get_experiment_by_name("missfit").experiment_id
    assert {run.info.status for run in folder.client.search_runs([spare])} == {"FINISHED"}
    folder.client.delete_experiment(spare)
    assert "--experiment" in folder.missfit(*PREPROCESS, status=2).err


@pytest.mark.parametrize("command", [PREPROCESS, ["predict", "models:/m@champion", "t.csv", "--out", "p.csv"]])
@pytest.mark.parametrize("script", ["", "drop table inputs"], ids=["same tables", "other tables"])
def test_a_store_of_another_mlflow_gets_one_message(folder, command, script):
    execute(folder / "mlflow.db", f"update alembic_version set version_num = 'abcdef123456'; {script}")
    error = prepared(folder).missfit(*command, status=1).err
    assert f"mlflow db upgrade {folder.uri}" in error and error.count("\n") == 1


def test_a_missing_s3_driver_is_named_before_any_work(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3", None)
    monkeypatch.setitem(sys.modules, "botocore", None)
    folder.client.create_experiment("cloud", "s3://bucket/missfit")
    result = prepared(folder).missfit(*PREPROCESS, "--experiment", "cloud", status=2)
    assert (result.out, result.err.count("\n")) == ("", 1)
    assert "pip install boto3" in result.err


@pytest.mark.parametrize("scheme, advice", [("postgresql", '".[postgres]"'), ("mysql+pymysql", "pymysql")])
def test_a_missing_database_driver_is_named(new_folder, monkeypatch, free_port, scheme, advice):
    for module in ("psycopg", "psycopg2", "pymysql"):
        monkeypatch.setitem(sys.modules, module, None)
    error = prepared(new_folder(f"{scheme}://127.0.0.1:{free_port()}/mlflow")).missfit(*PREPROCESS, status=2).err
    assert f"pip install {advice}" in error and error.count("\n") == 1


def test_a_plain_postgresql_url_serves_from_training_to_prediction(postgres, new_folder):
    url = postgres.replace("+psycopg2", "").replace("team@", "team:p@ss/w#rd@")
    folder = prepared(new_folder(f"{url}/mlflow"))
    result = folder.missfit("run", *PREPROCESS[1:], "--classifiers", "logistic", "--trials", "1")
    folder.missfit("predict", "models:/t-state@champion", "t.csv", "--out", "p.csv")
    assert len((folder / "p.csv").read_text().splitlines()) == 301
    assert "w#rd" not in result.out + result.err


@pytest.mark.parametrize("path", ["/data/Müller (1)/100%/mlflow.db", "C:/Users/Jürgen/my fleet/mlflow.db"])
def test_the_database_file_is_read_from_the_uri_as_sqlalchemy_reads_it(path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", sqlalchemy.URL.create("sqlite", database=path).render_as_string())
    assert store.database_file() == Path(path).absolute()


@pytest.mark.parametrize(
    "uri, local",
    [("sqlite:///a.db", True), ("postgresql:///a", True), ("/a", True), ("https://a", False), ("databricks", False)],
)
def test_only_a_server_is_not_local(uri, local, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    assert store.is_local() is local
