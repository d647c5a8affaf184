import pandas as pd
import pytest
from tables import boilers

from missfit.data.roles import Roles
from missfit.promotion.fingerprints import Fingerprints


@pytest.mark.parametrize("scale", [1, 60])
def test_training_rows_are_known_again_even_with_a_column_rescaled(scale):
    training, sensors = boilers(600).astype({"hours": float}), ["plant", "pressure", "heat", "flow", "hours"]
    rows = pd.concat([training[:200], boilers(200, seed=1)]).eval(f"hours = hours * {scale}.0")
    seen = Fingerprints.of(training, Roles(sensors, {}, None, None, "tag")).same_rows(rows)
    assert seen[:200].mean() > (0.99 if scale == 1 else 0.85) and seen[200:].mean() < 0.02
    assert not Fingerprints.of(training, Roles(["plant"], {}, None, None, None)).same_rows(rows).any()
