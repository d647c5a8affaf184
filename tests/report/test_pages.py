"""The pages in Chromium, on a wide screen and on a phone."""

import base64
import importlib.util
import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from tables import PUMP_OPTIONS, boilers, saved

from missfit.data.demo_log import demo_log

QUICK = ["--classifiers", "logistic", "--trials", "1"]
PREFIX = "plant.north.line_4.boiler_house."
SMALLEST_TEXT = 8.5
"""In pixels."""
CHARTS = "[...document.images].map(image => [image.currentSrc, image.getBoundingClientRect().width])"
CUT_OFF = """[...document.querySelectorAll(selector)].filter(cell => {
    const box = cell.closest('.scroll') || document.documentElement;
    return cell.getBoundingClientRect().right > box.getBoundingClientRect().right + 1;
}).map(cell => cell.innerText)"""


@pytest.fixture(scope="module")
def opened(need):
    need(importlib.util.find_spec("playwright"), "Playwright")
    chromium = need(shutil.which("chromium"), "Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)

        def open_page(folder, width=1280):
            page = browser.new_page(viewport={"width": width, "height": 900})
            page.goto((folder / "report.html").as_uri())
            page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
            return page

        yield open_page


@pytest.fixture(scope="module")
def pages(new_folder):
    folder = new_folder()

    def run(name, table, *options):
        folder.missfit("run", *options, "--train", saved(table, folder / f"{name}.csv"), "--out", name)

    names = {"heat": "炉内温度", "flow": PREFIX + "flow", "hours": PREFIX + "hours", "pressure": PREFIX + "pressure"}
    run("names", boilers(1500).rename(columns=names), "--target=state", "--cost-fp=0.001", "--cost-fn=0.01", *QUICK)
    complete = boilers(600)[["pressure", "hours", "state"]]
    kinds = complete["state"].mask(complete["pressure"] > complete["pressure"].quantile(0.8), "idle")
    run("classes", complete.assign(state=kinds), "--target=state", *QUICK)
    run("noise", boilers(400).assign(state=boilers(400, seed=1)["state"]), "--target=state", *QUICK)
    run("log", demo_log(40, 365), *PUMP_OPTIONS, "--cost-fp=50", "--cost-fn=2000", *QUICK)
    run("paper", boilers(500).rename(columns={"flow": "ac_000"}), "aps_paper", "--target=state")
    saved(pd.read_csv(folder / "names.csv").assign(炉内温度=np.nan), folder / "dead.csv")
    folder.missfit("monitor", "models:/names-state@champion", "dead.csv", "--out", "monitor", status=3)
    folder.missfit(
        "study", "--levels=0,10,50", "--repeats=1", "--classifiers=1nn,bayesnet", "--workers=1", "--out=study"
    )
    return folder


def charts(page):
    return [(base64.b64decode(source.partition(",")[2]).decode(), width) for source, width in page.evaluate(CHARTS)]


def cut_off(page, selector):
    return page.evaluate(f"selector => {CUT_OFF}", selector)


@pytest.mark.parametrize("width", [1280, 390])
@pytest.mark.parametrize("name", ["names", "classes", "noise", "log", "paper", "monitor", "study"])
def test_a_page_fits_the_screen_its_charts_can_be_read_and_its_links_lead_somewhere(pages, opened, name, width):
    page = opened(pages / name, width)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert cut_off(page, ".ranking td, .findings li, .answers td, #operating td") == []
    for svg, shown in charts(page):
        scale = shown / float(re.search(r'viewBox="0 0 ([\d.]+)', svg).group(1))
        assert scale * min(map(float, re.findall(r"font(?:-size)?: (?:\d+ )?([\d.]+)px", svg))) >= SMALLEST_TEXT
    targets = page.eval_on_selector_all("nav a", "links => links.map(link => link.hash)")
    assert (targets or name == "monitor") and all(page.locator(target).count() == 1 for target in targets)


def test_the_papers_published_columns_are_shown_without_scrolling(pages, opened):
    page = opened(pages / "paper")
    for number in range(2, 7):
        assert "published" in page.inner_text(f"#table_{number} + .scroll")
    assert "59,000" in page.inner_text("#table_2 + .scroll")
    assert cut_off(page, "th") == [] and "CTRL under 10%" in page.inner_text("#paper + p")


def test_the_first_screen_has_the_verdict_the_saving_the_prices_and_the_source(pages, opened):
    page = opened(pages / "names", 390)
    summary = json.loads((pages / "names/summary.json").read_text(encoding="utf-8"))
    verdict = page.locator("#verdict")
    assert page.inner_text("h1") == "Worth deploying" and "fine" in verdict.get_attribute("class")
    assert verdict.bounding_box()["y"] + verdict.bounding_box()["height"] < 600
    low, high = map(float, re.search(r"saving is ([\d.]+) to ([\d.]+)\.", verdict.inner_text()).groups())
    assert (low, high) == pytest.approx(summary["intervals"]["saving"], rel=0.01) and "0.001" in verdict.inner_text()
    assert re.search(r"version 1 \(champion\) · names\.csv · \d{4}-\d\d-\d\d", page.inner_text(".kicker"))
    assert "0 to 0" not in page.inner_text("#cost") and "EXP1 under 30%" in page.inner_text("#groups")


@pytest.mark.parametrize("name", ["noise", "paper"])
def test_a_model_that_is_not_clearly_better_gets_no_green_box(pages, opened, name):
    page = opened(pages / name)
    assert page.inner_text("h1").startswith("Not proven") and page.locator(".fine").count() == 0
    assert name == "paper" or page.locator("#keep, #spare").count() == 0


def test_each_other_threshold_is_what_its_option_gives(pages, opened):
    table = saved(boilers(1500)[["pressure", "hours", "state"]], pages / "whole.csv")  # so that the grid has no choice
    command = ["evaluate", "--train", table, "--target=state", "--cost-fp=1", "--cost-fn=5", *QUICK, "--out", "whole"]
    pages.missfit(*command)
    rows = [row.split("\t") for row in opened(pages / "whole").inner_text("#operating").splitlines()[1:]]
    alarms = [int(row[2]) for row in rows]
    assert alarms == sorted(alarms) and "this model" in [row[0] for row in rows[1:-1]]
    for option, _, raised, caught, cost in (rows[0], rows[-1]):
        pages.missfit(*command, *option.split())
        test = json.loads((pages / "whole/summary.json").read_text(encoding="utf-8"))["test"]
        assert (test["tp"] + test["fp"], test["tp"], test["cost"]) == (int(raised), int(caught), int(cost))


def test_names_stay_whole_in_the_ranking_and_distinct_text_in_charts(pages, opened):
    page = opened(pages / "names")
    assert all(name in page.inner_text(".ranking") for name in ("炉内温度", PREFIX + "flow", PREFIX + "hours"))
    (svg,) = (svg for svg, _ in charts(page) if "Sorted missing" in svg)
    assert all(re.search(f"{name}</text>", svg) for name in ("炉内温度", "flow", "hours", "pressure"))


def test_a_complete_table_of_several_classes_is_shown_only_what_applies(pages, opened):
    page = opened(pages / "classes")
    drawn = " ".join(svg for svg, _ in charts(page))
    assert not re.search("Sorted missing|gap patterns|Do gaps|against cutoff|EXP1", drawn)
    assert "threshold" not in page.inner_text("main") + drawn and "no gaps" in page.inner_text("#groups")
    assert [row.split("\t")[0] for row in page.inner_text("#classes").splitlines()[1:]] == ["fail", "idle", "ok"]


@pytest.mark.parametrize(
    "change, said, unsaid",
    [
        (
            lambda rows: rows.drop(columns="state").assign(smoke=np.nan),
            "not checked: tag, .*smoke",
            "No sensor has",
        ),
        (lambda rows: rows.drop(columns="state"), "has no column 'state'", "labelled"),
        (lambda rows: rows.replace({"ok": "good", "fail": "bad"}), "does not know .bad, good", "no column"),
        (lambda rows: rows.assign(state=rows["state"].head(12)), "12 of the 1,500 rows have a label", "is unknown"),
        (lambda rows: rows.assign(state=rows["state"].head(12)), "too few to judge the model", "dearest"),
        (lambda rows: rows, "One fixed answer for them all would give", "too few"),
    ],
)
def test_every_sentence_of_the_monitor_is_true_of_its_batch(pages, opened, change, said, unsaid):
    batch = saved(change(pd.read_csv(pages / "names.csv")), pages / "batch.csv")
    pages.missfit("monitor", "models:/names-state@champion", batch, "--out", "check")
    text = opened(pages / "check").inner_text("main")
    assert re.search(said, text) and unsaid not in text and "version 1" in text


def test_a_wave_of_failures_is_not_blamed_on_the_sensors(pages):
    rows = pd.read_csv(pages / "names.csv")
    batch = saved(rows.groupby("state").head(150), pages / "wave.csv")
    said = pages.missfit("monitor", "models:/names-state@champion", batch, status=3).out
    assert "failure rate: 50%" in said and "No one sensor is at fault" in said and "shifted" not in said


def test_the_study_answers_its_question_first_for_each_level_and_says_what_ignoring_is(pages, opened):
    page = opened(pages / "study")
    answers = pd.read_csv(pages / "study/answers.csv").query("scenario == 'test-only'")
    shown = page.locator("#answer_test-only b").all_inner_texts()
    assert shown == answers["answer"].tolist() and answers["missing_percent"].tolist() == [10, 50]
    assert page.locator("#answer_test-only").bounding_box()["y"] < page.locator("img").first.bounding_box()["y"]
    assert re.search(r"reduced\tignores\tis left out", page.inner_text("#treatments"))
