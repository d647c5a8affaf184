import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests
from tables import PUMP_OPTIONS, read_answers, saved

from missfit.data import sources
from missfit.data.demo_log import demo_log

ROOT = Path(__file__).parents[2]
LOG = demo_log(60, 365)
QUICK = [*PUMP_OPTIONS, "--cost-fp=50", "--cost-fn=2000", "--classifiers=logistic", "--trials=1"]
MODEL = "models:/log-failure@champion"
RECENT = LOG[(LOG["date"] > "2025-10") & (LOG["pump"] < "P020")].reset_index(drop=True)


@pytest.fixture(scope="module")
def job(new_folder):
    folder = new_folder()
    folder.result = folder.missfit("run", "--train", saved(LOG, folder / "log.csv"), *QUICK, "--out", "out")
    folder.summary = json.loads((folder / "out/summary.json").read_text())
    return folder


def predicted(folder, rows, *options, model=MODEL):
    folder.said = folder.missfit("predict", model, saved(rows, folder / "rows.csv"), "--out", "p.csv", *options).out
    return read_answers(folder / "p.csv")


def test_the_figures_by_event_are_those_of_the_test_predictions(job):
    rows = pd.read_csv(job / "out/test_predictions.csv", parse_dates=["date"])
    failures = LOG[LOG["failure"] == 1].assign(date=lambda own: pd.to_datetime(own["date"]))
    failures = failures[failures["date"] >= rows["date"].min()]
    leads, false_alarms, alarmed = [], 0, set()
    for pump, flagged in rows[rows["prediction"] == 1].groupby("pump")["date"]:
        ends, heard = failures.loc[failures["pump"] == pump, "date"], flagged.min()
        for day in flagged:
            if day >= heard:
                lead = (ends[ends >= day].min() - day).days if (ends >= day).any() else np.inf
                heard = day + pd.Timedelta(days=min(14, lead + 1))
                false_alarms += lead > 14
                leads += [lead] if 0 < lead <= 14 else []
        alarmed |= set() if len(ends) else {pump}
    events = job.summary["events"]
    assert (events["failures"], events["warned"], events["false_alarms"]) == (len(failures), len(leads), false_alarms)
    assert events["cost"] == 2000 * (len(failures) - len(leads)) + 50 * false_alarms
    assert (events["median_lead_time"], events["healthy_machines_alarmed"]) == (np.median(leads), len(alarmed))
    assert events["cost"] < min(scores["cost"] for scores in events["baselines"].values())
    assert list(events["baselines"]) == ["inspect nothing", "inspect everything each horizon", "one-sensor rule"]
    assert job.summary["test"]["tp"] == ((rows["prediction"] == 1) & (rows["label"] == 1)).sum()
    metrics = job.client.get_run(job.summary["run_id"]).data.metrics
    assert (metrics["event_cost"], metrics["test_mcc"]) == (events["cost"], job.summary["test"]["mcc"])


def test_the_page_the_terminal_and_the_card_lead_with_events(job):
    events = job.summary["events"]
    words = f"warns of {events['warned']} of {events['failures']} failures"
    page = (job / "out/report.html").read_text(encoding="utf-8")
    assert words in page and "Some test machines" in page and events["one_sensor_rule"] in page
    assert words in job.client.get_model_version("log-failure", "1").description
    assert f"by event, {events['failures']} test failures" in job.result.out


def test_predict_on_the_whole_log_gives_the_test_rows_their_answers(job):
    tested = read_answers(job / "out/test_predictions.csv").drop(columns="label")
    found = predicted(job, LOG).merge(tested[["pump", "date"]]).sort_values(["pump", "date"], ignore_index=True)
    pd.testing.assert_frame_equal(found, tested, rtol=1e-4)


def test_a_file_is_streamed_if_in_order_and_gives_the_same_answers_if_not(job, monkeypatch):
    twice = pd.concat([RECENT, RECENT.assign(flow=RECENT["flow"] + 1)]).sort_values("date", ignore_index=True)
    expected = predicted(job, twice)
    monkeypatch.setattr(sources, "BLOCK", 3_000)
    pd.testing.assert_frame_equal(predicted(job, twice), expected, rtol=1e-4)
    assert "not in order" not in job.said
    shuffled = twice.sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(predicted(job, shuffled).set_axis(shuffled.index).sort_index(), expected, rtol=1e-4)
    assert "not in order" in job.said


def test_listed_events_restart_history_as_marks_do(job):
    events = saved(RECENT.loc[RECENT["failure"] == 1, ["pump", "date"]], job / "events.csv")
    expected, unmarked = predicted(job, RECENT), RECENT.drop(columns="failure")
    pd.testing.assert_frame_equal(predicted(job, unmarked, "--events", events), expected, rtol=1e-4)
    assert not np.allclose(predicted(job, unmarked)["probability"], expected["probability"], atol=0.05)


def test_the_days_list_has_each_machines_last_answer_most_urgent_first_with_reasons(job, monkeypatch):
    day = RECENT.loc[RECENT["failure"] == 1, "date"].iloc[-1]
    rows = RECENT[RECENT["date"] < day]
    expected = (
        predicted(job, rows).groupby("pump").tail(1).sort_values("probability", ascending=False, ignore_index=True)
    )
    monkeypatch.setattr(sources, "BLOCK", 3_000)
    today = predicted(job, rows, "--latest")
    pd.testing.assert_frame_equal(today[expected.columns], expected, rtol=1e-4)
    assert list(today.columns[-3:]) == ["reason_1", "reason_2", "reason_3"]
    assert today.loc[0, "prediction"] == 1 and "vibration" in " ".join(today.iloc[0, -3:].dropna())


def test_the_days_list_says_which_machines_have_failed_gone_silent_or_run_ahead(job):
    rows = RECENT[(RECENT["pump"] < "P006") & ((RECENT["pump"] != "P001") | (RECENT["date"] < "2025-11"))].assign(
        failure=0
    )
    last = rows.groupby("pump").tail(1).reset_index().set_index("pump")
    rows.loc[last.loc["P002", "index"], "failure"] = 1
    rows.loc[last.loc["P003", "index"], "date"] = "2052-12-30"
    events = saved(pd.DataFrame({"pump": ["P004", "P005"], "date": ["2026-01-01", "2025-11-11"]}), job / "events.csv")
    today = predicted(job, rows, "--latest", "--events", events).sort_values("pump")
    assert today["status"].tolist() == ["silent", "failed", "ahead", "failed", "current"] and "2 failed" in job.said
    predicted(job, rows.groupby("pump").tail(2).drop(columns="failure"), "--latest")
    assert "under half a horizon of history" in job.said and "through any repair" in job.said


def test_rows_without_a_machine_are_answered_and_a_bad_time_is_named(job):
    assert len(predicted(job, RECENT.drop(columns="pump"))) == len(RECENT) and "have no history" in job.said
    assert "no column 'pump'" in job.missfit("predict", MODEL, "rows.csv", "--out", "p.csv", "--latest", status=2).err
    saved(RECENT.assign(date=RECENT["date"].mask(RECENT.index == 5, "noon")), job / "bad.csv")
    assert "line 7, column 'date': 'noon'" in job.missfit("predict", MODEL, "bad.csv", "--out", "p.csv", status=2).err


def test_the_server_answers_as_predict_does_and_keeps_no_state(job, free_port):
    port = free_port()
    command = [sys.executable, "-m", "mlflow", "models", "serve", "-m", MODEL, "--port", port, "--env-manager", "local"]
    with job.serving(port, *command):

        def post(**body):
            response = requests.post(f"http://127.0.0.1:{port}/invocations", **body)
            assert response.ok, response.text
            return pd.DataFrame(response.json()["predictions"])

        for seed, share in enumerate((1, 0.3, 0.002)):
            rows = RECENT.sample(frac=share, random_state=seed)
            expected = predicted(job, rows)
            pd.testing.assert_frame_equal(
                post(json={"dataframe_records": json.loads(rows.to_json(orient="records"))}), expected
            )
            pd.testing.assert_frame_equal(
                post(data=rows.to_csv(index=False), headers={"Content-Type": "text/csv"}), expected
            )
        assert 0 < post(json={"dataframe_records": [{"vibration": 3.1}]}).loc[0, "probability"] < 1


def test_monitor_names_a_fault_in_a_log_and_counts_its_failures_by_event(job):
    saved(RECENT.assign(flow=RECENT["flow"] * 1000), job / "batch.csv")
    job.missfit("monitor", MODEL, "batch.csv", "--out", "check", status=3)
    facts = json.loads((job / "check/monitor.json").read_text())
    assert (facts["findings"][0]["kind"], facts["findings"][0]["column"]) == ("rescaled values", "flow")
    assert facts["performance"]["tp"] + facts["performance"]["fn"] == RECENT["failure"].sum()


def test_a_refit_learns_from_the_test_rows_says_so_and_is_then_met_on_later_rows_only(folder):
    def run(until, *options):
        saved(LOG[LOG["date"] < until], folder / "log.csv")
        result = folder.missfit("run", "--train", "log.csv", *QUICK, *options, "--out", "out")
        return result.out, json.loads((folder / "out/summary.json").read_text())

    _, judged = run("2025-10", "--no-history")
    said, refitted = run("2025-10", "--no-history", "--refit", "--model-name", "monthly")
    assert refitted["events"] == judged["events"] and "Refitted on" in said
    assert "fitted again, on the test rows too" in folder.client.get_model_version("monthly", "1").description
    before, after = (predicted(folder, RECENT, model=each["model_uri"])["probability"] for each in (judged, refitted))
    assert not np.allclose(before, after, rtol=0.01) and before.corr(after) > 0.95
    said, _ = run("2026", "--model-name", "monthly")
    new = (pd.read_csv(folder / "out/test_predictions.csv")["date"] > "2025-09-30").sum()
    assert f"By event, on {new:,} rows new to both" in said
    said, _ = run("2025-10", "--horizon=7d", "--no-history", "--model-name", "monthly")
    assert "do not have the same horizon" in said


def test_mlflow_run_takes_a_folder_of_exports_and_a_list_of_events(folder):
    (folder / "exports").mkdir()
    for half, rows in LOG.drop(columns="failure").groupby(LOG["date"] > "2025-07"):
        saved(rows, folder / "exports" / f"{half}.csv")
    saved(LOG.loc[LOG["failure"] == 1, ["pump", "date"]], folder / "events.csv")
    parameters = [
        "train=exports",
        "events=events.csv",
        "group=pump",
        "time=date",
        "horizon=14d",
        "refit=true",
        "out=out",
    ]
    command = ["mlflow", "run", ROOT, "--env-manager", "local", "-e", "preprocess"]
    with folder.spawn(*command, *(f"-P{each}" for each in parameters)) as process:
        output = process.communicate()[0]
    assert process.returncode == 0 and f"60 machine(s) and {LOG['failure'].sum()} failure(s)" in output, output


def test_a_test_file_from_the_training_time_proves_nothing(folder):
    test = LOG[LOG["date"] > "2025-07"].assign(**{name: LOG[name] + 0.001 for name in LOG.select_dtypes(float)})
    files = [
        "--train",
        saved(LOG[LOG["date"] < "2025-10"], folder / "log.csv"),
        "--test",
        saved(test, folder / "t.csv"),
    ]
    said = folder.missfit("evaluate", *files, *QUICK).out
    assert "lie in the time from which their machine is learnt" in said and "Not proven" in said


def test_outputs_are_kept_out_of_a_folder_of_exports(folder):
    (folder / "exports").mkdir()
    saved(LOG, folder / "exports/log.csv")
    said = folder.missfit("preprocess", "--train=exports", *QUICK, "--out=exports/results", status=2).err
    assert "would be read as exports" in said and [path.name for path in (folder / "exports").iterdir()] == ["log.csv"]
