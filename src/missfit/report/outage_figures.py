"""Figures of the outage test."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from missfit.report.canvas import BLUE, FULL, GREY, ORANGE, panel, panels, short
from missfit.report.numbers import amount
from missfit.report.words import DAMAGE

MOST_SENSORS = 15
OFF_THE_SCALE = 3
"""A baseline that costs so many times the curves' highest point would flatten them."""


def curves(table: pd.DataFrame, baseline: tuple[str, float]) -> Figure:
    """A chart of cost, MCC and recall in `table`, from `outage_curves`, beside a `baseline`'s name and cost."""
    figure, axes = panels(3)
    for each, (name, title) in zip(axes, {"cost": "Cost", "mcc": "MCC", "recall": "Recall"}.items(), strict=True):
        for kind, label in DAMAGE.items():
            rows = table[table["kind"] == kind]
            each.plot(rows["percent"], rows[name], "o-", ms=4, label=label if name == "cost" else None)
        each.set(title=title, xlabel="percent damaged")
        if name != "cost":
            each.set_ylim(table[name].fillna(0).clip(upper=0).min(), 1.03)
    cheapest, plain = baseline
    top = table["cost"].max() or plain or 1
    shown = plain < OFF_THE_SCALE * top
    label = f"{cheapest.removesuffix(' each horizon')}: {amount(plain)}{'' if shown else ', off the scale'}"
    axes[0].axhline(plain, color=GREY, lw=1, ls="--", label=label)
    axes[0].set_ylim(0, 1.1 * (max(plain, top) if shown else top))
    axes[0].yaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    figure.legend(loc="outside lower center", ncols=4)
    return figure


def sensors(losses: pd.DataFrame) -> Figure:
    """A chart of the dearest sensors and blocks in `losses`, from `sensor_losses`."""
    top = losses.head(MOST_SENSORS).iloc[::-1]
    figure, axes = panel("The dearest sensors to lose", "extra cost on the test rows", "", FULL, 1.2 + 0.24 * len(top))
    names = [
        f"{name} ({count} together)" if count > 1 else name
        for name, count in zip(short(list(top["lost"]), 36), top["sensors"], strict=True)
    ]
    axes.barh(range(len(top)), top["extra_cost"], color=[ORANGE if count > 1 else BLUE for count in top["sensors"]])
    axes.set_yticks(range(len(top)), names)
    axes.grid(False, axis="y")
    return figure
