import contextlib
import importlib.util
import io
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest
from hypothesis import settings
from sqlalchemy import URL

import missfit.tracking  # noqa: F401 (turns telemetry off before anything imports MLflow)
from missfit.cli import main

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")


@dataclass
class Result:
    status: int
    out: str
    err: str


class Folder:
    """A working folder with its own MLflow store."""

    def __init__(self, path, uri=None):
        self.path, self.uri = path, uri or URL.create("sqlite", database=str(path / "mlflow.db")).render_as_string()

    def __truediv__(self, name):
        return self.path / name

    @contextlib.contextmanager
    def entered(self):
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(self.path)
            patch.setenv("MLFLOW_TRACKING_URI", self.uri)
            # A real command is a new process, which does not remember where a copied store's runs once lay.
            patch.setattr("mlflow.tracking._tracking_service.utils._artifact_repos_cache", OrderedDict())
            yield

    def missfit(self, *arguments, status=0):
        out, err = io.StringIO(), io.StringIO()
        with self.entered(), contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            result = Result(main([str(each) for each in arguments]), out.getvalue(), err.getvalue())
        assert result.status == status, result.out + result.err
        return result

    def spawn(self, *arguments, **options):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        environment = {**os.environ, "MLFLOW_TRACKING_URI": self.uri, "PATH": path}
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True} | options
        return subprocess.Popen([str(each) for each in arguments], cwd=self.path, env=environment, **options)

    @contextlib.contextmanager
    def serving(self, port, *arguments):
        log = self.path / f"server-{port}.log"
        with log.open("w") as stream:
            process = self.spawn(*arguments, stdout=stream)
        try:
            deadline = time.monotonic() + 120
            while port:
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            yield process
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):
                for each in [*psutil.Process(process.pid).children(recursive=True), process]:
                    with contextlib.suppress(psutil.NoSuchProcess):
                        each.kill()
            process.wait()

    @property
    def client(self):
        from mlflow import MlflowClient

        return MlflowClient(self.uri, self.uri)

    def runs(self, kind=None):
        return self.client.search_runs(["0"], f"tags.`missfit.kind` = '{kind}'" if kind else "")


@pytest.fixture(scope="session")
def new_folder(tmp_path_factory):
    """Copying a database is forty times quicker than creating one."""
    template = Folder(tmp_path_factory.mktemp("template"))
    with template.entered():
        template.client.search_experiments()

    def make(uri=None):
        folder = Folder(tmp_path_factory.mktemp("work"), uri)
        if uri is None:
            shutil.copy(template / "mlflow.db", folder.path)
            with contextlib.closing(sqlite3.connect(folder / "mlflow.db")) as database, database:
                database.execute("update experiments set artifact_location = ?", [str(folder / "mlruns" / "0")])
        return folder

    return make


@pytest.fixture
def folder(new_folder):
    return new_folder()


@pytest.fixture(scope="session")
def finished(new_folder):
    """One whole run, with awkward column names, for the tests that only read it."""
    from tables import boilers, saved

    folder = new_folder()
    names = {"heat": "<script>alert(1)</script>", "flow": "=1+1", "hours": "p[bar] $x$ °C"}
    saved(boilers(900).rename(columns=names), folder / "train.csv")
    saved(boilers(400, seed=1).rename(columns=names), folder / "test.csv")
    options = "--train train.csv --test test.csv --target state --cost-fp 1 --cost-fn 10 --trials 6 --out out"
    folder.result = folder.missfit("run", *options.split())
    folder.model = "models:/train-state@champion"
    return folder


@pytest.fixture(scope="session")
def free_port():
    def find():
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            return probe.getsockname()[1]

    return find


@pytest.fixture(scope="session")
def need():
    """Skip a test whose tool is not installed. In CI, which installs them all, fail it instead."""

    def check(found, what):
        if not found:
            (pytest.fail if os.environ.get("MISSFIT_NO_SKIPS") else pytest.skip)(f"needs {what}")
        return found

    return check


@pytest.fixture
def postgres(need, free_port):
    need(importlib.util.find_spec("psycopg2"), "psycopg2, the extra `postgres`")
    programs = need(sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), "PostgreSQL")[-1].parent
    port, user = free_port(), "postgres" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    with tempfile.TemporaryDirectory() as home:
        if user:
            shutil.chown(home, user)

        def run(program, *arguments):
            subprocess.run([programs / program, *arguments], user=user, cwd=home, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-D", "data", "-U", "team", "-A", "trust", "-E", "UTF8", "--no-sync")
        run("pg_ctl", "start", "-w", "-D", "data", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {home} -F")
        try:
            for name in ("mlflow", "optuna"):
                run("createdb", "-h", home, "-p", str(port), "-U", "team", name)
            yield f"postgresql+psycopg2://team@127.0.0.1:{port}"
        finally:
            run("pg_ctl", "stop", "-m", "immediate", "-D", "data")


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("MISSFIT_DATA"):
        pytest.skip("needs the public tables, in the folder MISSFIT_DATA")
    return Path(os.environ["MISSFIT_DATA"]).resolve()
