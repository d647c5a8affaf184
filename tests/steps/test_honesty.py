"""What a whole run says about tables that could make it flatter itself."""

import json

import numpy as np
import pandas as pd
import pytest
from tables import boilers, episodes, machines, noise, saved

QUICK = ["--target", "state", "--classifiers", "xgboost", "--trials", "1", "--outage", "0", "--out", "out"]


def evaluated(folder, frame, *options):
    out = folder.missfit("evaluate", "--train", saved(frame, folder / "t.csv"), *QUICK, *options).out
    summary = json.loads((folder / "out/summary.json").read_text(encoding="utf-8"))
    return out, summary, (folder / "out/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "frame",
    [machines(120, 8), episodes(), episodes().drop(columns="day"), pd.concat([noise(300)] * 5)],
    ids=["machines", "dated series", "series", "copies"],
)
def test_a_table_with_nothing_to_learn_scores_about_chance(folder, frame):
    out, summary, _ = evaluated(folder, frame)
    cross_validated = json.loads((folder / "out/choice.json").read_text())["cross_validation"]
    assert summary["test"]["mcc"] < 0.35 and cross_validated["cv_mcc"] < 0.35
    assert "Split by" in out


@pytest.mark.parametrize("failures", [3, 5])
def test_a_test_with_hardly_a_failure_says_that_it_cannot_tell(folder, failures):
    frame = boilers(200).sort_values("pressure").assign(state=["fail"] * failures + ["ok"] * (200 - failures))
    out, summary, report = evaluated(folder, frame.sort_index())
    assert "too few failures to tell" in out and "too few failures to tell" in report
    assert "catches" not in report and summary["intervals"]["recall"] == [None, None]


def test_a_test_without_an_error_is_not_sure_of_it(folder):
    frame = noise(300)
    frame["s0"] += 50 * (frame["state"] == "fail")
    summary = evaluated(folder, frame)[1]
    failures = summary["test"]["tp"]
    assert summary["test"]["cost"] == 0 < summary["intervals"]["cost"][1]
    assert summary["intervals"]["recall"] == pytest.approx([0.025 ** (1 / failures), 1], abs=0.05)


def test_suspects_are_named_and_never_advised_and_a_clean_report_says_what_was_checked(folder):
    frame = boilers(1200)
    bill = np.where((frame["state"] == "fail") & (frame.index % 3 > 0), frame["hours"], 0)
    out, _, report = evaluated(folder, frame.assign(bill=bill))
    assert "A likely leak: bill" in out
    assert "bill" not in report.split("Keep alive:")[1].split("</p>")[0]
    report = evaluated(folder, frame)[2]
    assert "Checked: whether one column" in report and "no sign of a leak" not in report and "box fine" not in report


def test_a_study_by_time_tests_on_later_rows(folder):
    (folder / "by-time.yaml").write_text("data: t.csv\ntarget: state\ntime: day\n")
    saved(episodes(600), folder / "t.csv")
    options = "--classifiers 1nn --treatments mean --scenarios test-only --levels 0 --repeats 1 --workers 1 --out out"
    folder.missfit("study", "by-time.yaml", *options.split())
    assert 30 < pd.read_csv(folder / "out/results.csv")["accuracy"].item() < 80
    folder.missfit("study", "by-time.yaml", "--time", "none", *options.split())
    assert pd.read_csv(folder / "out/results.csv")["accuracy"].item() > 85


def test_classifiers_that_cannot_take_the_named_treatment_are_left_out_and_named(folder):
    out = folder.missfit(
        "train", "--train", saved(boilers(), folder / "t.csv"), "--target", "state", "--treatments", "native"
    ).out
    assert "cannot take the native treatment: logistic, svm" in out
    assert {run.data.params["treatment"] for run in folder.runs("grid")} == {"native"}
