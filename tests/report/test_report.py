import importlib.util
import shutil

import numpy as np
import pandas as pd
from tables import boilers, saved

SCRIPT = "<script>alert(1)</script>"


def test_each_report_opens_offline_without_errors_and_shows_markup_as_text(finished, tmp_path, need):
    need(importlib.util.find_spec("playwright"), "Playwright")
    chromium = need(shutil.which("chromium"), "Chromium")
    from playwright.sync_api import sync_playwright

    dead = saved(pd.read_csv(finished / "test.csv").assign(**{SCRIPT: np.nan}), tmp_path / "dead.csv")
    finished.missfit("monitor", finished.model, dead, "--out", tmp_path / "monitor", status=3)
    table = saved(boilers(60), tmp_path / "<img src=x>.csv")
    finished.missfit(
        "study",
        "--data",
        table,
        "--levels",
        "0,30",
        "--repeats",
        "1",
        "--classifiers",
        "1nn",
        "--workers",
        "1",
        "--out",
        tmp_path / "study",
    )
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        for folder, text in (
            (finished / "out", SCRIPT),
            (tmp_path / "monitor", SCRIPT),
            (tmp_path / "study", "<img src=x>"),
        ):
            page, events, address = browser.new_page(), [], (folder / "report.html").as_uri()
            for kind in ("console", "pageerror", "dialog", "request"):
                page.on(kind, lambda event, events=events: events.append(getattr(event, "url", event)))
            page.goto(address)
            assert events == [address]
            assert text in page.inner_text("main")
            assert page.evaluate("document.scripts.length") == 0
            assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
            assert page.locator("img, .bar").count()
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_likely_leaks_stand_before_the_first_section(folder):
    frame = boilers()
    path = saved(frame.assign(repaired=frame["state"] == "fail"), folder / "t.csv")
    out = folder.missfit(
        "evaluate",
        "--train",
        path,
        "--test",
        path,
        "--target",
        "state",
        "--classifiers",
        "logistic",
        "--trials",
        "1",
        "--out",
        "out",
    ).out
    first_screen = (folder / "out/report.html").read_text(encoding="utf-8").split("<h2")[0]
    for place in (first_screen, out):
        assert "A likely leak: repaired" in place and "300 of the 300 test rows" in place
