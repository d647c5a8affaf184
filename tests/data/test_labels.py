import pandas as pd
import pytest

from missfit.data.labels import find_labels
from missfit.errors import InputError


def labels(usual, rare):
    return pd.Series([usual] * 300 + ["worn"] * 30 + [rare] * 4, name="state")


@pytest.mark.parametrize(
    "usual, rare",
    [("No Failure", "Power Failure"), ("normal", "abnormal"), ("fault_a", "fault_b"), ("No Failure", "Failure")],
)
def test_a_rare_class_may_share_words_with_a_common_one(usual, rare):
    assert len(find_labels(labels(usual, rare), None).names) == 3


@pytest.mark.parametrize("rare", ["No Falure", "NoFailure", "No Failures", "No Fialure", "Mo Failure", "No-Failure"])
def test_a_slip_in_one_word_is_still_a_misspelling(rare):
    with pytest.raises(InputError, match="misspelling of 'No Failure'"):
        find_labels(labels("No Failure", rare), None)
