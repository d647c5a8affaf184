"""Random forests and extra trees. scikit-learn grows them; XGBoost stores and serves them, several times faster."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from missfit.models.boosting import Trees
from missfit.treatments.base import Adapted, Classifier, fitted
from missfit.treatments.matrix import Rows

MOST_LEAVES = 20_000
FEWEST_DRAWN = 3_000
ROWS_PER_DRAWN = 3
"""On a large table, each tree of a random forest draws one row in this many, for speed."""
LARGEST_THRESHOLD = 1e38
"""Within float32. scikit-learn's threshold is infinite where a split only parts gaps from readings."""
NO_PARENT = 2**31 - 1


def _as_xgboost_tree(tree: Any, leaves: np.ndarray, number: int) -> dict[str, Any]:
    # XGBoost needs a right child to follow its left sibling, and tests x < t where scikit-learn tests x <= t.
    inner = np.flatnonzero(tree.children_left >= 0)
    order = np.r_[0, np.column_stack([tree.children_left[inner], tree.children_right[inner]]).ravel()]
    left = np.full(tree.node_count, -1)
    left[inner] = 1 + 2 * np.arange(len(inner))
    left = left[order]
    splits = left >= 0
    exact = np.minimum(tree.threshold[order], LARGEST_THRESHOLD)
    rounded = exact.astype(np.float32)
    above = np.where(rounded <= exact, np.nextafter(rounded, np.float32(np.inf)), rounded)
    zeros = [0.0] * len(order)
    return {
        "id": number,
        "tree_param": {"num_nodes": str(len(order)), "num_feature": str(tree.n_features), "size_leaf_vector": "1"},
        "left_children": left.tolist(),
        "right_children": np.where(splits, left + 1, -1).tolist(),
        "parents": [NO_PARENT, *np.repeat(np.argsort(order)[inner], 2).tolist()],
        "split_indices": np.where(splits, tree.feature[order], 0).tolist(),
        "split_conditions": np.where(splits, above, leaves[order]).tolist(),
        "default_left": (splits * tree.missing_go_to_left[order]).tolist(),
        "split_type": [0] * len(order),
        **dict.fromkeys(("base_weights", "loss_changes", "sum_hessian"), zeros),
        **dict.fromkeys(("categories", "categories_nodes", "categories_segments", "categories_sizes"), ()),
    }


def _as_trees(forest: Any) -> Trees:
    """One output for each class but the first: its mean share in the leaves."""
    outputs = forest.n_classes_ - 1
    count = len(forest.estimators_)
    trees = [
        _as_xgboost_tree(each.tree_, each.tree_.value[:, 0, output + 1] / count, at * outputs + output)
        for at, each in enumerate(forest.estimators_)
        for output in range(outputs)
    ]
    model = {
        "gbtree_model_param": {"num_trees": str(len(trees)), "num_parallel_tree": "1"},
        "iteration_indptr": list(range(0, len(trees) + 1, outputs)),
        "tree_info": list(range(outputs)) * count,
        "trees": trees,
    }
    shape = {"base_score": "0", "num_class": "0", "num_feature": str(forest.n_features_in_), "num_target": str(outputs)}
    learner = {
        "attributes": {},
        "gradient_booster": {"name": "gbtree", "model": model},
        "learner_model_param": shape,
        "objective": {"name": "reg:squarederror", "reg_loss_param": {"scale_pos_weight": "1"}},
    }
    return Trees(json.dumps({"version": [3, 2, 0], "learner": learner}).encode())


def _smoothed(votes: np.ndarray, trees: int, prior_votes: float) -> np.ndarray:
    """Each class gets `prior_votes` more, since no vote at all does not mean impossible."""
    return (votes * trees + prior_votes) / (trees + prior_votes * votes.shape[1])


@dataclass(frozen=True)
class StoredForest:
    """A grown forest of `count` trees. `seen` holds the codes of the classes that its training rows had."""

    trees: Trees
    seen: np.ndarray
    classes: int
    count: int
    prior_votes: float

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Rows x classes, for the matrix `X`."""
        shares = self.trees.sums(X)
        votes = np.zeros((len(X), self.classes))
        votes[:, self.seen] = np.c_[1 - shares.sum(axis=1), shares]
        return _smoothed(votes, self.count, self.prior_votes)


@dataclass(repr=False, eq=False)
class Forest(Classifier):
    """A random forest, or with `extra`, extra trees. Each split looks at `columns ** column_power` columns."""

    extra: bool = False
    trees: int = 100
    min_leaf: int = 2
    column_power: float = 0.5
    seed: int = 0
    prior_votes: float = 0.5

    def grower(self, rows: int, width: int) -> Any:
        """scikit-learn's forest with these settings, unfitted, for a table of so many `rows` and `width` columns."""
        shared = {
            "min_samples_leaf": max(self.min_leaf, rows // MOST_LEAVES),
            "max_features": max(1, round(width**self.column_power)),
            "criterion": "entropy",
            "random_state": self.seed,
        }
        if self.extra:
            return ExtraTreesClassifier(self.trees, **shared)
        drawn = min(rows, max(FEWEST_DRAWN, rows // ROWS_PER_DRAWN))
        return RandomForestClassifier(self.trees, max_samples=drawn, **shared)

    def _fit(self, rows: Rows) -> None:
        self.grown_ = Adapted(self.grower(*rows.values.shape))
        fitted(self.grown_, rows)

    def _predict_proba(self, values: np.ndarray) -> np.ndarray:
        return _smoothed(self.grown_.predict_proba(values), self.trees, self.prior_votes)

    def compact(self) -> StoredForest:
        """The same trees in XGBoost's format."""
        trees = _as_trees(self.grown_.estimator_)
        return StoredForest(trees, self.grown_.seen_, len(self.classes_), self.trees, self.prior_votes)
