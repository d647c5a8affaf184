import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from missfit.data.timeline import Lives
from missfit.metrics.alarms import Occasions
from missfit.metrics.confusion import Costs
from missfit.metrics.objective import Objective

HORIZON = 5.0


def one_life(flagged_at, failure=20.0):
    times = np.arange(21.0)
    return Occasions(Lives(np.zeros(21, int), times, failure - times, HORIZON)).table(np.isin(times, flagged_at))


@pytest.mark.parametrize(
    "flagged_at, false_alarms, warned",
    [
        ([], 0, 0),
        ([20], 0, 0),
        ([15], 0, 1),
        ([15, 16, 17, 18, 19, 20], 0, 1),
        ([14], 1, 0),
        ([14, 15, 16, 17, 18], 1, 0),
        ([14, 19], 1, 1),
        ([0, 1, 2, 3, 4], 1, 0),
        ([0, 4, 5], 2, 0),
    ],
)
def test_an_alarm_counts_once_silences_one_horizon_and_is_too_late_on_the_failures_row(
    flagged_at, false_alarms, warned
):
    table = one_life(flagged_at)
    assert (table[0, 1], table[1, 1], table[1, 0]) == (false_alarms, warned, 1 - warned)


def random_lives(rng, count):
    life = np.repeat(np.arange(count), rng.integers(1, 40, count))
    times = np.concatenate([np.cumsum(rng.integers(0, 4, size)) for size in np.bincount(life)]).astype(float)
    ends = np.maximum.reduceat(times, np.flatnonzero(np.diff(life, prepend=-1))) + rng.choice([0, 2, np.inf], count)
    return Lives(life, times, ends[life] - times, HORIZON)


@given(st.integers(0, 10**6), st.floats(0, 1))
def test_the_counts_are_those_of_a_walk_through_the_rows(seed, share):
    rng = np.random.default_rng(seed)
    lives = random_lives(rng, 8)
    flagged = rng.random(len(lives.life)) < share
    silent_until, warned, false_alarms = {}, set(), 0
    for life, time, remaining in zip(lives.life[flagged], lives.times[flagged], lives.remaining[flagged], strict=True):
        if time >= silent_until.get(life, -1):
            silent_until[life] = time + HORIZON
            false_alarms += remaining > HORIZON
            warned |= {life} if 0 < remaining <= HORIZON else set()
    table = Occasions(lives).table(flagged)
    failures = len(set(lives.life[np.isfinite(lives.remaining)]))
    assert (table[0, 1], table[1, 1], table[1].sum()) == (false_alarms, len(warned), failures)


def test_a_model_that_history_makes_sure_still_alarms_without_it():
    lives = random_lives(np.random.default_rng(0), 200)
    sure, alone = np.where(lives.failing, 0.99999, 0.3), np.where(lives.failing, 0.9, 0.3)
    arguments = sure, np.ones(len(sure)), Objective(Costs(1, 40))
    assert 0.3 < Occasions(lives).threshold(*arguments, alone)[0] < 0.9 < Occasions(lives).threshold(*arguments)[0]


def test_the_threshold_follows_the_costs_by_event_and_then_the_limits():
    rng = np.random.default_rng(0)
    lives = random_lives(rng, 600)
    chances = 1 / (1 + np.exp(3 - 2 * lives.failing - rng.normal(size=len(lives.life))))
    occasions, weights = Occasions(lives), np.ones(len(chances))

    def table(objective):
        return occasions.table(chances >= occasions.threshold(chances, weights, objective)[0])

    for costs in (Costs(1, 1), Costs(1, 20)):
        cheapest = min(costs.of(occasions.table(chances >= each)) for each in np.linspace(0, 1, 300))
        assert costs.of(table(Objective(costs))) <= 1.15 * cheapest
    free, limited = table(Objective(Costs(20, 1))), table(Objective(Costs(20, 1), min_recall=0.8))
    assert free[1, 1] / free[1].sum() < 0.6 and 0.8 <= limited[1, 1] / limited[1].sum() < 0.84
