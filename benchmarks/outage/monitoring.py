"""How often `monitor` names an injected fault, how often it alarms on sound rows, and how near its prices come.

MISSFIT_DATA=FOLDER python benchmarks/outage/monitoring.py [--again]

The twelve tables get faults in every row, and the turbofan logs on 2 of 22 engines. Models are cached.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from protocol import CACHE, MARKERS, MISS_COST, OFFSET_DEVIATIONS, SEED, TABLES, UNIT_FACTOR, Split, load_split
from tables import show

from missfit.data.dataset import describe
from missfit.data.reading import Table
from missfit.metrics.scores import decide
from missfit.models import storage
from missfit.monitoring.baselines import baseline_of
from missfit.monitoring.batch import Observer
from missfit.monitoring.diagnosis import DEAD_SENSOR, MARKER, RESCALED, SHIFTED, STUCK
from missfit.monitoring.findings import NEGLIGIBLE, Findings, findings
from missfit.search.fitting import search
from missfit.search.workers import Workers
from missfit.settings import Settings

LOGS = ("turbofan_FD001", "turbofan_FD002")
MACHINE, HORIZON = "unit", 30
TRAINING_ENGINES, BATCH_ENGINES, FAULTY_ENGINES = 60, 22, 2
LEADING, OTHERS = 3, 2
"""Faults go into the sensors that the model relies on most, and into so many others that matter."""
KINDS = {"dead": DEAD_SENSOR, "zero": STUCK, "stuck": STUCK, "marker": MARKER, "unit": RESCALED, "offset": SHIFTED}
SOUND_BATCHES = {50: 10, 300: 10}
"""Rows in a batch, and how many such batches a table gives. A log gives as many, each of whole engines."""
LARGE_SHARE, LARGE_MISSES = 0.5, 5
"""An extra cost is large from this share of the undamaged cost, and so many misses."""


def log_split(name: str) -> Split:
    """A turbofan log as a table of rows, in which those within HORIZON cycles of the failure are positive."""
    rows = pd.read_csv(Path(os.environ["MISSFIT_DATA"], "fleet", f"{name}.csv.gz")).astype(float)
    labels = (rows.groupby(MACHINE)["cycle"].transform("max") - rows["cycle"] < HORIZON).to_numpy(int)
    trained = (rows[MACHINE].rank(method="dense") <= TRAINING_ENGINES).to_numpy()
    rows = rows.drop(columns=["cycle", "failed"]).astype({MACHINE: "str"})
    return Split(name, rows[trained], labels[trained], rows[~trained], labels[~trained], MISS_COST)


def bundle_for(split: Split) -> storage.ModelBundle:
    """The default search on the training rows, with its baseline."""
    folder = CACHE / f"model-{split.table}"
    if "--again" in sys.argv or not folder.exists():
        group = MACHINE if MACHINE in split.train else None
        settings = Settings(cost_fp=1, cost_fn=split.miss_cost, target="class", group=group, seed=SEED)
        frame = split.train.assign(**{"class": split.train_labels.astype(str)}).reset_index(drop=True)
        data = describe(Table(frame), settings).training(frame)
        found = search(data, settings, Workers())
        baseline = baseline_of(found.model, data, found.rows.confusion, group, Workers(), found.rows.death_shares)
        storage.save(storage.ModelBundle(found.model, baseline), folder)
    return storage.load(folder)


@dataclass(frozen=True)
class Trial:
    """A model, and the test rows from which its batches are made."""

    split: Split
    bundle: storage.ModelBundle
    rng: np.random.Generator

    def monitored(self, rows: pd.DataFrame) -> Findings:
        """What `monitor` finds in the rows, which have no labels."""
        model = self.bundle.model
        observer = Observer(self.bundle)
        observer.add(model.schema.encode(rows), machines=rows.get(MACHINE))
        return findings(model, self.bundle.baseline, observer.batch())

    def counted_cost(self, rows: pd.DataFrame) -> float:
        """What the model's decisions on these test rows cost, by their labels."""
        model = self.bundle.model
        flagged = decide(model.proba(model.schema.encode(rows), n_jobs=-1), model.threshold) == 1
        failed = pd.Series(self.split.test_labels == 1, self.split.test.index)[rows.index].to_numpy()
        return float(np.where(failed, self.split.miss_cost * ~flagged, flagged).sum())

    def engines(self, rows: pd.DataFrame, count: int) -> pd.Series:
        """A mask of the rows of so many engines, drawn at random."""
        return rows[MACHINE].isin(self.rng.choice(rows[MACHINE].unique(), count, replace=False))

    def false_alarms(self) -> list[bool]:
        """Whether each batch of sound rows is said to have drifted."""
        test = self.split.test
        sizes = [size for size, count in SOUND_BATCHES.items() for _ in range(count)]
        if MACHINE in test:
            batches = [test[self.engines(test, BATCH_ENGINES)] for _ in sizes]
        else:
            batches = [test.sample(size, random_state=self.rng) for size in sizes]
        return [any(each.matters for each in self.monitored(rows).each) for rows in [*batches, test]]

    def sensors(self) -> list[str]:
        """The numeric sensors that get faults."""
        schema, reliance = self.bundle.model.schema, self.bundle.baseline.reliance
        matter = (reliance >= NEGLIGIBLE / len(reliance)) & ~schema.categorical
        ranked = [schema.names[at] for at in np.argsort(-reliance) if matter[at]]
        return ranked[:LEADING] + list(self.rng.permutation(ranked[LEADING:])[:OTHERS])

    def false_readings(self, column: pd.Series, fault: str) -> pd.Series | float:
        """What the column reads under the fault."""
        known = self.split.train[column.name].dropna()
        sign = self.rng.choice([-1, 1])
        if fault == "unit":
            return column * UNIT_FACTOR**sign
        if fault == "offset":
            return column + sign * OFFSET_DEVIATIONS * known.std()
        return self.rng.choice({"dead": [np.nan], "zero": [0.0], "stuck": known, "marker": MARKERS}[fault])

    def cases(self) -> Iterator[dict[str, object]]:
        """For each sensor and fault, what `monitor` said and what was so."""
        rows = self.split.test
        rows = rows[self.engines(rows, BATCH_ENGINES)] if MACHINE in rows else rows
        undamaged = self.counted_cost(rows)
        for name in self.sensors():
            for fault, kind in KINDS.items():
                hit = self.engines(rows, FAULTY_ENGINES) if MACHINE in rows else pd.Series(True, rows.index)
                damaged = rows.assign(**{name: rows[name].mask(hit, self.false_readings(rows[name], fault))})
                found = self.monitored(damaged)
                first = next(iter(found.each), None)
                machines = tuple(sorted(rows[MACHINE][hit].unique())) if MACHINE in rows else ()
                counted = self.counted_cost(damaged) - undamaged
                yield {
                    "table": self.split.table,
                    "sensor": name,
                    "fault": fault,
                    "said": first and f"{first.kind}: {first.column}: {first.detail} {first.machines}",
                    "named": first is not None and (first.column, first.kind) == (name, kind),
                    "placed": first is not None and first.machines == machines,
                    "large": counted >= max(LARGE_SHARE * undamaged, LARGE_MISSES * self.split.miss_cost),
                    "counted": counted,
                    "estimated": found.prices.extra,
                }


def _summary(cases: pd.DataFrame, alarms: list[bool]) -> dict[str, str]:
    large = cases[cases["large"]]
    ratios = large["estimated"] / large["counted"]
    return {
        "sensor and fault named": f"{cases['named'].sum()} of {len(cases)}",
        "with just the right machines": f"{(cases['named'] & cases['placed']).sum()} of {len(cases)}",
        "large costs within a factor of 2": f"{ratios.between(0.5, 2).sum()} of {len(large)}",
        "estimated over counted": f"{ratios.min():.2f} to {ratios.max():.2f}" if len(large) else "-",
        "false alarms": f"{sum(alarms)} of {len(alarms)}",
    }


def main() -> None:
    """Print the figures by table, and write every case to the cache as monitoring.csv."""
    parts = []
    alarms = {}
    for split in [*map(load_split, TABLES), *map(log_split, LOGS)]:
        print(split.table, file=sys.stderr)
        trial = Trial(split, bundle_for(split), np.random.default_rng(SEED))
        parts.append(pd.DataFrame(trial.cases()))
        alarms[split.table] = trial.false_alarms()
    cases = pd.concat(parts)
    cases.to_csv(CACHE / "monitoring.csv", index=False)
    rows = {table: _summary(own, alarms[table]) for table, own in cases.groupby("table", sort=False)}
    rows["all"] = _summary(cases, [each for own in alarms.values() for each in own])
    show("monitor", pd.DataFrame(rows).T)


if __name__ == "__main__":
    main()
