"""Draws the pictures of docs/lesson.md from its own commands. Run: python -m benchmarks.lesson_pictures"""

import io
import re
import shlex
from dataclasses import replace

import torch
from PIL import Image

from benchmarks.measure import ROOT
from deltasweep.config.library import jobs_of
from deltasweep.data.loading import read_training_table
from deltasweep.executors.threads import ThreadExecutor
from deltasweep.report.charts import ORANGE, Axis, Chart, Figure, Mark
from deltasweep.report.pictures import picture
from deltasweep.report.training_figures import cost_curves, diagnostics
from deltasweep.study.pipeline import run_study

LESSON = (ROOT / "docs/lesson.md").read_text()
PANELS = {2: slice(0, 2), 3: slice(3, 5), 4: slice(0, 2)}  # of the diagnostics, by step


def from_the_report(step):
    command = re.findall(r"(?m)^deltasweep train (.*)$", LESSON)[step - 1]
    (winner,) = run_study(read_training_table, jobs_of(shlex.split(command)), ThreadExecutor()).winners
    print(command, f"cv_log_loss {winner.metrics['cv_log_loss']:.3f}", *winner.sentences.alarms, sep="\n  ")
    if step not in PANELS:
        return cost_curves(winner.trials)
    figure = diagnostics(winner.tables["diagnostics"], "")
    return replace(figure, panels=figure.panels[PANELS[step]])


def the_slip():
    names = {}
    exec(re.search(r"(?s)```python\n(.*?)```", LESSON)[1], names)
    (g, slope), z = names["silu"], torch.linspace(-8, 8, 200, dtype=torch.float64)
    numerical = (g(z + 1e-5) - g(z - 1e-5)) / 2e-5
    marks = [Mark("line", z, numerical, label="numerical derivative"), Mark("line", z, slope(z), ORANGE, "your slope")]
    return Figure(
        "slip", [Chart("The slope of SiLU", Axis.over("z", z), Axis.over("slope", numerical, slope(z)), marks)]
    )


if __name__ == "__main__":
    for step, figure in enumerate([*map(from_the_report, range(1, 5)), the_slip()], 1):
        image = Image.open(io.BytesIO(picture(figure, "png"))).convert("RGB")
        image.quantize(128, Image.Quantize.MAXCOVERAGE).save(ROOT / f"docs/images/lesson_{step}.png", optimize=True)
