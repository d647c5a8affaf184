"""The pipeline against a real tracking server."""

import http.server
import io
import re
import threading

import numpy as np
import pandas as pd
import pytest
import requests
from tables import boilers, saved

QUICK = ["--target", "state", "--classifiers", "logistic", "--trials", "1", "--cost-fp", "1", "--cost-fn", "10"]


@pytest.fixture(scope="module")
def server(new_folder, free_port):
    home, port = new_folder(), free_port()
    command = ["env", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false", "mlflow", "server", "--port", port, "--workers", "1"]
    with home.serving(port, *command, "--backend-store-uri", home.uri, "--artifacts-destination", "kept"):
        home.address = f"http://127.0.0.1:{port}"
        yield home


@pytest.fixture
def team(server, new_folder, request, monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", request.node.name)
    folder = new_folder(server.address)
    saved(boilers(1200), folder / "t.csv")
    return folder


def files_with_readings(server, team):
    """Uploaded files that hold most values of a column, as text or as numbers."""
    experiment = team.client.search_experiments(order_by=["creation_time DESC"])[0].experiment_id
    hours, found = boilers(1200)["hours"], []
    files = [path for path in (server / "kept" / experiment).rglob("*.*") if path.is_file()]
    assert len(files) > 10
    for path in files:
        content = path.read_bytes()
        if path.suffix == ".parquet":
            content = pd.read_parquet(io.BytesIO(content)).to_csv().encode()
        forms = [(str(n).encode(), np.float32(n).tobytes(), np.float64(n).tobytes()) for n in hours[:200]]
        if sum(any(form in content for form in each) for each in forms) > 100:
            found.append(path.name)
    return found


def test_a_server_gets_no_rows_and_promotion_still_knows_them(server, team):
    team.missfit("run", "--train", "t.csv", *QUICK, "--model-name", "private", "--ignore", "pressure")
    out = team.missfit("run", "--train", "t.csv", *QUICK, "--model-name", "private").out
    assert "Version 2 was promoted" in out
    saved(boilers(1200, seed=1), team / "other.csv")
    out = team.missfit("run", "--train", "other.csv", "--test", "t.csv", *QUICK, "--model-name", "private").out
    assert 250 < int(re.search(r"On (\d+) rows new to both", out).group(1)) < 350
    assert files_with_readings(server, team) == []


def test_later_steps_read_the_file_again_or_say_why_they_cannot(team):
    command = re.search(r"missfit (train --run-id \w+)", team.missfit("preprocess", "--train", "t.csv", *QUICK).out)
    assert "preprocess: reusing" in team.missfit(*command.group(1).split()).out
    saved(boilers(900), team / "t.csv")
    assert "has changed" in team.missfit(*command.group(1).split(), "--seed", "1", status=2).err
    (team / "t.csv").unlink()
    assert "--share-rows" in team.missfit(*command.group(1).split(), "--seed", "1", status=2).err


def test_shared_rows_serve_later_steps_without_the_file(server, team):
    out = team.missfit("preprocess", "--train", "t.csv", *QUICK, "--share-rows").out
    (team / "t.csv").unlink()
    team.missfit(*re.search(r"missfit (train --run-id \w+)", out).group(1).split())
    assert files_with_readings(server, team) == ["train.parquet"]


class Gate(http.server.BaseHTTPRequestHandler):
    """Passes requests on to the tracking server, but refuses those for a model's files while `refusal` is set."""

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if (
            self.server.refusal
            and self.command == "GET"
            and self.server.model_id in self.path
            and "artifacts" in self.path
        ):
            status, content = self.server.refusal, b"refused"
        else:
            headers = {"Content-Type": self.headers.get("Content-Type", "")}
            answer = requests.request(self.command, self.server.behind + self.path, data=body, headers=headers)
            status, content = answer.status_code, answer.content
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    def log_message(self, *arguments):
        pass


def test_a_champion_that_the_server_withholds_fails_the_step_until_it_is_served(server, team, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    run = ["run", "--train", "t.csv", *QUICK, "--model-name", "gated"]
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Gate) as gate:
        gate.behind, gate.refusal = server.address, None
        threading.Thread(target=gate.serve_forever, daemon=True).start()
        team.uri = f"http://127.0.0.1:{gate.server_port}"
        team.missfit(*run, "--ignore", "pressure")
        gate.model_id = team.client.get_model_version("gated", "1").source.removeprefix("models:/")
        for gate.refusal in (403, 429):
            error = team.missfit(*run, status=1).err
            assert str(gate.refusal) in error and "Traceback" not in error
        gate.refusal = None
        assert "Version 2 was promoted" in team.missfit(*run).out
        gate.shutdown()
