"""A registered model through each of its doors, and what is said when it cannot be loaded."""

import contextlib
import http.server
import io
import json
import shutil
import sys
import tarfile
import threading
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
import requests
import xgboost
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from mlflow.exceptions import MlflowException
from mlflow.pyfunc import scoring_server
from mlflow.types import ColSpec, Schema
from packaging.requirements import Requirement
from tables import read_answers

from missfit.errors import InputError, ModelGoneError, ServiceError
from missfit.models import storage
from missfit.tracking.lineage import new_logged_model
from missfit.tracking.packaging import load_model, log_model, requirements
from missfit.tracking.registry import Registered
from missfit.tracking.runs import Tracker

FIXTURES = Path(__file__).parents[1] / "fixtures"
MODES = ["None", "NA", "null", "nan", "N/A", "07", "1e3", "true", "a,b", 'say "x"', "Süd"]
EPOCH, HERTZ = 1_760_000_933_000, 10_000_000
URI = "models:/relays/1"


def relays(rows=900):
    """Every column bears on the label, so a misread cell changes the probability."""
    rng = np.random.default_rng(0)
    mode, starts, armed = rng.integers(len(MODES), size=rows), rng.integers(100, size=rows), rng.integers(2, size=rows)
    tick, drift = rng.integers(1000, size=(2, rows))
    alarm = rng.random(rows) < 0.3
    risk = alarm + mode / len(MODES) + starts / 100 + armed / 2 + tick / 1000 + drift / 1000 + rng.normal(0, 0.1, rows)
    return pd.DataFrame(
        {
            "mode": np.array(MODES)[mode],
            "starts": starts,
            "armed": armed.astype(bool),
            "tick": EPOCH + tick,
            "hertz": np.round(HERTZ + drift / 1000, 3),
            "alarm": np.where(alarm, "set", None),
            "state": np.where(risk > 2.9, "fail", "ok"),
        }
    )


@pytest.fixture(scope="module")
def trained(new_folder):
    folder = new_folder()
    relays().to_csv(folder / "relays.csv", index=False)
    options = "--train relays.csv --target state --categorical mode --gaps absent --model-name relays --trials 1"
    options += " --classifiers logistic --treatments mean --workers 1"
    folder.missfit("run", *options.split())
    with folder.entered():
        folder.pyfunc = mlflow.pyfunc.load_model(URI)
    return folder


@pytest.fixture(scope="module")
def post(trained, free_port):
    port = free_port()
    with trained.serving(port, "mlflow", "models", "serve", "-m", URI, "--port", port, "--env-manager", "local"):
        yield lambda body, kind="application/json": requests.post(
            f"http://127.0.0.1:{port}/invocations", body.encode(), headers={"Content-Type": kind}
        )


def answers(response):
    assert response.ok, response.text
    return pd.DataFrame(response.json()["predictions"])


def predicted(folder, text):
    (folder / "rows.csv").write_text(text, encoding="utf-8")
    folder.missfit("predict", URI, "rows.csv", "--out", "answers.csv", "--workers", "1")
    return read_answers(folder / "answers.csv")


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found, expected, rtol=1e-9, atol=0)


ROW = st.fixed_dictionaries(
    {
        "unit": st.just("R1"),
        "mode": st.none() | st.sampled_from([*MODES, "unseen"]),
        "starts": st.none() | st.integers(0, 100),
        "alarm": st.none() | st.just("set"),
        "armed": st.none() | st.booleans(),
        "tick": st.none() | st.integers(EPOCH, EPOCH + 1000),
        "hertz": st.none() | st.integers(0, 1000).map(lambda drift: round(HERTZ + drift / 1000, 3)),
    }
)


@settings(phases=[Phase.generate])  # shrinking a failure over HTTP would take minutes
@given(st.lists(ROW, min_size=1, max_size=6))
def test_one_model_gives_one_answer_through_every_door(trained, post, rows):
    text = pd.DataFrame(rows, dtype=object).to_csv(index=False)
    expected = predicted(trained, text)
    assert len(expected) == len(rows)
    frame = pd.DataFrame(rows)
    for typed in (frame, frame.convert_dtypes(), frame.astype({"mode": "category"}), frame.astype(object)):
        assert_same(trained.pyfunc.predict(typed), expected)
    assert_same(answers(post(text, "text/csv")), expected)
    columns = {name: [row[name] for row in rows] for name in frame}
    split = {"columns": list(frame), "data": [[row[name] for name in frame] for row in rows]}
    for body in ({"dataframe_records": rows}, {"dataframe_split": split}, {"instances": rows}, {"inputs": columns}):
        assert_same(answers(post(json.dumps(body))), expected)


def test_large_numbers_keep_their_last_digit_over_http(post):
    for name, values in (("tick", [1760000933957, 1760000933958]), ("hertz", [10000000.217, 10000000.218])):
        body = {"dataframe_records": [{name: value} for value in [*values, None]]}
        assert answers(post(json.dumps(body)))["probability"].nunique() == 3
        assert answers(post("\n".join(map(str, [name, *values])), "text/csv"))["probability"].nunique() == 2


def test_a_category_spelt_like_a_gap_is_no_gap_in_a_csv_body(post):
    rows = pd.DataFrame({"mode": [*MODES, None], "starts": 50, "alarm": "set"})
    found = answers(post(rows.to_csv(index=False), "text/csv"))
    assert found["missing_sensors"].tolist() == [3] * len(MODES) + [4]
    assert found["probability"].nunique() == len(rows)


def test_a_csv_body_that_cannot_be_read_is_a_bad_request(post):
    for body, words in (('mode,starts\n"open,1\n', "cannot be read as CSV"), ("starts\nmany\n", "not a number")):
        response = post(body, "text/csv")
        assert response.status_code == 400 and words in response.text


def test_pyfunc_takes_its_training_table_as_pandas_types_it(trained):
    frame = relays()
    assert {"int64", "bool"} <= set(frame.dtypes.astype(str))
    assert_same(trained.pyfunc.predict(frame), predicted(trained, frame.to_csv(index=False)))
    dead = frame.assign(mode=np.nan)
    assert_same(trained.pyfunc.predict(dead), predicted(trained, dead.to_csv(index=False)))


def test_pyfunc_does_not_have_mlflow_check_each_cell(trained, monkeypatch):
    monkeypatch.delattr("mlflow.models.utils._enforce_type")
    assert len(trained.pyfunc.predict(relays())) == len(relays())


def test_the_input_of_other_models_is_left_to_mlflow(trained):
    theirs = Schema([ColSpec("string", name) for name in trained.pyfunc.metadata.get_input_schema().input_names()])
    assert scoring_server.parse_csv_input(io.StringIO("mode\nNone\n"), theirs)["mode"].isna().all()
    with pytest.raises(MlflowException, match="convert"):
        mlflow.models.utils._enforce_schema(relays(), theirs)


def register(folder, fixture):
    """Register a stored model as the next version of `boilers`, and return its MLflow folder."""
    stored = folder / f"stored-{fixture}"
    saved = storage.load(FIXTURES / fixture)
    storage.save(saved, stored)
    with folder.entered():
        tracker = Tracker(None)
        with tracker.start("register", {}) as run:
            log_model(run, saved.model, stored, model_id := new_logged_model(run, "boilers", {}))
        Registered(tracker.client, "boilers").create()
        tracker.client.create_model_version("boilers", f"models:/{model_id}", run.id, model_id=model_id)
    folder.run_id = run.id
    return next((folder / "mlruns").rglob(model_id)) / "artifacts"


def run_python(folder, *lines):
    with folder.spawn(sys.executable, "-c", "\n".join(["import mlflow.pyfunc, pandas as pd", *lines])) as process:
        output = process.communicate()[0]
    assert process.returncode == 0, output


def scoring(packed, rows, answers):
    return (
        f"rows = pd.read_csv({str(rows)!r}).astype({{'hours': float}});"
        f"found = mlflow.pyfunc.load_model({str(packed)!r}).predict(rows);"
        f"assert (found['probability'] - pd.read_csv({str(answers)!r})['probability']).abs().max() < 1e-6"
    )


def test_each_model_runs_its_own_code_and_hides_no_installed_missfit(folder):
    first, second = (register(folder, name) for name in ("format-1-complete", "format-1-reduced-forests"))
    for packed in (first, second):
        (source,) = (packed / "code").glob("*/models/decision.py")
        source.write_text(f"{source.read_text()}\nDecisionModel.origin = {str(packed)!r}\n")
    origin = "assert mlflow.pyfunc.load_model({0!r}).unwrap_python_model().model.origin == {0!r}"
    rows = FIXTURES / "format-1-reduced-forests" / "answers.csv"
    run_python(
        folder,
        origin.format(str(first)),
        "import sys; assert 'missfit' not in sys.modules",
        "from missfit import MissfitClassifier",
        origin.format(str(second)),
        scoring(second, rows, rows),
    )


def test_a_model_that_the_first_release_registered_loads_beside_this_missfit(folder, tmp_path):
    with tarfile.open(FIXTURES / "store-0.1.0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    packed = next(tmp_path.rglob("MLmodel")).parent
    rows = pd.read_csv(tmp_path / "boilers.csv")
    expected = pd.read_csv(tmp_path / "answers.csv")["probability"]
    np.testing.assert_allclose(load_model(str(packed)).model.predict(rows)["probability"], expected, atol=1e-6)
    run_python(
        folder,
        "from missfit import MissfitClassifier",
        scoring(packed, tmp_path / "boilers.csv", tmp_path / "answers.csv"),
    )


@pytest.mark.parametrize("platform", ["linux", "darwin", "win32"])
def test_an_xgboost_that_has_no_cpu_build_is_pinned_as_itself(platform, monkeypatch):
    def pinned():
        pins = map(Requirement, requirements(storage.load(FIXTURES / "format-1-complete").model))
        own = [pin for pin in pins if not pin.marker or pin.marker.evaluate({"sys_platform": platform})]
        return [f"{pin.name}{pin.specifier}" for pin in own if "xgboost" in pin.name]

    (here,) = pinned()
    assert here.endswith(f"=={xgboost.__version__}") and not (platform == "darwin" and "cpu" in here)
    monkeypatch.setattr(xgboost, "__version__", "3.99.0")
    assert pinned() == ["xgboost==3.99.0"]


@pytest.mark.parametrize(
    "uri",
    [
        "models:/boilers/2",
        "models:/boilers@nobody",
        "models:/boilers/champion",
        "models:/boilers/Staging",
        "models:/boilers",
        "models:/pumps/1",
        "models:/",
        "runs:/0123/model",
        "runs:/{run}/other",
        "nowhere:/boilers",
        "boilers",
    ],
)
def test_an_unknown_uri_is_an_input_error(folder, uri):
    register(folder, "format-1-complete")
    with folder.entered(), pytest.raises(InputError) as caught:
        load_model(uri.format(run=folder.run_id))
    assert not isinstance(caught.value, ModelGoneError)


def test_damaged_files_are_told_from_files_that_are_gone(folder):
    packed = register(folder, "format-1-complete")
    with folder.entered():
        for uri in ("models:/boilers/1", "models:/boilers/latest", f"runs:/{folder.run_id}/boilers", packed.as_uri()):
            assert load_model(uri).model.labels.names == ("ok", "fail")
        archive = packed / "artifacts" / "model" / "model.zip"
        archive.write_bytes(archive.read_bytes()[:500])
        with pytest.raises(InputError, match="damaged") as caught:
            load_model("models:/boilers/1")
        assert not isinstance(caught.value, ModelGoneError)
        shutil.rmtree(folder / "mlruns")
        with pytest.raises(ModelGoneError, match="models:/boilers/1"):
            load_model("models:/boilers/1")


@contextlib.contextmanager
def refusing(status):
    class Refusal(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(status)

    with http.server.HTTPServer(("127.0.0.1", 0), Refusal) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.mark.parametrize("status", [403, 429, 503, None])
def test_a_store_that_refuses_or_is_down_is_not_blamed_on_the_input(status, new_folder, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with contextlib.ExitStack() as stack:
        address = stack.enter_context(refusing(status))
        if status is None:
            stack.close()
        local = new_folder()
        local.client.create_registered_model("boilers")
        local.client.create_model_version("boilers", f"{address}/api/2.0/mlflow-artifacts/artifacts/model")
        for folder in (new_folder(address), local):  # the registry refuses; only the artifact store does
            with folder.entered(), pytest.raises((ServiceError, MlflowException)):
                load_model("models:/boilers/1")
