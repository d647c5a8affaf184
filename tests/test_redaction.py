import http.server
import logging
import sys
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from missfit.redaction import remember_passwords, without_passwords


@pytest.mark.parametrize(
    "text",
    [
        "postgresql://me:{}@db/optuna",
        "postgresql://me@corp.example:{}@db:5432/optuna",
        "redis://:{}@db",
        "No file '/home/me/https:/me:{}@host/t.csv'.",
        "postgresql://me@db:5432/optuna?password={}&sslmode=require",
        "postgresql://db/optuna?sslmode=require&sslpassword={} failed",
        "https://bucket/model?X-Amz-Signature={}",
        "mssql:///?odbc_connect=UID%3Dme%3BPWD%3D{}",
        "host=db password={} user=me",
        "through me:{}@db:8786 today",
    ],
)
@given(middle=st.text(alphabet="a1é@/:?#%!$*+\\'\"[]();,.", max_size=6))
def test_a_password_is_hidden_wherever_a_url_holds_it(text, middle):
    assert without_passwords(text.format(f"hun{middle}ter")) == text.format("***")


def test_a_token_in_place_of_the_user_is_hidden():
    assert without_passwords("https://abc123@git.example/fleet.git") == "https://***@git.example/fleet.git"


def test_a_password_with_spaces_is_hidden_once_its_url_is_known():
    url = "postgresql://me:it's my horse!@db/optuna"
    remember_passwords([url])
    assert without_passwords(f"got {url!r}.") == 'got "postgresql://me:***@db/optuna".'


@pytest.mark.parametrize(
    "text",
    [
        "missfit predict models:/demo@champion NEW.csv",
        "The model models:/a@champion cannot be found in http://127.0.0.1:5000: see models:/b@champion",
        "postgresql://team@db:5432/mlflow?sslmode=require",
        "git@git.example:team/fleet.git",
        "C:/Users/me@corp/fleet.csv has the columns a:b, token, t=5 and signal=1",
    ],
)
def test_text_without_a_password_stays_as_it_is(text):
    assert without_passwords(text) == text


def assert_unexposed(folder, result):
    stored = (folder / "mlflow.db").read_bytes().decode("latin-1")
    assert [part for part in ("hunter", "staple") if part in result.out + result.err + stored] == []


@pytest.mark.parametrize("password", ["hunter2", "hunter@/#staple", "hunter staple"])
@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "demo", "--store", "postgresql://me:{}@127.0.0.1/a"],
        ["run", "--trials", "postgresql://127.0.0.1/a?password={}"],
        ["run", "postgresql://me@corp:{}@127.0.0.1/a"],
        ["run", "--train", "https://:{}@127.0.0.1/t.csv", "--target", "state"],
        ["monitor", "nothing://me:{}@127.0.0.1/model", "t.csv"],
    ],
    ids=["unknown option", "bad value", "pipeline", "table", "model"],
)
def test_a_usage_error_exposes_no_password(folder, arguments, password):
    assert_unexposed(folder, folder.missfit(*(each.format(password) for each in arguments), status=2))


def test_a_yaml_error_exposes_no_password(folder):
    (folder / "p.yaml").write_text("storage: postgresql://me:hunter-correct-horse-battery-staple@127.0.0.1/a: b")
    result = folder.missfit("run", "p.yaml", status=2)
    assert "line 1" in result.err
    assert_unexposed(folder, result)


@pytest.mark.parametrize("uri", ["http://me@corp:hunter#staple@127.0.0.1:{}", "http://127.0.0.1:{}/?password=hunter2"])
def test_a_server_that_is_no_mlflow_exposes_no_password(folder, uri):
    class NotFound(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(404, explain=f"No {self.path} here")

    with http.server.HTTPServer(("127.0.0.1", 0), NotFound) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        folder.uri = uri.format(server.server_port)
        result = folder.missfit("run", status=1)
        server.shutdown()
    assert "404" in result.err
    assert_unexposed(folder, result)


def test_a_librarys_log_and_an_unforeseen_traceback_expose_no_password(folder, monkeypatch):
    url = "postgresql://me:hunter2@127.0.0.1/a"

    def fail(*_):
        library = logging.Logger("library")
        library.addHandler(logging.StreamHandler(sys.stderr))
        library.error("retrying %s", url)
        print("opening", url)
        raise RuntimeError(f"lost {url}")

    monkeypatch.setattr("missfit.steps.run.resolve", fail)
    result = folder.missfit("run", status=1)
    assert "Traceback" in result.err and "retrying postgresql://me:***@" in result.err
    assert_unexposed(folder, result)
