"""Tables with a date, which does or does not order their rows, and whether `split.time=auto` goes forward on them."""

import numpy as np
import pandas as pd

from deltasweep.checks.splits import later_rows_are_harder
from deltasweep.data.loading import load
from deltasweep.data.reading.table import table_of
from deltasweep.settings import DataSettings, Settings, SplitSettings

ORDERED = ("random walks", "wandering level", "rule that turns")
UNORDERED = ("idle date", "weekends", "rare class", "many columns", "age", "follow-up ends", "patients")


def table(kind, rows, seed):
    """Its date is `day`, and its rows are shuffled."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 40 if kind == "many columns" else 6))
    noise, days, others = random.normal(size=rows), np.sort(random.integers(0, 700, rows)), {}
    target = x[:, 0] + noise
    match kind:
        case "random walks":
            x, target, days = x.cumsum(0), noise.cumsum(), np.arange(rows)
        case "wandering level":
            target += random.normal(0, 0.2, 700).cumsum()[days]
        case "rule that turns":
            target = (np.where(days < 350, 3, -3) * x[:, 0] + noise > 0).astype(int)
        case "weekends":
            target += 8 * (days % 7 > 4)
        case "rare class":
            target = (target > np.quantile(target, 0.9)).astype(int)
        case "age":
            days = np.sort(random.integers(-25_000, -7000, rows))
            target += days / 2000
        case "follow-up ends":  # on one day for all, so later rows have fewer events
            times = random.exponential(400 * np.exp(x[:, 0] / 2))
            target, others = np.minimum(times, 730 - days), {"died": (times < 730 - days).astype(int)}
        case "patients":
            patient = np.arange(rows) // 5
            x, target, others = x[patient] + x / 10, 2 * noise[patient] + target / 4, {"patient": patient}
    frame = pd.DataFrame(x).add_prefix("x").round(3)
    frame = frame.assign(day=pd.Timestamp("2020-01-06") + pd.to_timedelta(days, "D"), target=target, **others)
    return frame.iloc[random.permutation(rows)].reset_index(drop=True)


def goes_forward(frame):
    data = DataSettings(dates="auto", event="died" if "died" in frame else None)
    split = SplitSettings(time="auto", group="patient" if "patient" in frame else None)
    found = later_rows_are_harder(load(table_of(frame, data), data, split.group), Settings(data, split))
    return any(finding.code == "split_by_time" for finding in found)


def share_forward(kind, rows, tables):
    return np.mean([goes_forward(table(kind, rows, seed)) for seed in range(tables)])
