"""Tables with a planted leak and sound ones like them, and how often the guards act or stop on each."""

import numpy as np
import pandas as pd
from scipy.special import expit

from deltasweep.data.reading.table import table_of
from deltasweep.errors import Stopped
from deltasweep.settings import AUTO, Settings, SplitSettings
from deltasweep.study.loading import checked


def frame(values):
    return pd.DataFrame(values.round(3)).add_prefix("x")


def visits(random, columns=3, noise=1.0, people=60, is_number=False):
    """Each person has 2 to 8 rows and one target, of which the columns say nothing."""
    person = random.permutation(np.repeat(np.arange(people), random.integers(2, 9, people)))
    values = random.normal(size=(people, columns))[person] + random.normal(0, noise, (len(person), columns))
    target = random.normal(size=people) if is_number else random.integers(0, 2, people)
    return frame(values).assign(target=target[person]), person


def coded(random, **design):
    table, person = visits(random, **design)
    return table.assign(ref=[f"K{number:03}" for number in person])


def shops(random, rows=400):
    """They differ widely, but so do the rows of each."""
    shop = random.integers(0, 40, rows)
    table = frame(random.normal(size=(rows, 3))).assign(shop=[f"shop {number}" for number in shop])
    return table.assign(target=random.random(rows) < expit(random.normal(0, 3, 40)[shop]))


def rare(random):
    return shops(random).assign(target=random.permutation(400) < 6)


def dose(random):
    """A real cause, and the only one."""
    amount = random.integers(0, 60, 300)
    return frame(random.normal(size=(300, 3))).assign(dose=amount, target=np.sin(amount / 6))


def dense(random):
    """Six measurements of two causes, which decide the target."""
    causes = random.normal(size=(500, 2))
    return frame(np.tanh(causes @ random.normal(size=(2, 6)))).assign(target=causes.prod(1) > 0)


def marker(random, rows=100, apart=3.0):
    """Three standard deviations are an AUC of 0.98."""
    target = random.integers(0, 2, rows)
    return frame(random.normal(size=(rows, 3))).assign(marker=random.normal(apart * target), target=target)


def refund(random):
    table = marker(random, apart=0)
    return table.assign(refund=table.target * random.uniform(5, 90, len(table)).round(2))


def deaths(random, name, is_follow_up=True, rows=300):
    happens, leaves = random.exponential(500, rows), random.uniform(0, 1000, rows)
    days = np.minimum(happens, leaves) if is_follow_up else random.exponential(30, rows)
    return frame(random.normal(size=(rows, 3))).assign(**{name: days.round(), "died": happens < leaves})


LEAKY = {
    "a code for each person": coded,
    "the same, for a number": lambda random: coded(random, is_number=True),
    "near copies, 30 columns, noise 0.3": lambda random: visits(random, 30, 0.3)[0],
    "near copies, 10 columns, noise 0.2": lambda random: visits(random, 10, 0.2)[0],
    "near copies, 5 columns, noise 0.1": lambda random: visits(random, 5, 0.1)[0],
    "a refund after the outcome": refund,
    "follow-up named `time`": lambda random: deaths(random, "time"),
    "follow-up named `days`": lambda random: deaths(random, "days"),
}
SOUND = {
    "shops": shops,
    "a rare class in shops": rare,
    "a dose with a wavy effect": dose,
    "dense rows": dense,
    "a marker with an AUC of 0.98": marker,
    "`days` of symptoms": lambda random: deaths(random, "days", is_follow_up=False),
}


def is_guarded(table):
    settings = Settings(split=SplitSettings(group=AUTO))
    settings = settings.with_keys({"data.target": "died" if "died" in table else "target"})
    try:
        return any(checked(table_of(table, settings.data), settings).decided.values())
    except Stopped:
        return True


def share_guarded(make, tables):
    return np.mean([is_guarded(make(np.random.default_rng(seed))) for seed in range(tables)])
