"""The profile of a training table: missing shares, invariants, imbalance and the cutoff groups."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from missfit.data.dataset import Dataset, Split
from missfit.errors import InputError, listed
from missfit.missingness.columns import kept_columns, varies
from missfit.missingness.imbalance import chi_squares, imbalance_level, imbalance_ratio, ir_check

CHANCE = 0.01
"""The level of a test, over all columns together."""
SHARE_DIFFERENCE = 0.05
"""Missing shares that differ by less than this agree, however many rows there are."""
BINS = {">30%": (0.3, np.inf), "20-30%": (0.2, 0.3), "10-20%": (0.1, 0.2), "5-10%": (0.05, 0.1)}


@dataclass(frozen=True)
class Profile:
    """A table's classes and gaps. `groups` lists the columns that each cutoff keeps."""

    rows: int
    classes: dict[str, int]
    imbalance_ratio: float
    missing: pd.Series
    """Share by column, largest first."""
    invariant: list[str]
    groups: dict[str, list[str]]
    ir_check: pd.DataFrame

    @property
    def bins(self) -> dict[str, list[str]]:
        """The columns whose missing share lies in each of BINS."""
        shares = self.missing
        return {name: list(shares.index[(shares >= low) & (shares < high)]) for name, (low, high) in BINS.items()}

    @property
    def informative_gaps(self) -> list[str]:
        """Columns whose gaps depend on the class, at 1% over all columns together."""
        found = self.ir_check[self.ir_check["likelihood_ratio_p"] < CHANCE / len(self.ir_check)]
        return list(found.sort_values("likelihood_ratio", ascending=False)["column"])

    def summary(self) -> dict[str, Any]:
        """The profile as plain values for JSON, less the IR check's table."""
        return {
            "rows": self.rows,
            "classes": self.classes,
            "imbalance_ratio": self.imbalance_ratio,
            "imbalance": imbalance_level(self.imbalance_ratio),
            "missing": self.missing.to_dict(),
            "bins": self.bins,
            "invariant": self.invariant,
            "groups": self.groups,
            "informative_gaps": self.informative_gaps,
        }


def profile(data: Dataset, cutoffs: dict[str, float]) -> Profile:
    """The profile of `data`, with a group of columns for each of the named `cutoffs`."""
    names = data.schema.names
    gaps = np.isnan(data.values)
    counts = np.bincount(data.codes, minlength=len(data.labels.names))
    checked = ir_check(gaps, data.codes, names, len(counts))
    varying = varies(data.values)
    missing = (len(gaps) - checked["present"].to_numpy()) / len(gaps)
    return Profile(
        rows=len(gaps),
        classes=dict(zip(data.labels.names, counts.tolist(), strict=True)),
        imbalance_ratio=float(imbalance_ratio(counts, counts)),
        missing=pd.Series(missing, index=names).sort_values(ascending=False, kind="stable"),
        invariant=[name for name, kept in zip(names, varying, strict=True) if not kept],
        groups={group: [names[at] for at in kept_columns(missing, varying, cut)] for group, cut in cutoffs.items()},
        ir_check=checked,
    )


def gap_agreement(train: Profile, test: Profile) -> pd.DataFrame:
    """A row for each column: its missing shares in `train` and `test`, a p-value, and whether they agree.

    They disagree where they differ by SHARE_DIFFERENCE or more, and by more than chance.
    """
    present = np.array([side.ir_check["present"] for side in (train, test)])
    totals = np.array([train.rows, test.rows])
    shares = 1 - present / totals[:, None]
    p = chi_squares(present, totals)["pearson_p"]
    agree = (np.abs(shares[0] - shares[1]) < SHARE_DIFFERENCE) | (p >= CHANCE / len(p))
    columns = train.ir_check["column"]
    return pd.DataFrame({"column": columns, "train": shares[0], "test": shares[1], "p": p, "agree": agree})


def without_failed_ir_checks(split: Split, factor: float) -> Split:
    """The split, less the sensors whose imbalance ratio is off the overall one by more than `factor`."""
    spec = split.spec
    checked = profile(spec.training(split.train), {}).ir_check
    failed = list(checked["column"][checked["factor"] > factor])
    sensors = [name for name in spec.roles.sensors if name not in failed]
    if not sensors:
        raise InputError(f"Every column's imbalance ratio is off by more than max_ir_factor, {factor}.")
    left_out = spec.roles.left_out | dict.fromkeys(failed, "failed the IR check")
    roles = replace(spec.roles, sensors=sensors, left_out=left_out)
    notes = spec.notes + ([f"Left out of the model (failed the IR check): {listed(failed)}."] if failed else [])
    return replace(split, spec=replace(spec, roles=roles, notes=notes))
