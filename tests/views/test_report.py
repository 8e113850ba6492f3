import hashlib
import os
import re
import shutil
from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure

import flowsieve as fs
from flowsieve.views.exhibit import Chart, Exhibit
from flowsieve.views.result import Result
from tests.samples import planted, planted_frame

MARKUP = '<img src=x onerror="alert(1)"></svg><script>$x^$ \x1b[31m'


def tags_of(page):
    tags = set()
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.feed(page)
    return tags


@pytest.fixture(scope="module")
def evaluation():
    return fs.train(planted()).evaluate(planted(seed=1))


def test_text_from_files_stays_text_in_every_part_of_a_page(tmp_path):
    columns = {MARKUP: [MARKUP, "b"], "x": [1, 2], "y": [0.5, None]}
    charts = [
        Chart("bars", MARKUP, ("x", "y")),
        Chart("lines", "x", ("y",), MARKUP),
        Chart("bars", MARKUP, ("x",), by=MARKUP),
        Chart("intervals", MARKUP, ("x", "x", "x")),
        Chart("roc", "x", ("y",), MARKUP, 0.5, MARKUP),
        Chart("hexagons", "x", ("x",), MARKUP),
        Chart("heatmap", MARKUP, ("x", "y")),
    ]
    exhibits = [Exhibit(str(chart), MARKUP, columns, MARKUP, chart) for chart in charts]
    exhibits += [
        Exhibit("details", MARKUP, {**columns, "reasons": [[MARKUP], []]}),
        Exhibit("tiles", MARKUP, {"name": [MARKUP], "value": [MARKUP]}, headline=True),
    ]
    result = Result(MARKUP, MARKUP, {"warnings": [MARKUP], "notes": [MARKUP]}, exhibits)
    fs.report(result, tmp_path / "page.html", inputs=[MARKUP], command=MARKUP)
    page = (tmp_path / "page.html").read_text()
    assert page.count("<figure") == len(charts)
    assert tags_of(page).isdisjoint({"img", "script"})
    assert "\x1b" not in page


def test_a_report_records_its_inputs_and_needs_no_network(flowsieve, tmp_path):
    planted_frame().write_csv(flows := tmp_path / "flows.csv")
    flowsieve("train", flows, "-o", tmp_path / "m", "--seed", "77", "--report", tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert hashlib.sha256(flows.read_bytes()).hexdigest() in page
    assert "<dd>77</dd>" in page and "--seed 77" in page and "polars" in page
    assert not re.search(r'(src|href)="(?!#|data:)', page)


def test_plots_are_matplotlib_figures_and_results_show_in_notebooks(evaluation):
    figure = fs.plot(evaluation, "roc")
    assert isinstance(figure, Figure)
    assert (
        figure.axes[0].lines[0].get_ydata().tolist()
        == evaluation.exhibits["roc"].columns["detection"]
    )
    assert {"table", "svg"} <= tags_of(evaluation._repr_html_())
    with pytest.raises(fs.InputError, match="confusion"):
        fs.plot(evaluation, "pie")


def test_a_figure_shows_in_a_notebook_without_pyplot(evaluation):
    assert fs.plot(evaluation, "attacks")._repr_svg_().startswith("<svg")


def test_a_page_stays_small_however_many_rows_and_labels_there_are(tmp_path):
    names = [f"{at} {'long ' * 2000}" for at in range(1000)]
    square = {"truth": names, **{name: list(range(1000)) for name in names}}
    points = {"x": list(range(1_000_000)), "y": np.random.default_rng(0).random(10**6).tolist()}
    exhibits = [
        Exhibit("heat", "", square, chart=Chart("heatmap", "truth", tuple(names))),
        Exhibit("bars", "", square, chart=Chart("bars", "truth", (names[0],))),
        Exhibit("points", "", points, chart=Chart("scatter", "x", ("y",))),
    ]
    result = Result("Large", "", {}, exhibits)
    fs.report(result, path := tmp_path / "page.html")
    assert path.stat().st_size < 2_000_000
    assert "The first 100 of 1,000 rows and 25 of 1,001 columns." in path.read_text()
    assert fs.plot(result, "heat").get_figheight() < 11


def test_an_evaluation_audits_its_rows_and_gives_the_share_of_true_alerts():
    frame = planted_frame(seed=1)
    result = fs.train(planted()).evaluate(fs.read(pl.concat([frame, frame])))
    assert result.exhibits["audit"].columns["found"][0] == f"{len(frame):,} (50.0%)"
    rates = result.exhibits["base_rates"].columns
    caught, wrong = 0.01 * result.detection_rate, 0.99 * result.false_alarm_rate
    assert rates["attacks"][1] == "1 in 100"
    assert rates["true share"][1] == pytest.approx(caught / (caught + wrong))
    assert rates["at worst"][1] < rates["true share"][1]


def test_a_browser_shows_it_without_sideways_scrolling(evaluation, tmp_path):
    if not (chromium := shutil.which("chromium")) and not os.environ.get("CI"):
        pytest.skip("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    alerts = {
        "activity": ["10.0.0.1 → 40 hosts on 15 ports"],
        **{name: ["2026-01-06 10:52:18"] for name in ("start", "end")},
        "reasons": [["312 connections from this host to port 23 in 10 minutes " * 3]],
    }
    detection = Result("Detection", "", {}, [Exhibit("alerts", "Alerts", alerts)])
    fs.report([evaluation, detection], path := tmp_path / "page.html")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium) as browser,
    ):
        for width in (1280, 375):
            page = browser.new_page(viewport={"width": width, "height": 800})
            page.goto(path.as_uri())
            assert page.inner_text(".finding") == evaluation.finding
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert min(plot.bounding_box()["width"] for plot in page.locator("figure").all()) > 300
            reason = page.locator(".details li").bounding_box()
            assert reason["x"] + reason["width"] <= width
