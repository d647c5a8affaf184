import json

import pytest
from tables import boilers, saved

from missfit.errors import InputError
from missfit.pipeline import resolve

ALIASES = ", ".join(f"&a{level} [{', '.join([f'*a{level - 1}'] * 9)}]" for level in range(1, 7))
MERGES = "".join(f"m{level}: &m{level} {{<<: [{', '.join([f'*m{level - 1}'] * 9)}]}}\n" for level in range(1, 7))


@pytest.fixture
def pipeline(tmp_path):
    def write(text):
        (tmp_path / "mine.yaml").write_text(text, encoding="utf-8")
        return str(tmp_path / "mine.yaml")

    return write


@pytest.mark.parametrize(
    "text, cause",
    [
        pytest.param(f"trials: [&a0 [x], {ALIASES}]", "aliases are expanded", id="nested aliases"),
        pytest.param(f"m0: &m0 {{a: 1}}\n{MERGES}", "aliases are expanded", id="nested merges"),
        pytest.param(f"ignore: [&a {'x' * 100_000}{', *a' * 100}]", "aliases are expanded", id="a long text repeated"),
        pytest.param("ignore: &a [*a]", "inside its own anchor", id="a loop"),
        pytest.param(f"ignore: {'[' * 3000}{']' * 3000}", "nested more than", id="deep lists"),
        pytest.param(f"ignore: {'{a: ' * 3000}{'}' * 3000}", "nested more than", id="deep mappings"),
        pytest.param("a,b\n" * 300_000, "--train", id="a table"),
        ("trials: 3\nseed: 1\ntrials: 4", r"'trials' is given twice \(line 3"),
        ("cost_fp: 1\ncost_fn: 9\ncost-fp: 2", "'cost-fp' is given twice"),
        ("cutoffs: {A: 0.1, A: 0.2}", "'A' is given twice"),
        ("seed: 1\ntime: 2026-13-45", r"'2026-13-45' is not a valid timestamp; .* \(line 2"),
        ("blend: !!bool perhaps", "not a valid bool"),
    ],
)
def test_a_pipeline_that_cannot_be_meant_gets_a_short_true_message(pipeline, text, cause):
    with pytest.raises(InputError, match=cause) as error:
        resolve(pipeline(text), {})
    assert len(str(error.value)) < 200


def test_anchors_and_merges_work(pipeline):
    text = "<<: {seed: 1, trials: 2}\nseed: 3\nignore: &names [a, b]\ncategorical: *names\ncutoffs: {a-b: 0.1, a_b: 1}"
    settings = resolve(pipeline(text), {})
    assert (settings.seed, settings.trials, settings.categorical, len(settings.cutoffs)) == (3, 2, ("a", "b"), 2)


@pytest.mark.parametrize("name", ["a?b", "a#b", "a\tb", "a\n", "..a", ".", " ", "a/b", "a@b", "a\udc80"], ids=ascii)
def test_a_model_name_that_could_not_be_loaded_is_refused(name):
    with pytest.raises(InputError, match=r"model.name"):
        resolve("demo", {"model_name": name})


@pytest.mark.parametrize(
    "table, name", [("..a?.csv", "_a_-state"), (f"{'a' * 230}.csv", "a" * 200)], ids=["dots", "long"]
)
def test_any_table_gives_a_name_that_can_be_loaded(table, name):
    assert resolve(None, {"train": table, "target": "state"}).model_name == name


@pytest.mark.parametrize(
    "first, name",
    [
        ({}, "fleet-state"),
        ({"model_name": "mine"}, "mine"),
        ({"train": "old.csv", "target": "status"}, "fleet-state"),
        ({"train": "old.csv", "target": "status", "model_name": "demo"}, "demo"),
    ],
)
def test_a_new_table_takes_over_an_earlier_runs_model_name_only_if_the_user_chose_it(first, name):
    earlier = resolve(None, first).recorded()
    assert resolve(None, {"train": "fleet.csv", "target": "state"}, earlier).model_name == name
    assert resolve(None, {}, earlier).model_name == earlier["model_name"]


def test_train_over_a_pipeline_says_that_its_test_file_is_not_used(folder, pipeline):
    saved(boilers(), folder / "t.csv")
    command = ["preprocess", pipeline("train: a.csv\ntest: b.csv\ntarget: state"), "--train", "t.csv"]
    assert "b.csv is not used" in folder.missfit(*command).out
    saved(boilers(seed=1), folder / "u.csv")
    assert "b.csv" not in folder.missfit(*command, "--test", "u.csv").out


@pytest.mark.parametrize("gaps", [["--gaps", "-999,-1"], ["--gaps=--"]])
def test_an_options_value_may_start_with_a_dash(folder, gaps):
    saved(boilers(), folder / "t.csv")
    folder.missfit("preprocess", "--train", "t.csv", "--target", "state", "--out", "out", *gaps)
    assert json.loads((folder / "out/settings.json").read_text())["gaps"] == gaps[-1].rpartition("=")[2].split(",")
