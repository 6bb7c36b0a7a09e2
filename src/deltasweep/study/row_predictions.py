"""Every input row with its place in the split and its prediction: predictions.csv."""

import numpy as np
import pandas as pd

from deltasweep.portable.model import typed
from deltasweep.portable.networks import decide
from deltasweep.study.findings import Findings


def row_predictions(findings: Findings) -> pd.DataFrame:
    dataset, split, model = findings.data.dataset, findings.data.split, findings.model
    folds, held = np.nonzero(split.held_out)
    rows = np.concatenate([split.train[held], split.test])
    outputs = [findings.winner.outcome.out_of_fold, model.probabilities(dataset.features.iloc[split.test])]
    p = np.concatenate([each for each in outputs if each is not None])
    classes = typed(model.target.classes)
    table = pd.DataFrame({"row": rows + 1, "split": ["train"] * len(held) + ["test"] * len(split.test)}, index=rows)
    table["fold"] = pd.array([*folds, *[None] * len(split.test)], "Int64")
    table["group"] = dataset.groups[rows]
    table["label"] = classes[dataset.labels[rows]]
    table["prediction"] = classes[decide(p, model.threshold)]
    table[[f"probability_{label}" for label in model.target.classes]] = p
    return table.sort_index(kind="stable")
