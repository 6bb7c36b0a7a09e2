"""A text's coding learns from the target, which must not bend the interval of another column's slope."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import train

pytestmark = pytest.mark.studies


@pytest.mark.parametrize("seed", [3, 6])
def test_random_words_leave_the_interval_of_a_slope_as_it_is(seed):
    random = np.random.default_rng(seed)
    age = random.normal(60, 12, 200)
    notes = [" ".join(f"w{n}x" for n in random.integers(0, 300, 12)) for _ in range(200)]
    cost = 2 * age + random.normal(0, 15, 200)
    settings = {"data.text": ["note"], "model.hidden": [], "split.folds": 0, "split.test_size": 0}
    table = pd.DataFrame({"note": notes, "age": age, "cost": cost})
    effects = train(table, target="cost", settings=settings).tables["effects"].set_index("column")

    expected = stats.linregress(age, cost)
    limits = [expected.slope + side * 1.97 * expected.stderr for side in (-1, 1)]
    assert [effects.low["age"], effects.high["age"]] == pytest.approx(limits, abs=0.1)
