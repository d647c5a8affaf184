import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from missfit.data.sampling import thin_by_risk


@given(st.integers(0, 2**32 - 1), st.integers(150, 1_500), st.floats(0.1, 6))
def test_a_sample_by_risk_has_its_size_spares_the_rare_and_stands_for_all(seed, most, skew):
    rng = np.random.default_rng(seed)
    risks = rng.random(2_000) ** skew
    spared = np.arange(2_000) < 100
    rows, stands_for = thin_by_risk(spared, risks, most, rng)
    assert len(rows) == pytest.approx(most, abs=2)
    assert (rows[:100] == np.arange(100)).all() and (stands_for[:100] == 1).all()
    assert stands_for.min() == 1
    assert stands_for @ risks[rows] == pytest.approx(risks.sum(), rel=0.05)


def test_risky_rows_are_kept_more_often_and_the_weights_undo_that():
    risks = np.repeat([0.0001, 0.01, 0.9], [9_000, 900, 100])
    rows, stands_for = thin_by_risk(np.zeros(10_000, bool), risks, 1_000, np.random.default_rng(0))
    level = np.unique(risks, return_inverse=True)[1][rows]
    assert np.bincount(level) == pytest.approx([450, 450, 100], abs=1)
    assert np.bincount(level, stands_for) == pytest.approx([9_000, 900, 100], rel=0.005)
