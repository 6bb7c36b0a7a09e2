"""The report as a browser lays it out."""

import numpy as np
import pytest
from support import patients, train

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]
LONG = "a_column_whose_name_goes_on_and_on_without_any_space_in_it"
PHONE, DESKTOP = {"width": 390, "height": 844}, {"width": 1280, "height": 900}
A4 = {"width": 688, "height": 1000}  # within the page's margins

SMALLEST_TEXT = """() => Math.min(...[...document.querySelectorAll("body *")]
    .filter(node => !node.children.length && node.textContent.trim() && node.getClientRects().length)
    .map(node => [parseFloat(getComputedStyle(node).fontSize), node.getScreenCTM?.() ?? {a: 1, b: 0}])
    .map(([size, scale]) => size * Math.hypot(scale.a, scale.b)))"""
CROWDED_TEXT = """charts => charts.flatMap(chart => {
    const texts = [...chart.querySelectorAll("text")], frame = chart.getBoundingClientRect();
    const boxes = texts.map(text => text.getBoundingClientRect());
    const meet = (a, b) => a.left < b.right && b.left < a.right && a.top + 3 < b.bottom && b.top + 3 < a.bottom;
    const isCut = box => box.left < frame.left - 1 || box.right > frame.right + 1;
    return texts.filter((_, n) => isCut(boxes[n]) || boxes.slice(0, n).some(box => meet(box, boxes[n])));
}).map(text => text.textContent)"""


def six_classes(table):
    settings = {"train.epochs": 30, "model.hidden": [8, 8], "data.keep": [LONG]}
    sweep = {"train.lr": [0.03, 0.3, 1e9], "train.l2_lambda": [0, 0.1, 10], "model.activation": ["relu", "tanh"]}
    return table.assign(target=[f"grade {age // 9}" for age in table[LONG]]), settings, sweep


def one_neuron_by_ward(table):
    settings = {"train.epochs": 50, "model.hidden": [], "split.leave_out": "ward", "evaluate.by": [LONG]}
    return table, settings | {"evaluate.learning_curve": True}, None


def a_large_number(table):
    return table.assign(target=1e5 * table[LONG] + 3e4 * table["weight"]), {"train.epochs": 30}, None


@pytest.mark.parametrize("case", [six_classes, one_neuron_by_ward, a_large_number])
@pytest.mark.soak
def test_the_page_reads_on_a_phone_a_desk_and_paper(browser, tmp_path, case):
    table, settings, sweep = case(patients(300).rename(columns={"age": LONG}))
    result = train(table, target="target", settings=settings, sweep=sweep)
    address = result.save_report(tmp_path / "report.html").as_uri()
    page = browser.new_page(viewport=DESKTOP)
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))  # such as an SVG path that it cannot read
    page.goto(address)
    assert requests == [address] and not errors
    first_caution = page.locator(".verdict li").first.bounding_box()
    assert first_caution["y"] + first_caution["height"] < DESKTOP["height"]

    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    assert page.evaluate(SMALLEST_TEXT) >= 9
    charts = page.locator(".panels svg")
    assert charts.count() and not charts.evaluate_all(CROWDED_TEXT)
    name = page.locator("[data-name=scores] td").first
    name.evaluate("cell => cell.closest('.scroll').scrollLeft = 1000")
    assert name.evaluate("cell => cell.closest('.scroll').scrollLeft") and name.bounding_box()["x"] > 0
    if sweep:
        score = page.locator("[data-name=leaderboard] tr.marked td").nth(1)
        box = score.bounding_box()
        assert box["x"] + box["width"] < PHONE["width"]
        assert np.isclose(float(score.inner_text().split()[0]), result.metrics["cv_log_loss"], atol=1e-3)

    page.set_viewport_size(A4)
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") == A4["width"]


def test_train_stores_vector_figures_on_request(project):
    project.run("train", "train.epochs=20", "report.vector=true")
    stored = {path.name for path in project.database.parent.rglob("*.*")}
    assert {"roc.png", "roc.svg", "decision_curve.svg", "dependence.svg", "scores.csv"} <= stored
