"""Tables of follow-up, with a known truth."""

import numpy as np
import pandas as pd


def cohort(rows=240, seed=0):
    """The hazard is proportional: its log rises by 0.05 for a year of age, and by 0.7 for smoking."""
    random = np.random.default_rng(seed)
    age, smoker = random.normal(60, 12, rows).round(1), random.random(rows) < 0.4
    happens = 400 * (random.exponential(size=rows) / np.exp(0.05 * (age - 60) + 0.7 * smoker)) ** (1 / 1.3)
    leaves = random.uniform(50, 1200, rows)
    return pd.DataFrame(
        {
            "age": age,
            "smoker": np.where(smoker, "yes", "no"),
            "noise": random.normal(size=rows),
            "days": np.minimum(happens, leaves).round(),
            "died": (happens <= leaves).astype(int),
        }
    )


def in_spells(frame, length=180):
    """The same follow-up, with a row for each person and visit: from `start` to `days`."""
    rows = frame.rename_axis("person").reset_index().merge(pd.Series(range(0, 1200, length), name="start"), how="cross")
    rows = rows[(rows.start < rows.days) | (rows.start == 0)].reset_index(drop=True)
    end = rows.start + length
    return rows.assign(died=rows.died * (rows.days <= end), days=rows.days.clip(upper=end))


def entering_late(rows=600, seed=0):
    """Only those who last until their `start` are seen."""
    frame = cohort(rows, seed).assign(start=np.random.default_rng(seed + 1).uniform(-150, 400, rows).clip(0).round())
    return frame[frame.start < frame.days].reset_index(drop=True)
