"""The migration from format 1: a skops zip, whose `schema.json` names a class for each part.

The zip is read as data. Its class paths are only looked up in the table here, and nothing that it names is imported.
"""

import json
from dataclasses import replace
from typing import Any
from zipfile import ZipFile

import numpy as np

from missfit.models.boosting import Trees
from missfit.models.kinds import KINDS, UnlistedPartError, build
from missfit.models.manifest import read_array

_KIND_OF_CLASS = {
    "missfit.data.cells.Notation": "notation",
    "missfit.data.labels.Labels": "labels",
    "missfit.data.schema.Schema": "schema",
    "missfit.metrics.confusion.Costs": "costs",
    "missfit.missingness.patterns.KnownPatterns": "known_patterns",
    "missfit.models.baseline.Baseline": "baseline",
    "missfit.models.baseline.Tally": "tally",
    "missfit.models.bayesnet.BayesNet": "bayesnet",
    "missfit.models.blend.Blend": "blend",
    "missfit.models.boosting.BoostedTrees": "xgboost",
    "missfit.models.c45.C45": "c45",
    "missfit.models.cross_checks.Contrasts": "contrasts",
    "missfit.models.cross_checks.Residuals": "residuals",
    "missfit.models.decision.DecisionModel": "model",
    "missfit.models.forest.Forest": "forest",
    "missfit.models.forest.StoredForest": "grown_forest",
    "missfit.models.member.Member": "member",
    "missfit.models.neighbours.NeighbourVote": "knn",
    "missfit.models.neighbours.OneNearest": "1nn",
    "missfit.models.preparation.Preparation": "preprocessor",
    "missfit.models.recipe.Recipe": "config",
    "missfit.models.scales.RankScale": "rank_scale",
    "missfit.models.scales.StandardScale": "standard_scale",
    "missfit.models.screen.Screen": "early_exit",
    "missfit.models.svm.SupportVectors": "svm",
    "missfit.treatments.distances.Neighbourhood": "neighbourhood",
    "missfit.treatments.ignoring.CompleteCaseClassifier": "complete",
    "missfit.treatments.ignoring.NativeClassifier": "native",
    "missfit.treatments.ignoring.ReducedClassifier": "reduced",
    "missfit.treatments.imputers.MeanImputer": "mean",
    "missfit.treatments.imputers.MedianImputer": "median",
    "missfit.treatments.imputers.NearestImputer": "nearest",
    "missfit.treatments.matrix.OneHot": "one_hot",
    "missfit.treatments.matrix.Rows": "rows",
    "missfit.treatments.regression.RegressionImputer": "regression",
}
_CONSTANTS: dict[str, dict[str, Any]] = {
    "1nn": {"prior_votes": 0.1},
    "blend": {"knots": np.array([0.0, 0.1, 0.5])},
    "contrasts": {"epsilon": 1e-30},
    "early_exit": {"familiar": 0.02},
    "forest": {"prior_votes": 0.5},
    "grown_forest": {"prior_votes": 0.5},
    "knn": {"prior_votes": 0.1},
    "known_patterns": {"familiar": 0.02},
    "member": {"floor": 1e-7},
    "neighbourhood": {"decimals": 9},
    "regression": {"exact_up_to_": 56, "gradient_steps_": 12},
    "standard_scale": {"limit": 1e6},
    "svm": {"most_landmarks": 200, "tolerance": 1e-3},
    "xgboost": {"row_share": 0.8, "least_columns": 16, "bins": 64},
}
"""What format 1 left to the code that wrote it."""
_RENAMED = {"recipe": "config", "preparation": "preprocessor", "screen": "early_exit"}
_LEAST_RIDGE_FOR_GRADIENTS = 0.01


def _logistic(fields: dict[str, Any]) -> Any:
    """From an `Adapted`, which in format 1 always holds a logistic regression."""
    if "estimator_" not in fields:
        return build("logistic", {"c": fields["estimator"]["C"], "max_iter": fields["estimator"]["max_iter"]})
    fitted = fields["estimator_"]
    linear = {
        "weights": fitted["coef_"].T.astype(float) / 2,  # a margin is half the log-odds
        "intercept": fitted["intercept_"].astype(float) / 2,
        "seen": fields["seen_"],
        "classes": fields["n_classes_"],
    }
    return build("linear", linear)


def _upgraded(kind: str, fields: dict[str, Any]) -> dict[str, Any]:
    fields = _CONSTANTS.get(kind, {}) | {_RENAMED.get(name, name): value for name, value in fields.items()}
    if kind not in ("preprocessor", "regression", "neighbourhood"):  # the others only ever saw numbers
        fields = {name: value for name, value in fields.items() if name not in ("one_hot", "one_hot_", "categorical")}
    if any(name.endswith("_") for name in fields):  # a fitted estimator
        fields["categories_"] = {}
    if "n_classes_" in fields:
        fields["classes_"] = np.arange(fields.pop("n_classes_"))
    if kind == "regression" and fields["ridge"] < _LEAST_RIDGE_FOR_GRADIENTS:
        fields["exact_up_to_"] = len(fields["precision_"])
    if kind == "reduced":
        fields["prior_"] = fields["rows_"].prior
        if isinstance(fields["estimator"], KINDS["c45"]):  # its trees grow at prediction, and grew unweighted
            fields["rows_"] = replace(fields["rows_"], weights=None)
    return fields


def _part(class_path: str, fields: dict[str, Any]) -> Any:
    match class_path:
        case "missfit.models.storage.Saved" | "sklearn.linear_model._logistic.LogisticRegression":
            return fields
        case "missfit.models.boosting.Trees":
            return Trees(fields["saved"].tobytes())
        case "missfit.treatments.base.Adapted":
            return _logistic(fields)
    if class_path not in _KIND_OF_CLASS:
        raise UnlistedPartError(class_path)
    kind = _KIND_OF_CLASS[class_path]
    return build(kind, _upgraded(kind, fields))


def read(archive: ZipFile) -> dict[str, Any]:
    """The model and its baseline in `archive`, by name, as format 2 would give them."""

    def decode(node: dict[str, Any]) -> Any:
        class_path = f"{node['__module__']}.{node['__class__']}"
        match node["__loader__"]:
            case "JsonNode":
                return json.loads(node["content"])
            case "TupleNode" | "ListNode":
                return tuple(decode(item) for item in node["content"])
            case "DictNode":
                return {name: decode(item) for name, item in node["content"].items()}
            case "NdArrayNode":
                array = read_array(archive, node["file"])
                return array if array.ndim else array.item()
            case "ObjectNode":
                return _part(class_path, decode(node["content"]))
        raise UnlistedPartError(class_path)

    return dict(decode(json.loads(archive.read("schema.json"))))
