import fractions
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
from tables import boilers, dataset

from missfit.analysis.drift import baseline_of
from missfit.data.files import write_json
from missfit.errors import InputError
from missfit.models import storage
from missfit.models.families import FAMILIES
from missfit.search.fitting import search
from missfit.search.workers import Workers
from missfit.settings import SearchSettings

FIXTURES = Path(__file__).parents[1] / "fixtures"
KINDS = (
    [(name, "regression") for name in FAMILIES]
    + [("logistic", each) for each in ("mean", "nearest", "reduced", "complete")]
    + [("random_forest", "reduced"), ("xgboost", "native")]
)


@pytest.mark.parametrize("classifier, treatment", KINDS)
def test_every_kind_of_model_loads_with_the_same_answers(classifier, treatment, tmp_path):
    frame = boilers(150)[["plant", "pressure", "heat", "state"]]
    data, workers = dataset(frame), Workers(1)
    found = search(
        data, SearchSettings(classifiers=classifier, treatments=treatment, trials=1, folds=2, outage=0), workers
    )
    storage.save(storage.Saved(found.model, baseline_of(found.model, data, found.confusion, None, workers)), tmp_path)
    pd.testing.assert_frame_equal(storage.load(tmp_path).model.predict(frame), found.model.predict(frame))


@pytest.mark.parametrize("version", range(1, storage.FORMAT + 1))
def test_a_model_of_every_released_format_still_gives_its_answers(version):
    rows = pd.read_csv(FIXTURES / f"format-{version}" / "answers.csv")
    saved = storage.load(FIXTURES / f"format-{version}")
    answers = saved.model.predict(rows)
    assert answers["prediction"].tolist() == rows["prediction"].tolist()
    np.testing.assert_allclose(answers["probability"], rows["probability"], rtol=1e-5)
    assert saved.baseline.reliance.sum() == pytest.approx(1)


def test_a_later_format_and_foreign_types_are_refused(tmp_path):
    shutil.copytree(FIXTURES / "format-1", tmp_path, dirs_exist_ok=True)
    skops.io.dump(fractions.Fraction(1, 2), tmp_path / "model.skops")
    with pytest.raises(InputError, match=r"fractions\.Fraction"):
        storage.load(tmp_path)
    write_json({"format": storage.FORMAT + 1, "missfit": "9"}, tmp_path / "format.json")
    with pytest.raises(InputError, match="Upgrade missfit"):
        storage.load(tmp_path)
