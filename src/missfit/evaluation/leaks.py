"""Signs that a result is too good to be true."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import bdtrc
from sklearn.tree import DecisionTreeClassifier

from missfit.data.copies import originals
from missfit.data.dataset import Dataset, Split
from missfit.data.horizon import MOMENT
from missfit.data.labels import outside_commonest
from missfit.data.machines import machine_names
from missfit.data.sampling import SAMPLE_SEED, thin
from missfit.errors import listed
from missfit.metrics.ranking import Ranking

ALMOST_ALONE = 0.985
"""The AUC from which one column is suspect."""
NEARLY_ALWAYS = 0.97
FEW_VALUES = 12
"""Single values are tried in categories, and in numbers that have at most this many."""
FEWEST_ROWS, SMALLEST_PART, CHANCE = 5, 0.05, 1e-6
"""A value that means failure must be in so many rows and such a part of the failures, and be beyond chance."""
MANY_FAILURES, SELDOM = 20, 0.15
"""A value that all of so many failures have is suspect if at most this share of the other rows have it."""
HEALTHY_MAJORITY = 0.6
"""Of more than two classes, the commonest is taken for the healthy one if it has this share."""
STRAY, LARGE_PART, LOOKS_HEALTHY = 0.001, 0.4, 0.65
"""A range leaves out all but this share of healthy rows, and holds this part of the failures; the rest, this AUC."""
LEAVES = 5
MOST_PAIRED = 300
RANKED_ROWS, VALUE_ROWS, TREE_ROWS = 4_000, 20_000, 3_000
"""The sample sizes for trying whole columns, single values, and columns together."""
FEWEST_IN_CLASS = 4
MOST_BINS = 60
LARGEST = 1e30
"""Readings are clipped here, since scikit-learn's trees work in float32."""


def _cross_fitted_rate(bins: np.ndarray, positive: np.ndarray, half: np.ndarray) -> np.ndarray:
    rates = np.empty(len(bins))
    for side in (half, ~half):
        hits, rows = (np.bincount(bins[side], weights, bins.max() + 1) for weights in (positive[side], None))
        rates[~side] = ((hits + positive.mean()) / (rows + 1))[bins[~side]]
    return rates


def telling_columns(data: Dataset) -> dict[str, float]:
    """The columns of `data` whose value or absence alone ranks the classes almost perfectly, with their mean AUC."""
    rows = thin(data.codes, RANKED_ROWS, np.random.default_rng(0))[0]
    rows = rows[np.argsort(data.codes[rows], kind="stable")]
    codes = data.codes[rows]
    half = np.arange(len(rows)) % 2 == 0
    classes = (
        [1] if data.labels.binary else [code for code in np.unique(codes) if (codes == code).sum() >= FEWEST_IN_CLASS]
    )
    found = {}
    for name, column in zip(data.schema.names, data.values[rows].T, strict=True):
        present = ~np.isnan(column)
        ranks = np.zeros(len(rows), int)
        ranks[present] = 1 + np.unique(column[present], return_inverse=True)[1]
        bins = ranks if ranks.max() <= MOST_BINS else -(-ranks * MOST_BINS // ranks.max())
        areas = []
        for code in classes:
            by_order = Ranking(codes == code, ranks).areas()[0]
            by_bin = Ranking(codes == code, _cross_fitted_rate(bins, codes == code, half)).areas()[0]
            areas.append(max(by_order, 1 - by_order, by_bin))
        if areas and np.mean(areas) >= ALMOST_ALONE:
            found[name] = float(np.mean(areas))
    return found


def _conditions(data: Dataset, at: int, failed: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Simple facts about one column, in words, with the rows of which they are true."""
    name = data.schema.names[at]
    rows, values = pd.factorize(data.values[:, at], use_na_sentinel=False)
    healthy = np.bincount(rows[~failed], minlength=len(values))

    def shown(place: np.integer) -> str:
        return "blank" if np.isnan(values[place]) else data.schema.shown(name, values[place])

    if len(values) > 2 and healthy.max() >= NEARLY_ALWAYS * healthy.sum():
        yield f"is not {shown(healthy.argmax())}", rows != healthy.argmax()
    few = len(values) <= FEW_VALUES or name in data.schema.categories
    for place in np.flatnonzero(np.isnan(values) | few):
        yield f"is {shown(place)}", rows == place


def _ranges(data: Dataset, at: int, failed: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Ranges beyond all healthy rows, if the failures outside them look healthy. A true sensor's would come close."""
    name = data.schema.names[at]
    column = data.values[:, at]
    healthy = column[~failed & ~np.isnan(column)]
    if name in data.schema.categories or not len(healthy):
        return
    for word, sign in (("over", 1), ("under", -1)):
        edge = np.quantile(sign * healthy, 1 - STRAY, method="higher")
        beyond = sign * column > edge
        rest = ~beyond & ~np.isnan(column)
        holds_many = beyond[failed].mean() >= LARGE_PART
        if holds_many and not Ranking(failed[rest], sign * column[rest]).areas()[0] > LOOKS_HEALTHY:
            yield f"is {word} {data.schema.shown(name, sign * edge)}", beyond


def _telling_values(data: Dataset, failed: np.ndarray, weights: np.ndarray) -> tuple[dict[str, str], dict[str, str]]:
    """Columns with a value that nearly always means failure, and columns with one that few rows but failures have."""
    sufficient, necessary = {}, {}
    failures, failing = np.count_nonzero(failed), weights @ failed
    for at, name in enumerate(data.schema.names):
        for fact, rows in itertools.chain(_conditions(data, at, failed), _ranges(data, at, failed)):
            hits = np.count_nonzero(rows & failed)
            if hits < max(FEWEST_ROWS, SMALLEST_PART * failures):
                continue
            caught, others = weights @ (rows & failed), weights @ (rows & ~failed)
            by_chance = bdtrc(hits - 1, np.count_nonzero(rows), failed.mean())
            if caught >= NEARLY_ALWAYS * (caught + others) and by_chance < CHANCE:
                sufficient[name] = f"nearly always means failure where it {fact}"
                break
            if hits == failures >= MANY_FAILURES and others <= SELDOM * (weights.sum() - failing):
                necessary[name] = f"{fact} in every failure, and in few other rows"
    return sufficient, necessary


def _equal_pairs(values: np.ndarray, failed: np.ndarray) -> list[tuple[int, int]]:
    """Columns that are equal in nearly every failure and in few other rows, as a last and a current hour are."""
    some = values[failed][:MANY_FAILURES, :MOST_PAIRED]
    equal = (some[:, :, None] == some[:, None, :]).mean(axis=0) >= NEARLY_ALWAYS
    pairs = ((int(one), int(other)) for one, other in np.argwhere(np.triu(equal, 1)))
    unusual = (pair for pair in pairs if np.mean(values[~failed, pair[0]] == values[~failed, pair[1]]) < 0.5)
    return list(itertools.islice(unusual, LEAVES))


def _telling_together(data: Dataset, failed: np.ndarray, columns: list[int]) -> list[str]:
    """The columns of a very small tree that gives nearly every held-out label."""
    rows, weights = thin(failed.astype(int), TREE_ROWS, np.random.default_rng(SAMPLE_SEED))
    values, failed = data.values[rows][:, columns], failed[rows]
    if min(failed.sum(), (~failed).sum()) < MANY_FAILURES or not columns:
        return []
    pairs = _equal_pairs(values, failed)
    sources = [*((at,) for at in range(len(columns))), *pairs]
    values = np.column_stack([values, *(values[:, one] == values[:, other] for one, other in pairs)])
    values = values.clip(-LARGEST, LARGEST)
    half = pd.Series(failed).groupby(failed).cumcount().to_numpy() % 2 == 0
    errors = 0.0
    importances = []
    for side in (half, ~half):
        tree = DecisionTreeClassifier(max_leaf_nodes=LEAVES, min_samples_leaf=FEWEST_ROWS, random_state=SAMPLE_SEED)
        tree.fit(values[side], failed[side], weights[side])
        errors += weights[~side] @ (tree.predict(values[~side]) != failed[~side])
        importances.append(tree.feature_importances_)
        if errors > (1 - NEARLY_ALWAYS) * (weights @ failed):
            return []
    used = np.flatnonzero(np.mean(importances, axis=0) >= SMALLEST_PART)
    return list(dict.fromkeys(data.schema.names[columns[at]] for each in used for at in sources[each]))


def suspects(data: Dataset, telling: dict[str, float]) -> dict[str, str]:
    """Columns that may be known only after the event, each with the reason. `telling` is from `telling_columns`."""
    found = {name: f"predicts the label almost alone (AUC {auc:.3f})" for name, auc in telling.items()}
    counts = np.bincount(data.codes)
    if not data.labels.binary and counts.max() < HEALTHY_MAJORITY * counts.sum():
        return found
    failed = outside_commonest(data.codes)
    rows, weights = thin(failed.astype(int), VALUE_ROWS, np.random.default_rng(SAMPLE_SEED))
    sufficient, necessary = _telling_values(data.take(rows), failed[rows], weights)
    found |= {name: reason for name, reason in sufficient.items() if name not in found}
    together = _telling_together(data, failed, [at for at, name in enumerate(data.schema.names) if name not in found])
    for name in together:
        others = listed(other for other in together if other != name)
        found[name] = f"gives the label together with {others}" if others else "gives the label almost alone"
    return found | {name: reason for name, reason in necessary.items() if name not in found}


def shared_rows(split: Split) -> int:
    """How many test rows of `split` are copies of training rows.

    Where training rows repeat each other too, healthy machines may simply read alike, so a failure must be among them.
    """
    spec = split.spec
    columns = [name for name in (*spec.roles.sensors, spec.roles.group) if name in split.test]
    both = pd.concat([split.train[columns], split.test[columns]], ignore_index=True)
    classes = np.r_[spec.classes(split.train), spec.classes(split.test)]
    first = originals(both, classes)
    border = len(split.train)
    copied = first[border:] < border
    failed = outside_commonest(classes)[border:]
    repeats = (first[:border] != np.arange(border)).any()
    return 0 if repeats and not (copied & failed).any() else int(copied.sum())


def early_rows(split: Split) -> int:
    """How many test rows of a log that is split by time lie in the time from which their machine is learnt."""
    spec = split.spec
    if not (spec.log and spec.roles.by_time):
        return 0
    same = spec.machines(split.test).isin(spec.machines(split.train))  # type: ignore[union-attr]
    return int((same & (split.test[MOMENT] <= split.train[MOMENT].max() + spec.log.clock.horizon)).sum())


def shared_machines(split: Split) -> int:
    """How many test rows of `split` are of machines in its training rows. 0 unless it is meant to be by machine."""
    roles = split.spec.roles
    if not roles.by_machine or roles.group not in split.test:
        return 0
    return int(machine_names(split.test[roles.group]).isin(machine_names(split.train[roles.group]).dropna()).sum())
