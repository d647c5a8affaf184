import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency
from tables import dataset

from missfit.missingness.damage import MECHANISMS
from missfit.missingness.imbalance import chi_squares, ir_check
from missfit.missingness.patterns import KnownPatterns
from missfit.missingness.profile import gap_agreement, profile
from missfit.settings import DataSettings


@pytest.mark.parametrize(
    "present, totals, ir, pearson, likelihood",
    [
        ((56_127, 538), (59_000, 1_000), 104.3, 3199.883, 1406.807),
        ((14_878, 196), (15_625, 375), 75.9, 1239.109, 555.167),
    ],
)
def test_the_ir_check_gives_the_papers_table_3(present, totals, ir, pearson, likelihood):
    gaps = np.concatenate([np.arange(total) >= count for count, total in zip(present, totals, strict=True)])
    row = ir_check(gaps[:, None], np.repeat([0, 1], totals), ["ac_000"], 2).iloc[0]
    assert round(row["ir"], 1) == ir
    # The paper prints 3199.883 for 3199.88247, so its last digit is not exact.
    assert (row["pearson"], row["likelihood_ratio"]) == pytest.approx((pearson, likelihood), abs=1e-3)


def test_chi_squares_equal_scipys_for_three_classes_and_are_zero_without_gaps():
    found = chi_squares(np.array([[30, 50], [10, 40], [18, 20]]), np.array([50, 40, 20]))
    expected = chi2_contingency([[30, 20], [10, 30], [18, 2]], correction=False)
    assert (found["pearson"][0], found["pearson_p"][0]) == pytest.approx((expected.statistic, expected.pvalue))
    assert (found["pearson"][1], found["likelihood_ratio"][1]) == pytest.approx((0, 0))


def table(**missing):
    columns = {name: np.where(np.arange(200) < count, np.nan, np.arange(200.0)) for name, count in missing.items()}
    return dataset(pd.DataFrame(columns).assign(flat=1.0, y=["a", "a", "a", "b"] * 50))


def test_groups_keep_varying_columns_strictly_below_the_cutoff():
    found = profile(table(none=0, five=10, ten=20, quarter=50, empty=200), DataSettings().cutoffs)
    assert found.groups == {
        "CTRL": ["none", "five"],
        "EXP1": ["none", "five", "ten", "quarter"],
        "EXP2": ["none", "five", "ten"],
        "EXP3": ["none"],
    }
    assert found.invariant == ["empty", "flat"]
    assert list(found.missing.index[:2]) == ["empty", "quarter"]
    assert found.imbalance_ratio == 3


def test_only_a_real_difference_in_gaps_is_a_disagreement():
    agreement = gap_agreement(profile(table(a=10, b=10), {}), profile(table(a=16, b=90), {}))
    assert agreement["agree"].tolist() == [True, False, True]


@pytest.mark.parametrize("name", MECHANISMS)
def test_each_mechanism_loses_the_share_asked_for(name):
    rng = np.random.default_rng(0)
    values = rng.integers(5, size=(400, 7)).astype(float)
    assert np.mean([MECHANISMS[name](values, 0.3, rng).mean() for _ in range(100)]) == pytest.approx(0.3, abs=0.015)
    assert not MECHANISMS[name](values, 0, rng).any()


def test_gaps_depend_on_what_the_mechanism_says():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(4000, 4))
    assert values[MECHANISMS["own-value"](values, 0.3, rng)].mean() > 0.5
    lost = MECHANISMS["other-column"](values, 0.3, rng)
    (driver,) = np.flatnonzero(~lost.any(axis=0))
    assert np.corrcoef(values[:, driver], lost.sum(axis=1))[0, 1] > 0.5
    assert set(MECHANISMS["sensors"](values, 0.5, rng).mean(axis=0)) == {0, 1}


def test_a_pattern_that_training_hardly_showed_is_not_familiar():
    gaps = np.zeros((1000, 2), bool)
    gaps[:50, 0], gaps[-2:, 1] = True, True
    common, rare = KnownPatterns.of(gaps, np.ones(2)).novelty(np.eye(2, dtype=bool))
    assert (common, rare) == (0, 0.5)


def test_novelty_is_zero_for_a_known_pattern_and_grows_with_a_sensors_importance():
    known = KnownPatterns.of(np.array([[0, 0, 0], [0, 0, 1]], bool), np.array([9.0, 1, 0]))
    usual, vital, minor = known.novelty(np.array([[0, 0, 1], [1, 0, 0], [0, 1, 0]], bool))
    assert usual == 0 < minor < vital
