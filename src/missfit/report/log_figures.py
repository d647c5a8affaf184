"""Figures of a log: some machines' risk over time."""

from collections.abc import Sequence

import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from missfit.data.timeline import Lives
from missfit.evaluation.events import Course
from missfit.models.log_model import LogModel
from missfit.report.canvas import BLUE, GREY, ORANGE, RED, panels, percent, short

FAILURE_SHADE = 0.08


def risk_over_time(
    model: LogModel, courses: Sequence[Course], lives: Lives, machines: np.ndarray, chances: np.ndarray
) -> Figure:
    """A panel for each of `courses`, among test rows with these `lives`, `machines` and `chances` of failure."""
    dated = model.columns.clock.unit is not None

    def shown(times: np.ndarray | float) -> np.ndarray:
        return (np.asarray(times) * 1e3).astype("datetime64[ms]") if dated else np.asarray(times)

    figure, axes = panels(len(courses), across=2, height=2.1, sharey=True)
    top = max(chances[course.rows].max() for course in courses)
    legend = {}
    for each, course in zip(axes, courses, strict=True):
        last = course.rows[-1]
        (legend["risk"],) = each.plot(
            shown(lives.times[course.rows]), chances[course.rows], ".-", color=BLUE, ms=2, lw=1
        )
        legend["threshold"] = each.axhline(model.threshold, color=GREY, lw=1, ls="--")
        if len(course.alarms):
            (legend["alarm"],) = each.plot(
                shown(lives.times[course.alarms]), chances[course.alarms], "^", color=ORANGE, ms=8
            )
        if lives.failing[last]:
            failure = lives.times[last] + lives.remaining[last]
            legend["failure"] = each.axvline(shown(failure), color=RED, lw=1.5)
            before = shown(failure - lives.horizon), shown(failure)
            legend["the horizon before it"] = each.axvspan(*before, color=RED, alpha=FAILURE_SHADE, lw=0)
        each.set(
            title=f"{short([str(machines[last])])[0]}: {course.outcome}", ylim=(0, 1.08 * max(top, model.threshold))
        )
        percent(each.yaxis)
        if dated:
            each.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))
            each.xaxis.set_major_formatter(ConciseDateFormatter(locator))
        else:
            each.set_xlabel(short([model.columns.time])[0])
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=len(legend))
    return figure
