import json
import re

import pandas as pd
import pytest
from tables import boilers, saved

from missfit.report.numbers import amount

QUICK = ["--target", "state", "--classifiers", "logistic", "--trials", "2"]


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


def test_the_grid_is_twenty_runs_with_the_same_parameters_and_metrics(finished):
    cells = finished.runs("grid")
    assert len({(run.data.params["group"], run.data.params["classifier"]) for run in cells}) == len(cells) == 20
    assert (
        len(
            {
                (frozenset(run.data.params), frozenset(run.data.metrics), run.data.tags["mlflow.parentRunId"])
                for run in cells
            }
        )
        == 1
    )
    names = (
        "accuracy precision recall f1 mcc auc average_precision cost d_prime criterion beta paper_xc paper_beta_payoff"
    )
    assert {f"cv_{name}" for name in names.split()} <= set(cells[0].data.metrics)
    assert {"missfit.data", "missfit.code"} <= set(cells[0].data.tags)


def test_the_search_starts_from_the_best_of_the_grid(finished):
    best = min(finished.runs("grid"), key=lambda run: run.data.metrics["cv_objective"])
    trials = {run.info.run_name: run for run in finished.runs("trial")}
    assert len(trials) == 6
    assert trials["trial 0"].data.metrics["cv_objective"] == pytest.approx(best.data.metrics["cv_objective"])


def test_the_outputs_hold_what_the_design_promises(finished):
    profile, summary = read(finished / "out/profile.json"), read(finished / "out/summary.json")
    assert (profile["rows"], sum(profile["classes"].values()), set(profile["groups"])) == (
        900,
        900,
        {"CTRL", "EXP1", "EXP2", "EXP3"},
    )
    test = summary["test"]
    assert test["rows"] == test["scored"] == test["tp"] + test["fp"] + test["fn"] + test["tn"] == 400
    assert test["cost"] == test["fp"] + 10 * test["fn"] < summary["baselines"]["flag all"]["cost"] / 2
    assert summary["model_uri"] == "models:/train-state/1"
    assert finished.client.get_run(summary["run_id"]).data.metrics["test_auc"] == test["auc"]
    assert {"roc", "precision_recall", "lift", "confusion", "outage", "sensors"} <= {
        path.stem for path in (finished / "out/figures").iterdir()
    }
    assert "'=1+1" in (finished / "out/ir_check.csv").read_text(encoding="utf-8")


def test_false_readings_are_in_the_outage_test_the_report_the_terminal_and_the_card(finished):
    summary = read(finished / "out/summary.json")
    (false,) = (row["cost"] for row in summary["outage"] if (row["kind"], row["percent"]) == ("false", 10))
    assert summary["test"]["cost"] < false < summary["baselines"]["flag all"]["cost"]
    assert [row["fault"] for row in summary["false_readings"]] == ["zero", "stuck", "marker", "unit", "offset"]
    page = (finished / "out/report.html").read_text(encoding="utf-8")
    assert f"<b>{amount(false)}</b>cost with 10% of readings false" in page and 'id="faults"' in page
    assert re.search(rf"10% of readings false +{amount(false)} ", finished.result.out)
    card = finished.client.get_model_version("train-state", "1").description
    assert f"{amount(false)} with 10% of readings false" in card


def test_the_terminal_ends_with_the_result_and_the_next_commands(finished):
    out = finished.result.out
    assert "The positive label is 'fail'" in out
    assert "flag none" in out and f"mlflow models serve -m {finished.model}" in out
    assert finished.result.err == ""


def test_a_second_run_reuses_every_step_and_registers_nothing_new(finished):
    before = len(finished.runs())
    again = finished.missfit("run", "--run-id", read(finished / "out/summary.json")["run_id"])
    options = "--train train.csv --test test.csv --target state --cost-fp 1 --cost-fn 10 --trials 6 --workers 1"
    assert again.out.count("reusing") == finished.missfit("run", *options.split()).out.count("reusing") == 5
    assert len(finished.runs()) == before + 2
    assert len(finished.client.search_model_versions()) == 1


def test_shuffling_the_test_labels_changes_no_choice(finished, folder):
    test = pd.read_csv(finished / "test.csv")
    saved(test.assign(state=test["state"].sample(frac=1, random_state=0).to_numpy()), folder / "test.csv")
    options = "--test test.csv --target state --cost-fp 1 --cost-fn 10 --trials 6 --out out"
    folder.missfit("evaluate", "--train", finished / "train.csv", *options.split())
    assert read(folder / "out/choice.json") == read(finished / "out/choice.json")
    ours, theirs = (pd.read_csv(each / "out/test_predictions.csv") for each in (folder, finished))
    assert ours["probability"].equals(theirs["probability"]) and not ours["label"].equals(theirs["label"])


def test_steps_run_one_at_a_time_without_the_original_file(folder):
    out = folder.missfit("preprocess", "--train", saved(boilers(), folder / "t.csv"), *QUICK).out
    (folder / "t.csv").unlink()
    for step in ("train", "tune", "evaluate", "register"):
        command = re.search(r"missfit (\w+ --run-id \w+)", out).group(1).split()
        assert command[0] == step
        out = folder.missfit(*command).out
        assert out.count("starting") == 1
    assert "models:/t-state/1 (challenger, champion)" in out


def test_changed_content_is_not_reused_and_an_empty_group_is_skipped(folder):
    frame = boilers()[["heat", "flow", "state"]]
    assert "Group EXP3 is skipped" in folder.missfit("train", "--train", saved(frame, folder / "t.csv"), *QUICK).out
    assert "reusing" not in folder.missfit("train", "--train", saved(frame[1:], folder / "t.csv"), *QUICK).out


def test_test_rows_without_a_failure_give_no_recall(folder):
    files = [
        "--train",
        saved(boilers(), folder / "a.csv"),
        "--test",
        saved(boilers(seed=1).query("state == 'ok'"), folder / "b.csv"),
    ]
    folder.missfit("run", *files, *QUICK, "--out", "out")
    test = read(folder / "out/summary.json")["test"]
    assert (test["recall"], test["auc"], test["fn"]) == (None, None, 0)


def test_three_classes_get_macro_averages_and_no_signal_detection(folder):
    frame = boilers(500)
    frame.loc[frame["pressure"] > 9, "state"] = "leak"
    folder.missfit("run", "--train", saved(frame, folder / "t.csv"), *QUICK, "--out", "out")
    test = read(folder / "out/summary.json")["test"]
    assert test["f1"] > 0.7 and "d_prime" not in test
    folder.missfit("predict", "models:/t-state@champion", "t.csv", "--out", "p.csv")
    assert pd.read_csv(folder / "p.csv")["probability"].min() > 1 / 3


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("--train t.csv --target sate", "nearest names are: state"),
        ("--train t.csv", "--target"),
        ("--train nowhere.csv --target state", "does not exist"),
        ("--train t.csv --target state --cost-fp 3", "come as a pair"),
        ("--train t.csv --target state --trials abc", "'trials'"),
        ("--train t.csv --target state --ignore presure", "nearest names are: pressure"),
        ("--train t.csv --target state --classifiers tree", "no classifier 'tree'"),
        ("--train t.csv --target state --out t.csv", "t.csv"),
        ("--run-id 123", "no run '123'"),
        ("typo.yaml", "no setting 'trails'. The nearest names are: trials"),
        ("nothing", "neither a file nor one of: aps, aps_paper, demo"),
    ],
)
def test_bad_input_gets_one_message_status_2_and_a_failed_run(arguments, message, folder):
    saved(boilers(), folder / "t.csv")
    (folder / "typo.yaml").write_text("trails: 3\n")
    result = folder.missfit("run", *arguments.split(), status=2)
    assert message in result.err and result.err.count("\n") == 1
    assert [run.info.status for run in folder.runs("command")] == ["FAILED"]
    assert not folder.runs("grid")


def test_the_papers_method_works_on_any_table_and_never_becomes_champion(folder):
    out = folder.missfit(
        "run", "aps_paper", "--train", saved(boilers(500), folder / "t.csv"), "--target", "state", "--out", "out"
    ).out
    assert "not promoted" in out and "complete cases (" in out
    assert "champion" not in folder.client.get_registered_model("aps_paper").aliases
    assert "must answer every row" in folder.missfit("promote", "aps_paper", status=2).err
    table = pd.read_csv(folder / "out/paper/table_5.csv").query("side == 'test' and group == 'EXP1'")
    assert (table["rows_covered"] < 0.8).all() and (table["all_rows_mcc"] < table["mcc"]).all()
    assert len(list((folder / "out/paper").iterdir())) == 8 and len(list((folder / "out/figures").glob("paper_*"))) == 4


def test_aps_paper_gives_the_papers_groups_and_complete_cases(real_data, folder):
    files = ["--train", real_data / "aps/train.csv", "--test", real_data / "aps/test.csv"]
    folder.missfit("evaluate", "aps_paper", *files, "--classifiers", "logistic", "--out", "out")
    assert {name: len(own) for name, own in read(folder / "out/profile.json")["groups"].items()} == {
        "CTRL": 70,
        "EXP1": 88,
        "EXP2": 74,
        "EXP3": 57,
    }
    table = pd.read_csv(folder / "out/paper/table_5.csv").query("side == 'test'")
    assert table[["rows_scored", "failures_scored"]].to_numpy().tolist() == [
        [5441, 64],
        [4195, 28],
        [4849, 59],
        [5615, 85],
    ]
