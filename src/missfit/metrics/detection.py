"""Signal detection: the textbook figures, and the ones that the sorted-missing-percentage paper's tables hold."""

import math

from scipy.special import ndtri


def _z(count: float, total: float) -> float:
    if not total:
        return math.nan
    half = 1 / (2 * total)
    return float(ndtri(half if count == 0 else 1 - half if count == total else count / total))


def _ratio(above: float, below: float) -> float:
    return above / below if below else math.nan


def signal_detection(tp: float, fp: float, fn: float, tn: float, cost_fp: float, cost_fn: float) -> dict[str, float]:
    """The figures by name, from a confusion table's four counts and the costs of a false alarm and a miss.

    With H and F the z-scores of the hit and false alarm rates: d' = H - F, criterion = -(H + F) / 2 and
    beta = exp(d' * criterion). A rate of 0 or 1 is moved inward by half a row. The paper's xc is -(H + d') / 2.
    """
    hit, false_alarm = _z(tp, tp + fn), _z(fp, fp + tn)
    d_prime, criterion = hit - false_alarm, -(hit + false_alarm) / 2
    paper_xc = -(hit + d_prime) / 2
    paper_beta = math.exp(d_prime * paper_xc)
    return {
        "d_prime": d_prime,
        "criterion": criterion,
        "beta": math.exp(d_prime * criterion),
        "paper_xc": paper_xc,
        "paper_beta": paper_beta,
        "paper_beta_opt": _ratio(fp + fn, tp + tn),
        "paper_beta_payoff": paper_beta * _ratio(tn + cost_fp * fp, tp + cost_fn * fn),
    }
