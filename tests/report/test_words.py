import pytest

from missfit.report.canvas import short
from missfit.report.numbers import amount, number
from missfit.report.sensor_advice import sensor_advice
from missfit.report.words import headline

PROFILE = {"suspects": {}, "telling_columns": {}, "shared_rows": 0}


@pytest.mark.parametrize(
    "cost, text",
    [
        (0, "0"),
        (0.001, "0.001"),
        (0.00004567, "0.0000457"),
        (12.34, "12.3"),
        (30, "30"),
        (1234.4, "1,234"),
        (None, "-"),
    ],
)
def test_a_cost_of_any_size_keeps_its_digits(cost, text):
    assert amount(cost) == text


def test_a_small_objective_is_not_written_as_zero():
    assert (number(0.0000123, 4), number(0.1234, 4)) == ("0.000012", "0.1234")


@pytest.mark.parametrize(
    "names",
    [
        [f"plant.north.line_4.compressor.stage_{at}" for at in range(12)],
        [f"plant.north.line_4.{part}.outlet.temperature.mean_of_last_hour" for part in ("pump", "fan", "press")],
        ["a" * 40 + "x" + "b" * 40, "a" * 40 + "y" + "b" * 40, "short"],
    ],
)
def test_names_that_share_a_long_start_keep_the_part_that_differs(names):
    cut = short(names, 18)
    assert len(set(cut)) == len(names) and max(map(len, cut)) <= 18


def result(cost=40, saving=(10, 90), rule=70, **others):
    return {
        "test": {"rows": 100, "scored": 100, "cost": cost, "tp": 9},
        "costs": {"fp": 1, "fn": 10, "given": True},
        "intervals": {"saving": saving},
        "baselines": {"flag none": {"cost": 100}, "flag all": {"cost": 90}, "one-sensor rule": {"cost": rule}},
        "one_sensor_rule": "heat is 80 or more",
    } | others


def test_the_headline_says_what_is_saved_within_what_range_and_at_which_prices():
    found = headline(PROFILE, result())
    assert (found.proven, found.title) == (True, "Worth deploying")
    assert all(part in found.text for part in ('saves 50 against "flag all"', "10 to 90", "costs 1,", "failure 10."))


@pytest.mark.parametrize(
    "profile, tested, why",
    [
        (PROFILE, result(saving=(-5, 90)), "not clearly better"),
        (PROFILE, result(rule=40), "one sensor does as well"),
        (PROFILE | {"suspects": {"repaired": "gives the label"}}, result(), "leak"),
        (PROFILE, result(too_few_failures=True, confusion=[[98, 0], [1, 1]]), "too small"),
    ],
)
def test_a_model_in_any_doubt_is_not_proven(profile, tested, why):
    found = headline(profile, tested)
    assert not found.proven and found.title.startswith("Not proven") and why in found.title


def test_an_answer_that_the_limits_forbid_is_no_baseline():
    assert 'saves 60 against "flag none"' in headline(PROFILE, result(limits={"max_alarm_rate": 0.05})).text


def test_sensors_get_advice_only_beyond_chance():
    losses = [
        {
            "lost": name,
            "extra_cost": extra,
            "counted_cost": extra,
            "standard_error": error,
            "alarms_moved": moved,
            "reliance": 1,
        }
        for name, extra, error, moved in [
            ("dear", 50, 10, 0.3),
            ("dear by luck", 50, 40, 0.3),
            ("cheap by luck", -20, 30, 0.2),
            ("moves alarms but no failure", 0, 0.1, 0.1),
            ("idle", 0.1, 0.2, 0.001),
        ]
    ]
    losses += [
        losses[0] | {"lost": "unused", "reliance": 0.1},
        losses[0] | {"lost": "not as counted", "counted_cost": -11},
    ]
    advice = sensor_advice(losses, 100, ())
    assert [[row["lost"] for row in rows] for rows in (advice.vital, advice.spare)] == [["dear"], ["idle"]]
