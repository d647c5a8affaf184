import json
import re
import shutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import RidgeClassifier, SGDClassifier
from sklearn.naive_bayes import GaussianNB
from tables import boilers, dataset

from missfit.data.files import write_json
from missfit.errors import InputError
from missfit.metrics.confusion import Costs
from missfit.models import storage
from missfit.models.families import FAMILIES, Family
from missfit.models.kinds import KINDS
from missfit.monitoring.baselines import baseline_of
from missfit.search.fitting import search
from missfit.search.workers import Workers
from missfit.settings import SearchSettings
from missfit.treatments import TREATMENTS
from missfit.treatments.base import Adapted

FIXTURES = Path(__file__).parents[1] / "fixtures"
RELEASED = sorted(folder.name for folder in FIXTURES.glob("format-*"))
PAIRS = (
    [(name, "regression") for name in FAMILIES]
    + [("logistic", name) for name, each in TREATMENTS.items() if not each.passes_gaps]
    + [("random_forest", "reduced"), ("xgboost", "native")]
)
FRAME = boilers(150)[["plant", "pressure", "heat", "state"]]


def searched(classifier, treatment):
    data, workers = dataset(FRAME), Workers(1)
    found = search(
        data, SearchSettings(classifiers=classifier, treatments=treatment, trials=1, folds=2, outage=0), workers
    )
    return storage.ModelBundle(found.model, baseline_of(found.model, data, found.rows.confusion, None, workers))


def assert_loads_with_the_same_answers(saved, folder):
    expected = saved.model.predict(FRAME)
    storage.save(saved, folder)
    pd.testing.assert_frame_equal(storage.load(folder).model.predict(FRAME), expected, check_exact=True)


def assert_gives_its_answers(saved, name):
    rows = pd.read_csv(FIXTURES / name / "answers.csv")
    answers = saved.model.predict(rows)
    assert answers["prediction"].tolist() == rows["prediction"].tolist()
    np.testing.assert_allclose(answers["probability"], rows["probability"], rtol=1e-6)
    for column in {"suspect_sensors", "quality"} & set(rows):
        assert answers[column].tolist() == rows[column].astype("str").fillna("").tolist()
    assert saved.baseline.reliance.sum() == pytest.approx(1)


def archive_of(name, copy):
    shutil.copytree(FIXTURES / name, copy, dirs_exist_ok=True)
    return next(copy.glob("model.*"))


def rewrite(path, old, new):
    with ZipFile(path) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    with ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content.replace(old, new) if name.endswith(".json") else content)


@pytest.mark.parametrize("classifier, treatment", PAIRS)
def test_every_kind_of_model_loads_with_the_same_answers(classifier, treatment, tmp_path):
    assert_loads_with_the_same_answers(searched(classifier, treatment), tmp_path)


@pytest.mark.parametrize("name", RELEASED)
def test_a_model_of_every_released_format_gives_its_answers_and_again_when_saved_anew(name, tmp_path):
    if name.endswith("reduced-xgboost") and not xgboost.__version__.startswith("3.2."):
        pytest.skip("this model grows its trees at prediction, and other versions of XGBoost grow other trees")
    saved = storage.load(FIXTURES / name)
    assert_gives_its_answers(saved, name)
    storage.save(saved, tmp_path)
    assert_gives_its_answers(storage.load(tmp_path), name)


def test_the_fixtures_hold_every_kind_and_no_class_path():
    kinds = set()
    for path in FIXTURES.glob(f"format-{storage.FORMAT}-*/model.zip"):
        with ZipFile(path) as archive:
            assert {Path(name).suffix for name in archive.namelist()} <= {".json", ".npy", ".ubj"}
            manifest = archive.read("manifest.json").decode()
        assert not re.search("missfit|sklearn", manifest)
        kinds |= set(re.findall(r'"kind": "(\w+)"', manifest))
    assert kinds == {*KINDS, "mean", "median", "nearest", "regression", "reduced", "native", "complete"}


@pytest.mark.parametrize("name", ["format-1-screened", "format-2-screened"])
def test_a_renamed_class_with_a_new_field_opens_stored_models(name, monkeypatch):
    @dataclass(frozen=True)
    class Prices:
        false_alarm: float
        miss: float
        currency: str = "EUR"

    monkeypatch.setitem(KINDS, "costs", Prices)
    monkeypatch.delattr("missfit.metrics.confusion.Costs")
    assert storage.load(FIXTURES / name).model.costs == Prices(1, 9, "EUR")


@pytest.mark.parametrize("name", ["format-1-screened", "format-2-screened"])
def test_a_stored_model_keeps_its_constants_when_the_code_changes_them(name, monkeypatch):
    monkeypatch.setattr("missfit.models.blend.KNOTS", np.array([0, 0.3, 0.9]))
    monkeypatch.setattr("missfit.models.early_exit.FAMILIAR", 1)
    monkeypatch.setattr("missfit.treatments.regression.EXACT_UP_TO", 0)
    monkeypatch.setattr("missfit.treatments.regression.GRADIENT_STEPS", 1)
    assert_gives_its_answers(storage.load(FIXTURES / name), name)


def test_infinite_numbers_and_numpy_scalars_are_stored(tmp_path):
    saved = storage.load(FIXTURES / "format-1-complete")
    model = replace(saved.model, threshold=np.inf, costs=Costs(np.int64(2), np.float32(0.5)))
    storage.save(replace(saved, model=model), tmp_path)
    loaded = storage.load(tmp_path).model
    assert (loaded.threshold, loaded.costs) == (np.inf, Costs(2, 0.5))


@pytest.mark.parametrize("treatment", ["mean", "reduced", "complete"])
@pytest.mark.parametrize("estimator", [LinearDiscriminantAnalysis("lsqr", 0.2), RidgeClassifier(3.0)], ids=str)
def test_an_added_linear_classifier_is_stored(estimator, treatment, tmp_path, monkeypatch):
    monkeypatch.setitem(FAMILIES, "added", Family(lambda seed: Adapted(estimator)))
    assert_loads_with_the_same_answers(searched("added", treatment), tmp_path)


@pytest.mark.parametrize("estimator", [GaussianNB(), SGDClassifier("modified_huber", alpha=1, random_state=0)], ids=str)
def test_an_added_classifier_that_arrays_cannot_stand_for_is_refused_with_the_remedy(estimator, tmp_path, monkeypatch):
    monkeypatch.setitem(FAMILIES, "added", Family(lambda seed: Adapted(estimator)))
    with pytest.raises(InputError, match=f"{type(estimator).__name__} cannot be stored.*compact"):
        storage.save(searched("added", "mean"), tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "name, old, new",
    [
        ("format-1", b'"Costs"', b'"Objective"'),
        ("format-1", b'"Blend"', b'"Any"'),
        ("format-1", b'"DecisionModel"', b'"ThreadpoolController"'),
        ("format-1", b'"missfit.metrics.confusion"', b'"missfit.data.demo"'),
        ("format-1", b'"ObjectNode"', b'"ConstructorFromReduceNode"'),
        ("format-2-complete", b'"kind": "costs"', b'"kind": "fractions.Fraction"'),
    ],
)
def test_only_listed_parts_are_built(name, old, new, tmp_path):
    rewrite(archive_of(name, tmp_path), old, new)
    modules = set(sys.modules)
    with pytest.raises(InputError, match="a part that missfit does not store"):
        storage.load(tmp_path)
    assert not {name for name in set(sys.modules) - modules if name.startswith("missfit")}


@pytest.mark.parametrize("name", ["format-1-screened", "format-2-screened"])
def test_a_damaged_file_gives_one_message_or_does_no_harm(name, tmp_path):
    rng = np.random.default_rng(0)
    for path in (archive_of(name, tmp_path), tmp_path / "format.json"):
        whole = path.read_bytes()
        for content in (b"", b"[]", whole[: len(whole) // 2], whole[:-1], None):
            path.unlink() if content is None else path.write_bytes(content)
            with pytest.raises(InputError, match=r"^[^\n]*(damaged|not a missfit model)[^\n]*$"):
                storage.load(tmp_path)
        for at in rng.integers(len(whole), size=20):
            path.write_bytes(whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :])
            try:
                saved = storage.load(tmp_path)
            except InputError as error:
                assert "damaged" in str(error)
            else:
                assert_gives_its_answers(saved, name)
        path.write_bytes(whole)


def test_a_later_format_is_refused(tmp_path):
    archive_of("format-1", tmp_path)
    header = json.loads((tmp_path / "format.json").read_text())
    write_json(header | {"format": storage.FORMAT + 1, "missfit": "9"}, tmp_path / "format.json")
    with pytest.raises(InputError, match="Upgrade missfit"):
        storage.load(tmp_path)
