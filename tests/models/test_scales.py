import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from missfit.models.scales import RankScale


@given(st.integers(0, 2**32 - 1), st.sampled_from([np.float32, np.float64]), st.integers(1, 9_000))
def test_rank_scores_are_the_interpolation_between_each_columns_knots(seed, dtype, rows):
    rng = np.random.default_rng(seed)

    def drawn(count):
        columns = [rng.normal(size=count), rng.pareto(0.5, count), rng.integers(3, size=count), np.full(count, 7)]
        return np.where(rng.random((count, 4)) < 0.2, np.nan, np.transpose(columns)).astype(dtype)

    scale = RankScale.of(np.c_[drawn(200), np.full(200, np.nan, dtype)])
    values = np.c_[drawn(rows), rng.normal(size=rows).astype(dtype)]
    parts = zip(
        values.T, np.split(scale.knots, scale.starts[1:-1]), np.split(scale.scores, scale.starts[1:-1]), strict=True
    )
    expected = np.where(np.isnan(values), np.nan, np.transpose([np.interp(*part) for part in parts]))
    np.testing.assert_allclose(scale(values), expected, rtol=1e-6, atol=1e-12)
